#include "transforms/sparse/Sparse.h"

#include "analysis/Aliases.h"
#include "analysis/Dependence.h"
#include "analysis/ValueFlow.h"
#include "support/Explain.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorType.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Upstream's option for parallel loops is not used, since it takes no account of what they write.
bool isFromSparsifier(Operation *loop) {
  auto origin = loop->getAttrOfType<StringAttr>("Emitted from");
  return origin && origin == "linalg.generic";
}

/// The buffers were tensors, so two that come from outside the function do not overlap if one is
/// written.
bool hasIndependentIterations(scf::ForOp loop) {
  llvm::MapVector<Value, SmallVector<Operation *>> accesses;
  bool hasOtherEffects = anyOp(loop, [&](Operation *op) {
    if (isa<memref::LoadOp, memref::StoreOp>(op))
      return accesses[op->getOperand(isa<memref::StoreOp>(op))].push_back(op), false;
    return !isa<scf::ForOp, scf::WhileOp, scf::IfOp, RequireOp>(op) && !isMemoryEffectFree(op);
  });
  return !hasOtherEffects && !loop.getNumResults() && llvm::all_of(accesses, [&](auto &each) {
    auto &[buffer, ops] = each;
    return llvm::none_of(ops, llvm::IsaPred<memref::StoreOp>) ||
           (!isDefinedIn(buffer, loop) && iterationsAreDisjoint(loop, buffer, ops) &&
            llvm::none_of(llvm::make_first_range(accesses), [&](Value other) {
              return other != each.first && aliasOf(other, each.first) == Alias::Shared;
            }));
  });
}

/// The buffer that a loop's bound is loaded from, or null.
Value positionsBehind(Value bound) {
  while (isa_and_nonnull<CastOpInterface>(bound.getDefiningOp()))
    bound = bound.getDefiningOp()->getOperand(0);
  auto load = bound.getDefiningOp<memref::LoadOp>();
  return load ? load.getMemRef() : Value();
}

/// One test for a loop over a row's entries. Rows are short, and the usual checks, of both ends for
/// each buffer, would take a third of the time.
void checkSegment(scf::ForOp loop) {
  Value positions = positionsBehind(loop.getLowerBound());
  if (!positions || positions != positionsBehind(loop.getUpperBound()))
    return;
  Builder builder(loop.getLoc(), loop);
  Expr begin(builder, loop.getLowerBound()), end(builder, loop.getUpperBound());
  Expr size = Expr::index(builder, INT64_MAX);
  for (Operation *user : loop.getInductionVar().getUsers())
    if (auto load = dyn_cast<memref::LoadOp>(user); load && load.getIndices().size() == 1 &&
                                                    load->getParentOp() == loop &&
                                                    !isDefinedIn(load.getMemRef(), loop))
      size = size.min(Expr::dim(builder, marked(load, marks::safe).getMemRef(), 0));
  requireSegment(builder, begin, end, size);
}

void makeParallel(scf::ForOp loop) {
  Builder builder(loop.getLoc(), loop);
  auto parallel =
      scf::ParallelOp::create(builder, ValueRange(loop.getLowerBound()),
                              ValueRange(loop.getUpperBound()), ValueRange(loop.getStep()));
  loop.getInductionVar().replaceAllUsesWith(parallel.getInductionVars().front());
  parallel.getBody()->getOperations().splice(
      parallel.getBody()->begin(), loop.getBody()->getOperations(), loop.getBody()->begin(),
      loop.getBody()->getTerminator()->getIterator());
  loop.erase();
}

/// Whether the body gives its output plus a product that has `factor` in it once.
bool addsMultipleOf(linalg::LinalgOp op, Value factor) {
  Value output = op.getRegionOutputArgs().front();
  while (factor.hasOneUse() && output.hasOneUse()) {
    Operation *user = *factor.user_begin();
    if (isa<arith::AddFOp, arith::AddIOp, complex::AddOp>(user))
      return user == *output.user_begin() && user->hasOneUse() &&
             isa<linalg::YieldOp>(*user->user_begin());
    if (!isa<arith::MulFOp, arith::MulIOp, arith::NegFOp, arith::ExtFOp, complex::MulOp>(user))
      return false;
    factor = user->getResult(0);
  }
  return false;
}

bool onlyScalesTermsAt(OpOperand &use) {
  auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
  if (!op || !op.isDpsInput(&use) || op->getNumResults() != 1 || op->use_empty() ||
      !op.hasOnlyProjectedPermutations() || op.hasIndexSemantics() ||
      !addsMultipleOf(op, op.getMatchingBlockArgument(&use)))
    return isa<tensor::DimOp>(use.getOwner());
  AffineMap own = op.getMatchingIndexingMap(&use), output = op.getIndexingMapsArray().back();
  llvm::SmallBitVector indexed(op.getNumLoops());
  for (OpOperand &other : op->getOpOperands()) {
    if (&other != &use && isSparse(other.get().getType()))
      return false;
    // A computed operand may be fused, and a constant one folded, which leaves no access to check.
    if (&other != &use && (op.isDpsInit(&other) || isFunctionArgument(other.get())) &&
        op.payloadUsesValueFromOperand(&other))
      indexed |= getUnusedDimsBitVector(op.getMatchingIndexingMap(&other)).flip();
  }
  auto loops = llvm::map_to_vector(llvm::seq(own.getNumResults()),
                                   [&](unsigned axis) { return own.getDimPosition(axis); });
  return llvm::all_of(loops, [&](unsigned loop) { return indexed[loop]; }) &&
         llvm::any_of(loops, [&](unsigned loop) { return !output.isFunctionOfDim(loop); });
}

} // namespace

void requireSegment(Builder &builder, Expr begin, Expr end, Expr size) {
  emitRequire(builder, (!end.below(begin)) & !size.below(end), MLIRJIT_FAULT_INDEX,
              "a sparse tensor's positions, {0} to {1}, are out of bounds", {begin, end});
}

void allowReordering(scf::ForOp loop) {
  auto allow = [](Operation *op, arith::FastMathFlags flags) {
    op->setAttr("fastmath", arith::FastMathFlagsAttr::get(op->getContext(), flags));
  };
  for (auto [carried, next] : llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues())) {
    auto sum = next.getDefiningOp<arith::AddFOp>();
    if (!sum || !carried.hasOneUse() || *carried.user_begin() != sum)
      continue;
    allow(sum, arith::FastMathFlags::reassoc | arith::FastMathFlags::contract);
    for (Value term : sum->getOperands())
      if (auto product = term.getDefiningOp<arith::MulFOp>())
        allow(product, arith::FastMathFlags::contract);
  }
}

void parallelizeSparseLoops(ModuleOp module, bool checks) {
  for (auto loop : collect<scf::ForOp>(module)) {
    if (!isFromSparsifier(loop))
      continue;
    if (checks)
      checkSegment(loop);
    Operation *parent = loop->getParentOfType<LoopLikeOpInterface>();
    bool isOutermost = !parent || !isFromSparsifier(parent);
    bool isInnermost =
        !anyOp(loop, [&](Operation *op) { return op != loop && isa<LoopLikeOpInterface>(op); });
    if (isInnermost)
      allowReordering(loop);
    if (!hasIndependentIterations(loop)) {
      if (isOutermost)
        explain(loop.getLoc(),
                "not threaded: two iterations of its outer loop may write one place");
    } else if (isOutermost) {
      makeParallel(loop);
    } else if (isInnermost) {
      marked(marked(loop, marks::independent), marks::rolled);
    }
  }
}

bool onlyScalesTerms(Value tensor) {
  return !tensor.use_empty() && llvm::all_of(tensor.getUses(), onlyScalesTermsAt) &&
         llvm::any_of(tensor.getUsers(), llvm::IsaPred<linalg::LinalgOp>);
}

} // namespace mlirjit
