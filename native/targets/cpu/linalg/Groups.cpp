#include "targets/cpu/linalg/Groups.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "support/Runtime.h"
#include "support/Walk.h"
#include "targets/cpu/linalg/ContractionPlan.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Whether the op, leaving aside those inside it, does more than compute or fault.
bool hasOwnEffects(Operation *op) {
  if (isa<cf::AssertOp>(op) || isFault(op))
    return false;
  if (auto effects = dyn_cast<MemoryEffectOpInterface>(op))
    return !effects.hasNoEffect();
  return !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>();
}

bool touchesNoMemory(Operation *op) {
  return !anyOp(op, [](Operation *nested) {
    return hasOwnEffects(nested) && !isa<memref::AllocOp, memref::AllocaOp>(nested);
  });
}

/// Its operands, and then what its body loads by itself, with no map.
SmallVector<Operand> allAccesses(linalg::LinalgOp op) {
  SmallVector<Operand> accesses = operandsOf(op);
  op.getBlock()->walk([&](memref::LoadOp load) {
    accesses.push_back({load.getMemRef(), AffineMap::get(op.getContext()), false});
  });
  return accesses;
}

/// A reduction can start from the value that its output was filled with, and spare that pass.
Value takeFill(linalg::LinalgOp op, const Operand &output, ArrayRef<Operand> accesses) {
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
      return !other.isMemRef() || !mayAlias(other.buffer, output.buffer);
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
          mayAlias(a.buffer, b.buffer))
        visit(a, b);
}

bool areInStep(const Operand &a, unsigned loopOfA, const Operand &b, unsigned loopOfB) {
  return a.axisOf(loopOfA) && a.axisOf(loopOfA) == b.axisOf(loopOfB);
}

/// The newcomer's loop that runs along a buffer as the group's axis does.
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
      holds = holds && (a.buffer != b.buffer || areInStep(a, member.loops[axis], b, *loop));
    });
  return holds ? loop : std::nullopt;
}

/// Two views of one buffer may well overlap, and a tensor's buffer gets no check at run time.
bool mayClash(const Member &one, const Member &other) {
  bool clashes = false,
       isChecked = !one.op->hasAttr(marks::apart) || !other.op->hasAttr(marks::apart);
  forConflicts(one, other, [&](const Operand &a, const Operand &b) {
    clashes |= a.buffer != b.buffer &&
               (!isChecked || underlyingBuffer(a.buffer) == underlyingBuffer(b.buffer));
  });
  return clashes;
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

Loops longIndependentLoops(linalg::LinalgOp op) {
  Loops loops;
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
    if (size != 1 && isParallelLoop(op, loop))
      loops.push_back(loop);
  return loops;
}

bool join(Group &group, Member newcomer, bool contracts) {
  if (group.members.size() == cost::maxGroupSize || (contracts && group.contraction) ||
      llvm::any_of(group.members, [&](const Member &member) { return mayClash(member, newcomer); }))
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
  if (!contracts && !group.contraction) {
    // Otherwise a small op would confine a large one to its own axes.
    if (hasMoreLoops(newcomer.op, group) || !hasEnoughTiles(newcomer))
      return false;
  } else {
    auto coversOutput = [&](const Member &member) {
      return member.loops.size() == longIndependentLoops(member.op).size();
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

/// A Python function that raises has made all the stores that come before.
bool mustPrecedeFaults(const Group &group) {
  return llvm::any_of(group.members, [](const Member &member) {
    return member.op->hasAttr(marks::safe) && llvm::any_of(member.operands, [](const Operand &o) {
             return o.isWritten && !underlyingBuffer(o.buffer).getDefiningOp<memref::AllocOp>();
           });
  });
}

} // namespace

/// Bufferization has seen to it that what a body reads by itself is not what the op writes.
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
        initial[op].push_back(takeFill(op, output, accesses));
  }

  SmallVector<Group, 0> groups;
  bool isOpen = false;
  for (Operation &next : block) {
    auto op = dyn_cast<linalg::LinalgOp>(next);
    if (!op || !canReorder(op)) {
      isOpen = isOpen && !op && touchesNoMemory(&next) &&
               !(mustPrecedeFaults(groups.back()) && anyOp(&next, isFault));
      continue;
    }
    Member member{op, allAccesses(op), initial.lookup(op), longIndependentLoops(op)};
    member.initial.resize(op.getNumDpsInits());
    bool contracts = isContraction(op);
    if (isOpen && join(groups.back(), member, contracts))
      continue;
    // A small op on other buffers, such as one that prepares a bias, need not end the group.
    bool isAside = isOpen && longLoopCount(op) < groups.back().axisCount();
    for (const Member &earlier : isAside ? ArrayRef(groups.back().members) : ArrayRef<Member>())
      forConflicts(earlier, member, [&](const Operand &, const Operand &) { isAside = false; });
    groups.insert(groups.end() - isAside,
                  {{member}, contracts ? std::optional<size_t>(0) : std::nullopt});
    isOpen = true;
  }
  return groups;
}

Expr groupIsApart(Builder &builder, const Group &group) {
  Expr apart = Expr::boolean(builder, true);
  DenseSet<std::tuple<Value, Value, unsigned>> checked;
  for (auto [position, member] : llvm::enumerate(group.members)) {
    apart = apart & operandsAreApart(builder, member.op);
    for (const Member &earlier : ArrayRef(group.members).take_front(position)) {
      const Member &later = member;
      forConflicts(earlier, later, [&](const Operand &a, const Operand &b) {
        bool inStep = llvm::all_of(llvm::seq(group.axisCount()), [&](size_t axis) {
          return areInStep(a, earlier.loops[axis], b, later.loops[axis]);
        });
        if (a.buffer != b.buffer && checked.insert({a.buffer, b.buffer, inStep}).second)
          apart = apart & checkNoOverlap(builder, a.buffer, b.buffer, inStep);
      });
    }
  }
  return apart;
}

} // namespace mlirjit
