#include "transforms/batching/Reruns.h"

#include "analysis/CostModel.h"
#include "analysis/References.h"
#include "analysis/Sizes.h"
#include "analysis/Subscripts.h"
#include "analysis/ValueFlow.h"
#include "support/Walk.h"
#include "transforms/autodiff/Buffers.h"
#include "transforms/nests/Rewrites.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace mlirjit::batching {
namespace {

/// Matches `x[i] += term`. Forward mode repeats that for the tangent, in the same place.
void fuseAccumulation(memref::StoreOp store) {
  auto sum = store.getValue().getDefiningOp<arith::AddFOp>();
  auto old = sum ? sum.getLhs().getDefiningOp<memref::LoadOp>() : nullptr;
  if (!old || !old->hasOneUse() || !sum->hasOneUse() || old->getBlock() != store->getBlock() ||
      !llvm::equal(old->getOperands(), store->getOperands().drop_front()))
    return;
  for (Operation *op = old->getNextNode(); op != store; op = op->getNextNode())
    if (op->getNumRegions() || llvm::is_contained(op->getOperands(), store.getMemRef()))
      return;
  Builder builder(store.getLoc(), store);
  auto update = memref::AtomicRMWOp::create(builder, arith::AtomicRMWKind::addf, sum.getRhs(),
                                            store.getMemRef(), store.getIndices());
  marked(update, marks::accumulates);
  if (store->hasAttr(marks::safe))
    marked(update, marks::safe);
  for (Operation *op : {store.getOperation(), sum.getOperation(), old.getOperation()})
    op->erase();
}

void speculate(scf::IfOp choice) {
  auto isHarmless = [&](Operation *op) {
    return op == choice || isa<scf::YieldOp>(op) ||
           (isPure(op) && !op->getNumRegions() && llvm::none_of(op->getOperands(), isMemRef));
  };
  if (anyOp(choice, [&](Operation *op) { return !isHarmless(op); }))
    return;
  Builder builder(choice.getLoc(), choice);
  for (Operation *op : collect<Operation *>(choice))
    if (op != choice && !isa<scf::YieldOp>(op))
      op->moveBefore(choice);
  replace(choice, llvm::map_to_vector(llvm::seq(choice.getNumResults()), [&](unsigned i) -> Value {
            return arith::SelectOp::create(builder, choice.getCondition(),
                                           choice.thenYield().getOperand(i),
                                           choice.elseYield().getOperand(i));
          }));
}

/// The operand that is an element's memref, which its indices follow. Null for any other op.
OpOperand *accessedBy(Operation *op) {
  return isa<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp>(op) && op->hasAttr(marks::safe)
             ? &op->getOpOperand(!isa<memref::LoadOp>(op))
             : nullptr;
}

/// For a view whose offset comes from the data: indexes the memory behind it instead.
void bypass(memref::ReinterpretCastOp view) {
  if (!llvm::all_of(view->getUsers(), accessedBy))
    return;
  Builder builder(view.getLoc(), view);
  Value flat = flatBufferOf(builder, baseOf(view));
  for (Operation *user : llvm::to_vector(view->getUsers())) {
    builder.setInsertionPoint(user);
    unsigned first = accessedBy(user)->getOperandNumber();
    Expr address = Expr::index(builder, view.getMixedOffsets().front());
    for (auto [axis, stride] : llvm::enumerate(view.getMixedStrides()))
      address = address +
                Expr(builder, user->getOperand(first + 1 + axis)) * Expr::index(builder, stride);
    user->setOperands(first, user->getNumOperands() - first, {flat, address.get()});
  }
  view.erase();
}

} // namespace

void prepareRerun(scf::ForOp loop) {
  for (auto store : collect<memref::StoreOp>(loop))
    if (!isDefinedIn(underlyingBuffer(store.getMemRef()), loop))
      fuseAccumulation(store);
  llvm::for_each(collect<scf::IfOp>(loop), speculate);
  foldArithmetic(loop);
  for (auto inner : collect<LoopLikeOpInterface>(loop))
    if (inner != loop)
      moveLoopInvariantCode(inner);
  IRRewriter rewriter(loop.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, loop->getParentOp());
}

void arrangeRows(scf::ForOp loop, const Variance &variance) {
  DenseSet<Value> written;
  loop.getBody()->walk([&](Operation *op) {
    for (Value buffer : writtenBy(op))
      written.insert(underlyingBuffer(buffer));
  });
  // A test ahead shows that these loads are in bounds, even if their loop does not run.
  for (auto load : collect<memref::LoadOp>(loop)) {
    auto isTested = [&](Value index) {
      return wrapSizeOf(index) && variance.of(index) == Kind::Affine &&
             index.getParentBlock() == loop.getBody();
    };
    if (load->hasAttr(marks::safe) && !load.getIndices().empty() &&
        llvm::all_of(load.getIndices(), isTested) && !isDefinedIn(load.getMemRef(), loop) &&
        !written.contains(underlyingBuffer(load.getMemRef())))
      if (Operation *around = loop.getBody()->findAncestorOpInBlock(*load); around != load)
        load->moveBefore(around);
  }
  // The lanes' rows are far apart. A copy of them that inner loops read has the lanes side by side.
  DenseMap<std::pair<Value, Value>, Value> copies;
  for (auto load : collect<memref::LoadOp>(loop)) {
    Value buffer = load.getMemRef();
    int64_t rank = load.getMemRefType().getRank();
    Value row = rank == 2 && !variance.varies(buffer) ? load.getIndices()[0]
                : rank == 1                           ? buffer
                                                      : Value();
    if (!row || variance.of(row) != Kind::Affine || row.getParentBlock() != loop.getBody() ||
        !load->hasAttr(marks::safe) || load->getBlock() == loop.getBody() ||
        variance.varies(load.getIndices().back()) || written.contains(underlyingBuffer(buffer)) ||
        (rank == 2 &&
         (isDefinedIn(buffer, loop) || !load.getMemRefType().getLayout().isIdentity())))
      continue;
    Value last = load.getIndices().back(), variable = unwrappedIndex(last).asAtom();
    Polynomial length = sizeOfAxis(buffer, rank - 1);
    scf::ForOp sweep = variable ? scf::getForInductionVarOwner(variable) : nullptr;
    // No more is copied than some loop reads. A test ahead shows that a wrapped row is in bounds.
    bool isSwept = sweep && Polynomial::of(sweep.getUpperBound()) ==
                                (wrapSizeOf(last) ? Polynomial::of(wrapSizeOf(last)) : length);
    Value &copy = copies[{buffer, row}];
    if (!copy &&
        ((!isSwept && length.constant().value_or(INT64_MAX) > cost::maxScalarizedElements) ||
         (rank == 2 && !wrapSizeOf(row))))
      continue;
    if (!copy) {
      Builder builder(load.getLoc(), row.getDefiningOp()->getNextNode());
      Value whole = buffer;
      if (rank == 2) {
        Expr size = length.emit(builder, builder.getIndexType());
        OpFoldResult start = (Expr(builder, row) * size).get(),
                     count = getAsOpFoldResult(size.get()), one = builder.getIndexAttr(1);
        whole = marked(memref::ReinterpretCastOp::create(builder, buffer, start, ArrayRef(count),
                                                         ArrayRef(one)),
                       marks::safe);
      }
      copy = autodiff::copyOf(builder, whole);
    }
    load->setOperands({copy, last});
  }
  for (auto view : collect<memref::ReinterpretCastOp>(loop))
    if (llvm::any_of(view.getOffsets(), [&](Value v) { return variance.of(v) == Kind::Varying; }))
      bypass(view);
}

} // namespace mlirjit::batching
