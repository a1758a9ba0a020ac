#include "targets/cpu/llvm/ToLLVM.h"

#include "analysis/CostModel.h"
#include "support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

namespace mlirjit {

void splitLongBlocks(ModuleOp module) {
  // The lowering folds a negated condition by swapping the sides, but moves only one block of each.
  module.walk([](scf::IfOp choice) {
    for (SmallVector<OpFoldResult> none; succeeded(choice->fold(none)) && none.empty();)
      ;
  });
  SmallVector<Block *> blocks;
  // Their lowerings take a body to run from its first block to its last.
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

} // namespace mlirjit
