// Pieces of IR that several of the rewrites in this folder emit.
#include "transforms/import/Import.h"

#include "support/Shaped.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace mlirjit {

Value generate(Builder &builder, Value init, function_ref<Value(ArrayRef<Expr>)> element) {
  unsigned rank = cast<ShapedType>(init.getType()).getRank();
  SmallVector<utils::IteratorType> iterators(rank, utils::IteratorType::parallel);
  return linalg::GenericOp::create(builder, init.getType(), ValueRange(), init,
                                   builder.getMultiDimIdentityMap(rank), iterators,
                                   [&](OpBuilder &, Location, ValueRange) {
                                     SmallVector<Expr> indices;
                                     for (unsigned axis = 0; axis < rank; ++axis)
                                       indices.emplace_back(builder,
                                                            linalg::IndexOp::create(builder, axis));
                                     linalg::YieldOp::create(builder, element(indices));
                                   })
      .getResult(0);
}

Value emptyLike(Builder &builder, RankedTensorType type, Value shaped) {
  return tensor::EmptyOp::create(builder, type, dynamicSizesOf(builder, shaped, type));
}

MemRefType denseBufferType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding()
             ? MemRefType::get(tensor.getShape(), tensor.getElementType())
             : nullptr;
}

Value copyToBuffer(Builder &builder, Value tensor) {
  Value copy = bufferization::AllocTensorOp::create(
      builder, cast<RankedTensorType>(tensor.getType()), ValueRange(), tensor);
  return bufferization::ToBufferOp::create(builder, denseBufferType(tensor.getType()), copy);
}

Value viewAsTensor(Builder &builder, Type type, Value buffer, bool isWritable) {
  return bufferization::ToTensorOp::create(builder, type, buffer, /*restrict=*/true, isWritable);
}

Value withSignedness(Builder &builder, Value value, Type type) {
  return value.getType() == type
             ? value
             : UnrealizedConversionCastOp::create(builder, type, value).getResult(0);
}

Value placeholder(Builder &builder, Type type) {
  if (auto tensor = dyn_cast<TensorType>(type)) {
    builder.getContext()->loadDialect<tensor::TensorDialect>();
    TensorType ranked = tensor.hasRank() ? tensor : tensor.clone(ArrayRef<int64_t>());
    SmallVector<Value> zeros(ranked.getNumDynamicDims(), Expr::index(builder, 0));
    return builder.createOrFold<tensor::CastOp>(type,
                                                tensor::EmptyOp::create(builder, ranked, zeros));
  }
  if (type.isSignlessIntOrIndexOrFloat())
    return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  builder.getContext()->loadDialect<ub::UBDialect>();
  return ub::PoisonOp::create(builder, type);
}

void replaceWithFunc(FunctionOpInterface function) {
  Builder builder(function.getLoc(), function);
  auto plain = func::FuncOp::create(builder, function.getName(),
                                    cast<FunctionType>(function.getFunctionType()));
  plain.setVisibility(function.getVisibility());
  plain.getBody().takeBody(function.getFunctionBody());
  for (Block &block : plain.getBody()) {
    Operation *exit = block.getTerminator();
    if (exit->getDialect() != function->getDialect())
      continue;
    Builder atExit(exit->getLoc(), exit);
    func::ReturnOp::create(atExit, exit->getOperands());
    exit->erase();
  }
  function.erase();
}

} // namespace mlirjit
