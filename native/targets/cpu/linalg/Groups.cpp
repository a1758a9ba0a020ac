#include "targets/cpu/linalg/Groups.h"

#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Explain.h"
#include "support/Faults.h"
#include "support/Walk.h"
#include "targets/cpu/linalg/ContractionPlan.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Whether the op has side effects other than a fault, not counting the ops in its regions.
bool hasOwnEffects(Operation *op) {
  if (isa<cf::AssertOp>(op) || isFault(op))
    return false;
  if (auto effects = dyn_cast<MemoryEffectOpInterface>(op))
    return !effects.hasNoEffect();
  return !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>();
}

/// Whether fusion may ignore the order of accesses to two buffers. It does not use the fact that
/// two arguments are disjoint: that would fuse ops whose common axis has a long stride, which is
/// slower.
bool mayIgnore(Value a, Value b) {
  auto isLocal = [](Value buffer) {
    return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(
        underlyingBuffer(buffer).getDefiningOp());
  };
  return (isLocal(a) || isLocal(b)) && !mayAlias(a, b);
}

bool touchesNoMemory(Operation *op) {
  return !anyOp(op, [](Operation *nested) {
    return hasOwnEffects(nested) && !isa<memref::AllocOp, memref::AllocaOp>(nested);
  });
}

/// Erases the `linalg.fill` that initialises a reduction's output and returns its value, which
/// saves a pass over memory. Null if there is none, or it cannot be moved down to the op.
Value foldInitialFill(linalg::LinalgOp op, const Operand &output, ArrayRef<Operand> accesses) {
  auto type = cast<MemRefType>(output.buffer.getType());
  for (auto [result, size] : llvm::zip(output.map.getResults(), type.getShape())) {
    auto loop = dyn_cast<AffineDimExpr>(result);
    if (loop ? !isParallelLoop(op, loop.getPosition()) || !output.axisOf(loop.getPosition())
             : size != 1 || result != 0)
      return nullptr;
  }
  Value root = underlyingBuffer(output.buffer);
  if (llvm::count_if(accesses,
                     [&](const Operand &o) { return underlyingBuffer(o.buffer) == root; }) > 1)
    return nullptr;
  Operation *earlier = op->getPrevNode();
  for (size_t i = 0; earlier && i < cost::maxFillDistance; ++i, earlier = earlier->getPrevNode()) {
    if (auto fill = dyn_cast<linalg::FillOp>(earlier);
        fill && fill.hasPureBufferSemantics() && operandsOf(fill).back().buffer == output.buffer) {
      Value value = fill.getInputs().front();
      if (value.getType() != type.getElementType())
        return nullptr;
      explain(fill.getLoc(), "fused into " + describePlace(op.getLoc()));
      fill.erase();
      return value;
    }
    auto isApart = [&](const Operand &other) {
      return !other.isMemRef() || mayIgnore(other.buffer, output.buffer);
    };
    auto other = dyn_cast<linalg::LinalgOp>(earlier);
    if (other ? !canReorder(other) || !llvm::all_of(allAccesses(other), isApart)
              : !touchesNoMemory(earlier))
      return nullptr;
  }
  return nullptr;
}

/// Calls `visit` for each pair of accesses, one of each op, of which at least one writes.
template <typename Visit> void forConflicts(const Member &one, const Member &other, Visit visit) {
  for (const Operand &a : one.operands)
    for (const Operand &b : other.operands)
      if (a.isMemRef() && b.isMemRef() && (a.isWritten || b.isWritten) &&
          !mayIgnore(a.buffer, b.buffer))
        visit(a, b);
}

bool indexSameAxis(const Operand &a, unsigned loopOfA, const Operand &b, unsigned loopOfB) {
  return a.axisOf(loopOfA) && a.axisOf(loopOfA) == b.axisOf(loopOfB);
}

/// The newcomer's parallel loop that indexes shared buffers as the group's axis does, if fusing the
/// two preserves every dependence.
std::optional<unsigned> matchAxis(const Group &group, size_t axis, const Member &newcomer) {
  std::optional<unsigned> loop;
  for (const Member &member : group.members)
    for (const Operand &a : member.operands)
      for (const Operand &b : newcomer.operands)
        if (auto along = a.axisOf(member.loops[axis]);
            !loop && along && a.buffer == b.buffer && *along < b.map.getNumResults())
          if (auto own = dyn_cast<AffineDimExpr>(b.map.getResult(*along)))
            loop = own.getPosition();
  bool holds = loop && isParallelLoop(newcomer.op, *loop);
  for (const Member &member : group.members)
    forConflicts(member, newcomer, [&](const Operand &a, const Operand &b) {
      holds = holds && (a.buffer != b.buffer || indexSameAxis(a, member.loops[axis], b, *loop));
    });
  return holds ? loop : std::nullopt;
}

/// Whether possible aliasing rules out fusion. Two views of one buffer are likely to overlap, and
/// ops that are known not to overlap their own operands get no run-time test.
bool mayAliasUnsafely(const Member &one, const Member &other) {
  bool isUnsafe = false,
       isChecked = !one.op->hasAttr(marks::apart) || !other.op->hasAttr(marks::apart);
  forConflicts(one, other, [&](const Operand &a, const Operand &b) {
    isUnsafe |= a.buffer != b.buffer &&
                (!isChecked || underlyingBuffer(a.buffer) == underlyingBuffer(b.buffer));
  });
  return isUnsafe;
}

/// Infinite if a size is dynamic.
double pointCount(linalg::LinalgOp op, ArrayRef<unsigned> loops) {
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  double points = 1;
  for (unsigned loop : loops)
    points *= sizes[loop] < 0 ? HUGE_VAL : static_cast<double>(std::max<int64_t>(sizes[loop], 1));
  return points;
}

size_t longLoopCount(linalg::LinalgOp op) {
  return op.getNumLoops() - llvm::count(op.getStaticLoopRanges(), 1);
}

bool hasMoreLoops(linalg::LinalgOp op, const Group &group) {
  return llvm::all_of(group.members, [&](const Member &member) {
    return longLoopCount(op) > longLoopCount(member.op);
  });
}

/// With only a few large tiles, nothing would stay in the cache and threads would go without work.
bool hasEnoughTiles(const Member &member) {
  double tiles = pointCount(member.op, member.loops);
  for (unsigned loop : member.loops)
    if (llvm::any_of(member.operands, [&](const Operand &operand) {
          return operand.map.getNumResults() > member.loops.size() &&
                 operand.axisOf(loop) == operand.map.getNumResults() - 1;
        }))
      tiles /= std::min<double>(cost::minContiguousTileLength, pointCount(member.op, loop));
  linalg::LinalgOp op = member.op;
  return !member.loops.empty() &&
         (tiles >= cost::minFusedTiles ||
          pointCount(op, llvm::to_vector(llvm::seq(op.getNumLoops()))) <= cost::cachedOpElements);
}

Loops longParallelLoops(linalg::LinalgOp op) {
  Loops loops;
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
    if (size != 1 && isParallelLoop(op, loop))
      loops.push_back(loop);
  // In the order of the output's axes, so that a tile is cut from the slowest ones first.
  if (SmallVector<Operand> operands = operandsOf(op); !operands.empty())
    llvm::stable_sort(loops, [&](unsigned a, unsigned b) {
      return operands.back().axisOf(a) < operands.back().axisOf(b);
    });
  return loops;
}

bool join(Group &group, Member newcomer, bool contracts) {
  if (group.members.size() == cost::maxGroupSize || (contracts && group.contraction) ||
      llvm::any_of(group.members,
                   [&](const Member &member) { return mayAliasUnsafely(member, newcomer); }))
    return false;
  SmallVector<size_t> kept;
  newcomer.loops.clear();
  for (size_t axis = 0; axis < group.axisCount(); ++axis) {
    std::optional<unsigned> loop = matchAxis(group, axis, newcomer);
    if (loop && !llvm::is_contained(newcomer.loops, *loop)) {
      kept.push_back(axis);
      newcomer.loops.push_back(*loop);
    }
  }
  if (!contracts && !group.contraction && !group.slides) {
    // A group has only the axes that all share, so a small op must not limit the tiling of a large
    // one.
    if (hasMoreLoops(newcomer.op, group) || !hasEnoughTiles(newcomer))
      return false;
  } else {
    auto coversOutput = [&](const Member &member) {
      return member.loops.size() == longParallelLoops(member.op).size();
    };
    if (kept.size() != group.axisCount() || !coversOutput(newcomer) ||
        (contracts ? group.members.size() > 1 || !coversOutput(group.members.front()) ||
                         !isElementwise(group.members.front().op)
                   : !isElementwise(newcomer.op)))
      return false;
  }
  for (Member &member : group.members)
    member.loops = llvm::map_to_vector(kept, [&](size_t axis) { return member.loops[axis]; });
  if (contracts)
    group.contraction = group.members.size();
  group.members.push_back(std::move(newcomer));
  return true;
}

bool isSliding(linalg::LinalgOp op) {
  if (!op.getNumReductionLoops() || op.getIndexingMapsArray()[0].isProjectedPermutation())
    return false;
  // Building a Nest emits index arithmetic, which goes into a block that is thrown away.
  Block unused;
  Builder builder = atEndOf(unused, op.getLoc());
  return suitsSliding(Nest(builder, op, Nest::ByUnitStrides));
}

/// A Python function that raises has made all the stores that come before, and none that follow.
bool writesVisibly(const Member &member) {
  return member.op->hasAttr(marks::safe) && llvm::any_of(member.operands, [](const Operand &o) {
           return o.isWritten && !isLostOnFault(underlyingBuffer(o.buffer));
         });
}

bool mayFault(const Member &member) {
  return anyOp(member.op, [](Operation *op) {
    auto index = dyn_cast<WrapIndexOp>(op);
    return isFault(op) || op->hasAttr(marks::exact) || (index && index.getAxis());
  });
}

bool mustFollowWhole(const Member &member, const Group &group) {
  return (llvm::any_of(group.members, writesVisibly) && mayFault(member)) ||
         (llvm::any_of(group.members, mayFault) && writesVisibly(member));
}

} // namespace

SmallVector<Operand> allAccesses(linalg::LinalgOp op) {
  SmallVector<Operand> accesses = operandsOf(op);
  op.getBlock()->walk([&](memref::LoadOp load) {
    accesses.push_back({load.getMemRef(), AffineMap::get(op.getContext()), false});
  });
  return accesses;
}

/// Loads in the body are allowed only if the op is marked as not writing what they read.
bool canReorder(linalg::LinalgOp op) {
  bool mayRead = op->hasAttr(marks::apart);
  auto hasKnownSize = [](Type type) {
    Type element = getElementTypeOrSelf(type);
    return element.isIntOrIndexOrFloat() || isa<ComplexType, VectorType>(element);
  };
  return op.hasPureBufferSemantics() && llvm::all_of(op->getOperandTypes(), hasKnownSize) &&
         !anyOp(op, [&](Operation *nested) {
           return nested != op && hasOwnEffects(nested) &&
                  !(mayRead && isa<memref::LoadOp>(nested));
         });
}

SmallVector<Group, 0> findGroups(Block &block) {
  DenseMap<Operation *, Values> initial;
  for (linalg::LinalgOp op : llvm::make_early_inc_range(block.getOps<linalg::LinalgOp>())) {
    if (!canReorder(op) || isElementwise(op))
      continue;
    SmallVector<Operand> accesses = allAccesses(op);
    for (const Operand &output : accesses)
      if (output.isWritten)
        initial[op].push_back(foldInitialFill(op, output, accesses));
  }

  SmallVector<Group, 0> groups;
  bool isOpen = false;
  for (Operation &next : block) {
    auto op = dyn_cast<linalg::LinalgOp>(next);
    if (!op || !canReorder(op)) {
      isOpen = isOpen && !op && touchesNoMemory(&next) &&
               !(llvm::any_of(groups.back().members, writesVisibly) && anyOp(&next, isFault));
      continue;
    }
    Member member{op, allAccesses(op), initial.lookup(op), longParallelLoops(op)};
    member.initial.resize(op.getNumDpsInits());
    bool contracts = isContraction(op);
    bool slides = !contracts && isSliding(op);
    isOpen = isOpen && !mustFollowWhole(member, groups.back());
    if (isOpen && !slides && join(groups.back(), member, contracts))
      continue;
    // A small op on other buffers, such as one that prepares a bias, goes before the open group.
    bool goesBefore = isOpen && longLoopCount(op) < groups.back().axisCount();
    for (const Member &earlier : goesBefore ? ArrayRef(groups.back().members) : ArrayRef<Member>())
      forConflicts(earlier, member, [&](const Operand &, const Operand &) { goesBefore = false; });
    groups.insert(groups.end() - goesBefore,
                  {{member}, contracts ? std::optional<size_t>(0) : std::nullopt, slides});
    isOpen = true;
  }
  return groups;
}

Expr checkGroupDoesNotOverlap(Builder &builder, const Group &group) {
  Expr apart = Expr::boolean(builder, true);
  // Such ops join a group only if their buffers are known not to overlap.
  if (llvm::all_of(group.members, [](const Member &m) { return m.op->hasAttr(marks::apart); }))
    return apart;
  DenseSet<std::tuple<Value, Value, unsigned>> checked;
  for (auto [position, member] : llvm::enumerate(group.members)) {
    apart = apart & checkOperandsDoNotOverlap(builder, member.op);
    for (const Member &earlier : ArrayRef(group.members).take_front(position)) {
      const Member &later = member;
      forConflicts(earlier, later, [&](const Operand &a, const Operand &b) {
        bool isAligned = llvm::all_of(llvm::seq(group.axisCount()), [&](size_t axis) {
          return indexSameAxis(a, earlier.loops[axis], b, later.loops[axis]);
        });
        if (a.buffer != b.buffer && checked.insert({a.buffer, b.buffer, isAligned}).second)
          apart = apart & checkNoOverlap(builder, a.buffer, b.buffer, isAligned);
      });
    }
  }
  return apart;
}

} // namespace mlirjit
