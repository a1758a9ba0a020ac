#include "transforms/arrays/Elements.h"

#include "support/Marks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlirjit::arrays {

Value allocateLike(Builder &builder, Value like) {
  ShapedType type = typeOf(like);
  return memref::AllocOp::create(builder, MemRefType::get(type.getShape(), type.getElementType()),
                                 dynamicSizesOf(builder, like, type));
}

Expr loadChecked(Builder &builder, Value array, ValueRange position) {
  if (isa<TensorType>(array.getType()))
    return {builder, tensor::ExtractOp::create(builder, array, position)};
  return {builder, memref::LoadOp::create(builder, array, position)};
}

Expr load(Builder &builder, Value array, ValueRange position) {
  Expr element = loadChecked(builder, array, position);
  element.get().getDefiningOp()->setAttr(marks::safe, builder.getUnitAttr());
  return element;
}

void store(Builder &builder, Value element, Value buffer, ValueRange position) {
  memref::StoreOp::create(builder, element, buffer, position)
      ->setAttr(marks::safe, builder.getUnitAttr());
}

Values fold(Builder &builder, Expr lower, Expr upper, ValueRange initial,
            function_ref<Values(Expr, ValueRange)> body) {
  auto emit = [&](OpBuilder &, Location, Value counter, ValueRange carried) {
    scf::YieldOp::create(builder, body({builder, counter}, carried));
  };
  return scf::ForOp::create(builder, lower.get(), upper.get(), lower.integer(1).get(), initial,
                            emit)
      .getResults();
}

void repeat(Builder &builder, Expr count, function_ref<void(Expr)> body) {
  fold(builder, count.integer(0), count, {},
       [&](Expr counter, ValueRange) { return body(counter), Values(); });
}

void forEachInOrder(Builder &builder, ValueRange sizes, function_ref<void(ValueRange)> body) {
  Values zeros(sizes.size(), Expr::index(builder, 0)), ones(sizes.size(), Expr::index(builder, 1));
  scf::buildLoopNest(builder, builder.getLoc(), zeros, sizes, ones,
                     [&](OpBuilder &, Location, ValueRange position) { body(position); });
}

void forEachInParallel(Builder &builder, ValueRange sizes, function_ref<void(ValueRange)> body) {
  if (sizes.empty())
    return body({});
  Values zeros(sizes.size(), Expr::index(builder, 0)), ones(sizes.size(), Expr::index(builder, 1));
  scf::ParallelOp::create(builder, zeros, sizes, ones,
                          [&](OpBuilder &, Location, ValueRange position) { body(position); });
}

Values Line::at(Value index) const {
  Values position(others);
  position.insert(position.begin() + axis, index);
  return position;
}

void forEachLine(Builder &builder, Value array, int64_t axis,
                 function_ref<void(const Line &)> body) {
  Values sizes = sizesOf(builder, array);
  Expr length(builder, sizes[axis]);
  sizes.erase(sizes.begin() + axis);
  forEachInParallel(builder, sizes, [&](ValueRange others) { body({others, axis, length}); });
}

} // namespace mlirjit::arrays
