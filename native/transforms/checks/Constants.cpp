#include "transforms/checks/Checks.h"

#include "analysis/BufferUses.h"
#include "support/Faults.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {

void checkWritesToConstants(ModuleOp module) {
  SymbolTable symbols(module);
  auto reads = collect<memref::GetGlobalOp>(module);
  llvm::erase_if(reads, [&](memref::GetGlobalOp read) {
    return !symbols.lookup<memref::GlobalOp>(read.getName()).getConstant();
  });
  if (reads.empty())
    return;
  BufferUses uses(module);
  SetVector<memref::GlobalOp> endangered;
  for (memref::GetGlobalOp read : reads)
    if (uses.mayBe(read, BufferUses::Written))
      endangered.insert(symbols.lookup<memref::GlobalOp>(read.getName()));
  if (endangered.empty())
    return;

  for (auto op : collect<MemoryEffectOpInterface>(module)) {
    for (Value buffer : llvm::make_filter_range(op->getOperands(), isMemRef)) {
      if (!op.getEffectOnValue<MemoryEffects::Write>(buffer))
        continue;
      Builder builder(op.getLoc(), op);
      auto address = [&](Value memref) {
        return Expr(builder, memref::ExtractAlignedPointerAsIndexOp::create(builder, memref));
      };
      for (memref::GlobalOp global : endangered) {
        Value constant = memref::GetGlobalOp::create(builder, global.getType(), global.getName());
        emitRequire(
            builder, address(buffer) != address(constant), MLIRJIT_FAULT_VALUE,
            (op->getName().getStringRef() + ": @" + global.getName() + " is constant").str());
      }
    }
  }
}

} // namespace mlirjit
