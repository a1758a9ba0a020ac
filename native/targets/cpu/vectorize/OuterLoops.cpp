#include "targets/cpu/vectorize/OuterLoops.h"

#include "analysis/References.h"
#include "analysis/ValueFlow.h"
#include "support/Walk.h"
#include "targets/cpu/vectorize/Division.h"
#include "targets/cpu/vectorize/Spmd.h"
#include "transforms/nests/Rewrites.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {

Uniformity uniformityAcross(scf::ForOp loop) {
  // In `range(j, n)`, lanes that wait for each other's start can then load neighbouring elements.
  auto isTriangular = [&](Operation *op) {
    CountedLoop inner = asCountedLoop(op);
    if (!inner || getConstantIntValue(inner.step) != 1 || isDefinedIn(inner.upper, loop))
      return false;
    auto [slope, rest] = Polynomial::of(inner.lower).split(loop.getInductionVar());
    return slope == 1 && rest.isDefinedOutside(loop);
  };
  return {loop, loop.getBody()->getArguments(), isTriangular};
}

static bool hasVectorForm(Operation *op, const Uniformity &uniformity) {
  auto fits = [&](Value value) {
    return !uniformity.varies(value) || value.getType().isInteger(1) ||
           fitsVectorsInMemory(value.getType());
  };
  if (keepsBasePointer(op) || op->hasTrait<OpTrait::IsTerminator>() || isa<RequireOp, WarnOp>(op))
    return true;
  if (isa<memref::AllocOp, memref::AllocaOp>(op))
    return !uniformity.anyVaries(op->getOperands()) &&
           cast<MemRefType>(op->getResultTypes()[0]).getLayout().isIdentity() &&
           fitsVectorsInMemory(getElementTypeOrSelf(op->getResult(0)));
  if (!uniformity.anyVaries(op->getOperands()) && !op->getNumRegions())
    return true;
  if (isa<memref::LoadOp, memref::StoreOp>(op))
    return fitsVectorsInMemory(getElementTypeOrSelf(accessedMemRef(op)));
  if (auto loop = dyn_cast<scf::WhileOp>(op);
      loop && !llvm::all_of(loop.getBeforeArguments(), fits))
    return false;
  return op->getNumRegions() || isIntegerDivision(op) ? llvm::all_of(op->getResults(), fits)
                                                      : isVectorizable(*op);
}

std::string findLaneObstacle(scf::ForOp loop, const Uniformity &uniformity) {
  std::string obstacle;
  loop.getBody()->walk([&](Operation *op) {
    if (!hasVectorForm(op, uniformity))
      obstacle = ("its " + op->getName().getStringRef() + " has no vector form").str();
  });
  return obstacle;
}

/// Whether the last iterations are better off under a mask than in a scalar loop.
static bool masksRemainder(const LaneAccesses &accesses, const Cpu &cpu) {
  return cpu.hasMasks && llvm::all_of(accesses, [&](const auto &entry) {
           Type element = getElementTypeOrSelf(accessedMemRef(entry.first));
           LaneAccess::Kind kind = entry.second.kind;
           return kind == LaneAccess::Uniform ||
                  (cpu.hasMaskRegisters
                       ? kind == LaneAccess::Consecutive || kind == LaneAccess::Gathered
                       : kind == LaneAccess::Consecutive && DataLayout().getTypeSize(element) >= 4);
         });
}

void vectorizeAcross(scf::ForOp loop, ArrayRef<Reduction> reductions, int64_t width,
                     int64_t vectors, const Cpu &cpu) {
  loop.getContext()->loadDialect<math::MathDialect, vector::VectorDialect>();
  for (const Reduction &reduction : reductions)
    reduction.allowReordering();
  Uniformity uniformity = uniformityAcross(loop);
  LaneAccesses accesses = classifyAccesses(loop, uniformity);
  Builder builder(loop.getLoc(), loop);
  Expr first(builder, loop.getLowerBound());
  Expr left = (Expr(builder, loop.getUpperBound()).max(first) - first).cast(builder.getIndexType());
  Values totals = loop.getInitArgs();
  auto emitVectors = [&](int64_t lanes, bool isMasked) {
    Expr steps = isMasked ? left.ceilDiv(lanes) : left.quotient(lanes);
    if (steps.constant() == 0)
      return;
    Values partials;
    for (auto [reduction, total] : llvm::zip(reductions, totals))
      partials.push_back(
          Lanes{builder, lanes}.broadcast(reduction.identity(builder, total.getType())));
    partials = emitLoop(builder, steps, partials, [&](Expr step, ValueRange carried) {
      Lanes group{builder, lanes, isMasked ? std::optional(left - step * lanes) : std::nullopt};
      return emitOnLanes(loop, uniformity, {group, first + (step * lanes).cast(first.type())}, cpu,
                         {false, &accesses}, carried);
    });
    for (auto [reduction, total, partial] : llvm::zip(reductions, totals, partials))
      total = reduction.combine(
          builder, total,
          reduction.kind == arith::AtomicRMWKind::xori
              ? vector::ReductionOp::create(builder, vector::CombiningKind::XOR, partial)
              : vector::getVectorReductionOp(reduction.kind, builder, builder.getLoc(), partial));
    first = first + (steps * lanes).cast(first.type());
    left = left - steps * lanes;
  };
  bool isMasked = masksRemainder(accesses, cpu);
  if (vectors > 1 || !isMasked || !cpu.hasMaskRegisters)
    emitVectors(width * vectors, false);
  if (vectors > 1 || isMasked)
    emitVectors(width, isMasked);
  if (isMasked)
    return replace(loop, totals);
  loop.setLowerBound(first);
  loop.getInitArgsMutable().assign(totals);
  markCold(loop);
}

} // namespace mlirjit
