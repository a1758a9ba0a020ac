// Two dependences that most nests have only on paper, and that a test or a split takes away.
#include "transforms/nests/Rewrites.h"

#include "analysis/ValueFlow.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// What it takes for the loop to run at least once. Nothing if that is not known.
std::optional<Facts> conditionsToStart(Operation *op) {
  if (CountedLoop loop = asCountedLoop(op))
    return Facts{loop.length() - 1};
  auto loop = dyn_cast<scf::WhileOp>(op);
  Facts claims;
  if (!loop || !addFacts(loop.getConditionOp().getCondition(), true, claims))
    return std::nullopt;
  for (Polynomial &claim : claims) {
    for (auto [argument, first] : llvm::zip(loop.getBeforeArguments(), loop.getInits()))
      if (auto [slope, rest] = claim.split(argument); slope != 0)
        claim = slope * Polynomial::of(first) + rest;
    if (llvm::any_of(claim.atoms(), [&](Value atom) { return isDefinedIn(atom, op); }))
      return std::nullopt;
  }
  return claims;
}

/// Whether this first value of a loop matters only if the loop never runs.
bool isOnlyDefault(OpOperand &first) {
  if (auto loop = dyn_cast<scf::ForOp>(first.getOwner()))
    return first.getOperandNumber() >= 3 && loop.getTiedLoopRegionIterArg(&first).use_empty();
  auto loop = dyn_cast<scf::WhileOp>(first.getOwner());
  return loop &&
         llvm::all_of(loop.getBeforeArguments()[first.getOperandNumber()].getUses(),
                      [&](OpOperand &use) {
                        return isa<scf::ConditionOp>(use.getOwner()) && use.getOperandNumber() &&
                               loop.getAfterArguments()[use.getOperandNumber() - 1].use_empty();
                      });
}

/// The iteration in which `store` writes what `load` reads in all of them.
std::optional<Polynomial> meetingPoint(const Reference &load, const Reference &store,
                                       scf::ForOp loop) {
  if (load.writes || !store.writes || !load.address.isDefinedOutside(loop) ||
      !mayConflict(load, store, loop))
    return std::nullopt;
  for (auto [read, written] : llvm::zip(load.subscripts, store.subscripts))
    if (auto [slope, rest] = written.split(loop.getInductionVar());
        slope == 1 && rest.isDefinedOutside(loop))
      return read - rest;
  return std::nullopt;
}

} // namespace

void assumeLoopsRun(Candidate &candidate) {
  candidate.scope->walk([&](Operation *op) {
    for (OpOperand &first : op->getOpOperands()) {
      Type type = first.get().getType();
      if (!isa<BlockArgument>(first.get()) || !isDefinedIn(first.get(), candidate.scope) ||
          !type.isIntOrIndexOrFloat() || !isOnlyDefault(first))
        continue;
      std::optional<Facts> claims = conditionsToStart(op);
      if (!claims || !llvm::all_of(*claims, [&](const Polynomial &claim) {
            return claim.isNeverNegative() ||
                   (!isDoubtful(claim) && claim.isDefinedOutside(candidate.scope));
          }))
        return;
      llvm::erase_if(*claims, [](const Polynomial &claim) { return claim.isNeverNegative(); });
      candidate.preconditions.add(*claims);
      Builder builder(op->getLoc(), op);
      first.set(arith::ConstantOp::create(builder, builder.getZeroAttr(type)));
    }
  });
}

bool splitAtPivots(Candidate &candidate) {
  bool changed = false;
  for (auto loop : collect<scf::ForOp>(candidate.scope)) {
    if (!asCountedLoop(loop) || isCold(loop) || !isInnermost(loop) || loop.getNumResults() ||
        getConstantIntValue(loop.getStep()) != 1)
      continue;
    References references = candidate.referencesOf(loop);
    std::optional<Polynomial> pivot;
    SmallVector<Reference, 0> others;
    for (const Reference &load : references.all()) {
      std::optional<Polynomial> found;
      for (const Reference &store : references.all())
        found = found ? found : meetingPoint(load, store, loop);
      pivot = pivot ? pivot : found;
      if (!found || *found != *pivot)
        others.push_back(load);
    }
    if (!pivot || findConflict(others, loop, isEarlierIn(loop)))
      continue;
    Builder builder(loop.getLoc(), loop);
    Expr lower(builder, loop.getLowerBound()), upper(builder, loop.getUpperBound()),
        at = pivot->emit(builder, lower.type());
    Expr next = (at < upper).select(at + 1, upper);
    Value bounds[] = {at.min(upper), at.max(lower), next, next.max(lower)};
    cast<scf::ForOp>(builder.clone(*loop)).setUpperBound(bounds[0]);
    auto middle = cast<scf::ForOp>(builder.clone(*loop));
    middle.setLowerBound(bounds[1]);
    middle.setUpperBound(bounds[2]);
    markCold(middle);
    loop.setLowerBound(bounds[3]);
    candidate.remark(loop, "split around the one iteration that changes what all of them read");
    changed = true;
  }
  return changed;
}

} // namespace mlirjit
