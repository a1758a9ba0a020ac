#include "transforms/nests/Rewrites.h"

#include "analysis/ValueFlow.h"
#include "support/Explain.h"
#include "support/Walk.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool haveSameBounds(scf::ForOp a, scf::ForOp b) {
  return asCountedLoop(a) && a.getInductionVar().getType() == b.getInductionVar().getType() &&
         !isCold(a) && !isCold(b) && llvm::all_of(llvm::seq(3), [&](int i) {
           return Polynomial::of(a->getOperand(i)) == Polynomial::of(b->getOperand(i));
         });
}

bool usesResultsOf(Operation *user, Operation *op) {
  return llvm::any_of(op->getUsers(), [&](Operation *each) { return user->isAncestor(each); });
}

bool canFuse(Candidate &candidate, scf::ForOp first, scf::ForOp second) {
  References references = candidate.referencesOf(first->getParentOp());
  ArrayRef<Reference> before = references.in(first), after = references.in(second);
  bool sharesData = false;
  Polynomial i = Polynomial::atom(first.getInductionVar()),
             j = Polynomial::atom(second.getInductionVar());
  // A loop that could have run on vectors or threads must not be held back by its neighbour.
  auto isParallel = [&](scf::ForOp loop) {
    return reductionsOf(loop) && !findCarriedConflict(references, loop);
  };
  bool areParallel = isParallel(first);
  if (areParallel != isParallel(second))
    return false;
  for (const Reference &a : before) {
    for (const Reference &b : after) {
      sharesData |= a.buffer == b.buffer && a.address.split(i.asAtom()).first != 0 &&
                    a.address.split(i.asAtom()).first == b.address.split(j.asAtom()).first;
      if (mayConflict(a, b, nullptr, Ordering{i, j * -1 - 1}) ||
          (areParallel && mayConflict(a, b, nullptr, Ordering{i * -1 - 1, j})))
        return false;
    }
  }
  return sharesData;
}

scf::ForOp fusePair(scf::ForOp first, scf::ForOp second) {
  Builder builder(first.getLoc(), second);
  SmallVector<Value> initial = first.getInitArgs(), yielded;
  llvm::append_range(initial, second.getInitArgs());
  auto fused =
      scf::ForOp::create(builder, first.getLowerBound(), first.getUpperBound(), first.getStep(),
                         initial, [](OpBuilder &, Location, Value, ValueRange) {});
  fused->setDiscardableAttrs(first->getDiscardableAttrDictionary());
  for (scf::ForOp part : {first, second}) {
    size_t start = yielded.size(), count = part.getNumResults();
    part.getInductionVar().replaceAllUsesWith(fused.getInductionVar());
    for (auto [old, shared] :
         llvm::zip(part.getRegionIterArgs(), fused.getRegionIterArgs().drop_front(start)))
      old.replaceAllUsesWith(shared);
    llvm::append_range(yielded, part.getYieldedValues());
    fused.getBody()->getOperations().splice(fused.getBody()->end(), part.getBody()->getOperations(),
                                            part.getBody()->begin(),
                                            part.getBody()->getTerminator()->getIterator());
    replace(part, fused.getResults().slice(start, count));
  }
  builder.setInsertionPointToEnd(fused.getBody());
  scf::YieldOp::create(builder, yielded);
  return fused;
}

/// The next loop of the block, if the two can be fused across all that lies between.
scf::ForOp nextLoop(scf::ForOp loop) {
  for (Operation *op = loop->getNextNode(); !usesResultsOf(op, loop); op = op->getNextNode()) {
    if (auto next = dyn_cast<scf::ForOp>(op))
      return next;
    if (!canSpeculate(op))
      break;
  }
  return nullptr;
}

bool fuseLoopsIn(Candidate &candidate, Operation *parent) {
  bool changed = false;
  for (Region &region : parent->getRegions()) {
    for (Operation *op = region.empty() ? nullptr : &region.front().front(); op;
         op = op->getNextNode()) {
      for (scf::ForOp first = dyn_cast<scf::ForOp>(op), second;
           first && (second = nextLoop(first));) {
        if (!haveSameBounds(first, second) || !canFuse(candidate, first, second))
          break;
        candidate.remark(second, "fused with the loop of " + describePlace(first.getLoc()));
        op = first = fusePair(first, second);
        changed = true;
      }
      if (op->getNumRegions())
        changed |= fuseLoopsIn(candidate, op);
    }
  }
  return changed;
}

} // namespace

bool fuseLoops(Candidate &candidate) { return fuseLoopsIn(candidate, candidate.scope); }

} // namespace mlirjit
