#include "transforms/nests/Rewrites.h"

#include "abi/mlirjit_abi.h"
#include "analysis/CostModel.h"
#include "support/Marks.h"

using namespace mlir;

namespace mlirjit {

scf::ParallelOp cutIntoStrips(scf::ForOp outer, ArrayRef<scf::ForOp> loops,
                              ArrayRef<Reduction> reductions, Value work, int64_t tile) {
  scf::ForOp loop = loops.front();
  Builder builder(loop.getLoc(), outer);
  Type index = builder.getIndexType();
  Expr lower(builder, loop.getLowerBound()), upper(builder, loop.getUpperBound());
  Expr end = upper.max(lower), count = (end - lower).max(1).cast(index), zero = count.integer(0),
       one = count.integer(1);
  // A small loop does not pay for the divisions.
  auto divide = [&] {
    Expr wanted = Expr(builder, work).quotient(MLIRJIT_MIN_PARALLEL_WORK / 2).min(cost::maxStrips);
    Expr length = count.ceilDiv(wanted).roundUp(tile);
    return SmallVector<Value>{count.ceilDiv(length), length};
  };
  SmallVector<Value> cut = choose(builder, Expr(builder, work) >= MLIRJIT_MIN_PARALLEL_WORK, divide,
                                  [&] { return SmallVector<Value>{one, count}; });
  auto partials = llvm::map_to_vector(outer.getResultTypes(), [&](Type type) -> Value {
    return memref::AllocaOp::create(builder, MemRefType::get(cost::maxStrips, type));
  });
  auto strips =
      marked(scf::ParallelOp::create(builder, zero.get(), cut[0], one.get()), marks::coarse);
  if (!partials.empty()) {
    auto addStrip = [&](OpBuilder &, Location, Value strip, ValueRange totals) {
      SmallVector<Value> next;
      for (auto [reduction, total, buffer] : llvm::zip(reductions, totals, partials))
        next.push_back(reduction.combine(
            builder, total, marked(memref::LoadOp::create(builder, buffer, strip), marks::safe)));
      scf::YieldOp::create(builder, next);
    };
    auto gather =
        scf::ForOp::create(builder, zero.get(), cut[0], one.get(), outer.getInitArgs(), addStrip);
    markCold(gather);
    outer->replaceAllUsesWith(gather);
  }

  Value strip = strips.getInductionVars()[0];
  outer->moveBefore(strips.getBody()->getTerminator());
  builder.setInsertionPoint(outer);
  Expr length = Expr(builder, cut[1]).cast(lower.type());
  Expr start = lower + Expr(builder, strip).cast(lower.type()) * length;
  // The analyses know the strip's bounds by these clamps.
  Value from = start.max(lower), to = (start + length.min(end - start)).min(upper);
  for (scf::ForOp each : loops) {
    each.setLowerBound(from);
    each.setUpperBound(to);
  }
  for (auto [reduction, initial] : llvm::zip(reductions, outer.getInitArgsMutable())) {
    reduction.allowReordering();
    initial.set(reduction.identity(builder, initial.get().getType()));
  }
  builder.setInsertionPointAfter(outer);
  for (auto [result, buffer] : llvm::zip(outer.getResults(), partials))
    marked(memref::StoreOp::create(builder, result, buffer, strip), marks::safe);
  return strips;
}

} // namespace mlirjit
