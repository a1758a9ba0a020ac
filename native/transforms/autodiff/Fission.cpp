// The reverse of `v[i] = u[i - 1] + u[i + 1]` adds to two neighbours in u's shadow, so each
// iteration waits for the last. As a loop for each neighbour, it can be vectorised.
#include "transforms/autodiff/Reverse.h"

#include "analysis/Polynomial.h"
#include "support/Walk.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

constexpr size_t mostLoops = 9, longestBody = 200;

bool isAccumulation(memref::StoreOp store) { return store->hasAttr(accumulates); }

/// Whether no two iterations have the same last index, unless it wraps around.
bool movesByOne(memref::StoreOp store, scf::ForOp loop, Values &wrapping) {
  if (store.getIndices().empty())
    return false;
  Values atoms = Polynomial::of(store.getIndices().back()).atoms();
  Polynomial at = Polynomial::of(store.getIndices().back());
  if (atoms.size() == 1 && at == Polynomial::atom(atoms[0]) &&
      isNamed(atoms[0].getDefiningOp(), marks::indexOp)) {
    at = Polynomial::of(atoms[0].getDefiningOp()->getOperand(0));
    wrapping.push_back(atoms[0].getDefiningOp()->getOperand(1));
  }
  auto [slope, rest] = at.split(loop.getInductionVar());
  return (slope == 1 || slope == -1) && !isDefinedIn(rootOf(store.getMemRef()), loop) &&
         llvm::all_of(llvm::concat<Value>(rest.atoms(), Values(wrapping)),
                      [&](Value v) { return isInvariant(v, loop); });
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
    return rootOf(a.getMemRef()) == rootOf(b.getMemRef());
  };
  bool hasNeighbours = llvm::any_of(sums, [&](memref::StoreOp a) {
    return llvm::any_of(sums, [&](memref::StoreOp b) { return a != b && sameRoot(a, b); });
  });
  Values sizes, ignored;
  if (!hasNeighbours || sums.size() > mostLoops || clearings.size() > 1 ||
      loop.getBody()->getOperations().size() > longestBody ||
      llvm::any_of(sums, [&](memref::StoreOp sum) { return !movesByOne(sum, loop, ignored); }))
    return;
  Builder builder(loop.getLoc(), loop);
  Expr isSafe = Expr::boolean(builder, true);
  for (memref::StoreOp clearing : clearings) {
    // What it clears is what the sums are made of, so they must all see it before that.
    if (!movesByOne(clearing, loop, sizes) ||
        llvm::any_of(sums, [&](memref::StoreOp sum) { return sameRoot(sum, clearing); }))
      return;
    auto address = [&](Value buffer) {
      return Expr(builder,
                  marked(memref::ExtractAlignedPointerAsIndexOp::create(builder, rootOf(buffer)),
                         marks::safe));
    };
    for (memref::StoreOp sum : sums)
      isSafe = isSafe & (address(sum.getMemRef()) != address(clearing.getMemRef()));
    for (Value size : sizes)
      isSafe = isSafe & (Expr(builder, loop.getUpperBound()) <= Expr(builder, hoisted(size, loop)));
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
