#include "transforms/autodiff/Rules.h"

#include "transforms/autodiff/Corners.h"
#include "transforms/autodiff/Request.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <numbers>

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

using namespace std::numbers;

/// What a rule is given: an op with operands x and y and result r, and which operand to
/// differentiate by.
struct At {
  Builder &builder;
  Operation *op;
  unsigned operand;
  Expr x, y, r;

  Expr number(double value) const { return r.real(value); }
  Expr other() const { return operand ? x : y; }
  Expr own() const { return {builder, op->getOperand(operand)}; }
  template <typename Op, typename... Operands> Expr f(Operands... operands) const {
    return r.apply<Op>(operands.get()...);
  }
  Expr inverse(Expr value) const { return number(1) / value; }
  Expr minus(Expr value) const { return f<arith::NegFOp>(value); }
  Expr inverseRoot(Expr value) const { return inverse(f<math::SqrtOp>(value)); }
  /// A NaN outside a function's domain, where the formula for its slope would still be finite.
  Expr unless(Expr isOutside, double value) const {
    return isOutside.select(number(NAN), number(value));
  }
  Expr size(Expr value) const { return f<math::AbsFOp>(value); }
  Expr sign(Expr value) const {
    return (value > 0).select(number(1), (value < 0).select(number(-1), number(0)));
  }
};

Partial by(Expr factor) { return {factor.get()}; }

Partial absolute(At at) {
  auto slope = at.op->getAttrOfType<IntegerAttr>(marks::side);
  bool isCurved = at.op->hasAttr(marks::curved);
  if (!slope && !isCurved)
    return by(at.sign(at.x));
  if (slope && slope.getInt() == 0)
    return by(at.f<math::CopySignOp>(at.number(1), at.x));
  Partial partial = by((at.x == 0).select(at.number(slope ? slope.getInt() : 1), at.sign(at.x)));
  partial.isFlat = isCurved ? (at.x == 0).get() : Value();
  return partial;
}

Partial withSign(At at) {
  Partial partial = absolute(at);
  partial.factor = Expr(at.builder, partial.factor) * at.f<math::CopySignOp>(at.number(1), at.y);
  return partial;
}

Partial quotient(At at) {
  return at.operand ? Partial{at.minus(at.r), nullptr, at.inverse(at.y)} : by(at.inverse(at.y));
}

/// The rule for atan2. It scales the operands, whose squares could overflow or underflow.
Partial angle(At at) {
  Expr scale = (at.size(at.x) > at.size(at.y)).select(at.x, at.y);
  Expr x = at.x / scale, y = at.y / scale;
  return by((at.operand ? at.minus(x) : y) / (x * x + y * y) / scale);
}

Partial inverseSinh(At at) {
  Expr scale = (at.size(at.x) > 1).select(at.size(at.x), at.number(1));
  Expr x = at.x / scale, one = at.inverse(scale);
  return by((scale == at.number(HUGE_VAL)).select(one, one * at.inverseRoot(x * x + one * one)));
}

/// The rule for max and min. At a tie each operand gets half, unless one is marked as the winner.
Partial extreme(At at) {
  Expr isTie = at.x == at.y, isNaN = at.r != at.r;
  if (auto winner = at.op->getAttrOfType<IntegerAttr>(marks::side))
    return {isNaN.select(at.r, at.number(1)),
            (winner.getInt() == at.operand ? at.own() == at.r : (at.own() == at.r) & !isTie) |
                isNaN};
  return {isTie.select(at.number(0.5), isNaN.select(at.r, at.number(1))),
          (at.own() == at.r) | isNaN};
}

Partial power(At at, Expr exponent) {
  if (at.operand)
    return by((at.x == 0).select(at.number(0), at.r * at.f<math::LogOp>(at.x)));
  if (APFloat fixed(0.0); matchPattern(exponent.get(), m_ConstantFloat(&fixed))) {
    double n = fixed.convertToDouble();
    return by(n == 0 || n == 1
                  ? exponent
                  : exponent * (n == 2 ? at.x : at.f<math::PowFOp>(at.x, at.number(n - 1))));
  }
  // Otherwise x^0 would have the slope 0 * inf at zero.
  Expr less = ((exponent == 0) & (at.x == 0)).select(exponent, exponent - 1);
  return by(exponent * at.f<math::PowFOp>(at.x, less));
}

Partial clamp(At at) {
  Expr low(at.builder, at.op->getOperand(1)), high(at.builder, at.op->getOperand(2));
  Expr isLow = at.x<low, isHigh = at.x> high;
  return {nullptr, at.operand == 0 ? !(isLow | isHigh) : at.operand == 1 ? isLow : isHigh};
}

Partial select(At at) {
  Expr condition(at.builder, broadcastLike(at.builder, at.x, at.r));
  return {nullptr, at.operand == 1 ? condition : !condition};
}

Partial multiplyAdd(At at) { return at.operand == 2 ? Partial() : by(at.other()); }

Expr gaussian(At at) { return at.f<math::ExpOp>(at.minus(at.x * at.x)); }

using Rule = Partial (*)(At);

const llvm::StringMap<Rule> &rules() {
  // clang-format off
  static const auto *table = new llvm::StringMap<Rule>{
    {"arith.addf",     [](At at) { return Partial(); }},
    {"arith.subf",     [](At at) { return at.operand ? by(at.number(-1)) : Partial(); }},
    {"arith.negf",     [](At at) { return by(at.number(-1)); }},
    {"arith.mulf",     [](At at) { return by(at.other()); }},
    {"arith.divf",     quotient},
    {"arith.remf",     [](At at) { return at.operand ? by(at.f<math::RoundOp>((at.r - at.x) / at.y)) : Partial(); }},
    {"arith.extf",     [](At at) { return Partial(); }},
    {"arith.truncf",   [](At at) { return Partial(); }},
    {"arith.maximumf", extreme},
    {"arith.minimumf", extreme},
    {"arith.maxnumf",  extreme},
    {"arith.minnumf",  extreme},
    {"arith.select",   select},
    {marks::slopeOp,   [](At at) { return by(at.y); }},
    {"math.clampf",    clamp},
    {"math.fma",       multiplyAdd},
    {"vector.fma",     multiplyAdd},
    {"math.absf",      absolute},
    {"math.copysign",  withSign},
    {"math.powf",      [](At at) { return power(at, at.y); }},
    {"math.fpowi",     [](At at) { return power(at, at.y.cast(getElementTypeOrSelf(at.r.type()))); }},
    {"math.sqrt",      [](At at) { return by(at.inverse(at.r) * at.number(0.5)); }},
    {"math.rsqrt",     [](At at) { return by(at.number(-0.5) * at.r / at.x); }},
    {"math.cbrt",      [](At at) { return by(at.inverse(at.r * at.r * 3)); }},
    {"math.exp",       [](At at) { return by(at.r); }},
    {"math.exp2",      [](At at) { return by(at.r * at.number(ln2)); }},
    {"math.expm1",     [](At at) { return by(at.f<math::ExpOp>(at.x)); }},
    {"math.log",       [](At at) { return by(at.unless(at.x < 0, 1) / at.x); }},
    {"math.log2",      [](At at) { return by(at.unless(at.x < 0, log2e) / at.x); }},
    {"math.log10",     [](At at) { return by(at.unless(at.x < 0, log10e) / at.x); }},
    {"math.log1p",     [](At at) { return by(at.unless(at.x < -1, 1) / (at.x + 1)); }},
    {"math.sin",       [](At at) { return by(at.f<math::CosOp>(at.x)); }},
    {"math.cos",       [](At at) { return by(at.minus(at.f<math::SinOp>(at.x))); }},
    {"math.tan",       [](At at) { return by(at.r * at.r + 1); }},
    {"math.asin",      [](At at) { return by(at.inverseRoot((at.number(1) - at.x) * (at.x + 1))); }},
    {"math.acos",      [](At at) { return by(at.minus(at.inverseRoot((at.number(1) - at.x) * (at.x + 1)))); }},
    {"math.atan",      [](At at) { return by(at.inverse(at.x * at.x + 1)); }},
    {"math.atan2",     angle},
    {"math.sinh",      [](At at) { return by(at.f<math::CoshOp>(at.x)); }},
    {"math.cosh",      [](At at) { return by(at.f<math::SinhOp>(at.x)); }},
    {"math.tanh",      [](At at) { return by((at.number(1) - at.r) * (at.r + 1)); }},
    {"math.asinh",     inverseSinh},
    {"math.acosh",     [](At at) { return by(at.inverseRoot(at.x - 1) * at.inverseRoot(at.x + 1)); }},
    {"math.atanh",     [](At at) { return by(at.unless(at.size(at.x) > 1, 1) / ((at.number(1) - at.x) * (at.x + 1))); }},
    {"math.erf",       [](At at) { return by(gaussian(at) * at.number(2 * inv_sqrtpi)); }},
    {"math.erfc",      [](At at) { return by(gaussian(at) * at.number(-2 * inv_sqrtpi)); }},
  };
  // clang-format on
  return *table;
}

} // namespace

Expr Partial::times(Builder &builder, Value derivative, bool isReverse) const {
  Expr value(builder, derivative);
  for (Value next : {isReverse ? factor : inner, isReverse ? inner : factor}) {
    if (!next)
      continue;
    Expr own(builder, next);
    // Only a product that would be a NaN changes, so no higher derivative does.
    if (keepsZero) {
      Expr stays = (own.apply<math::AbsFOp>(next) < own.real(HUGE_VAL)) | (value != 0);
      own = (exceptWhere ? stays | Expr(builder, exceptWhere) : stays).select(own, own.real(0));
    }
    if (stopsInfinity && isReverse)
      value = ((own == 0) & !(value.apply<math::AbsFOp>(value.get()) < value.real(HUGE_VAL)))
                  .select(value.real(0), value);
    value = value * own;
  }
  return isFlat ? Expr(builder, isFlat).select(zeroWithSlopeOf(builder, value), value) : value;
}

bool mayHaveInfiniteSlope(Operation *op) {
  using namespace math;
  return isa<SqrtOp, RsqrtOp, CbrtOp, PowFOp, FPowIOp, AsinOp, AcosOp, AcoshOp, AtanhOp, Atan2Op,
             LogOp, Log2Op, Log10Op, Log1pOp>(op);
}

bool hasRule(Operation *op) {
  return rules().contains(op->getName().getStringRef()) && isReal(op->getResult(0).getType());
}

Partial partialOf(Builder &builder, Operation *op, unsigned operand) {
  Expr x(builder, op->getOperand(0)), y(builder, op->getOperand(op->getNumOperands() > 1));
  At at{builder, op, operand, x, y, {builder, op->getResult(0)}};
  Partial partial = rules().at(op->getName().getStringRef())(at);
  partial.keepsZero = op->hasAttr(marks::strongZero);
  partial.stopsInfinity = op->hasAttr(marks::norm) && !isNorm(op);
  if (isNorm(op) && !operand)
    partial.gate = x != 0;
  // An operand that overflowed has an infinite slope, whose product with this op's zero is a NaN.
  if (op->hasAttr(marks::saturates) && operand == isa<arith::DivFOp>(op))
    partial.gate =
        (at.size(at.own()) != at.number(HUGE_VAL)) | !(at.size(at.r) < at.number(HUGE_VAL));
  return partial;
}

func::FuncOp userRuleFor(func::CallOp call) {
  Operation *callee = SymbolTable::lookupNearestSymbolFrom(call, call.getCalleeAttr());
  auto name = callee->getAttrOfType<FlatSymbolRefAttr>(marks::derivative);
  return name ? SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, name) : nullptr;
}

SmallVector<Partial> partialsOf(Builder &builder, func::CallOp call) {
  auto next = func::CallOp::create(builder, userRuleFor(call), call.getOperands()).result_begin();
  Type type = call.getResult(0).getType();
  return llvm::map_to_vector(call.getOperandTypes(), [&](Type operand) {
    Partial partial = isReal(operand) ? by(Expr(builder, *next++).cast(type)) : Partial();
    partial.keepsZero = call->hasAttr(marks::strongZero);
    return partial;
  });
}

bool movesLanes(Operation *op) {
  using namespace vector;
  return isa<BroadcastOp, ExtractOp, InsertOp, TransposeOp, ShapeCastOp, ShuffleOp, FromElementsOp,
             ToElementsOp, ExtractStridedSliceOp, InsertStridedSliceOp, InterleaveOp,
             DeinterleaveOp>(op);
}

Value broadcastLike(Builder &builder, Value condition, Value like) {
  auto lanes = dyn_cast<VectorType>(like.getType());
  if (!lanes || isa<VectorType>(condition.getType()))
    return condition;
  return vector::BroadcastOp::create(builder, lanes.clone(builder.getI1Type()), condition);
}

} // namespace mlirjit::autodiff
