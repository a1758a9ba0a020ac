#include "analysis/Uniformity.h"

#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {

Uniformity::Uniformity(Operation *root, ValueRange seeds,
                       std::function<bool(Operation *)> isAligned)
    : varying(seeds.begin(), seeds.end()), isAligned(std::move(isAligned)) {
  // Straight-line code needs one pass. Branches and loops are iterated to a fixed point.
  size_t before;
  do {
    before = varying.size();
    for (Operation &op : root->getRegion(0).getOps())
      op.walk<WalkOrder::PreOrder>([&](Operation *each) { visit(each); });
  } while (hasControlFlow && varying.size() != before);
}

bool Uniformity::anyVaries(ValueRange values) const {
  return llvm::any_of(values, [&](Value value) { return varies(value); });
}

bool Uniformity::diverges(Operation *op) const {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return varies(loop.getConditionOp().getCondition());
  return anyVaries(op->getOperands().take_front(isa<scf::ForOp>(op) ? 3 : 1));
}

OpOperand *Uniformity::shiftedOperand(Operation *op) const {
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op))
    return nullptr;
  unsigned position = isa<arith::AddIOp>(op) && !varies(op->getOperand(0));
  return varies(op->getOperand(position)) && !varies(op->getOperand(1 - position))
             ? &op->getOpOperand(position)
             : nullptr;
}

void Uniformity::flow(ValueRange from, ValueRange to, bool always) {
  for (auto [source, target] : llvm::zip(from, to))
    if (always || varies(source))
      varying.insert(target);
}

void Uniformity::visit(Operation *op) {
  hasControlFlow |= op->getNumRegions() != 0;
  auto yielded = [](Region &region) { return region.front().getTerminator()->getOperands(); };
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (anyVaries({loop.getLowerBound(), loop.getStep()}) && !(isAligned && isAligned(op)))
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
    // Lanes that load from one address see one value, unless the program has a data race.
    bool isRepeatable =
        !op->getNumRegions() && (isMemoryEffectFree(op) || isa<memref::LoadOp>(op) ||
                                 op->hasAttr(marks::shared) || isNamed(op, marks::indexOp));
    if (!isRepeatable || anyVaries(op->getOperands()))
      varying.insert_range(op->getResults());
  }
}

} // namespace mlirjit
