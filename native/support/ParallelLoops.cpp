#include "support/ParallelLoops.h"

#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {

static scf::ReduceOp reduceOp(scf::ParallelOp loop) {
  return cast<scf::ReduceOp>(loop.getBody()->getTerminator());
}

Values applyReductions(Builder &builder, scf::ParallelOp loop, ValueRange left, ValueRange right) {
  Values results;
  for (auto [region, a, b] : llvm::zip(reduceOp(loop).getReductions(), left, right)) {
    IRMapping mapping;
    mapping.map(region.getArguments(), ValueRange{a, b});
    for (Operation &op : region.front().without_terminator()) {
      // The order of an scf.reduce is not defined, which lets LLVM vectorise it.
      Operation *copy = builder.clone(op, mapping);
      if (isa<arith::AddFOp, arith::MulFOp>(copy) && region.front().getOperations().size() == 2)
        copy->setAttr("fastmath",
                      builder.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::reassoc));
    }
    results.push_back(mapping.lookupOrDefault(region.front().getTerminator()->getOperand(0)));
  }
  return results;
}

Values moveBody(Builder &builder, scf::ParallelOp loop, ArrayRef<Expr> merged, Expr flat,
                ValueRange rest) {
  Values indices(merged.size());
  for (size_t axis = merged.size(); axis-- > 0;) {
    Expr trip = axis ? flat.apply<arith::RemUIOp>(flat.get(), merged[axis].get()) : flat;
    indices[axis] =
        Expr(builder, loop.getLowerBound()[axis]) + trip * Expr(builder, loop.getStep()[axis]);
    if (axis)
      flat = flat.apply<arith::DivUIOp>(flat.get(), merged[axis].get());
  }
  llvm::append_range(indices, rest);
  for (auto [old, index] : llvm::zip(loop.getInductionVars(), indices))
    old.replaceAllUsesWith(index);
  builder.getBlock()->getOperations().splice(
      builder.getInsertionPoint(), loop.getBody()->getOperations(), loop.getBody()->begin(),
      reduceOp(loop)->getIterator());
  return reduceOp(loop).getOperands();
}

Values emitRange(Builder &builder, scf::ParallelOp loop, ArrayRef<Expr> merged, Value begin,
                 Value end, ValueRange initial) {
  Values lower, upper, steps;
  if (!merged.empty()) {
    lower.push_back(begin);
    upper.push_back(end);
    steps.push_back(Expr::index(builder, 1));
  }
  llvm::append_range(lower, loop.getLowerBound().drop_front(merged.size()));
  llvm::append_range(upper, loop.getUpperBound().drop_front(merged.size()));
  llvm::append_range(steps, loop.getStep().drop_front(merged.size()));

  scf::LoopNest nest =
      scf::buildLoopNest(builder, builder.getLoc(), lower, upper, steps, initial,
                         [&](OpBuilder &, Location, ValueRange at, ValueRange carried) {
                           Values terms = moveBody(builder, loop, merged, {builder, at.front()},
                                                   at.drop_front(!merged.empty()));
                           return scf::ValueVector(applyReductions(builder, loop, carried, terms));
                         });
  for (StringRef mark : {marks::rolled, marks::scalar})
    if (loop->hasAttr(mark))
      nest.loops.back()->setAttr(mark, builder.getUnitAttr());
  return Values(nest.results.begin(), nest.results.end());
}

void serialize(scf::ParallelOp loop) {
  Builder builder(loop.getLoc(), loop);
  replace(loop, emitRange(builder, loop, {}, nullptr, nullptr, loop.getInitVals()));
}

} // namespace mlirjit
