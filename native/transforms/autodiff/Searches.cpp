// A search keeps one of the values that its iterations compute, as a loop for a minimum does. Only
// that iteration has an adjoint, so the loop notes which it is, and it is computed again
// afterwards.
#include "transforms/autodiff/Normalize.h"

#include "support/Walk.h"
#include "transforms/nests/Rewrites.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// An update of a carried value: it becomes `candidate` if `condition` is as `isTaken` says.
struct Update {
  Value condition, candidate;
  bool isTaken;
};

std::optional<Update> updateOf(scf::ForOp loop, BlockArgument carried) {
  auto next = dyn_cast<OpResult>(loop.getTiedLoopYieldedValue(carried)->get());
  if (!next || !isa<arith::SelectOp, scf::IfOp>(next.getOwner()) ||
      next.getOwner()->getBlock() != loop.getBody())
    return std::nullopt;
  Values sides;
  if (auto choice = dyn_cast<scf::IfOp>(next.getOwner()))
    sides = {choice.thenYield().getOperand(next.getResultNumber()),
             choice.elseYield().getOperand(next.getResultNumber())};
  else
    sides = next.getOwner()->getOperands().drop_front();
  if ((sides[0] == carried) == (sides[1] == carried))
    return std::nullopt;
  return Update{next.getOwner()->getOperand(0), sides[sides[0] == carried], sides[1] == carried};
}

/// The statements that compute the candidate, and those that fill the loop's own arrays. Nothing if
/// they depend on what the loop carries.
std::optional<SetVector<Operation *>> statementsFor(Value candidate, scf::ForOp loop,
                                                    const Activity &activity) {
  SetVector<Operation *> slice;
  for (Operation &op : *loop.getBody())
    if (anyOp(&op, [&](Operation *inner) { return !activity.writtenBy(inner).empty(); }))
      slice.insert(&op);
  bool isCarried = false;
  auto add = [&](Value value) {
    isCarried |= llvm::is_contained(loop.getRegionIterArgs(), value);
    Operation *op = value.getDefiningOp();
    if (op && loop->isProperAncestor(op) &&
        llvm::none_of(slice, [&](Operation *whole) { return whole->isProperAncestor(op); }))
      slice.insert(op);
  };
  add(candidate);
  for (size_t i = 0; i < slice.size(); ++i)
    slice[i]->walk([&](Operation *op) { llvm::for_each(op->getOperands(), add); });
  return isCarried ? std::nullopt : std::optional(slice);
}

bool recomputeWinner(scf::ForOp loop, const Activity &activity) {
  auto active = llvm::filter_to_vector(loop.getRegionIterArgs(), std::cref(activity));
  if (active.size() != 1 || !isa<FloatType>(active[0].getType()) ||
      loop.getTiedLoopResult(active[0]).use_empty() ||
      !loop.getInductionVar().getType().isIndex() || loop.getUnsignedCmp())
    return false;
  std::optional<Update> update = updateOf(loop, active[0]);
  auto slice = update ? statementsFor(update->candidate, loop, activity) : std::nullopt;
  // Each iteration must give the same when it is run again, and do nothing else.
  if (!slice || anyOp(loop, [&](Operation *op) {
        return isa<func::CallOp, vector::PrintOp>(op) ||
               (isa<RoutineOp>(op) && !isMemoryEffectFree(op)) ||
               llvm::any_of(activity.writtenBy(op), [&](Value buffer) {
                 Operation *alloc = underlyingBuffer(buffer).getDefiningOp<memref::AllocOp>();
                 return !alloc || alloc->getBlock() != loop.getBody();
               });
      }))
    return false;

  unsigned position = active[0].getArgNumber() - 1;
  Builder builder(loop.getLoc(), loop);
  Expr none = Expr::index(builder, INT64_MIN);
  loop = cast<scf::ForOp>(addResult(loop, none, [&](Block &body, Value winner) -> Value {
    builder.setInsertionPoint(body.getTerminator());
    Value index = body.getArgument(0);
    return arith::SelectOp::create(builder, update->condition, update->isTaken ? index : winner,
                                   update->isTaken ? winner : index);
  }));
  builder.setInsertionPointAfter(loop);
  Expr winner(builder, loop.getResults().back());
  auto again = [&] {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), winner.get());
    loop.getBody()->walk([&](Operation *op) {
      if (slice->contains(op))
        builder.clone(*op, mapping);
    });
    return Values{mapping.lookupOrDefault(update->candidate)};
  };
  loop.getResult(position).replaceAllUsesWith(choose(builder, winner != none, again, [&] {
                                                return Values{loop.getInitArgs()[position]};
                                              }).front());
  return true;
}

} // namespace

bool recomputeWinners(func::FuncOp function, const Activity &activity) {
  return llvm::any_of(collect<scf::ForOp>(function),
                      [&](scf::ForOp loop) { return recomputeWinner(loop, activity); });
}

} // namespace mlirjit::autodiff
