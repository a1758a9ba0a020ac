#include "targets/cpu/memory/Memory.h"

#include "analysis/BufferUses.h"
#include "analysis/Calls.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {

/// The host checks what is returned, and copies it if it is elsewhere. So a wrong guess here only
/// costs time.
static void markSources(Value result, int64_t position, const BufferUses &uses) {
  SetVector<Value> reached;
  reached.insert(result);
  for (size_t i = 0; i < reached.size(); ++i) {
    auto alloc = reached[i].getDefiningOp<memref::AllocOp>();
    if (!alloc)
      reached.insert_range(sourcesOf(reached[i]));
    else if (!alloc->getParentOfType<LoopLikeOpInterface>() && !alloc->hasAttr(marks::result) &&
             !isa<VectorType>(alloc.getType().getElementType()) &&
             !alloc.getType().getMemorySpace() && !uses.mayBe(alloc, BufferUses::Escapes))
      alloc->setAttr(marks::result, OpBuilder(alloc).getI64IntegerAttr(position));
  }
}

void markResultBuffers(ModuleOp module) {
  BufferUses uses(module);
  DenseSet<Attribute> called = calledFunctions(module);
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic() && !called.contains(function.getNameAttr()))
      for (auto exit : collect<func::ReturnOp>(function))
        for (auto [position, result] : llvm::enumerate(exit.getOperands()))
          if (isa<MemRefType>(result.getType()))
            markSources(result, position, uses);
}

} // namespace mlirjit
