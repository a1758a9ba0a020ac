#include "targets/cpu/kernels/Launch.h"

#include "support/Walk.h"

using namespace mlir;

namespace mlirjit::kernels {
namespace {

/// Empty if the op has a meaning on the CPU.
StringRef obstacleTo(Operation *op) {
  if (!isa_and_nonnull<gpu::GPUDialect>(op->getDialect()))
    return "";
  if (isa<gpu::BinaryOp>(op))
    return "holds code for a GPU; give the gpu.module that it was compiled from";
  auto uses = [&](auto isType) {
    return llvm::any_of(op->getOperandTypes(), isType) ||
           llvm::any_of(op->getResultTypes(), isType);
  };
  if (uses(llvm::IsaPred<gpu::SparseDnTensorHandleType, gpu::SparseSpMatHandleType,
                         gpu::SparseSpGEMMOpHandleType>))
    return "needs a GPU vendor's sparse library; use the sparse_tensor dialect";
  return "";
}

} // namespace

LogicalResult rejectVendorOps(ModuleOp module) {
  return failure(anyOp(module, [](Operation *op) {
    StringRef obstacle = obstacleTo(op);
    if (!obstacle.empty())
      emitError(op->getLoc()) << "'" << op->getName() << "' " << obstacle;
    return !obstacle.empty();
  }));
}

} // namespace mlirjit::kernels
