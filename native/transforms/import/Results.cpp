#include "transforms/import/Import.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {

TensorResults::TensorResults(ModuleOp module) {
  SymbolTable symbols(module);
  module.walk([&](func::CallOp call) {
    for (OpResult result : call->getResults())
      if (isa<RankedTensorType>(result.getType()))
        positions[symbols.lookup(call.getCallee())].insert(result.getResultNumber());
  });
}

void TensorResults::makeUnshared() const {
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

} // namespace mlirjit
