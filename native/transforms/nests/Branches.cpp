// If-conversion of branches that hold overflow checks. A check is an exit from its arm, which keeps
// LLVM from turning even the smallest such branch into a conditional move.
#include "transforms/nests/Nests.h"

#include "analysis/CostModel.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "transforms/nests/Speculation.h"

using namespace mlir;

namespace mlirjit {

static bool isWorthFlattening(scf::IfOp choice) {
  size_t size = 0, checks = 0;
  for (Region &arm : choice->getRegions()) {
    for (Operation &op : arm.getOps()) {
      bool isChecked = op.hasAttr(marks::exact);
      if (!isa<scf::YieldOp>(op) && !isChecked && !(canSpeculate(&op) && cost::workOf(&op) <= 1))
        return false;
      checks += isChecked;
      size += cost::workOf(&op);
    }
  }
  return checks && size <= cost::maxSpeculatedCheckedOps && choice.getNumResults() &&
         llvm::all_of(choice.getResultTypes(),
                      [](Type type) { return type.isIntOrIndexOrFloat(); });
}

void flattenBranches(ModuleOp module) {
  module.walk<WalkOrder::PreOrder>([](Operation *op) {
    if (!isa<scf::ForOp, scf::WhileOp>(op))
      return WalkResult::advance();
    if (!isCold(op) && countOps(op) <= cost::maxNestOps)
      simplifyBranches(op);
    return WalkResult::skip();
  });
  for (auto choice : collect<scf::IfOp>(module)) {
    auto loop = choice->getParentOfType<LoopLikeOpInterface>();
    if (!loop || isCold(loop) || !isWorthFlattening(choice))
      continue;
    // Both arms run unchecked. Where that overflows in either, the branch runs as it was written.
    Builder builder(choice.getLoc(), choice);
    IRMapping mapping;
    SmallVector<Expr> overflows;
    for (Region &arm : choice->getRegions()) {
      for (Operation &op : arm.front().without_terminator()) {
        Operation *copy = builder.clone(op, mapping);
        if (copy->removeAttr(marks::exact))
          overflows.push_back(
              emitOverflowTest(builder, copy, copy->getOperands(), copy->getResult(0), false));
      }
    }
    SmallVector<Value> chosen;
    for (auto [a, b] :
         llvm::zip(choice.thenYield().getOperands(), choice.elseYield().getOperands()))
      chosen.push_back(Expr(builder, choice.getCondition())
                           .select({builder, mapping.lookupOrDefault(a)},
                                   {builder, mapping.lookupOrDefault(b)}));
    for (Expr overflow : overflows)
      branch(builder, overflow, [&] { builder.clone(*choice); });
    replace(choice, chosen);
  }
}

} // namespace mlirjit
