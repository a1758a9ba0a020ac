#include "support/Expr.h"

#include "support/Marks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace mlirjit {

Expr Expr::index(Builder &builder, int64_t number) {
  return {builder, arith::ConstantIndexOp::create(builder, number)};
}

Expr Expr::index(Builder &builder, OpFoldResult number) {
  if (auto value = dyn_cast<Value>(number))
    return {builder, value};
  return index(builder, *getConstantIntValue(number));
}

Expr Expr::boolean(Builder &builder, bool truth) {
  return {builder, arith::ConstantOp::create(builder, builder.getBoolAttr(truth))};
}

Expr Expr::dim(Builder &builder, Value shaped, int64_t axis) {
  if (auto view = shaped.getDefiningOp<memref::ReinterpretCastOp>())
    return index(builder, view.getMixedSizes()[axis]);
  auto type = llvm::cast<ShapedType>(shaped.getType());
  if (!type.isDynamicDim(axis))
    return index(builder, type.getDimSize(axis));
  if (isa<TensorType>(type))
    return {builder, builder.createOrFold<tensor::DimOp>(shaped, axis)};
  return {builder, builder.createOrFold<memref::DimOp>(shaped, axis)};
}

std::optional<int64_t> Expr::constant() const { return getConstantIntValue(value); }

bool Expr::isFloat() const { return isa<FloatType>(getElementTypeOrSelf(type())); }

Type Expr::withElement(Type element) const {
  auto shaped = dyn_cast<ShapedType>(type());
  return shaped ? shaped.clone(element) : element;
}

Expr Expr::splat(TypedAttr scalar) const {
  if (auto shaped = dyn_cast<ShapedType>(type()))
    scalar = DenseElementsAttr::get(shaped, Attribute(scalar));
  return {*builder, arith::ConstantOp::create(*builder, scalar)};
}

Expr Expr::integer(int64_t number) const {
  if (isFloat())
    return real(static_cast<double>(number));
  Type element = getElementTypeOrSelf(type());
  unsigned width = bitWidthOf(element);
  return splat(IntegerAttr::get(element, APInt(64, number, true).sextOrTrunc(width)));
}

Expr Expr::real(double number) const {
  return splat(FloatAttr::get(getElementTypeOrSelf(type()), number));
}

Expr Expr::operator+(Expr other) const {
  return isFloat() ? apply<arith::AddFOp>(value, other.value)
                   : apply<arith::AddIOp>(value, other.value);
}

Expr Expr::operator-(Expr other) const {
  return isFloat() ? apply<arith::SubFOp>(value, other.value)
                   : apply<arith::SubIOp>(value, other.value);
}

Expr Expr::operator*(Expr other) const {
  return isFloat() ? apply<arith::MulFOp>(value, other.value)
                   : apply<arith::MulIOp>(value, other.value);
}

Expr Expr::operator/(Expr other) const {
  return isFloat() ? apply<arith::DivFOp>(value, other.value)
                   : apply<arith::DivSIOp>(value, other.value);
}

Expr Expr::operator%(Expr other) const { return apply<arith::RemSIOp>(value, other.value); }
Expr Expr::operator&(Expr other) const { return apply<arith::AndIOp>(value, other.value); }
Expr Expr::operator|(Expr other) const { return apply<arith::OrIOp>(value, other.value); }
Expr Expr::operator^(Expr other) const { return apply<arith::XOrIOp>(value, other.value); }
Expr Expr::operator!() const { return *this ^ integer(-1); }

Expr Expr::operator<(Expr other) const {
  return isFloat() ? apply<arith::CmpFOp>(CmpFPredicate::OLT, value, other.value)
                   : apply<arith::CmpIOp>(CmpIPredicate::slt, value, other.value);
}

Expr Expr::operator<=(Expr other) const {
  return isFloat() ? apply<arith::CmpFOp>(CmpFPredicate::OLE, value, other.value)
                   : apply<arith::CmpIOp>(CmpIPredicate::sle, value, other.value);
}

Expr Expr::operator==(Expr other) const {
  return isFloat() ? apply<arith::CmpFOp>(CmpFPredicate::OEQ, value, other.value)
                   : apply<arith::CmpIOp>(CmpIPredicate::eq, value, other.value);
}

Expr Expr::below(Expr other) const {
  return apply<arith::CmpIOp>(CmpIPredicate::ult, value, other.value);
}

Expr Expr::min(Expr other) const { return apply<arith::MinSIOp>(value, other.value); }
Expr Expr::max(Expr other) const { return apply<arith::MaxSIOp>(value, other.value); }

Expr Expr::quotient(Expr divisor) const {
  // Unsigned, so that the sum in ceilDiv cannot overflow.
  Expr result = apply<arith::DivUIOp>(value, divisor.value);
  if (auto division = result.value.getDefiningOp<arith::DivUIOp>();
      division && division.getRhs() == divisor.value)
    division->setAttr(marks::safe, builder->getUnitAttr());
  return result;
}

Expr Expr::shl(Expr count) const { return apply<arith::ShLIOp>(value, count.value); }
Expr Expr::lshr(Expr count) const { return apply<arith::ShRUIOp>(value, count.value); }
Expr Expr::ashr(Expr count) const { return apply<arith::ShRSIOp>(value, count.value); }

Expr Expr::select(Expr ifTrue, Expr ifFalse) const {
  return apply<arith::SelectOp>(value, ifTrue.value, ifFalse.value);
}

Expr Expr::bitcast(Type element) const {
  return apply<arith::BitcastOp>(withElement(element), value);
}

Expr Expr::cast(Type element) const {
  Type from = getElementTypeOrSelf(type()), to = withElement(element);
  if (from == element)
    return *this;
  if (from.isIndex() && isa<FloatType>(element))
    return cast(builder->getI64Type()).cast(element);
  if (from.isIndex() || element.isIndex())
    return apply<arith::IndexCastOp>(to, value);
  bool widens = from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth();
  if (isFloat())
    return widens ? apply<arith::ExtFOp>(to, value) : apply<arith::TruncFOp>(to, value);
  if (isa<FloatType>(element))
    return apply<arith::SIToFPOp>(to, value);
  return widens ? apply<arith::ExtSIOp>(to, value) : apply<arith::TruncIOp>(to, value);
}

Values choose(Builder &builder, Expr condition, function_ref<Values()> ifTrue,
              function_ref<Values()> ifFalse) {
  if (std::optional<int64_t> known = condition.constant())
    return *known ? ifTrue() : ifFalse();
  auto arm = [&](function_ref<Values()> emit) {
    return [&builder, emit](OpBuilder &, Location) { scf::YieldOp::create(builder, emit()); };
  };
  return scf::IfOp::create(builder, condition.get(), arm(ifTrue), arm(ifFalse)).getResults();
}

void branch(Builder &builder, Expr condition, function_ref<void()> ifTrue,
            function_ref<void()> ifFalse) {
  choose(
      builder, condition, [&] { return ifTrue(), Values(); }, [&] { return ifFalse(), Values(); });
}

Values selectEach(Builder &builder, Expr condition, ValueRange ifTrue, ValueRange ifFalse) {
  Values chosen;
  for (auto [a, b] : llvm::zip(ifTrue, ifFalse))
    chosen.push_back(condition.select({builder, a}, {builder, b}));
  return chosen;
}

OpFoldResult staticOr(int64_t fixed, Value computed) {
  return ShapedType::isDynamic(fixed) ? OpFoldResult(computed)
                                      : getAsIndexOpFoldResult(computed.getContext(), fixed);
}

Expr tripCount(Expr lower, Expr upper, Expr step) {
  return (upper.max(lower) - lower).ceilDiv(step);
}

} // namespace mlirjit
