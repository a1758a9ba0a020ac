#include "analysis/Divergence.h"

#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {

Divergence::Divergence(Operation *root, ValueRange seeds) : varying(seeds.begin(), seeds.end()) {
  for (size_t count = 0; std::exchange(count, varying.size()) != varying.size();)
    for (Operation &op : root->getRegion(0).getOps())
      op.walk<WalkOrder::PreOrder>([&](Operation *each) { visit(each); });
}

bool Divergence::anyVaries(ValueRange values) const {
  return llvm::any_of(values, [&](Value value) { return varies(value); });
}

bool Divergence::diverges(Operation *op) const {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return varies(loop.getConditionOp().getCondition());
  return anyVaries(op->getOperands().take_front(isa<scf::ForOp>(op) ? 3 : 1));
}

void Divergence::flow(ValueRange from, ValueRange to, bool always) {
  for (auto [source, target] : llvm::zip(from, to))
    if (always || varies(source))
      varying.insert(target);
}

void Divergence::visit(Operation *op) {
  auto yielded = [](Region &region) { return region.front().getTerminator()->getOperands(); };
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (anyVaries({loop.getLowerBound(), loop.getStep()}))
      varying.insert(loop.getInductionVar());
    flow(loop.getInitArgs(), loop.getRegionIterArgs(), diverges(op));
    flow(loop.getYieldedValues(), loop.getRegionIterArgs(), false);
    flow(loop.getRegionIterArgs(), loop.getResults(), false);
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    flow(loop.getInits(), loop.getBeforeArguments(), diverges(op));
    flow(yielded(loop.getAfter()), loop.getBeforeArguments(), false);
    flow(loop.getConditionOp().getArgs(), loop.getAfterArguments(), diverges(op));
    flow(loop.getAfterArguments(), loop.getResults(), false);
  } else if (isa<scf::IfOp>(op)) {
    for (Region &region : op->getRegions())
      if (!region.empty())
        flow(yielded(region), op->getResults(), diverges(op));
  } else {
    // Threads that read one place see one value, or else the program has a race.
    bool isRepeatable =
        !op->getNumRegions() && (isMemoryEffectFree(op) || isa<memref::LoadOp>(op) ||
                                 op->hasAttr(marks::shared) || isNamed(op, marks::indexOp));
    if (!isRepeatable || anyVaries(op->getOperands()))
      varying.insert_range(op->getResults());
  }
}

} // namespace mlirjit
