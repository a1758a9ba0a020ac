// The additions that a reverse loop makes to shadows, which may run in any order.
#include "transforms/autodiff/Reverse.h"
#include "transforms/nests/Rewrites.h"

#include "analysis/CostModel.h"
#include "analysis/OverlapChecks.h"
#include "analysis/Subscripts.h"
#include "support/Walk.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

bool isAccumulation(memref::StoreOp store) { return store->hasAttr(marks::accumulates); }

/// The last subscript of a store that moves along a loop-invariant buffer, one element at a time.
std::optional<Subscript> unitStrideSubscript(memref::StoreOp store, scf::ForOp loop) {
  if (store.getIndices().empty() || isDefinedIn(underlyingBuffer(store.getMemRef()), loop))
    return std::nullopt;
  std::optional<Subscript> last = LoopSubscripts(loop).of(store, store.getIndices().back());
  return last && (last->slope == 1 || last->slope == -1) ? last : std::nullopt;
}

/// A copy of the loop with only these of its stores, which runs up through memory.
scf::ForOp emitWithOnly(Builder &builder, scf::ForOp loop, ArrayRef<Operation *> stores) {
  IRMapping mapping;
  auto copy = cast<scf::ForOp>(builder.clone(*loop, mapping));
  for (auto store : loop.getOps<memref::StoreOp>())
    if (!llvm::is_contained(stores, store))
      mapping.lookup(store.getOperation())->erase();
  if (unitStrideSubscript(cast<memref::StoreOp>(stores.front()), loop)->slope == -1) {
    Builder inside = Builder::atBlockBegin(loop.getLoc(), copy.getBody());
    auto flipped = arith::SubIOp::create(inside, (Expr(inside, copy.getUpperBound()) - 1).get(),
                                         copy.getInductionVar());
    copy.getInductionVar().replaceAllUsesExcept(flipped, flipped);
  }
  eraseUnused(*copy.getBody());
  return copy;
}

bool hasDenseRows(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  auto view = buffer.getDefiningOp<memref::ReinterpretCastOp>();
  if (type.getLayout().isIdentity() || !view)
    return type.getLayout().isIdentity();
  Polynomial length = 1;
  SmallVector<OpFoldResult> sizes = view.getMixedSizes(), strides = view.getMixedStrides();
  for (auto [size, stride] : llvm::zip(llvm::reverse(sizes), llvm::reverse(strides))) {
    if (Polynomial::of(stride) != length)
      return false;
    length = length * Polynomial::of(size);
  }
  return true;
}

/// For a loop whose iterations touch different elements. The optimiser of nests could not tell.
void assertIndependent(scf::ForOp loop) {
  if (loop.getNumResults())
    return;
  Builder builder(loop.getLoc(), loop);
  auto parallel =
      scf::ParallelOp::create(builder, loop.getLowerBound(), loop.getUpperBound(), loop.getStep());
  loop.getInductionVar().replaceAllUsesWith(parallel.getInductionVars()[0]);
  Block &from = *loop.getBody(), &to = *parallel.getBody();
  to.getOperations().splice(to.begin(), from.getOperations(), from.begin(), std::prev(from.end()));
  marked(parallel, marks::serial);
  loop.erase();
}

/// Computes a value again at the builder, if it is the same in every iteration of the loop.
Value outsideOf(Builder &builder, Value value, Operation *loop, IRMapping &known) {
  Operation *op = value.getDefiningOp();
  if (!isDefinedIn(value, loop) || known.contains(value))
    return known.lookupOrDefault(value);
  if (!op || !isPure(op) || op->getNumRegions() ||
      !llvm::all_of(op->getOperands(),
                    [&](Value each) { return outsideOf(builder, each, loop, known); }))
    return nullptr;
  builder.clone(*op, known);
  return known.lookup(value);
}

/// Whether the op is the load or the store of `x[i] += term`.
bool isPartOfAccumulation(Operation *op) {
  for (int step = 0; step < 2 && op->hasOneUse(); ++step)
    op = *op->user_begin();
  return op->hasAttr(marks::accumulates);
}

} // namespace

bool onlyAccumulates(Block &reverse) {
  return !anyOp(reverse.getParentOp(), [&](Operation *op) {
    if (op->getNumRegions() && !isa<linalg::LinalgOp>(op))
      return false;
    if (isa<memref::LoadOp, WrapIndexOp, memref::AllocOp>(op) || isMemoryEffectFree(op) ||
        op->hasAttr(marks::accumulates))
      return false;
    return !isa<memref::StoreOp, linalg::FillOp>(op) ||
           !isDefinedIn(underlyingBuffer(op->getOperand(1)), reverse.getParentOp()) ||
           !underlyingBuffer(op->getOperand(1)).getDefiningOp<memref::AllocOp>();
  });
}

scf::ForOp carryAccumulations(scf::ForOp loop) {
  for (auto store : llvm::to_vector(loop.getOps<memref::StoreOp>())) {
    auto sum = store.getValue().getDefiningOp<arith::AddFOp>();
    auto old = sum ? sum.getLhs().getDefiningOp<memref::LoadOp>() : nullptr;
    auto needsMemory = [&](Operation *op) {
      return !isView(op) && !isa<memref::DimOp>(op) && !isPartOfAccumulation(op) &&
             llvm::any_of(op->getOperands(), [&](Value other) {
               return isMemRef(other) && mayAlias(other, store.getMemRef());
             });
    };
    if (!isAccumulation(store) || !old || isDefinedIn(underlyingBuffer(store.getMemRef()), loop))
      continue;
    Builder builder(store.getLoc(), loop);
    IRMapping place;
    if (!llvm::all_of(old->getOperands(),
                      [&](Value each) { return outsideOf(builder, each, loop, place); }) ||
        anyOp(loop, needsMemory) || contains<func::CallOp>(loop))
      continue;
    loop = cast<scf::ForOp>(
        addResult(loop, real(builder, sum.getType(), noAdjoint), [&](Block &, Value carried) {
          sum.getLhsMutable().assign(carried);
          sum.setFastmath(arith::FastMathFlags::reassoc);
          return sum.getResult();
        }));
    // The element may not exist if the loop does not run.
    builder.setInsertionPointAfter(loop);
    branch(builder, Expr(builder, loop.getLowerBound()) < Expr(builder, loop.getUpperBound()), [&] {
      Expr before(builder, builder.clone(*old, place)->getResult(0));
      place.map(sum.getResult(), (before + Expr(builder, loop.getResults().back())).get());
      builder.clone(*store, place);
    });
    store.erase();
    old.erase();
  }
  return loop;
}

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
  if (!hasNeighbours || sums.size() > 3 * cost::maxFissionLoops || clearings.size() > 1 ||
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
  // Sums in one column of a buffer do not depend on each other's iterations, so they share a loop.
  SmallVector<SmallVector<Operation *>> groups;
  for (memref::StoreOp sum : sums) {
    auto fits = [&](ArrayRef<Operation *> group) {
      return llvm::all_of(group, [&](Operation *op) {
        auto other = cast<memref::StoreOp>(op);
        Subscript a = *unitStrideSubscript(sum, loop), b = *unitStrideSubscript(other, loop);
        return !sameRoot(sum, other) ||
               (sum.getMemRef() == other.getMemRef() && a.slope == b.slope && a.low == b.low);
      });
    };
    auto found = llvm::find_if(groups, fits);
    (found == groups.end() ? groups.emplace_back() : *found).push_back(sum);
  }
  llvm::append_range(groups.front(), clearings);
  // The shadows are then distinct, and dense ones have no element in two columns.
  SetVector<Value> shadows;
  bool areIndependent = true;
  for (memref::StoreOp store : llvm::concat<memref::StoreOp>(sums, clearings)) {
    Subscript last = *unitStrideSubscript(store, loop);
    areIndependent &= !isDefinedIn(store.getMemRef(), loop) && hasDenseRows(store.getMemRef());
    if (last.wrapsAt)
      isSafe = isSafe & (Expr(builder, loop.getUpperBound()) <=
                         Expr(builder, cloneBeforeLoop(last.wrapsAt, loop)));
    shadows.insert(underlyingBuffer(store.getMemRef()));
  }
  for (auto [i, shadow] : llvm::enumerate(shadows))
    for (Value other : shadows.getArrayRef().take_front(i))
      isSafe = isSafe & checkDifferentBases(builder, shadow, other);
  Values results = choose(
      builder, isSafe,
      [&] {
        Values last;
        for (ArrayRef<Operation *> group : llvm::reverse(groups)) {
          scf::ForOp part = emitWithOnly(builder, loop, group);
          last = part.getResults();
          if (areIndependent)
            assertIndependent(part);
        }
        return last;
      },
      [&] { return Values(leftAsWritten(builder.clone(*loop))->getResults()); });
  loop->replaceAllUsesWith(results);
  loop.erase();
}

} // namespace mlirjit::autodiff
