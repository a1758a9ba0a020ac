#include "analysis/Sizes.h"

#include "support/Expr.h"

using namespace mlir;

namespace mlirjit {

std::pair<Value, unsigned> loopSizeSource(linalg::LinalgOp op, unsigned loop) {
  std::pair<Value, unsigned> source;
  for (auto [operand, map] : llvm::zip(op->getOperands(), op.getIndexingMapsArray())) {
    std::optional<unsigned> axis = map.getResultPosition(getAffineDimExpr(loop, op.getContext()));
    if (axis && !cast<ShapedType>(operand.getType()).isDynamicDim(*axis))
      return {operand, *axis};
    if (axis && !source.first)
      source = {operand, *axis};
  }
  return source;
}

Value Sizes::dim(Value shaped, int64_t axis) {
  if (Value size = known.lookup({shaped, axis}))
    return size;
  Value size;
  if (auto producer = shaped.getDefiningOp<DestinationStyleOpInterface>()) {
    size = dim(producer.getTiedOpOperand(cast<OpResult>(shaped))->get(), axis);
  } else {
    Builder builder(shaped.getLoc(), shaped.getContext());
    builder.setInsertionPointAfterValue(shaped);
    size = Expr::dim(builder, shaped, axis);
  }
  return known[{shaped, axis}] = size;
}

bool Sizes::isNewComparison(Block *block, Value a, Value b) {
  auto [first, second] = std::minmax({a.getAsOpaquePointer(), b.getAsOpaquePointer()});
  return compared.insert({block, first, second}).second;
}

bool hasNoTrueSize(memref::ReinterpretCastOp cast) {
  return cast.getType().getLayout().isIdentity() && cast.getType().getRank() == 1 &&
         getConstantIntValue(cast.getMixedSizes().front()).value_or(0) >= boundlessSize;
}

} // namespace mlirjit
