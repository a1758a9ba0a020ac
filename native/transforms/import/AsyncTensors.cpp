// Bufferization takes a task to run where it is written, and knows no async values. So a task gets
// its own copy of each tensor that it captures, and values hold buffers that nobody writes to.
#include "transforms/import/Import.h"

#include "support/Walk.h"

#include "mlir/Dialect/Async/IR/Async.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

void receiveBuffer(Value value) {
  Type tensor = value.getType();
  if (!denseBufferType(tensor))
    return;
  Builder builder(value.getLoc(), value.getContext());
  builder.setInsertionPointAfterValue(value);
  value.setType(denseBufferType(tensor));
  Value read = viewAsTensor(builder, tensor, value);
  value.replaceAllUsesExcept(read, read.getDefiningOp());
}

void copyCaptures(async::ExecuteOp task) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(task.getBodyRegion(), captured);
  Builder before(task.getLoc(), task);
  Builder inside = Builder::atBlockBegin(task.getLoc(), task.getBody());
  for (Value tensor : captured)
    if (denseBufferType(tensor.getType()) && !matchPattern(tensor, m_Constant()))
      replaceAllUsesInRegionWith(
          tensor, viewAsTensor(inside, tensor.getType(), copyToBuffer(before, tensor)),
          task.getBodyRegion());
}

} // namespace

void bufferizeAsyncTensors(ModuleOp module) {
  module.getContext()->loadDialect<bufferization::BufferizationDialect, memref::MemRefDialect>();
  for (auto task : collect<async::ExecuteOp>(module)) {
    copyCaptures(task);
    for (Value argument : task.getBody()->getArguments())
      receiveBuffer(argument);
  }
  for (auto function : collect<async::FuncOp>(module)) {
    auto passed = [](Type type) { return denseBufferType(type) ? denseBufferType(type) : type; };
    function.setFunctionType(function.getFunctionType().clone(
        llvm::map_to_vector(function.getArgumentTypes(), passed), function.getResultTypes()));
    llvm::for_each(function.getArguments(), receiveBuffer);
  }
  for (Operation *op : collect<Operation *>(module)) {
    if (isa<async::AwaitOp, async::RuntimeLoadOp>(op) && op->getNumResults())
      receiveBuffer(op->getResult(0));
    if (!isa<async::YieldOp, async::CallOp, async::ReturnOp, async::RuntimeStoreOp>(op))
      continue;
    Builder builder(op->getLoc(), op);
    for (OpOperand &operand : op->getOpOperands())
      if (denseBufferType(operand.get().getType()))
        operand.set(copyToBuffer(builder, operand.get()));
  }
  AttrTypeReplacer replacer;
  replacer.addReplacement([](async::ValueType type) -> Type {
    MemRefType buffer = denseBufferType(type.getValueType());
    return buffer ? async::ValueType::get(buffer) : type;
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

} // namespace mlirjit
