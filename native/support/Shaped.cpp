#include "support/Shaped.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"

using namespace mlir;

namespace mlirjit {

Values sizesOf(Builder &builder, Value shaped) {
  Values sizes;
  for (int64_t axis = 0; axis < cast<ShapedType>(shaped.getType()).getRank(); ++axis)
    sizes.push_back(Expr::dim(builder, shaped, axis));
  return sizes;
}

Values dynamicSizesOf(Builder &builder, Value shaped, ShapedType type) {
  Values sizes;
  for (int64_t axis = 0; axis < type.getRank(); ++axis)
    if (type.isDynamicDim(axis))
      sizes.push_back(Expr::dim(builder, shaped, axis));
  return sizes;
}

Expr countOf(Builder &builder, ValueRange sizes) {
  Expr count = Expr::index(builder, 1);
  for (Value size : sizes)
    count = count * Expr(builder, size);
  return count;
}

void materialize(Builder &builder, Value tensor, Value buffer) {
  bufferization::MaterializeInDestinationOp::create(builder, Type(), tensor, buffer,
                                                    /*restrict=*/false, /*writable=*/true);
}

Value release(Builder &builder, Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  return bufferization::ToTensorOp::create(
      builder, RankedTensorType::get(type.getShape(), type.getElementType()), buffer,
      /*restrict=*/true, /*writable=*/true);
}

} // namespace mlirjit
