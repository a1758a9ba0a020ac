// Integer division has no vector instruction, and is slow on scalars too. LLVM multiplies in place
// of it only for a constant divisor.
#include "targets/cpu/linalg/Loops.h"

#include "analysis/ValueFlow.h"
#include "support/Explain.h"
#include "support/Expr.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Moves the computation of `value` in front of `op`. False if it depends on the op's elements.
bool hoistFromBody(Value value, linalg::LinalgOp op) {
  for (Operation &inner : llvm::make_early_inc_range(op.getBlock()->without_terminator()))
    if (isDefinedIn(value, op) && isPure(&inner) && !inner.getNumRegions() &&
        !isa<linalg::IndexOp>(inner) &&
        llvm::none_of(inner.getOperands(), [&](Value used) { return isDefinedIn(used, op); }))
      inner.moveBefore(op);
  return !isDefinedIn(value, op);
}

Expr magnitudeOf(Expr x) { return x.apply<math::AbsIOp>(x.get()); }

/// The high half of an unsigned product. Vectors multiply no more than 32 bits by 32.
Expr highProduct(Builder &builder, Expr a, Expr b) {
  if (!a.type().isInteger(64))
    return {builder, arith::MulUIExtendedOp::create(builder, a.get(), b.get()).getHigh()};
  auto low = [](Expr x) { return x & x.integer(UINT32_MAX); };
  auto high = [](Expr x) { return x.lshr(32); };
  Expr middle = high(a) * low(b) + high(low(a) * low(b));
  return high(a) * high(b) + high(middle) + high(low(a) * high(b) + low(middle));
}

/// Granlund and Montgomery's division by an invariant unsigned integer.
struct Reciprocal {
  Value multiplier, firstShift, secondShift;

  Reciprocal(Builder &builder, Expr divisor) {
    unsigned bits = divisor.type().getIntOrFloatBitWidth();
    // The divisor may be zero if the op has no elements.
    divisor = divisor.apply<arith::MaxUIOp>(divisor.get(), divisor.integer(1).get());
    Expr log =
        divisor.integer(bits) - divisor.apply<math::CountLeadingZerosOp>((divisor - 1).get());
    auto widened = [&](Expr x) {
      return x.apply<arith::ExtUIOp>(builder.getIntegerType(2 * bits), x.get());
    };
    Expr wide = widened(divisor), excess = wide.integer(1).shl(widened(log)) - wide;
    multiplier = excess.shl(bits).quotient(wide).cast(divisor.type()) + 1;
    firstShift = log.min(1);
    secondShift = log.max(1) - 1;
  }

  Expr divide(Builder &builder, Expr x) const {
    Expr high = highProduct(builder, x, {builder, multiplier});
    return (high + (x - high).lshr({builder, firstShift})).lshr({builder, secondShift});
  }
};

/// This is exact, as the float has more bits than the two integers' sum needs.
Expr divideAsFloats(Builder &builder, Expr x, Expr divisor) {
  Type real = x.type().isInteger(32) ? builder.getF64Type() : builder.getF32Type();
  auto converted = [&](Expr n) { return n.apply<arith::UIToFPOp>(real, n.get()); };
  return x.apply<arith::FPToUIOp>(x.type(), (converted(x) / converted(divisor)).get());
}

void reduceDivision(Operation *division, linalg::LinalgOp op) {
  Builder builder(division->getLoc(), op);
  Expr x(builder, division->getOperand(0)), divisor(builder, division->getOperand(1));
  bool isSigned = isa<arith::DivSIOp, arith::RemSIOp>(division);
  std::optional<Reciprocal> reciprocal;
  if (hoistFromBody(divisor, op))
    reciprocal.emplace(builder, isSigned ? magnitudeOf(divisor) : divisor);
  else if (x.type().isInteger(64))
    return;
  explain(division->getLoc(), reciprocal ? "its division became a multiplication"
                                         : "its division is done exactly in floats");
  builder.setInsertionPoint(division);
  Expr size = isSigned ? magnitudeOf(x) : x;
  Expr quotient = reciprocal
                      ? reciprocal->divide(builder, size)
                      : divideAsFloats(builder, size, isSigned ? magnitudeOf(divisor) : divisor);
  if (isSigned)
    quotient = ((x < 0) == (divisor < 0)).select(quotient, x.integer(0) - quotient);
  bool isRemainder = isa<arith::RemSIOp, arith::RemUIOp>(division);
  replace(division, (isRemainder ? x - quotient * divisor : quotient).get());
}

bool isReducibleDivision(Operation *op) {
  if (!isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op))
    return false;
  auto type = dyn_cast<IntegerType>(op->getResultTypes().front());
  if (!op->hasAttr(marks::safe) || !type ||
      !llvm::is_contained({8u, 16u, 32u, 64u}, type.getWidth()))
    return false;
  // LLVM does as well for a constant, but would take a vector of 64-bit numbers apart.
  APInt known;
  return !matchPattern(op->getOperand(1), m_ConstantInt(&known)) ||
         (type.getWidth() == 64 && !known.isPowerOf2());
}

} // namespace

void reduceDivisions(ModuleOp module) {
  for (Operation *division : collect<Operation *>(module)) {
    auto op = isReducibleDivision(division) ? dyn_cast<linalg::LinalgOp>(division->getParentOp())
                                            : nullptr;
    if (!op || op->hasAttr(marks::scalar))
      continue;
    module.getContext()->loadDialect<math::MathDialect>();
    reduceDivision(division, op);
  }
}

} // namespace mlirjit
