#include "targets/cpu/schedule/Schedule.h"

#include "abi/mlirjit_abi.h"
#include "analysis/NestCosts.h"
#include "analysis/ValueFlow.h"
#include "analysis/Work.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "targets/cpu/schedule/Estimates.h"
#include "targets/cpu/vectorize/OuterLoops.h"
#include "transforms/nests/Speculation.h"

using namespace mlir;

namespace mlirjit {
namespace {

size_t loopDepthOf(Operation *op) {
  size_t depth = 0;
  while ((op = op->getParentOp()))
    depth += isa<LoopLikeOpInterface>(op);
  return depth;
}

bool usesVectors(Estimates &estimates, scf::ForOp loop) {
  return estimates.planOf(loop).width || llvm::any_of(childLoops(loop), [&](scf::ForOp inner) {
           return usesVectors(estimates, inner);
         });
}

/// The work of the loop, computed before `position`. Null if it is known to be too little.
Value workForThreads(Estimates &estimates, scf::ForOp loop, Operation *position) {
  Builder builder(loop.getLoc(), position);
  Expr work = estimateWork(builder, loop, cost::typicalUnknownTrips);
  if (usesVectors(estimates, loop))
    work = work.quotient(cost::vectorWorkDivisor);
  return work.constant().value_or(INT64_MAX) < MLIRJIT_MIN_PARALLEL_WORK ? Value() : work.get();
}

/// A warning is noted with no branch, so that vectors can. In a scalar loop a branch is cheaper, if
/// it is as seldom taken as that for a signed sum which wraps.
bool branchOnWarnings(scf::ForOp loop) {
  bool changed = false;
  for (auto warning : collect<WarnOp>(loop)) {
    Value wraps = warning.getCondition();
    while (auto guard = wraps.getDefiningOp<arith::SelectOp>()) {
      if (!matchPattern(guard.getFalseValue(), m_Zero()))
        break;
      wraps = guard.getTrueValue();
    }
    auto sign = wraps.getDefiningOp<arith::CmpIOp>();
    if (!sign || sign.getPredicate() != arith::CmpIPredicate::slt ||
        !sign.getLhs().getDefiningOp<arith::AndIOp>())
      continue;
    Builder builder(warning.getLoc(), warning);
    Value unlikely = LLVM::ExpectOp::create(builder, wraps.getType(), wraps,
                                            Expr::boolean(builder, false).get());
    warning->moveBefore(scf::IfOp::create(builder, unlikely, /*withElseRegion=*/false).thenYield());
    changed = true;
  }
  return changed;
}

class Scheduler {
public:
  Scheduler(Candidate &candidate, const Cpu &cpu) : candidate(candidate), cpu(cpu) {}

  struct Context {
    bool mayThread;
    /// The product of the factors by which the loops around have been jammed.
    int64_t copies = 1;
    /// In the remainder of a jammed loop, which gets less code.
    bool isRemainder = false;
  };

  void visit(scf::ForOp loop, Context context) {
    if (!asCountedLoop(loop))
      return visitChildren(loop, context);
    Estimates estimates(candidate, loop, cpu);
    LoopPlan plan = estimates.planOf(loop);
    if (!plan.reductions && !context.isRemainder && context.copies == 1) {
      if (!estimates.typical.isWindow(loop))
        candidate.remark(loop, "not threaded or vectorised: " + plan.dependence);
      if (tryDistribution(estimates, loop, context))
        return;
    }
    int64_t factor = plan.width || context.isRemainder ? 1 : jamFactor(estimates, loop, context);
    bool isFlat = isInnermost(loop);
    bool usesLanes = plan.width && !(plan.suitsLLVM && context.copies == 1);
    if (context.copies > 1)
      plan.vectors =
          isFlat ? 1 : std::min(plan.vectors, cost::registerTileVectors(cpu.vectorRegisters));
    if (context.isRemainder)
      plan.vectors = 1;
    // A loop deep in a nest is probably short, and would only pay for the test.
    bool mayThread = context.mayThread && !estimates.typical.isWindow(loop) &&
                     loopDepthOf(loop) <= (isFlat ? 1 : 2);
    Value work = mayThread && plan.reductions ? workForThreads(estimates, loop, loop) : Value();
    scf::ForOp columns =
        mayThread && !plan.reductions && !loopDepthOf(loop) ? columnsOf(estimates, loop) : nullptr;
    if (columns)
      work = workForThreads(estimates, loop, loop);
    if ((work || usesLanes || factor > 1) && getConstantIntValue(loop.getStep()) != 1 && !columns)
      normalize(loop);
    if (work) {
      int64_t tile = columns     ? cost::minColumnStrip
                     : isFlat    ? cost::minInnermostStrip
                     : usesLanes ? plan.width * plan.vectors
                                 : factor;
      SmallVector<Reduction, 1> none;
      cutIntoStrips(loop, columns ? columns : loop, columns ? none : *plan.reductions, work, tile);
      result.hasThreads = true;
      result.threadsRoot |= !columns && loop->getParentOp()->getParentOp() == candidate.scope;
      context.mayThread = false;
    }
    if (usesLanes) {
      if (!context.isRemainder)
        candidate.remark(
            loop, "vectorised by " + Twine(plan.width) + (isFlat ? "" : " across its inner loops") +
                      (anyOp(loop, isCheck) ? ", with its checks made once a vector" : ""));
      result.hasLanes = true;
      limitPrivateArrays(loop);
      return vectorizeAcross(loop, *plan.reductions, plan.width, plan.vectors, cpu);
    }
    if (plan.reductions && !plan.width && isFlat && !context.isRemainder)
      candidate.remark(loop, "not vectorised: " + plan.obstacle);
    if (isFlat && !plan.reductions)
      result.hasBranchedWarnings |= branchOnWarnings(loop);
    if (factor == 1)
      return visitChildren(loop, context);
    candidate.remark(loop, "unrolled by " + Twine(factor) + ", and jammed with its inner loops");
    result.hasJam = true;
    scf::ForOp main = jam(loop, factor);
    tidy(main);
    replaceScalars(candidate, main);
    visitChildren(main, {context.mayThread, context.copies * factor, false});
    visitChildren(loop, {context.mayThread, context.copies, true});
  }

  void visitChildren(Operation *op, Context context) {
    for (scf::ForOp inner : childLoops(op))
      visit(inner, context);
  }

  Schedule result;

private:
  /// Each lane gets a copy of an iteration's own arrays, which pays only while those are small.
  void limitPrivateArrays(scf::ForOp loop) {
    loop.walk([&](memref::AllocOp alloc) {
      Polynomial size = 1;
      for (int64_t axis = 0; axis < alloc.getType().getRank(); ++axis)
        size = size * sizeOfAxis(alloc, axis);
      if (auto proof =
              proveNonNegative(Polynomial(cost::maxPrivateElements) - size, alloc, candidate.scope);
          proof && !proof->empty()) {
        candidate.preconditions.add(*proof);
        result.assumesSmallArrays = true;
      }
    });
  }

  bool tryDistribution(Estimates &estimates, scf::ForOp loop, Context context) {
    if (getConstantIntValue(loop.getStep()) != 1 ||
        estimates.typical.tripsOf(loop) < cost::typicalLength / 16 ||
        (loopDepthOf(loop) > 0 && jamFactor(estimates, loop, context) > 1))
      return false;
    SequentialPart part = sequentialPart(estimates.references, loop);
    double cycles = estimates.cyclesOutside(loop, part);
    if (cycles < cost::minDistributedCycles || cycles < estimates.planOf(loop).cycles * 0.6)
      return false;
    // It is tried on a copy, since only the loop ahead shows whether vectors would gain.
    auto copy = cast<scf::ForOp>(OpBuilder(loop).clone(*loop));
    loop->replaceAllUsesWith(copy);
    bool wantsThreads = context.mayThread && loopDepthOf(loop) < 2 &&
                        cycles * cost::threadedDistributedStrip > MLIRJIT_MIN_PARALLEL_WORK / 2;
    scf::ForOp strips =
        distribute(copy, sequentialPart(candidate.referencesOf(copy), copy),
                   wantsThreads ? cost::threadedDistributedStrip : cost::distributedStrip);
    SmallVector<scf::ForOp> parts = childLoops(strips);
    LoopPlan plan =
        parts.size() == 2 ? Estimates(candidate, parts[0], cpu).planOf(parts[0]) : LoopPlan();
    if (!plan.reductions || !(plan.width || wantsThreads)) {
      replace(strips, loop.getResults());
      return false;
    }
    candidate.remark(loop, "distributed: what does not depend on earlier iterations is done ahead");
    result.hasLanes = true;
    loop.erase();
    visit(parts[0], {wantsThreads, context.copies, false});
    return true;
  }

  /// For a sequential loop around one that is parallel: that one, if its iterations keep to their
  /// own data throughout. Each thread can then run the whole nest on some of them.
  scf::ForOp columnsOf(Estimates &estimates, scf::ForOp loop) {
    SmallVector<scf::ForOp> inner = childLoops(loop);
    if (inner.size() != 1 || loop.getNumResults() || inner[0]->getParentOp() != loop ||
        inner[0].getNumResults() || !asCountedLoop(inner[0]) ||
        estimates.typical.isWindow(inner[0]) || getConstantIntValue(inner[0].getStep()) != 1 ||
        llvm::any_of(inner[0]->getOperands(),
                     [&](Value bound) { return isDefinedIn(bound, loop); }))
      return nullptr;
    for (const Reference &each : estimates.references.in(loop))
      if (!inner[0]->isAncestor(each.op) && estimates.references.isWritten(each.buffer))
        return nullptr;
    return findConflict(estimates.references.in(loop), loop, isEarlierIn(inner[0])) ? nullptr
                                                                                    : inner[0];
  }

  /// Whether vector code under `loop` has accesses that all iterations of `loop` repeat.
  bool reusesVectors(Estimates &estimates, scf::ForOp loop, scf::ForOp inner,
                     scf::ForOp lanes = nullptr) {
    if (!lanes && estimates.planOf(inner).width)
      lanes = inner;
    if (!isInnermost(inner))
      return llvm::any_of(childLoops(inner), [&](scf::ForOp next) {
        return reusesVectors(estimates, loop, next, lanes);
      });
    size_t vectors = 0, reused = 0;
    for (const Reference &each : estimates.references.in(inner)) {
      auto isFixed = [&](Value atom) {
        return !isDefinedIn(atom, loop) || (countedLoopOf(atom) && atom != loop.getInductionVar());
      };
      if (lanes && each.address.split(lanes.getInductionVar()).first != 0) {
        ++vectors;
        reused += llvm::all_of(each.address.atoms(), isFixed);
      }
    }
    // Arithmetic that outweighs the loads would gain nothing.
    return reused && 3 * reused >= vectors && countOps(inner) <= 8 * vectors + 4 &&
           !estimates.typical.isWindow(inner) && !anyOp(inner, cost::isCostlyToRecompute);
  }

  int64_t jamFactor(Estimates &estimates, scf::ForOp loop, Context context) {
    if (estimates.typical.isWindow(loop) || !getConstantIntValue(loop.getStep()))
      return 1;
    int64_t factor = 1;
    size_t innermost = 0;
    for (scf::ForOp inner : childLoops(loop)) {
      if (inner->getParentOp() != loop)
        continue;
      if (estimates.isWorthJamming(inner))
        factor = std::max(factor, cost::latencyJamFactor / context.copies);
      else if (reusesVectors(estimates, loop, inner))
        factor = std::max(factor, std::min<int64_t>(cost::reuseJamFactor,
                                                    cpu.vectorRegisters / 2 / context.copies));
    }
    loop.walk([&](scf::ForOp inner) {
      innermost = std::max(innermost, isInnermost(inner) ? countOps(inner) : 0);
    });
    while (factor > 1 && (factor * innermost > cost::maxJammedInnerOps ||
                          factor * countOps(loop) > cost::maxJammedOps))
      factor /= 2;
    if (factor < 2 || getConstantIntValue(loop.getStep()) != 1)
      return 1;
    if (canJam(estimates.references, loop, factor))
      return factor;
    candidate.remark(loop, "not jammed: that would reverse a dependence");
    return 1;
  }

  Candidate &candidate;
  const Cpu &cpu;
};

} // namespace

Schedule schedule(Candidate &candidate, const Cpu &cpu, bool mayThread) {
  double cycles = Estimates(candidate, candidate.scope, cpu).cyclesIn(candidate.scope);
  Scheduler scheduler(candidate, cpu);
  scheduler.visitChildren(candidate.scope, {mayThread});
  scheduler.result.cycles = cycles / (scheduler.result.hasThreads ? cost::threadSpeedup : 1);
  return scheduler.result;
}

Schedule scheduleSlices(Candidate &candidate, Candidate &expanded, const Cpu &cpu) {
  SmallVector<scf::ForOp> loops = childLoops(candidate.scope), models = childLoops(expanded.scope);
  if (loops.size() != 1 || models.size() != 1 || loops[0]->getParentOp() != candidate.scope)
    return {};
  Estimates estimates(expanded, models[0], cpu);
  const Reference *conflict = findCarriedConflict(estimates.references, models[0]);
  std::optional<SmallVector<Reduction, 1>> reductions = reductionsOf(loops[0]);
  if (conflict || !reductions || !asCountedLoop(loops[0])) {
    candidate.remark(loops[0], "not threaded: " + estimates.planOf(models[0]).dependence);
    return {};
  }
  Value work = workForThreads(estimates, models[0], candidate.scope);
  if (!work)
    return {};
  if (getConstantIntValue(loops[0].getStep()) != 1)
    normalize(loops[0]);
  cutIntoStrips(loops[0], loops[0], *reductions, work, 1);
  loops[0].walk([](linalg::LinalgOp op) { marked(op, marks::serial); });
  return {.hasThreads = true, .threadsRoot = true};
}

} // namespace mlirjit
