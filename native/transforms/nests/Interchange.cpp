#include "transforms/nests/Rewrites.h"

#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Explain.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The one loop in the body of `outer`, if it ends the body, has bounds of its own, and follows
/// only ops that are cheap to do again.
scf::ForOp perfectlyNested(scf::ForOp outer) {
  auto inner = dyn_cast_or_null<scf::ForOp>(outer.getBody()->getTerminator()->getPrevNode());
  if (!inner || !asCountedLoop(outer) || !asCountedLoop(inner) || outer.getNumResults() ||
      inner.getNumResults() ||
      llvm::any_of(inner->getOperands(), [&](Value bound) { return isDefinedIn(bound, outer); }))
    return nullptr;
  for (Operation &op : llvm::make_range(outer.getBody()->begin(), inner->getIterator()))
    if (!isa<memref::LoadOp>(op) && !(canSpeculate(&op) && cost::workOf(&op) <= 1))
      return nullptr;
  return inner;
}

bool pays(const References &references, const TypicalValues &typical, scf::ForOp outer,
          scf::ForOp inner) {
  // A loop over a pixel's channels goes inside the long loops, where it is unrolled.
  if (typical.isWindow(outer))
    return outer.getStaticTripCount().value_or(APInt(64, -1, true)).ule(cost::maxTinyTripCount) &&
           !typical.isWindow(inner) &&
           llvm::all_of(references.in(inner), [&](const Reference &each) {
             return !each.writes || each.address.split(outer.getInductionVar()).first == 1;
           });
  // Counts the accesses that take longer steps in the inner loop than they would in the outer.
  int votes = 0;
  bool reduces = false;
  for (const Reference &each : references.in(inner)) {
    auto stepIn = [&](scf::ForOp loop) {
      return std::abs(typical.of(each.address.split(loop.getInductionVar()).first));
    };
    int64_t outerStep = stepIn(outer), innerStep = stepIn(inner);
    reduces |= each.writes && !innerStep;
    if (!isInnermost(inner) && (!outerStep || !innerStep))
      continue;
    int weight = each.writes ? cost::storeStrideWeight : cost::loadStrideWeight;
    auto isFar = [](int64_t step, int64_t other) {
      return step > other && step > cost::maxWindowTrips;
    };
    votes += weight * (isFar(innerStep, outerStep) - isFar(outerStep, innerStep));
  }
  bool isOuterParallel = !findCarriedConflict(references, outer);
  // A sum is better off in registers, with the loop around it on vectors.
  if (reduces && isOuterParallel)
    return false;
  if (votes || isInnermost(inner))
    return votes > 0;
  // Threads are then started once, and each keeps to its own data.
  return !isOuterParallel && !typical.isWindow(inner) &&
         !findConflict(references.all(), outer, isEarlierIn(inner));
}

bool isLegal(const References &references, scf::ForOp outer, scf::ForOp inner) {
  // The loads ahead of the inner loop move into it.
  for (const Reference &load : references.all().drop_back(references.in(inner).size()))
    for (const Reference &store : references.in(inner))
      if (mayConflict(load, store, outer))
        return false;
  return !findConflict(references.in(inner), outer, {isEarlierIn(outer), isLaterIn(inner)});
}

void swapLoops(scf::ForOp outer, scf::ForOp inner) {
  Block *body = inner.getBody();
  body->getOperations().splice(body->begin(), outer.getBody()->getOperations(),
                               outer.getBody()->begin(), inner->getIterator());
  inner->moveBefore(outer);
  outer.getBody()->getOperations().splice(outer.getBody()->begin(), body->getOperations(),
                                          body->begin(), body->getTerminator()->getIterator());
  outer->moveBefore(body->getTerminator());
}

} // namespace

bool interchangeLoops(Candidate &candidate) {
  // A bubble sort. The limit ends it should two preferences ever contradict each other.
  size_t swaps = 0;
  for (bool changed = true; changed && swaps < 2 * cost::maxNestDepth; swaps += changed) {
    changed = llvm::any_of(collect<scf::ForOp>(candidate.scope), [&](scf::ForOp outer) {
      scf::ForOp inner = perfectlyNested(outer);
      if (!inner)
        return false;
      References references = candidate.referencesOf(outer);
      if (!pays(references, TypicalValues(candidate.scope), outer, inner))
        return false;
      if (!isLegal(references, outer, inner))
        return candidate.remark(outer, "not interchanged: that would reverse a dependence"), false;
      candidate.remark(outer, "interchanged with the loop of " + describePlace(inner.getLoc()));
      swapLoops(outer, inner);
      tidy(candidate.scope, candidate.originals);
      return true;
    });
  }
  return swaps;
}

} // namespace mlirjit
