#include "transforms/import/Import.h"

#include "support/Walk.h"

#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

using namespace mlir;

namespace mlirjit {

LogicalResult rejectUnknownOps(ModuleOp module) {
  WalkResult result = module.walk<WalkOrder::PreOrder>([](Operation *op) -> WalkResult {
    if (op->isRegistered())
      return WalkResult::advance();
    return emitError(op->getLoc())
           << "cannot lower '" << op->getName() << "': it is not an upstream op";
  });
  return failure(result.wasInterrupted());
}

LogicalResult rejectSparseOps(ModuleOp module) {
  auto isSparse = [](Type type) {
    return isa<TensorType>(type) && bool(sparse_tensor::getSparseTensorEncoding(type));
  };
  return failure(anyOp(module, [&](Operation *op) {
    if (isa<UnrealizedConversionCastOp>(op) || llvm::none_of(op->getOperandTypes(), isSparse))
      return false;
    emitError(op->getLoc()) << "cannot lower '" << op->getName()
                            << "' on a sparse tensor; convert that to a dense one first";
    return true;
  }));
}

LogicalResult rejectGpuOps(ModuleOp module) {
  return failure(anyOp(module, [](Operation *op) {
    if (op->getName().getDialectNamespace() != "gpu")
      return false;
    emitError(op->getLoc()) << "cannot run '" << op->getName() << "' outside a kernel";
    return true;
  }));
}

} // namespace mlirjit
