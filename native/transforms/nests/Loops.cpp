// Small rewrites of one loop, which the larger ones share.
#include "transforms/nests/Rewrites.h"

#include "analysis/CostModel.h"
#include "support/Marks.h"
#include "support/Structure.h"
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
      leftAsWritten(op);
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
  loop.setUpperBound(step.constant() == 1 && equalsItsPolynomial(lower) &&
                             equalsItsPolynomial(loop.getUpperBound())
                         ? asCountedLoop(loop).length().emit(builder, lower.type())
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

/// The results of a loop that has at most `trips` left, as branches within branches.
static SmallVector<Value> unrollWhile(Builder &builder, scf::WhileOp loop, ValueRange carried,
                                      int64_t trips) {
  IRMapping mapping;
  auto emit = [&](Block &block, ValueRange arguments) {
    mapping.map(block.getArguments(), arguments);
    for (Operation &op : block.without_terminator()) {
      Operation *copy = builder.clone(op, mapping);
      // The test of the counter now has a known outcome.
      if (Facts claims;
          isa<arith::CmpIOp>(op) && addFacts(copy->getResult(0), true, claims) &&
          llvm::all_of(claims, [](const Polynomial &claim) { return claim.isNeverNegative(); }))
        mapping.map(op.getResult(0), Expr::boolean(builder, true).get());
    }
    return llvm::map_to_vector(block.getTerminator()->getOperands(),
                               [&](Value value) { return mapping.lookupOrDefault(value); });
  };
  SmallVector<Value> passed = emit(*loop.getBeforeBody(), carried);
  Expr goesOn(builder, passed.front());
  passed.erase(passed.begin());
  if (!trips)
    return passed;
  return choose(
      builder, goesOn,
      [&] { return unrollWhile(builder, loop, emit(*loop.getAfterBody(), passed), trips - 1); },
      [&] { return passed; });
}

bool unrollShortLoops(Operation *scope) {
  bool changed = false;
  for (auto each : collect<LoopLikeOpInterface>(scope)) {
    auto outer = each->getParentOfType<LoopLikeOpInterface>();
    if (!outer || !scope->isAncestor(outer))
      continue;
    if (auto search = dyn_cast<scf::WhileOp>(each.getOperation())) {
      std::optional<Polynomial> most = mostTripsOf(search);
      int64_t trips = most ? most->constant().value_or(-1) : -1;
      if (trips < 0 || trips > cost::maxUnrolledTrips ||
          trips * countOps(search) > cost::maxUnrolledOps || !isInnermost(search))
        continue;
      Builder builder(search.getLoc(), search);
      replace(search, unrollWhile(builder, search, search.getInits(), trips));
      changed = true;
      continue;
    }
    auto loop = dyn_cast<scf::ForOp>(each.getOperation());
    if (!loop || !asCountedLoop(loop))
      continue;
    Polynomial length = asCountedLoop(loop).length();
    int64_t step = getConstantIntValue(loop.getStep()).value_or(0);
    int64_t trips =
        length.constant() && step > 0 ? llvm::divideCeilSigned(*length.constant(), step) : -1;
    if (trips < 0 || trips > cost::maxUnrolledTrips ||
        trips * countOps(loop) > cost::maxUnrolledOps || !isInnermost(loop))
      continue;
    Builder builder(loop.getLoc(), loop);
    SmallVector<Value> carried = loop.getInitArgs();
    for (int64_t trip = 0; trip < trips; ++trip) {
      carried.insert(carried.begin(), Expr(builder, loop.getLowerBound()) + trip * step);
      carried = cloneBody(builder, *loop.getBody(), carried);
    }
    replace(loop, carried);
    changed = true;
  }
  return changed;
}

} // namespace mlirjit
