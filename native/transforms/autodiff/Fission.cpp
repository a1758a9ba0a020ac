// Loop fission for reversed stencils. The adjoint of `v[i] = u[i - 1] + u[i + 1]` adds to two
// nearby elements of u's shadow, which is a loop-carried dependence. One loop for each can be
// vectorised.
#include "transforms/autodiff/Reverse.h"

#include "analysis/CostModel.h"
#include "analysis/OverlapChecks.h"
#include "analysis/Subscripts.h"
#include "support/Walk.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

bool isAccumulation(memref::StoreOp store) { return store->hasAttr(accumulates); }

/// The last subscript of a store that moves along a loop-invariant buffer, one element at a time.
std::optional<Subscript> unitStrideSubscript(memref::StoreOp store, scf::ForOp loop) {
  if (store.getIndices().empty() || isDefinedIn(underlyingBuffer(store.getMemRef()), loop))
    return std::nullopt;
  std::optional<Subscript> last = LoopSubscripts(loop).of(store, store.getIndices().back());
  return last && (last->slope == 1 || last->slope == -1) ? last : std::nullopt;
}

/// A copy of the loop with no store but this one, in the order of the forward loop.
void emitAlone(Builder &builder, scf::ForOp loop, memref::StoreOp store) {
  SetVector<Operation *> needed;
  needed.insert(store);
  for (size_t i = 0; i < needed.size(); ++i)
    for (Value operand : needed[i]->getOperands())
      if (Operation *op = operand.getDefiningOp(); op && op->getBlock() == loop.getBody())
        needed.insert(op);
  scf::ForOp::create(builder, loop.getLowerBound(), loop.getUpperBound(), loop.getStep(),
                     ValueRange(), [&](OpBuilder &, Location, Value trip, ValueRange) {
                       IRMapping mapping;
                       mapping.map(
                           loop.getInductionVar(),
                           (Expr(builder, loop.getUpperBound()) - 1 - Expr(builder, trip)).get());
                       for (Operation &op : *loop.getBody())
                         if (needed.contains(&op))
                           builder.clone(op, mapping);
                       scf::YieldOp::create(builder);
                     });
}

} // namespace

void splitAccumulations(scf::ForOp loop) {
  SmallVector<memref::StoreOp> sums, clearings;
  for (Operation &op : *loop.getBody()) {
    if (auto store = dyn_cast<memref::StoreOp>(op))
      (isAccumulation(store) ? sums : clearings).push_back(store);
    else if (op.getNumRegions() ||
             !(isMemoryEffectFree(&op) || isa<memref::LoadOp>(op) || isNamed(&op, marks::indexOp)))
      return;
  }
  auto sameRoot = [](memref::StoreOp a, memref::StoreOp b) {
    return underlyingBuffer(a.getMemRef()) == underlyingBuffer(b.getMemRef());
  };
  bool hasNeighbours = llvm::any_of(sums, [&](memref::StoreOp a) {
    return llvm::any_of(sums, [&](memref::StoreOp b) { return a != b && sameRoot(a, b); });
  });
  if (!hasNeighbours || sums.size() > cost::maxFissionLoops || clearings.size() > 1 ||
      loop.getBody()->getOperations().size() > cost::maxFissionBodyOps ||
      llvm::any_of(sums, [&](memref::StoreOp sum) { return !unitStrideSubscript(sum, loop); }))
    return;
  Builder builder(loop.getLoc(), loop);
  Expr isSafe = Expr::boolean(builder, true);
  for (memref::StoreOp clearing : clearings) {
    // The sums read the adjoints that this store clears, so it must come after all of them.
    std::optional<Subscript> cleared = unitStrideSubscript(clearing, loop);
    if (!cleared ||
        llvm::any_of(sums, [&](memref::StoreOp sum) { return sameRoot(sum, clearing); }))
      return;
    for (memref::StoreOp sum : sums)
      isSafe = isSafe & checkDifferentBases(builder, sum.getMemRef(), clearing.getMemRef());
    // In a longer loop, a negative index would wrap onto an element that another iteration clears.
    if (cleared->wrapsAt)
      isSafe = isSafe & (Expr(builder, loop.getUpperBound()) <=
                         Expr(builder, cloneBeforeLoop(cleared->wrapsAt, loop)));
  }
  Values results = choose(
      builder, isSafe,
      [&] {
        for (memref::StoreOp sum : sums)
          emitAlone(builder, loop, sum);
        auto rest = cast<scf::ForOp>(builder.clone(*loop));
        for (auto store : llvm::to_vector(rest.getOps<memref::StoreOp>()))
          if (isAccumulation(store))
            store.erase();
        eraseUnused(*rest.getBody());
        return Values(rest.getResults());
      },
      [&] {
        return Values(
            marked(marked(builder.clone(*loop), marks::rolled), marks::scalar)->getResults());
      });
  loop->replaceAllUsesWith(results);
  loop.erase();
}

} // namespace mlirjit::autodiff
