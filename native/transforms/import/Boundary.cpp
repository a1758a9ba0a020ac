#include "transforms/import/Import.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {

static void protectTensors(func::FuncOp function) {
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes())) {
    if (!isa<TensorType>(type))
      continue;
    function.getContext()->getOrLoadDialect("bufferization");
    function.setArgAttr(position, "bufferization.writable",
                        BoolAttr::get(function.getContext(), false));
    function.removeArgAttr(position, "bufferization.buffer_layout");
  }
}

void protectArguments(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      protectTensors(function);
  for (auto promise : collect<memref::AssumeAlignmentOp>(module))
    replace(promise, promise.getMemref());
}

Type boundaryType(Type type, bool densifies) {
  if (auto vector = dyn_cast<VectorType>(type); vector && !vector.isScalable())
    return RankedTensorType::get(vector.getShape(), vector.getElementType());
  if (densifies && sparse_tensor::getSparseTensorEncoding(type))
    return cast<RankedTensorType>(type).dropEncoding();
  return type;
}

/// Element by element, since a vector of i1 has its bits packed and an array does not.
static Value vectorFromTensor(Builder &builder, Value tensor, VectorType type) {
  SmallVector<Value> elements;
  SmallVector<int64_t> strides = computeStrides(type.getShape());
  for (int64_t i = 0; i < type.getNumElements(); ++i) {
    SmallVector<Value> indices;
    for (int64_t index : delinearize(i, strides))
      indices.push_back(Expr::index(builder, index));
    elements.push_back(tensor::ExtractOp::create(builder, tensor, indices));
  }
  return vector::FromElementsOp::create(builder, type, elements);
}

static Value convert(Builder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (auto vector = dyn_cast<VectorType>(type))
    return vectorFromTensor(builder, value, vector);
  if (isa<VectorType>(value.getType()))
    return tensor::FromElementsOp::create(
        builder, type, vector::ToElementsOp::create(builder, value).getResults());
  return sparse_tensor::ConvertOp::create(builder, type, value);
}

func::FuncOp addBoundaryWrapper(func::FuncOp function, bool densifies) {
  function.getContext()->loadDialect<tensor::TensorDialect, vector::VectorDialect>();
  Builder builder(function.getLoc(), function);
  auto outside = [&](Type type) { return boundaryType(type, densifies); };
  auto type = builder.getFunctionType(llvm::map_to_vector(function.getArgumentTypes(), outside),
                                      llvm::map_to_vector(function.getResultTypes(), outside));
  auto wrapper = func::FuncOp::create(builder, ("mlirjit_dense_" + function.getName()).str(), type);
  builder.setInsertionPointToStart(wrapper.addEntryBlock());
  SmallVector<Value> arguments, results;
  for (auto [argument, inner] : llvm::zip(wrapper.getArguments(), function.getArgumentTypes()))
    arguments.push_back(convert(builder, argument, inner));
  auto call = func::CallOp::create(builder, function, arguments);
  for (auto [result, outer] : llvm::zip(call.getResults(), type.getResults()))
    results.push_back(convert(builder, result, outer));
  func::ReturnOp::create(builder, results);
  protectTensors(wrapper);
  return wrapper;
}

} // namespace mlirjit
