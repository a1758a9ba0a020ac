#include "targets/cpu/schedule/Estimates.h"

#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Explain.h"
#include "support/Walk.h"
#include "targets/cpu/vectorize/Division.h"
#include "targets/cpu/vectorize/LaneAccesses.h"
#include "targets/cpu/vectorize/OuterLoops.h"
#include "transforms/nests/Speculation.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlirjit {
namespace {

unsigned bitsOf(Type type) { return type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 64; }

/// Address arithmetic, which turns into a pointer that is stepped.
bool isAddressing(Operation *op) {
  return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) && isWideInteger(op->getResult(0)) &&
         !op->hasAttr(marks::exact) && llvm::all_of(op->getUsers(), [](Operation *user) {
           return isa<arith::IndexCastOp, memref::LoadOp>(user) || keepsBasePointer(user) ||
                  (isa<memref::StoreOp>(user)
                       ? !isWideInteger(user->getOperand(0))
                       : user->getNumResults() == 1 && user->getResult(0).getType().isIndex());
         });
}

cost::Cycles cyclesOf(Operation *op) {
  using namespace arith;
  if (op->hasTrait<OpTrait::IsTerminator>() || op->hasTrait<OpTrait::ConstantLike>() ||
      keepsBasePointer(op) || isa<IndexCastOp>(op) || isAddressing(op))
    return {0, 0};
  if (isa<memref::LoadOp, memref::StoreOp>(op))
    return isa<memref::LoadOp>(op) ? cost::loadCycles : cost::storeCycles;
  if (isa<DivFOp, math::SqrtOp>(op))
    return cost::divisionCycles;
  if (cost::isCostlyToRecompute(op))
    return cost::mathCycles;
  if (isIntegerDivision(op))
    return {matchPattern(op->getOperand(1), m_Constant()) ? cost::constantDivisionCycles
                                                          : cost::integerDivisionCycles,
            0};
  cost::Cycles cycles = isa<MulIOp>(op) && isWideInteger(op->getResult(0)) ? cost::wideProductCycles
                        : isa<scf::IfOp>(op)                               ? cost::branchCycles
                                                                           : cost::simpleCycles;
  if (isCheck(op))
    cycles = {cycles.scalar + cost::checkCycles.scalar, cycles.vector + cost::checkCycles.vector};
  return cycles;
}

/// Whether the innermost loop around an access takes it to another cache line each time.
bool jumpsFar(Operation *access, const Polynomial &address, const TypicalValues &typical) {
  auto around = access->getParentOfType<scf::ForOp>();
  return around && !typical.isWindow(around) &&
         std::abs(typical.of(address.split(around.getInductionVar()).first)) > cost::maxWindowTrips;
}

/// The cycles of a loop's body on one vector.
class VectorEstimate {
public:
  VectorEstimate(scf::ForOp loop, const Uniformity &uniformity, const TypicalValues &typical,
                 const Cpu &cpu)
      : uniformity(uniformity), typical(typical), cpu(cpu),
        accesses(classifyAccesses(loop, uniformity)) {
    unsigned widest = 0;
    loop.getBody()->walk([&](Operation *op) {
      if (auto access = accesses.find(op);
          access != accesses.end() && access->second.kind != LaneAccess::Uniform) {
        widest = std::max(widest, bitsOf(getElementTypeOrSelf(accessedMemRef(op))));
        transposes |= access->second.kind == LaneAccess::Transposed;
        isRegular &= !isDefinedIn(baseOf(accessedMemRef(op)), loop);
        isRegular &= access->second.kind == LaneAccess::Consecutive ||
                     access->second.kind == LaneAccess::Shuffled;
      }
      for (Value result : op->getResults())
        if (uniformity.varies(result) && isa<FloatType>(result.getType()))
          widest = std::max(widest, bitsOf(result.getType()));
      if (isa<scf::ForOp, scf::WhileOp>(op))
        diverges |= uniformity.diverges(op);
    });
    width = cost::lanesPerVector(cpu.vectorBits, widest ? widest : 64);
    if (transposes)
      width = std::min(width, cost::maxTransposedLanes);
  }

  double of(Operation *parent) {
    double sum = 0;
    for (Region &region : parent->getRegions())
      for (Operation &op : region.getOps())
        sum += ofOp(&op);
    return sum;
  }

  int64_t width;
  bool transposes = false, diverges = false, isRegular = true;

private:
  double ofAccess(Operation *op, const LaneAccess &access) const {
    double byLanes = width * (isa<memref::LoadOp>(op) ? cost::gatherCycles : cost::scatterCycles);
    switch (access.kind) {
    case LaneAccess::Uniform:
      return cost::loadCycles.scalar;
    case LaneAccess::Consecutive:
      return access.isMasked && !cpu.hasMaskRegisters &&
                     (!cpu.hasMasks || bitsOf(getElementTypeOrSelf(accessedMemRef(op))) < 32)
                 ? 2 * byLanes
                 : cyclesOf(op).vector;
    case LaneAccess::Shuffled:
      return cost::shuffledLoadCycles;
    case LaneAccess::Transposed:
      return cost::transposedLoadCycles * width / cost::maxTransposedLanes;
    case LaneAccess::Strided:
      return byLanes + (jumpsFar(op, addressOfAccess(op), typical) ? width * cost::missCycles : 0);
    case LaneAccess::Gathered:
      if (access.isMasked && bitsOf(getElementTypeOrSelf(accessedMemRef(op))) < 32)
        return width * cost::narrowGatherCycles;
      // With no instruction for it, each lane has a branch of its own.
      return byLanes * (isa<memref::StoreOp>(op) || !cpu.hasMaskRegisters ? 2 : 1.3);
    }
    llvm_unreachable("unknown kind of access");
  }

  double ofOp(Operation *op) {
    if (isa<scf::ForOp, scf::WhileOp>(op))
      return typical.tripsOf(op) *
             (uniformity.diverges(op)
                  ? cost::divergencePenalty * (of(op) + 2 * cost::branchCycles.vector)
                  : of(op));
    if (isa<scf::IfOp>(op))
      return uniformity.diverges(op) ? of(op) + cost::branchCycles.vector : of(op) * 0.75;
    if (isa<memref::AllocOp, memref::AllocaOp>(op))
      return cost::mathCycles.vector;
    if (auto access = accesses.find(op); access != accesses.end())
      return ofAccess(op, access->second);
    cost::Cycles cycles = cyclesOf(op);
    if (!uniformity.anyVaries(op->getOperands()))
      return cycles.scalar;
    unsigned bits = 1;
    for (Type type : llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes()))
      bits = std::max(bits, bitsOf(type));
    // Vectors cannot divide integers, nor multiply out a constant divisor of 64 bits.
    if (isIntegerDivision(op) && bits <= 32 && matchPattern(op->getOperand(1), m_Constant()))
      return 2 * cost::wideProductCycles.vector;
    if (dividesAsFloats(op, cpu))
      return cost::floatDivisionOfIntegersCycles * width * 64 / cpu.vectorBits;
    if (isIntegerDivision(op) || isa<arith::RemFOp>(op))
      return width * (cycles.scalar + cost::gatherCycles);
    if (isa<arith::SIToFPOp, arith::UIToFPOp, arith::FPToSIOp, arith::FPToUIOp>(op) &&
        !cpu.hasMaskRegisters &&
        (isWideInteger(op->getResult(0)) || isWideInteger(op->getOperand(0))))
      return width * cost::gatherCycles;
    return cycles.vector * std::max<double>(1, double(bits * width) / cpu.vectorBits);
  }

  const Uniformity &uniformity;
  const TypicalValues &typical;
  const Cpu &cpu;
  LaneAccesses accesses;
};

} // namespace

Estimates::Estimates(Candidate &candidate, Operation *root, const Cpu &cpu, bool asWritten)
    : references(candidate.referencesOf(root)), typical(candidate.scope), cpu(cpu),
      asWritten(asWritten) {}

double Estimates::scalarCycles(Operation *op) {
  if (isCold(op))
    return 0;
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return typical.tripsOf(op) * planOf(loop).cycles;
  if (isa<scf::WhileOp>(op))
    return typical.tripsOf(op) * (1.5 * cyclesIn(op) + cost::checkCycles.scalar);
  double cycles = cyclesOf(op).scalar + 0.75 * cyclesIn(op);
  if (isa<memref::LoadOp, memref::StoreOp>(op) && jumpsFar(op, references.of(op).address, typical))
    cycles += cost::missCycles;
  return cycles;
}

double Estimates::cyclesIn(Operation *op) {
  double sum = 0;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      sum += scalarCycles(&inner);
  return sum;
}

double Estimates::cyclesOutside(scf::ForOp loop, const SequentialPart &part) {
  double sum = 0;
  loop.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<scf::IfOp>(op) && !part.ops.contains(op))
      return WalkResult::advance();
    sum += part.ops.contains(op) || isa<memref::LoadOp>(op) ? 0 : scalarCycles(op);
    return WalkResult::skip();
  });
  return sum;
}

/// The longest chain from what one iteration is left with to what it leaves for the next.
double Estimates::latencyOf(scf::ForOp loop, bool countsMemory) {
  DenseMap<Value, double> ready;
  for (Value carried : loop.getRegionIterArgs())
    ready[carried] = 0;
  double longest = 0;
  loop.getBody()->walk([&](Operation *op) {
    if (countsMemory && isa<memref::LoadOp>(op) && references.isWritten(references.of(op).buffer))
      ready[op->getResult(0)] = cost::floatLatency;
    double start = -1;
    for (Value operand : op->getOperands())
      start = std::max(start, ready.lookup_or(operand, -1));
    if (start < 0)
      return;
    if (isa<memref::StoreOp>(op) ? countsMemory : op == loop.getBody()->getTerminator())
      longest = std::max(longest, start);
    for (Value result : isa<scf::YieldOp>(op) && op->getParentOp() != loop
                            ? op->getParentOp()->getResults()
                            : op->getResults()) {
      bool isSlow = isa<FloatType, ComplexType>(result.getType()) ||
                    isa<arith::MulIOp, arith::MinSIOp, arith::MaxSIOp, memref::LoadOp>(op);
      ready[result] =
          start + (isa<CastOpInterface, scf::YieldOp>(op)
                       ? 0
                       : std::max(isSlow ? cost::floatLatency : 1, 3 * cyclesOf(op).scalar));
    }
  });
  return longest;
}

bool Estimates::isWorthJamming(scf::ForOp inner) {
  return planOf(inner).latency > planOf(inner).cycles / 2 &&
         typical.tripsOf(inner) > cost::typicalUnknownTrips && !contains<scf::IfOp>(inner) &&
         2 * countOps(inner) <= cost::maxJammedInnerOps;
}

void Estimates::planVectors(scf::ForOp loop, LoopPlan &plan) {
  bool isFlat = isInnermost(loop), hasChecks = anyOp(loop, isCheck);
  bool hasFloatExtreme = llvm::any_of(loop.getResultTypes(), llvm::IsaPred<FloatType>);
  if (asWritten && (!isFlat || hasChecks || hasFloatExtreme))
    return;
  Uniformity uniformity = uniformityAcross(loop);
  plan.obstacle = !getConstantIntValue(loop.getStep())     ? "its step is not a constant"
                  : typical.isWindow(loop)                 ? "it is short"
                  : countOps(loop) > cost::maxOuterLoopOps ? "its body is too long"
                                                           : findLaneObstacle(loop, uniformity);
  if (!plan.obstacle.empty())
    return;
  VectorEstimate estimate(loop, uniformity, typical, cpu);
  double cycles = estimate.of(loop) / estimate.width;
  // Jamming would fill the time in which the inner loops wait, with no vectors.
  for (scf::ForOp inner : childLoops(loop))
    if (inner->getParentOp() == loop && isWorthJamming(inner))
      plan.cycles -= 0.8 * typical.tripsOf(inner) * planOf(inner).waiting;
  if (cycles > cost::worthwhileShare * plan.cycles) {
    plan.obstacle = isFlat ? "its accesses or its ops would be no faster on vectors"
                           : "its inner loops do as well";
    return;
  }
  plan.cycles = cycles;
  plan.width = estimate.width;
  plan.suitsLLVM = isFlat && !hasChecks && !hasFloatExtreme && !contains<memref::AllocOp>(loop) &&
                   !anyOp(loop, [&](Operation *op) { return dividesAsFloats(op, cpu); });
  unsigned size = 0;
  loop.walk([&](Block *block) { size += cost::codeSizeOf(*block); });
  // Several vectors hide the latency of an inner loop's sum, or of a polynomial.
  plan.vectors = estimate.transposes || !estimate.isRegular || size > cost::maxInterleavedCode ? 1
                 : isFlat || estimate.diverges || size > cost::maxInterleavedCode / 2
                     ? 2
                     : cost::outerLoopInterleave;
}

LoopPlan Estimates::planOf(scf::ForOp loop) {
  if (auto known = plans.find(loop); known != plans.end())
    return known->second;
  LoopPlan plan;
  plan.cycles = cyclesIn(loop) + cost::simpleCycles.scalar;
  const Reference *conflict = asCountedLoop(loop) ? findCarriedConflict(references, loop) : nullptr;
  if (!asCountedLoop(loop))
    plan.dependence = "it does not count in 64 bits";
  else if (conflict)
    plan.dependence =
        "iterations may share the elements used at " + describePlace(conflict->op->getLoc());
  else if (!(plan.reductions = reductionsOf(loop)))
    plan.dependence = "each iteration needs a value from the last, as an ordered sum does";
  if (isInnermost(loop) && !plan.reductions) {
    // LLVM vectorises a sum that may be reassociated.
    bool isFree = !conflict && llvm::all_of(loop.getYieldedValues(), [](Value value) {
      auto add = value.getDefiningOp<arith::AddFOp>();
      return add && bitEnumContainsAll(add.getFastmath(), arith::FastMathFlags::reassoc);
    });
    double latency = isFree ? 0 : latencyOf(loop, conflict);
    plan.latency = latency;
    plan.waiting = std::max(latency - plan.cycles, 0.0);
    plan.cycles = std::max(plan.cycles, latency);
    if (isFree && asCountedLoop(loop) && !anyOp(loop, isCheck) &&
        findLaneObstacle(loop, uniformityAcross(loop)).empty()) {
      Uniformity uniformity = uniformityAcross(loop);
      VectorEstimate estimate(loop, uniformity, typical, cpu);
      plan.cycles = std::min(plan.cycles, 1.5 * estimate.of(loop) / estimate.width);
    }
  }
  if (plan.reductions && isInnermost(loop))
    plan.cycles = std::max(plan.cycles, latencyOf(loop, false) / 2);
  if (plan.reductions)
    planVectors(loop, plan);
  return plans[loop] = plan;
}

} // namespace mlirjit
