// Small arrays in hot loops. Once no loop indexes such an array, LLVM keeps it in registers.
#include "targets/cpu/linalg/Loops.h"

#include "support/Accumulators.h"
#include "support/Explain.h"
#include "support/Walk.h"
#include "targets/cpu/linalg/Groups.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool suitsUnrolling(linalg::LinalgOp op) {
  if (op->hasAttr(marks::scalar) || op.hasDynamicShape() || !canReorder(op) ||
      accumulatesNarrowly(op, Float32Type::get(op.getContext())))
    return false;
  Block unused;
  Builder builder = atEndOf(unused, op.getLoc());
  return isSmall(Nest(builder, op, Nest::ByIndices)) &&
         checkOperandsDoNotOverlap(builder, op).constant().value_or(0);
}

bool unrollIfSmall(linalg::LinalgOp op) {
  if (!suitsUnrolling(op))
    return false;
  Builder builder(op.getLoc(), op);
  if (op.getNumLoops() && !isa<linalg::FillOp>(op))
    explain(op.getLoc(), "unrolled: it has only a few elements");
  emitUnrolled(Nest(builder, op, Nest::ByIndices));
  op.erase();
  return true;
}

void unrollIfSmall(memref::CopyOp copy) {
  if (!isa<MemRefType>(copy.getSource().getType()) || !isa<MemRefType>(copy.getTarget().getType()))
    return;
  linalg::GenericOp op = copyAsGeneric(copy);
  unrollIfSmall(op) ? copy.erase() : op.erase();
}

} // namespace

void unrollSmallOps(ModuleOp module) {
  for (Operation *op : collect<Operation *>(module)) {
    if (!op->getParentOfType<LoopLikeOpInterface>())
      continue;
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      unrollIfSmall(structured);
    else if (auto copy = dyn_cast<memref::CopyOp>(op))
      unrollIfSmall(copy);
  }
}

} // namespace mlirjit
