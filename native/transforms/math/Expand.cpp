#include "transforms/math/Math.h"

#include "support/Expr.h"
#include "support/Walk.h"
#include "transforms/math/RewriteOnly.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Repeated multiplication, which is what LLVM does, loses an ULP with each step.
void powerThroughPow(math::FPowIOp op) {
  Builder builder(op.getLoc(), op);
  Type element = getElementTypeOrSelf(op.getType());
  Type wide = element.getIntOrFloatBitWidth() < 64 ? builder.getF64Type() : element;
  Expr base = Expr(builder, op.getLhs()).cast(wide), exponent(builder, op.getRhs());
  // A large exponent may lose its last bit as a float, and that bit decides the sign.
  Expr size = base.apply<math::PowFOp>(base.apply<math::AbsFOp>(base.get()).get(),
                                       exponent.cast(wide).get());
  Expr isOdd = (exponent & exponent.integer(1)) != 0;
  replace(
      op,
      isOdd.select(size.apply<math::CopySignOp>(size.get(), base.get()), size).cast(element).get());
}

/// Upstream lowers only the other two tests of a float's class.
void expandClassTest(Operation *op) {
  if (!isa<math::IsInfOp, math::IsNormalOp>(op))
    return;
  Builder builder(op->getLoc(), op);
  Expr size(builder, math::AbsFOp::create(builder, op->getOperand(0)));
  auto element = cast<FloatType>(getElementTypeOrSelf(size.type()));
  if (isa<math::IsInfOp>(op))
    return replace(op, (APFloat::semanticsHasInf(element.getFloatSemantics())
                            ? size == size.real(HUGE_VAL)
                            : size < size)
                           .get());
  TypedAttr smallest =
      builder.getFloatAttr(element, APFloat::getSmallestNormalized(element.getFloatSemantics()));
  if (auto lanes = dyn_cast<VectorType>(size.type()))
    smallest = DenseElementsAttr::get(lanes, Attribute(smallest));
  Expr isFinite(builder, math::IsFiniteOp::create(builder, size.get()));
  replace(op,
          (isFinite & (size >= Expr(builder, arith::ConstantOp::create(builder, smallest)))).get());
}

/// To LLVM, a rounding mode only asserts the state of the processor, so we round explicitly.
void expandRoundingMode(arith::TruncFOp op) {
  using arith::RoundingMode;
  std::optional<RoundingMode> mode = op.getRoundingmode();
  if (!mode)
    return;
  op.removeRoundingmodeAttr();
  if (mode == RoundingMode::to_nearest_even)
    return;
  op.getContext()->loadDialect<math::MathDialect>();
  Builder builder(op.getLoc(), op);
  Type narrow = getElementTypeOrSelf(op.getType()), wide = getElementTypeOrSelf(op.getIn());
  Expr x(builder, op.getIn()),
      bits = x.cast(narrow).bitcast(builder.getIntegerType(narrow.getIntOrFloatBitWidth()));
  auto sizeOf = [&](Expr number) { return number.apply<math::AbsFOp>(number.get()); };
  Expr exact = sizeOf(x), nearest = sizeOf(bits.bitcast(narrow).cast(wide));
  Expr goesOut = mode == RoundingMode::upward     ? x > 0
                 : mode == RoundingMode::downward ? x < 0
                                                  : x < x;
  Expr goesIn = !goesOut;
  if (mode == RoundingMode::to_nearest_away) {
    goesIn = goesOut;
    goesOut = sizeOf((bits + 1).bitcast(narrow).cast(wide)) - exact == exact - nearest;
  }
  // A format with no infinity has nothing above its largest number, and may overflow to NaN.
  auto target = cast<FloatType>(narrow);
  const llvm::fltSemantics &format = target.getFloatSemantics();
  Expr largest = exact.real(0);
  if (!APFloat::semanticsHasInf(format)) {
    largest = exact.real(APFloat::getLargest(format).convertToDouble());
    goesOut = goesOut & (exact < largest);
  }
  bits = (goesOut & (nearest < exact))
             .select(bits + 1, (goesIn & (nearest > exact)).select(bits - 1, bits));
  if (!APFloat::semanticsHasInf(format)) {
    Expr saturated = x.apply<math::CopySignOp>(largest.get(), x.get()).cast(narrow);
    bits = (goesIn & (exact > largest))
               .select(saturated.bitcast(getElementTypeOrSelf(bits.type())), bits);
  }
  replace(op, bits.bitcast(narrow).get());
}

/// Upstream's expansion has its two bounds the wrong way round.
void expandClamp(math::ClampFOp op) {
  Builder builder(op.getLoc(), op);
  Value raised = arith::MaximumFOp::create(builder, op.getValue(), op.getMin());
  replace(op, arith::MinimumFOp::create(builder, raised, op.getMax()).getResult());
}

} // namespace

LogicalResult expandMath(ModuleOp module) {
  module.walk(powerThroughPow);
  module.walk(expandClassTest);
  module.walk(expandRoundingMode);
  module.walk(expandClamp);
  auto divisions = [](RewritePatternSet &patterns) {
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateExpandScalingExtTruncPatterns(patterns);
  };
  return rewriteOnly<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp,
                     arith::ScalingExtFOp, arith::ScalingTruncFOp>(module, divisions);
}

LogicalResult callMathLibrary(ModuleOp module) {
  auto libm = [](RewritePatternSet &patterns) { populateMathToLibmConversionPatterns(patterns); };
  return rewriteOnly<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp, math::ErfOp,
                     math::ErfcOp, math::ExpM1Op, math::Log1pOp>(module, libm);
}

void allowFastMath(ModuleOp module) {
  using arith::FastMathFlags;
  module.walk([](Operation *op) {
    if (!isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
      return;
    auto flags = cast<arith::ArithFastMathInterface>(op);
    op->setAttr(flags.getFastMathAttrName(),
                arith::FastMathFlagsAttr::get(
                    op->getContext(), flags.getFastMathFlagsAttr().getValue() |
                                          FastMathFlags::reassoc | FastMathFlags::contract));
  });
}

} // namespace mlirjit
