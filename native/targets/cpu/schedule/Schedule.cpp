#include "targets/cpu/schedule/Schedule.h"

#include "abi/mlirjit_abi.h"
#include "analysis/CostModel.h"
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

/// The processor's own flag for the sign of `(a ^ sum) & (b ^ sum)`, which LLVM does not recognise.
Value asOverflowFlag(Builder &builder, Operation *both) {
  auto left = both->getOperand(0).getDefiningOp<arith::XOrIOp>(),
       right = both->getOperand(1).getDefiningOp<arith::XOrIOp>();
  auto sum = left && right ? left.getRhs().getDefiningOp<arith::AddIOp>() : nullptr;
  if (!sum || left.getLhs() != sum.getLhs() ||
      !std::is_permutation(right->operand_begin(), right->operand_end(),
                           std::array<Value, 2>{sum, sum.getRhs()}.begin()))
    return nullptr;
  Type pair =
      LLVM::LLVMStructType::getLiteral(builder.getContext(), {sum.getType(), builder.getI1Type()});
  return LLVM::ExtractValueOp::create(
      builder, LLVM::SAddWithOverflowOp::create(builder, pair, sum.getLhs(), sum.getRhs()), 1);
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
        !matchPattern(sign.getRhs(), m_Zero()) || !sign.getLhs().getDefiningOp<arith::AndIOp>())
      continue;
    Builder builder(warning.getLoc(), warning);
    if (Value flag = asOverflowFlag(builder, sign.getLhs().getDefiningOp()))
      wraps = flag;
    Value unlikely = LLVM::ExpectOp::create(builder, wraps.getType(), wraps,
                                            Expr::boolean(builder, false).get());
    if (warning.getCondition() == sign)
      warning.setOperand(Expr::boolean(builder, true));
    warning->moveBefore(scf::IfOp::create(builder, unlikely, /*withElseRegion=*/false).thenYield());
    changed = true;
  }
  return changed;
}

bool hasFarAccess(Estimates &estimates, scf::ForOp loop, bool writes) {
  return llvm::any_of(estimates.references.in(loop), [&](const Reference &each) {
    return each.writes == writes &&
           std::abs(estimates.typical.of(each.address.split(loop.getInductionVar()).first)) >
               cost::maxShuffledStride;
  });
}

struct Jam {
  int64_t factor = 1, lag = 0;
};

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
    auto [factor, lag] =
        plan.width || context.isRemainder ? Jam() : jamOf(estimates, loop, context);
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
    SmallVector<scf::ForOp> columns;
    if (mayThread && !plan.reductions && !loopDepthOf(loop) &&
        !(columns = columnsOf(estimates, loop)).empty())
      work = workForThreads(estimates, loop, loop);
    if ((work || usesLanes || factor > 1) && getConstantIntValue(loop.getStep()) != 1 &&
        columns.empty())
      normalize(loop);
    if (work && !columns.empty()) {
      bool areRows = !estimates.planOf(columns.front()).width;
      cutIntoStrips(loop, columns, {}, work,
                    areRows ? cost::latencyJamFactor : cost::minColumnStrip);
    } else if (work) {
      cutIntoStrips(loop, loop, *plan.reductions, work,
                    isFlat      ? cost::minInnermostStrip
                    : usesLanes ? plan.width * plan.vectors
                                : factor);
      result.threadsRoot |= loop->getParentOp()->getParentOp() == candidate.scope;
    }
    result.hasThreads |= bool(work);
    context.mayThread &= !work;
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
    if (isFlat &&
        (!plan.reductions || (!plan.width && hasFarAccess(estimates, loop, /*writes=*/false))))
      result.tunesScalarCode |= branchOnWarnings(loop);
    // LLVM underrates a scatter, and would vectorise such a loop at a loss.
    if (isFlat && plan.reductions && !plan.width &&
        hasFarAccess(estimates, loop, /*writes=*/true)) {
      markCold(loop);
      result.tunesScalarCode = true;
    }
    if (factor == 1)
      return visitChildren(loop, context);
    candidate.remark(loop, "unrolled by " + Twine(factor) + ", and jammed with its inner loops");
    result.hasJam = true;
    scf::ForOp main = jam(loop, factor, lag);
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
        candidate.preconditions.mayFailWithoutFault = true;
      }
    });
  }

  bool tryDistribution(Estimates &estimates, scf::ForOp loop, Context context) {
    if (getConstantIntValue(loop.getStep()) != 1 ||
        estimates.typical.tripsOf(loop) < cost::typicalLength / 16 ||
        (loopDepthOf(loop) > 0 && jamOf(estimates, loop, context).factor > 1))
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

  /// For a sequential loop: the loops inside it that make all its stores, if they have the same
  /// bounds and each index keeps to its own data. A thread can then run the nest on some indices.
  SmallVector<scf::ForOp> columnsOf(Estimates &estimates, scf::ForOp loop) {
    SetVector<scf::ForOp> found;
    SmallVector<std::pair<const Reference *, scf::ForOp>> shared;
    auto isColumns = [&](scf::ForOp inner) {
      return asCountedLoop(inner) && !inner.getNumResults() && !isCold(inner) &&
             !estimates.typical.isWindow(inner) && getConstantIntValue(inner.getStep()) == 1 &&
             estimates.planOf(inner).reductions &&
             llvm::none_of(inner->getOperands(),
                           [&](Value bound) { return isDefinedIn(bound, loop); });
    };
    for (const Reference &each : estimates.references.in(loop)) {
      if (!estimates.references.isWritten(each.buffer))
        continue;
      scf::ForOp columns;
      for (Operation *op = each.op->getParentOp(); op != loop; op = op->getParentOp())
        if (auto inner = dyn_cast<scf::ForOp>(op); inner && isColumns(inner))
          columns = inner;
      if (!columns)
        return {};
      found.insert(columns);
      shared.emplace_back(&each, columns);
    }
    for (scf::ForOp columns : found)
      if (!llvm::equal(columns->getOperands(), found.front()->getOperands()))
        return {};
    for (auto [a, one] : shared)
      for (auto [b, other] : shared)
        if (mayConflict(*a, *b, loop,
                        Ordering{isEarlierIn(one).inFirst, isEarlierIn(other).inSecond}))
          return {};
    return loop.getNumResults() ? SmallVector<scf::ForOp>()
                                : SmallVector<scf::ForOp>(found.begin(), found.end());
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

  Jam jamOf(Estimates &estimates, scf::ForOp loop, Context context) {
    if (estimates.typical.isWindow(loop) || !getConstantIntValue(loop.getStep()))
      return {};
    int64_t factor = 1;
    size_t innermost = 0;
    SmallVector<scf::ForOp> children = childLoops(loop);
    // Each inner loop is copied, whether it gains or not.
    if (children.size() > cost::maxJammedLoops)
      return {};
    for (scf::ForOp inner : children) {
      double share = estimates.typical.tripsOf(inner) * estimates.planOf(inner).cycles /
                     estimates.cyclesIn(loop);
      if (inner->getParentOp() != loop || share < cost::minJammedShare)
        continue;
      if (estimates.isWorthJamming(inner))
        factor =
            std::max(factor, (estimates.planOf(inner).waiting > 0 ? cost::latencyJamFactor : 2) /
                                 context.copies);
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
      return {};
    // A lag would put an end to the reuse of vectors.
    bool isScalar =
        llvm::none_of(children, [&](scf::ForOp inner) { return usesVectors(estimates, inner); });
    if (std::optional<int64_t> lag =
            lagForJam(estimates.references, loop, factor, isScalar ? cost::maxJamLag : 0))
      return {factor, *lag};
    candidate.remark(loop, "not jammed: that would reverse a dependence");
    return {};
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

void scheduleSweeps(Candidate &candidate, scf::ForOp time, const Cpu &cpu) {
  Scheduler(candidate, cpu).visitChildren(time, {/*mayThread=*/false});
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
