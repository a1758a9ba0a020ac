#include "targets/cpu/linalg/Groups.h"

#include "analysis/CostModel.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Whether only the group's ops access the buffer.
bool isOnlyUsedBy(Value buffer, const Group &group) {
  return llvm::all_of(buffer.getUsers(), [&](Operation *user) {
    if (isa<memref::CastOp, memref::ExpandShapeOp, memref::CollapseShapeOp>(user))
      return isOnlyUsedBy(user->getResult(0), group);
    // The views that this group's nests have made are not in use yet.
    return llvm::any_of(group.members, [&](const Member &member) { return member.op == user; }) ||
           isa<memref::DimOp, memref::DeallocOp>(user) ||
           (isa<memref::ReinterpretCastOp>(user) && user->use_empty());
  });
}

/// Array contraction: the temporaries that can shrink to the size of one tile.
SetVector<Value> findShrinkable(const Group &group, ArrayRef<Nest> nests) {
  SetVector<Value> buffers;
  for (const Member &member : group.members) {
    for (const Operand &operand : member.operands) {
      if (operand.isWritten && isTemporaryOf(operand.buffer, group))
        buffers.insert(operand.buffer);
    }
  }
  for (auto [member, nest] : llvm::zip(group.members, nests)) {
    for (auto [operand, access] : llvm::zip(nest.operands, nest.accesses)) {
      const Operand &used = operand;
      if (!access.memory || llvm::any_of(member.loops, [&](unsigned i) { return !used.axisOf(i); }))
        buffers.remove(operand.buffer);
    }
  }
  return buffers;
}

/// Coalesces adjacent axes where every member allows it. Returns the axes that remain.
SmallVector<size_t> mergeAxes(const Group &group, MutableArrayRef<Nest> nests) {
  SmallVector<size_t> axes;
  for (size_t axis = 0; axis < group.axisCount(); ++axis) {
    bool merges = axis && llvm::all_of(llvm::zip(group.members, nests), [&](auto both) {
                    auto &[member, nest] = both;
                    return nest.canMerge(member.loops[axis - 1], member.loops[axis]);
                  });
    if (merges) {
      for (auto [member, nest] : llvm::zip(group.members, nests))
        nest.merge(member.loops[axis - 1], member.loops[axis]);
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  return axes;
}

/// Whether an operand is contiguous along `loop`, and a tile has several such rows of it.
bool readsRowsAlong(const Member &member, const Nest &nest, unsigned loop) {
  return llvm::any_of(llvm::seq<unsigned>(nest.operands.size()), [&](unsigned operand) {
    return nest.step(operand, loop) == 1 &&
           llvm::any_of(llvm::seq<unsigned>(nest.sizes.size()), [&](unsigned other) {
             return !llvm::is_contained(member.loops, other) && nest.likelySize(other) > 1 &&
                    nest.moves(operand, other);
           });
  });
}

/// Compares memory traffic. Apart, each op makes a pass. Together, the costliest does, and the rest
/// find their tiles in the cache.
bool paysToTile(const Group &group, ArrayRef<Nest> nests, ArrayRef<size_t> axes,
                ArrayRef<Expr> lengths) {
  double apart = 0, together = 0;
  for (auto [member, nest] : llvm::zip(group.members, nests)) {
    double points = 1, slowdown = 1;
    for (unsigned loop = 0; loop < nest.sizes.size(); ++loop)
      points *= static_cast<double>(nest.likelySize(loop));
    for (auto [axis, length] : llvm::zip(axes, lengths))
      if (unsigned loop = member.loops[axis];
          readsRowsAlong(member, nest, loop) &&
          length.constant().value_or(cost::minContiguousTileLength) <
              std::min(nest.likelySize(loop), cost::minStreamedTileLength))
        slowdown = cost::narrowTileSlowdown;
    apart += points;
    together = std::max(together, points * slowdown);
  }
  return together <= apart;
}

SmallVector<Expr> chooseTile(const Group &group, ArrayRef<Nest> nests, ArrayRef<size_t> axes) {
  Expr points = Expr::index(*nests[0].builder, 1);
  SmallVector<bool> hasUnitStride(group.axisCount());
  for (auto [member, nest] : llvm::zip(group.members, nests)) {
    Expr own = points.integer(1);
    for (auto [loop, size] : llvm::enumerate(nest.sizes))
      if (!llvm::is_contained(member.loops, loop))
        own = own * size;
    points = points.max(own);
    for (size_t axis : axes)
      hasUnitStride[axis] = hasUnitStride[axis] || readsRowsAlong(member, nest, member.loops[axis]);
  }
  SmallVector<Expr> lengths(axes.size(), points);
  for (size_t i = axes.size(); i-- > 0;) {
    Expr length = points.integer(cost::fusedTileElements).quotient(points).max(1);
    if (hasUnitStride[axes[i]])
      length = length.roundUp(cost::minContiguousTileLength);
    lengths[i] = length.min(nests[0].sizes[group.members[0].loops[axes[i]]].max(1));
    points = points * lengths[i];
  }
  return lengths;
}

void shrink(Value buffer, const Group &group, MutableArrayRef<Nest> tiles, ArrayRef<Expr> extents) {
  Builder &builder = *tiles[0].builder;
  SmallVector<Expr> shape;
  Value memory;
  for (auto [member, tile] : llvm::zip(group.members, tiles)) {
    for (auto [i, operand] : llvm::enumerate(tile.operands)) {
      if (operand.buffer != buffer)
        continue;
      if (!memory) {
        for (int64_t axis = 0; axis < operand.map.getNumResults(); ++axis)
          shape.push_back(Expr::dim(builder, buffer, axis));
        for (auto [loop, extent] : llvm::zip(member.loops, extents))
          shape[*operand.axisOf(loop)] = extent;
        Expr count = Expr::index(builder, 1);
        for (Expr size : shape)
          count = count * size;
        memory = allocateScratch(builder, count, tile.element(i));
      }
      tile.relocate(i, memory, shape);
    }
  }
}

} // namespace

bool isTemporaryOf(Value buffer, const Group &group) {
  Operation *alloc = buffer.getDefiningOp();
  // A buffer from outside the block may carry values between iterations of an enclosing loop.
  return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(alloc) &&
         alloc->getBlock() == group.members[0].op->getBlock() &&
         cast<MemRefType>(buffer.getType()).getLayout().isIdentity() && isOnlyUsedBy(buffer, group);
}

bool emitInTiles(const Group &group, SmallVector<Nest, 0> nests, const Cpu &cpu) {
  Builder &builder = *nests[0].builder;
  SetVector<Value> shrinkable = findShrinkable(group, nests);
  SmallVector<size_t> axes = mergeAxes(group, nests);
  SmallVector<Expr> lengths = chooseTile(group, nests, axes), sizes, counts;
  if (!paysToTile(group, nests, axes, lengths))
    return false;
  SmallVector<Expr> extents(group.axisCount(), Expr::index(builder, 1));
  for (auto [axis, length] : llvm::zip(axes, lengths)) {
    sizes.push_back(nests[0].sizes[group.members[0].loops[axis]]);
    counts.push_back(sizes.back().ceilDiv(length));
    extents[axis] = length;
  }
  Expr cycles = Expr::index(builder, 0);
  for (const Nest &nest : nests)
    cycles = cycles + estimateCycles(nest, cost::lanesPerVector(cpu.vectorBits, 32));
  Expr threads = nests[0].mayThread ? worthwhileThreads(cycles) : cycles.integer(1);
  emitParallelLoops(builder, counts, threads, [&](ArrayRef<Expr> at) {
    SmallVector<Nest, 0> tiles(nests.begin(), nests.end());
    for (size_t i = 0; i < axes.size(); ++i) {
      Span span = chunkOf(sizes[i], lengths[i], at[i]);
      for (auto [member, tile] : llvm::zip(group.members, tiles))
        tile = tile.within(member.loops[axes[i]], span);
    }
    for (Value buffer : shrinkable)
      shrink(buffer, group, tiles, extents);
    for (Nest &tile : tiles) {
      tile.mayThread = false;
      emitOptimized(tile, cpu);
    }
  });
  return true;
}

} // namespace mlirjit
