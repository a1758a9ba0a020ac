// Small rewrites of one loop, which the larger ones share.
#include "transforms/nests/Rewrites.h"

#include "analysis/NestCosts.h"
#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {

size_t countOps(Operation *root) {
  size_t count = 0;
  root->walk([&](Operation *op) { count += !isa<CastOpInterface, scf::YieldOp>(op); });
  return count;
}

bool isInnermost(Operation *loop) {
  return !anyOp(loop, [&](Operation *op) { return op != loop && isa<LoopLikeOpInterface>(op); });
}

bool isCold(Operation *loop) { return loop->hasAttr(marks::scalar); }

void markCold(Operation *root) {
  root->walk([](Operation *op) {
    if (isa<LoopLikeOpInterface>(op))
      marked(marked(op, marks::rolled), marks::scalar);
  });
}

SmallVector<scf::ForOp> childLoops(Operation *op) {
  SmallVector<scf::ForOp> found;
  op->walk<WalkOrder::PreOrder>([&](scf::ForOp loop) {
    if (loop == op)
      return WalkResult::advance();
    if (!isCold(loop))
      found.push_back(loop);
    return WalkResult::skip();
  });
  return found;
}

void normalize(scf::ForOp loop) {
  Builder builder(loop.getLoc(), loop);
  Expr lower(builder, loop.getLowerBound()), step(builder, loop.getStep());
  Polynomial length = Polynomial::of(loop.getUpperBound()) - Polynomial::of(lower.get());
  loop.setUpperBound(step.constant() == 1
                         ? length.emit(builder, lower.type())
                         : tripCount(lower, {builder, loop.getUpperBound()}, step.max(1)));
  loop.setLowerBound(lower.integer(0));
  loop.setStep(lower.integer(1));
  builder.setInsertionPointToStart(loop.getBody());
  Value variable = loop.getInductionVar();
  auto scaled = arith::MulIOp::create(builder, variable, step);
  variable.replaceAllUsesExcept(arith::AddIOp::create(builder, scaled, lower), scaled);
}

Operation *addResult(Operation *op, Value initial, function_ref<Value(Block &, Value)> fill) {
  SmallVector<Type> types(op->getResultTypes());
  types.push_back(initial.getType());
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), types, op->getAttrs());
  bool isLoop = isa<scf::ForOp>(op);
  if (isLoop)
    state.addOperands(initial);
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Builder builder(op->getLoc(), op);
  Operation *larger = builder.create(state);
  replace(op, larger->getResults().drop_back());
  for (Region &region : larger->getRegions()) {
    if (region.empty()) {
      builder.createBlock(&region);
      scf::YieldOp::create(builder);
    }
    Block &block = region.front();
    Value last =
        fill(block, isLoop ? block.addArgument(initial.getType(), initial.getLoc()) : initial);
    block.getTerminator()->insertOperands(block.getTerminator()->getNumOperands(), last);
  }
  return larger;
}

bool unrollShortLoops(Operation *scope) {
  bool changed = false;
  for (auto loop : collect<scf::ForOp>(scope)) {
    auto outer = loop->getParentOfType<LoopLikeOpInterface>();
    if (!asCountedLoop(loop) || !outer || !scope->isAncestor(outer))
      continue;
    Polynomial length = Polynomial::of(loop.getUpperBound()) - Polynomial::of(loop.getLowerBound());
    int64_t step = getConstantIntValue(loop.getStep()).value_or(0);
    int64_t trips =
        length.constant() && step > 0 ? llvm::divideCeilSigned(*length.constant(), step) : -1;
    if (trips < 0 || trips > cost::maxUnrolledTrips ||
        trips * countOps(loop) > cost::maxUnrolledOps || !isInnermost(loop))
      continue;
    Builder builder(loop.getLoc(), loop);
    SmallVector<Value> carried = loop.getInitArgs();
    for (int64_t trip = 0; trip < trips; ++trip) {
      IRMapping mapping;
      mapping.map(loop.getInductionVar(),
                  (Expr(builder, loop.getLowerBound()) + trip * step).get());
      mapping.map(loop.getRegionIterArgs(), carried);
      for (Operation &op : loop.getBody()->without_terminator())
        builder.clone(op, mapping);
      carried = llvm::map_to_vector(loop.getYieldedValues(),
                                    [&](Value v) { return mapping.lookupOrDefault(v); });
    }
    replace(loop, carried);
    changed = true;
  }
  return changed;
}

} // namespace mlirjit
