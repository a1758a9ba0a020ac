// Split tiling of a stencil in time. Each sweep of the rows is a stage. First each strip of rows
// runs several stages while it is in the cache, and gives up a margin of rows at both ends with
// each. Then the wedges that this has left between the strips catch up.
#include "transforms/nests/Rewrites.h"

#include "abi/mlirjit_abi.h"
#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Addresses.h"
#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The bytes that one row takes in all the buffers.
Expr rowBytesOf(Builder &builder, const References &references, ArrayRef<scf::ForOp> sweeps,
                Operation *time) {
  Expr bytes = Expr::index(builder, 0);
  DenseSet<Value> seen;
  for (scf::ForOp sweep : sweeps) {
    for (const Reference &each : references.in(sweep)) {
      Polynomial stride = each.address.split(sweep.getInductionVar()).first;
      if (stride == 0 ||
          llvm::any_of(stride.atoms(), [&](Value atom) { return isDefinedIn(atom, time); }) ||
          !seen.insert(each.buffer).second)
        continue;
      Expr length = stride.emit(builder, bytes.type());
      bytes = bytes +
              length.max(length.integer(0) - length) * bytesOf(getElementTypeOrSelf(each.memref));
    }
  }
  return bytes.max(1);
}

} // namespace

std::optional<int64_t> stencilReach(const References &references, scf::ForOp time) {
  SmallVector<scf::ForOp> sweeps = childLoops(time);
  auto isSweep = [&](scf::ForOp loop) {
    return asCountedLoop(loop) && loop.getInductionVar().getType().isIndex() &&
           !loop.getNumResults() && getConstantIntValue(loop.getStep()) == 1 && !isCold(loop) &&
           llvm::none_of(loop->getOperands(),
                         [&](Value bound) { return isDefinedIn(bound, time); }) &&
           !findCarriedConflict(references, loop);
  };
  if (sweeps.empty() || sweeps.size() > cost::maxStencilSweeps || time.getNumResults() ||
      !time.getInductionVar().getType().isIndex() || getConstantIntValue(time.getStep()) != 1)
    return std::nullopt;
  for (Operation &op : time.getBody()->without_terminator())
    if (isa<scf::ForOp>(op)       ? !isSweep(cast<scf::ForOp>(op))
        : isa<memref::LoadOp>(op) ? references.isWritten(references.of(&op).buffer)
                                  : !isPure(&op) || op.getNumRegions())
      return std::nullopt;
  auto reachesPast = [&](int64_t reach) {
    for (scf::ForOp one : sweeps)
      for (scf::ForOp other : sweeps)
        for (const Reference &a : references.in(one))
          for (const Reference &b : references.in(other))
            if (!isDefinedIn(a.buffer, time) &&
                mayConflict(a, b, time,
                            Ordering{Polynomial::atom(one.getInductionVar()) - reach - 1,
                                     Polynomial::atom(other.getInductionVar()) * -1}))
              return true;
    return false;
  };
  if (!reachesPast(0) || reachesPast(cost::maxStencilReach))
    return std::nullopt;
  int64_t reach = 1;
  while (reach < cost::maxStencilReach && reachesPast(reach))
    reach *= 2;
  return reach;
}

void tileInTime(const References &references, scf::ForOp time, int64_t reach, Value work) {
  SmallVector<scf::ForOp> sweeps = childLoops(time);
  Builder builder(time.getLoc(), time);
  Expr first(builder, sweeps[0].getLowerBound()), end(builder, sweeps[0].getUpperBound());
  for (scf::ForOp sweep : llvm::drop_begin(sweeps)) {
    first = first.min({builder, sweep.getLowerBound()});
    end = end.max({builder, sweep.getUpperBound()});
  }
  Expr rows = (end - first).max(1), zero = rows.integer(0), one = rows.integer(1);
  Expr rowBytes = rowBytesOf(builder, references, sweeps, time);
  // One step gives up this many rows at each end. Within the cache, a tile is one step.
  int64_t margin = reach * sweeps.size();
  Expr isLarge = rows * rowBytes >= cost::minTimeTiledBytes;
  Expr cached =
      rows.integer(cost::timeTileBytes).quotient(rowBytes).max(4 * margin * cost::minStepsPerTile);
  Expr wanted =
      Expr(builder, work).quotient(MLIRJIT_MIN_PARALLEL_WORK / 2).min(cost::maxStrips).max(1);
  Expr length = isLarge.select(cached, rows.ceilDiv(wanted).max(2 * margin));
  Expr steps = isLarge.select(cached.quotient(4 * margin), one), strips = rows.ceilDiv(length);

  Expr last(builder, time.getUpperBound());
  auto tiles = marked(scf::ForOp::create(builder, time.getLowerBound(), last.get(), steps.get()),
                      marks::safe);
  builder.setInsertionPointToStart(tiles.getBody());
  Expr since(builder, tiles.getInductionVar());
  time.setLowerBound(since);
  time.setUpperBound((since + steps).min(last));
  auto phases = scf::ForOp::create(builder, zero.get(),
                                   (strips > 1).select(rows.integer(2), one).get(), one.get());
  marked(marked(tiles, marks::rolled), marks::safe);
  marked(phases, marks::rolled);
  builder.setInsertionPointToStart(phases.getBody());
  auto parallel =
      marked(scf::ParallelOp::create(builder, zero.get(), strips.get(), one.get()), marks::coarse);
  time->moveBefore(parallel.getBody()->getTerminator());
  for (auto [stage, sweep] : llvm::enumerate(sweeps)) {
    builder.setInsertionPoint(sweep);
    Expr strip(builder, parallel.getInductionVars()[0]),
        isWedge = Expr(builder, phases.getInductionVar()) == 1;
    Expr start = first + strip * length,
         lost = (Expr(builder, time.getInductionVar()) - since) * margin + int64_t(stage) * reach;
    Expr front = (strip == 0).select(start, start + lost),
         back = (strip == strips - 1).select(end, start + length - lost);
    sweep.setLowerBound(isWedge.select(start - lost, front).max({builder, sweep.getLowerBound()}));
    sweep.setUpperBound(isWedge.select(front, back).min({builder, sweep.getUpperBound()}));
  }
}

bool swapsValues(scf::ForOp loop) {
  auto sourceOf = [&](Value value) -> Value {
    auto carried = dyn_cast_or_null<BlockArgument>(value);
    return carried && carried.getOwner() == loop.getBody() && carried.getArgNumber()
               ? loop.getTiedLoopYieldedValue(carried)->get()
               : Value();
  };
  return llvm::all_of(loop.getRegionIterArgs(),
                      [&](Value carried) { return sourceOf(sourceOf(carried)) == carried; });
}

scf::ForOp removeSwaps(scf::ForOp loop, bool unrolls) {
  Builder builder(loop.getLoc(), loop);
  SmallVector<Value> even = loop.getInitArgs();
  auto odd = llvm::map_to_vector(loop.getYieldedValues(), [&](Value carried) {
    return loop.getTiedLoopInit(cast<BlockArgument>(carried))->get();
  });
  Expr lower(builder, loop.getLowerBound());
  auto after = [&](Expr steps) {
    SmallVector<Value> values;
    for (auto [a, b] : llvm::zip(even, odd))
      values.push_back(((steps & steps.integer(1)) == 0).select({builder, a}, {builder, b}));
    return values;
  };
  auto plain = marked(
      scf::ForOp::create(builder, lower.get(), loop.getUpperBound(), loop.getStep()), marks::safe);
  SmallVector<Value> results = after((Expr(builder, loop.getUpperBound()) - lower).max(0));
  builder.setInsertionPointToStart(plain.getBody());
  SmallVector<SmallVector<Value>, 2> turns = {even, odd};
  if (!unrolls)
    turns = {after(Expr(builder, plain.getInductionVar()) - lower)};
  for (ValueRange carried : turns) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), plain.getInductionVar());
    mapping.map(loop.getRegionIterArgs(), carried);
    for (Operation &op : loop.getBody()->without_terminator())
      builder.clone(op, mapping);
  }
  replace(loop, results);
  return plain;
}

} // namespace mlirjit
