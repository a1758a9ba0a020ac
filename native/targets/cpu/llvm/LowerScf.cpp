#include "targets/cpu/llvm/ToLLVM.h"

#include "analysis/CostModel.h"
#include "support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

namespace mlirjit {

/// The result does not verify, since scf ops are left with several blocks.
static void splitLongBlocks(ModuleOp module) {
  // Upstream's lowering folds a negated condition by swapping the arms, but moves only one block of
  // each. So fold before splitting.
  module.walk([](scf::IfOp choice) {
    for (SmallVector<OpFoldResult> none; succeeded(choice->fold(none)) && none.empty();)
      ;
  });
  SmallVector<Block *> blocks;
  // The lowerings of these ops accept a body of several blocks, if it ends in the last.
  module.walk([&](Block *block) {
    if (isa<FunctionOpInterface, scf::ForOp, scf::IfOp>(block->getParentOp()))
      blocks.push_back(block);
  });
  for (Block *block : blocks) {
    unsigned length = 0;
    // From the end, so that each op moves once.
    for (Operation *op = &block->back(); op; op = op->getPrevNode()) {
      if (++length < cost::maxBlockOps || !op->getNumRegions() || !op->getPrevNode())
        continue;
      Block *tail = block->splitBlock(op);
      OpBuilder builder = OpBuilder::atBlockEnd(block);
      op = cf::BranchOp::create(builder, op->getLoc(), tail);
      length = 0;
    }
  }
}

LogicalResult lowerScf(ModuleOp module, const PipelineRunner &runPipeline) {
  splitLongBlocks(module);
  return runPipeline(module, "convert-scf-to-cf{allow-pattern-rollback=false}");
}

} // namespace mlirjit
