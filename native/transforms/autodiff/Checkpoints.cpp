// Splits loops into segments, of which reverse mode saves only the starting state.
#include "transforms/autodiff/Normalize.h"

#include "support/Names.h"
#include "support/Walk.h"
#include "transforms/autodiff/Reverse.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// Whether the value has any use other than being passed to the next iteration of `loop`.
bool hasRealUses(Value value, Operation *loop) {
  return llvm::any_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner(), *parent = user->getParentOp();
    if (isa<scf::YieldOp>(user) && isa<scf::IfOp>(parent))
      return hasRealUses(parent->getResult(use.getOperandNumber()), loop);
    return !user->hasTrait<OpTrait::IsTerminator>() || parent != loop;
  });
}

/// Reports an error unless the loop can be checkpointed: running it again must do the same, and its
/// state must be in buffers that can be saved.
LogicalResult requireRepeatable(Operation *loop, const Activity &activity) {
  auto isArray = [&](Value value) { return isMemRef(value) && hasRealUses(value, loop); };
  auto isSaveable = [](Value root) {
    return !isContainer(root) &&
           (isFunctionArgument(root) ||
            isa_and_nonnull<memref::AllocOp, memref::GetGlobalOp>(root.getDefiningOp()));
  };
  if (llvm::any_of(llvm::concat<Value>(Values(loop->getResults()),
                                       Values(loop->getRegions().back().getArguments())),
                   isArray) ||
      !llvm::all_of(stateOf(loop, activity), isSaveable))
    return emitError(loop->getLoc())
           << "cannot checkpoint this loop: which arrays it works on, or "
              "their sizes, may change; update them in place, as in `y[:] = y + step`";
  return failure(
      anyOp(loop,
            [&](Operation *op) {
              auto call = dyn_cast<func::CallOp>(op);
              if (llvm::any_of(activity.writtenBy(op),
                               [](Value memory) { return !isMemRef(memory); }) &&
                  !isa<CallOpInterface>(op)) {
                emitError(op->getLoc()) << "cannot checkpoint a loop that writes through a pointer";
                return true;
              }
              if (auto routine = dyn_cast<RoutineOp>(op);
                  routine && (routine.getStateful() || !routine.getWritten().empty())) {
                emitError(op->getLoc())
                    << "cannot checkpoint a loop that draws random numbers or changes a container";
                return true;
              }
              bool isMaths = call && isLibraryFunction(userName(call.getCallee())) &&
                             call.getNumOperands() && llvm::all_of(call.getOperandTypes(), isReal);
              if (!call || prints(call.getCallee()) || userRuleFor(call) || isMaths)
                return false;
              emitError(op->getLoc())
                  << "cannot checkpoint a loop with this call, since it would be made twice";
              return true;
            }));
}

/// Turns a while loop into an scf.for. A trial run counts its iterations, and its state is then
/// restored.
scf::ForOp convertToCountedLoop(scf::WhileOp loop, ValueRange state) {
  Builder builder(loop.getLoc(), loop);
  Values saved = llvm::map_to_vector(state, [&](Value buffer) { return copyOf(builder, buffer); });
  Operation *trial = builder.clone(*loop);
  for (Operation *op : collect<Operation *>(trial))
    if (auto call = dyn_cast<func::CallOp>(op);
        isa<vector::PrintOp>(op) || (call && prints(call.getCallee()) && op->use_empty()))
      op->erase();
  for (auto [before, buffer] : llvm::zip(saved, state))
    copy(builder, before, buffer);
  Expr trips(builder, trial->getResult(0));
  auto counted =
      scf::ForOp::create(builder, trips.integer(0).get(), trips.get(), trips.integer(1).get(),
                         loop.getInits(), [&](OpBuilder &, Location, Value, ValueRange carried) {
                           moveOps(*loop.getAfterBody(), builder, carried);
                           scf::YieldOp::create(builder, loop.getYieldOp().getOperands());
                         });
  replace(loop, counted.getResults());
  return counted;
}

void splitIntoSegments(scf::ForOp loop) {
  Builder builder(loop.getLoc(), loop);
  Type i64 = builder.getI64Type(), own = loop.getStep().getType();
  auto widened = [&](Value bound) {
    bool isUnsigned = loop.getUnsignedCmp() && !own.isIndex() && own != i64;
    return isUnsigned ? Expr(builder, arith::ExtUIOp::create(builder, i64, bound))
                      : Expr(builder, bound).cast(own.isIndex() ? own : i64);
  };
  Expr lower = widened(loop.getLowerBound()), upper = widened(loop.getUpperBound()),
       step = widened(loop.getStep());
  Expr trips = tripCount(lower, upper, step), real = trips.cast(i64).cast(builder.getF64Type());
  Expr length = Expr(builder, arith::FPToSIOp::create(builder, i64,
                                                      math::SqrtOp::create(builder, real.get())))
                    .cast(lower.type()) +
                1;
  auto runs = scf::ForOp::create(
      builder, trips.integer(0).get(), trips.ceilDiv(length).get(), trips.integer(1).get(),
      loop.getInitArgs(), [&](OpBuilder &, Location, Value run, ValueRange carried) {
        Expr done = Expr(builder, run) * length, first = lower + done * step;
        loop.setLowerBound(first.cast(own));
        loop.setUpperBound((first + ((trips - done).min(length) - 1) * step + 1).cast(own));
        loop.getInitArgsMutable().assign(carried);
      });
  loop->replaceAllUsesWith(marked(runs, marks::checkpointed));
  loop->moveBefore(runs.getBody(), runs.getBody()->end());
  builder.setInsertionPointAfter(loop);
  scf::YieldOp::create(builder, loop.getResults());
}

} // namespace

LogicalResult placeCheckpoints(func::FuncOp function, const Activity &activity) {
  SmallVector<Operation *> loops = collect<Operation *>(function);
  llvm::erase_if(loops, [&](Operation *op) {
    return !isa<scf::ForOp, scf::WhileOp>(op) || op->getParentOfType<LoopLikeOpInterface>() ||
           !activity(op);
  });
  if (llvm::any_of(loops,
                   [&](Operation *loop) { return failed(requireRepeatable(loop, activity)); }))
    return failure();
  SmallVector<Values> states =
      llvm::map_to_vector(loops, [&](Operation *loop) { return stateOf(loop, activity); });
  for (auto [op, state] : llvm::zip(loops, states))
    splitIntoSegments(isa<scf::WhileOp>(op) ? convertToCountedLoop(cast<scf::WhileOp>(op), state)
                                            : cast<scf::ForOp>(op));
  return success();
}

} // namespace mlirjit::autodiff
