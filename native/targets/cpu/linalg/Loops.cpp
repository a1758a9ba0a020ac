#include "targets/cpu/linalg/Loops.h"

#include "analysis/CostModel.h"
#include "support/Accumulators.h"
#include "support/Explain.h"
#include "support/Walk.h"
#include "targets/cpu/linalg/Repeats.h"
#include "targets/cpu/linalg/Sums.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Turns a strided or large copy into a linalg op. Upstream would copy the first through the
/// runtime, an element at a time, and the second on one thread.
void expandCopy(memref::CopyOp copy) {
  auto source = dyn_cast<MemRefType>(copy.getSource().getType());
  auto target = dyn_cast<MemRefType>(copy.getTarget().getType());
  if (!source || !target)
    return;
  bool isLarge =
      source.hasStaticShape() && source.getNumElements() >= cost::minParallelCopyElements;
  if (source.getLayout().isIdentity() && target.getLayout().isIdentity() &&
      !(isLarge && !mayAlias(copy.getSource(), copy.getTarget())))
    return;
  copyAsGeneric(copy);
  copy.erase();
}

/// An i1: whether each last axis whose stride is dynamic turns out to be contiguous.
Expr hasUnitStrides(Builder &builder, const Group &group) {
  Expr all = Expr::boolean(builder, true);
  DenseSet<Value> seen;
  for (const Member &member : group.members) {
    for (const Operand &operand : member.operands) {
      auto type = dyn_cast<MemRefType>(operand.buffer.getType());
      if (!type || !type.getRank() || !type.isStrided() || !seen.insert(operand.buffer).second ||
          ShapedType::isStatic(type.getStridesAndOffset().first.back()))
        continue;
      auto layout = memref::ExtractStridedMetadataOp::create(builder, operand.buffer);
      all = all & (Expr::index(builder, layout.getConstifiedMixedStrides().back()) == 1);
    }
  }
  return all;
}

/// Swaps an elementwise op's first and last loops if most operands turn out to be column-major.
Nest interchangeIfColumnMajor(Nest nest) {
  Loops loops = nest.parallelLoops();
  auto isScattered = [&](unsigned i) {
    return nest.operands[i].isMemRef() && !nest.accesses[i].memory;
  };
  if (loops.size() < 2 || !nest.reductionLoops().empty() || nest.op.hasIndexSemantics() ||
      llvm::any_of(llvm::seq<unsigned>(nest.operands.size()), isScattered))
    return nest;
  unsigned first = loops.front(), last = loops.back();
  Expr zero = nest.sizes[first].integer(0), votes = zero;
  for (const Access &access : nest.accesses)
    if (access.memory)
      votes = votes + (access.strides[first] == 1).select(zero + 1, zero) -
              (access.strides[last] == 1).select(zero + 1, zero);
  auto swap = [&](MutableArrayRef<Expr> values) {
    Expr front = values[first], back = values[last];
    values[first] = (votes > 0).select(back, front);
    values[last] = (votes > 0).select(front, back);
  };
  swap(nest.sizes);
  for (Access &access : nest.accesses)
    if (access.memory)
      swap(access.strides);
  return nest;
}

class GroupEmitter {
public:
  GroupEmitter(const Group &group, const Cpu &cpu, bool useThreads)
      : group(group), cpu(cpu), useThreads(useThreads),
        leader(group.members[group.contraction.value_or(0)].op),
        builder(leader.getLoc(), group.members.back().op) {}

  void emit() {
    auto ifContiguous = [&] {
      branch(builder, !isShort(), [&] { emitTogether(); }, [&] { emitShort(); });
    };
    auto ifSeveral = [&] {
      branch(builder, hasUnitStrides(builder, group), ifContiguous, [&] { emitStrided(); });
    };
    // The long version comes first, since it shrinks only the temporaries that nothing else uses.
    auto ifDisjoint = [&] { branch(builder, !isTiny(), ifSeveral, [&] { emitTiny(); }); };
    Expr apart = checkGroupDoesNotOverlap(builder, group);
    if (!apart.constant())
      explain(leader.getLoc(), "runs in the order written if its operands turn out to overlap");
    Operation *before = builder.getInsertionPoint()->getPrevNode();
    branch(builder, apart, ifDisjoint, [&] { emitAsWritten(); });
    auto emitted = llvm::make_range(std::next(before->getIterator()), builder.getInsertionPoint());
    if (llvm::none_of(emitted, [](Operation &op) { return contains<scf::ParallelOp>(&op); }))
      explain(leader.getLoc(), useThreads
                                   ? "not threaded: there is too little work that can be shared out"
                                   : "not threaded: the options forbid it");
  }

private:
  Nest nestOf(const Member &member, Nest::Addressing addressing) {
    Nest nest(builder, member.op, addressing);
    nest.initial = member.initial;
    nest.mayThread = mayThread();
    return nest;
  }

  bool mayThread() const { return useThreads && !leader->hasAttr(marks::serial); }

  /// An i1: whether the ops run often, and each turns out to have no more points than `limit` says.
  Expr hasFewPoints(function_ref<int64_t(const Nest &)> limit) {
    Expr all = Expr::boolean(builder, leader->getParentOfType<LoopLikeOpInterface>() != nullptr);
    for (const Member &member : group.members) {
      if (all.constant() == 0)
        break;
      Nest nest = nestOf(member, Nest::ByIndices);
      int64_t most = limit(nest);
      double fixed = 1;
      for (Expr size : nest.sizes)
        fixed *= static_cast<double>(size.constant().value_or(1));
      Expr points = nest.pointCount();
      all = all & (points.constant() || 2 * fixed > static_cast<double>(most)
                       ? Expr::boolean(builder, false)
                       : points.below(points.integer(most + 1)));
    }
    return all;
  }

  static int64_t scalarLimit(const Nest &nest) {
    bool hasOneOutput = nest.parallelLoops().empty() && nest.reductionLoops().size() == 1;
    // With its care for NaN, a chain of these is slower than one on vectors.
    bool isQuick = !contains<arith::MaximumFOp, arith::MinimumFOp>(nest.op);
    return hasOneOutput && isQuick ? cost::maxScalarTerms(cost::codeSizeOf(*nest.op.getBlock()))
                                   : 0;
  }

  Expr isTiny() { return hasFewPoints(scalarLimit); }

  Expr isShort() {
    // A single op that has no threads is lean enough as it is.
    if (group.members.size() == 1 && !group.contraction && !mayThread())
      return Expr::boolean(builder, false);
    bool reduces =
        llvm::any_of(group.members, [](const Member &m) { return !isElementwise(m.op); });
    return hasFewPoints([&](const Nest &nest) {
      return cost::maxShortPoints(nest.parallelLoops().size() + nest.reductionLoops().size(),
                                  reduces, cost::codeSizeOf(*nest.op.getBlock()));
    });
  }

  void emitTiny() {
    explain(leader.getLoc(), "runs as scalar code if it turns out to have only a few terms");
    for (const Member &member : group.members) {
      Nest nest = nestOf(member, Nest::ByStrides);
      emitLadder(nest, scalarLimit(nest));
    }
  }

  void emitShort() {
    explain(leader.getLoc(), "runs on single vectors, without threads, if it turns out short");
    for (const Member &member : group.members) {
      Nest nest = nestOf(member, Nest::ByUnitStrides);
      nest.isShort = true;
      nest.mayThread = false;
      emitOptimized(nest, cpu);
    }
  }

  void explainFusion(bool isFused) {
    for (const Member &member : group.members)
      if (std::string place = describePlace(leader.getLoc()); member.op != leader)
        explain(member.op->getLoc(),
                isFused ? "fused with " + place + ", a tile at a time"
                        : "not fused with " + place + ": tiles would cut its rows short");
  }

  void emitTogether() {
    SmallVector<Nest, 0> nests;
    for (const Member &member : group.members)
      nests.push_back(nestOf(member, Nest::ByUnitStrides));
    bool hasLeader = group.contraction || group.slides;
    bool isFused = hasLeader || (nests.size() > 1 && emitInTiles(group, nests, cpu));
    explainFusion(isFused);
    for (const Nest &nest : isFused ? ArrayRef<Nest>() : ArrayRef(nests))
      emitOptimized(nest, cpu);
    if (!hasLeader)
      return;
    size_t main = group.contraction.value_or(0);
    SmallVector<FusedOp, 0> fusedOps;
    for (auto [i, member] : llvm::enumerate(group.members)) {
      if (i == main)
        continue;
      fusedOps.push_back({nests[i], {}, i < main});
      fusedOps.back().nest.mayThread = false;
      fusedOps.back().loops.resize(nests[main].sizes.size());
      for (auto [loop, own] : llvm::zip(group.members[main].loops, member.loops))
        fusedOps.back().loops[loop] = own;
    }
    nests[main].hasTemporaryOutput = isTemporaryOf(nests[main].operands.back().buffer, group);
    group.slides ? emitSliding(nests[main], fusedOps, cpu)
                 : emitContraction(nests[main], fusedOps, cpu);
  }

  void emitStrided() {
    for (auto [i, member] : llvm::enumerate(group.members)) {
      Nest nest = nestOf(member, Nest::ByStrides);
      i == group.contraction
          ? emitContraction(nest, {}, cpu)
          : versionByWindowSize(interchangeIfColumnMajor(nest), emitInterchanged);
    }
  }

  void emitAsWritten() {
    for (const Member &member : group.members)
      emitWrittenOrder(nestOf(member, Nest::ByIndices), marks::scalar);
  }

  const Group &group;
  const Cpu &cpu;
  bool useThreads;
  linalg::LinalgOp leader;
  Builder builder;
};

/// Accumulates 16-bit floats in f32, since their own sum stops growing after a few hundred terms.
void accumulateInF32(linalg::LinalgOp op) {
  Builder builder(op.getLoc(), op);
  if (!op.hasPureBufferSemantics() || !accumulatesNarrowly(op, builder.getF32Type()) ||
      !canReorder(op))
    return;
  auto widened = [&] {
    auto copy = marked(cast<linalg::LinalgOp>(builder.clone(*op)), marks::apart);
    widenAccumulators(copy, builder.getF32Type());
  };
  branch(builder, checkOperandsDoNotOverlap(builder, op), widened,
         [&] { marked(builder.clone(*op), marks::scalar); });
  op.erase();
}

/// Lowers the op with no optimisation, except that a long sum is still compensated.
void emitUnoptimized(linalg::LinalgOp op) {
  Builder builder(op.getLoc(), op);
  StringRef mark = op->hasAttr(marks::scalar) ? marks::scalar : marks::rolled;
  Nest nest(builder, op, Nest::ByIndices);
  nest.hasLongWindows = true;
  bool sums = canReorder(op) && hasLongSum(nest);
  branch(
      builder, sums ? checkOperandsDoNotOverlap(builder, op) : Expr::boolean(builder, false),
      [&] { emitPlainSums(nest, mark); }, [&] { emitWrittenOrder(nest, mark); });
  op.erase();
}

/// Building a Nest emits more arithmetic than is used, and tiling leaves dead temporaries.
void eraseUnused(ModuleOp module) {
  SmallVector<Operation *> all = collect<Operation *>(module);
  for (Operation *op : llvm::reverse(all))
    if (op->getNumRegions() == 0 && op->getNumResults() && isOpTriviallyDead(op) &&
        (op->hasAttr(marks::safe) || op->getName().getDialectNamespace() == "arith" ||
         isa<memref::ReinterpretCastOp, memref::ExpandShapeOp, memref::CollapseShapeOp,
             memref::DimOp, memref::AllocOp>(op)))
      op->erase();
}

} // namespace

LogicalResult lowerLinalgToLoops(ModuleOp module, const Cpu &cpu, bool optimize, bool useThreads) {
  if (optimize && module.getContext()->getLoadedDialect<linalg::LinalgDialect>())
    module.walk(expandCopy);
  for (auto op : collect<linalg::LinalgOp>(module)) {
    module.getContext()->loadDialect<math::MathDialect, vector::VectorDialect>();
    accumulateInF32(op);
  }
  if (optimize)
    llvm::for_each(llvm::to_vector(module.getOps<func::FuncOp>()), shareRepeatedLoops);
  SetVector<Block *> blocks;
  for (auto op : collect<linalg::LinalgOp>(module)) {
    if (!op.hasPureBufferSemantics())
      return op.emitOpError("cannot be lowered: it mixes tensors and memrefs");
    bool isPlain = op->hasAttr(marks::scalar) || op->hasAttr(marks::rolled);
    if (optimize && !isPlain && canReorder(op)) {
      blocks.insert(op->getBlock());
      continue;
    }
    if (optimize && !isPlain)
      explain(op.getLoc(), "runs in the order written: its body has side effects");
    emitUnoptimized(op);
  }
  for (Block *block : blocks) {
    for (const Group &group : shareRepeatedGroups(*block, findGroups(*block))) {
      GroupEmitter(group, cpu, useThreads).emit();
      for (const Member &member : group.members)
        member.op->erase();
    }
  }
  if (!blocks.empty())
    eraseUnused(module);
  return success();
}

} // namespace mlirjit
