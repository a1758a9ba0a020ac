#include "transforms/checks/ShapeChecker.h"

#include "analysis/ValueFlow.h"

using namespace mlir;

namespace mlirjit {

ShapeChecker::ShapeChecker(Sizes &known, Operation *op)
    : known(known), op(op),
      builder(op->getLoc(), isa<scf::InParallelOp>(op->getParentOp()) ? op->getParentOp() : op) {}

void ShapeChecker::require(Expr condition, const Twine &message, ValueRange details,
                           mlirjit_status status) {
  emitRequire(builder, condition, status, (op->getName().getStringRef() + ": " + message).str(),
              details);
}

void ShapeChecker::requireEqual(Expr actual, Expr expected, const Twine &what) {
  if (actual.get() != expected.get() && known.isNewComparison(builder.getBlock(), actual, expected))
    require(actual == expected, what + " is {0}, expected {1}", {actual.get(), expected.get()});
}

void ShapeChecker::requireResultSize(int64_t axis, Expr size) {
  if (ShapedType type = typeOf(op->getResult(0)); !type.isDynamicDim(axis))
    requireEqual(size, index(type.getDimSize(axis)), "size " + Twine(axis) + " of the result");
}

void ShapeChecker::checkNotNegative(ArrayRef<OpFoldResult> numbers, StringRef what) {
  for (OpFoldResult number : numbers) {
    auto value = dyn_cast<Value>(number);
    if (!value || !isa_and_nonnull<memref::DimOp, tensor::DimOp>(value.getDefiningOp()))
      require(index(number) >= 0, what + " {0} is negative", index(number).get());
  }
}

Expr ShapeChecker::checkedMul(Expr a, Expr b) {
  auto isTrivial = [](Expr x) {
    return x.constant() && (*x.constant() == 0 || *x.constant() == 1);
  };
  if (isTrivial(a) || isTrivial(b))
    return a * b;
  SmallVector<Value> halves;
  builder.createOrFold<arith::MulSIExtendedOp>(halves, a.cast(builder.getI64Type()).get(),
                                               b.cast(builder.getI64Type()).get());
  Expr low(builder, halves[0]);
  require(Expr(builder, halves[1]) == (low < 0).select(low.integer(-1), low.integer(0)),
          "{0} times {1} overflows", {a.get(), b.get()});
  return a * b;
}

Expr ShapeChecker::checkedAdd(Expr a, Expr b) {
  require(a + b >= 0, "{0} plus {1} overflows", {a.get(), b.get()});
  return a + b;
}

Expr ShapeChecker::checkedProduct(Expr count, function_ref<Expr(Value)> factor) {
  Value zero = index(0), one = index(1);
  auto step = [&](OpBuilder &, Location, Value i, ValueRange partial) {
    Value next = checkedMul({builder, partial[0]}, factor(i));
    scf::YieldOp::create(builder, next);
  };
  return {builder, scf::ForOp::create(builder, zero, count.get(), one, one, step).getResult(0)};
}

Expr ShapeChecker::rankOf(Value shaped) {
  if (isMemRef(shaped))
    return {builder, builder.createOrFold<memref::RankOp>(shaped)};
  return {builder, builder.createOrFold<tensor::RankOp>(shaped)};
}

Expr ShapeChecker::elementCount(Value shaped) {
  if (!typeOf(shaped).hasRank())
    return checkedProduct(rankOf(shaped), [&](Value axis) {
      return Expr(builder, isMemRef(shaped) ? Value(memref::DimOp::create(builder, shaped, axis))
                                            : Value(tensor::DimOp::create(builder, shaped, axis)));
    });
  Expr count = index(1);
  for (int64_t axis = 0; axis < typeOf(shaped).getRank(); ++axis)
    count = count * dim(shaped, axis);
  return count;
}

} // namespace mlirjit
