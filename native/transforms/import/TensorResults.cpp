#include "transforms/import/Import.h"

#include "support/Expr.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorStorageLayout.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorType.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// For each function that is called, the positions of the results that will hold its tensors'
/// elements. A sparse tensor becomes several results, of which only the values can be overwritten.
using TensorResults = llvm::MapVector<Operation *, llvm::SmallDenseSet<unsigned>>;

TensorResults findTensorResults(ModuleOp module) {
  TensorResults positions;
  SymbolTable symbols(module);
  module.walk([&](func::CallOp call) {
    unsigned first = 0;
    for (Value result : call.getResults()) {
      unsigned elements = 0, count = 1;
      if (auto sparse = sparse_tensor::getSparseTensorEncoding(result.getType())) {
        sparse_tensor::StorageLayout layout(sparse);
        elements = layout.getMemRefFieldIndex(sparse_tensor::SparseTensorFieldKind::ValMemRef,
                                              std::nullopt);
        count = layout.getNumFields();
      }
      if (isa<RankedTensorType>(result.getType()))
        positions[symbols.lookup(call.getCallee())].insert(first + elements);
      first += count;
    }
  });
  return positions;
}

void copySharedResults(const TensorResults &positions) {
  for (const auto &[function, tensors] : positions) {
    BufferViewFlowAnalysis flow(function);
    for (auto exit : collect<func::ReturnOp>(function)) {
      DenseSet<Value> returned;
      for (OpOperand &result : exit->getOpOperands()) {
        auto type = dyn_cast<MemRefType>(result.get().getType());
        if (!type || !tensors.contains(result.getOperandNumber()))
          continue;
        bool isShared = false;
        for (Value source : flow.resolveReverse(result.get()))
          isShared |=
              source.getDefiningOp<memref::GetGlobalOp>() || !returned.insert(source).second;
        if (!isShared)
          continue;
        Builder builder(exit.getLoc(), exit);
        SmallVector<OpFoldResult> sizes =
            memref::getMixedSizes(builder, exit.getLoc(), result.get());
        Value copy = memref::AllocOp::create(builder, sizes, type.getElementType());
        memref::CopyOp::create(builder, result.get(), copy);
        result.set(builder.createOrFold<memref::CastOp>(type, copy));
      }
    }
  }
}

} // namespace

LogicalResult bufferizeWith(ModuleOp module, function_ref<LogicalResult()> bufferize) {
  // Bufferization keeps value semantics, so the buffers that it chooses need no test for overlap.
  module.walk([](linalg::LinalgOp op) {
    if (op.hasPureTensorSemantics())
      marked(op, marks::apart);
  });
  TensorResults results = findTensorResults(module);
  if (failed(bufferize()))
    return failure();
  lowerAmbiguousSubViews(module);
  if (failed(verify(module)))
    return failure();
  module.walk([](UnrealizedConversionCastOp read) {
    if (read->hasAttr(marks::fakeRead))
      replace(read, read.getOperand(0));
  });
  copySharedResults(results);
  return success();
}

LogicalResult bufferizeTensors(ModuleOp module, const PipelineRunner &runPipeline) {
  return bufferizeWith(module, [&] {
    return runPipeline(
        module, "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops "
                "function-boundary-type-conversion=identity-layout-map}");
  });
}

} // namespace mlirjit
