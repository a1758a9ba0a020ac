#include "targets/cpu/vectorize/LaneAccesses.h"

#include "analysis/CostModel.h"
#include "analysis/References.h"
#include "analysis/ValueFlow.h"
#include "support/Walk.h"
#include "targets/cpu/vectorize/MaskedAccess.h"

using namespace mlir;

namespace mlirjit {

static bool isTransposable(Operation *access, const Polynomial &address, scf::ForOp loop) {
  auto inner = dyn_cast<scf::ForOp>(access->getParentOp());
  if (!isa<memref::LoadOp>(access) || !inner || inner == loop || !asCountedLoop(inner) ||
      getConstantIntValue(inner.getStep()) != 1 ||
      inner.getStaticTripCount().value_or(APInt(64, 64)).ult(8))
    return false;
  auto [slope, rest] = address.split(inner.getInductionVar());
  size_t size = 0;
  return slope == 1 && getElementTypeOrSelf(accessedMemRef(access)).getIntOrFloatBitWidth() >= 32 &&
         rest.isDefinedOutside(inner) && !anyOp(inner, [&](Operation *op) {
           return ++size > cost::maxTransposedLoopOps || isa<memref::StoreOp>(op) ||
                  (op != inner && isa<LoopLikeOpInterface>(op));
         });
}

LaneAccesses classifyAccesses(scf::ForOp loop, const Uniformity &uniformity) {
  LaneAccesses accesses;
  for (Operation *op : collect<Operation *>(loop)) {
    if (!isa<memref::LoadOp, memref::StoreOp>(op))
      continue;
    Polynomial address = addressOfAccess(op);
    auto [slope, rest] = address.split(loop.getInductionVar());
    LaneAccess access{LaneAccess::Strided, address, slope * Polynomial::of(loop.getStep()), false};
    for (Operation *around = op->getParentOp(); around != loop; around = around->getParentOp())
      access.isMasked |= uniformity.diverges(around);
    int64_t stride = access.stride.constant().value_or(INT64_MAX);
    if (isDefinedIn(baseOf(accessedMemRef(op)), loop))
      access.kind =
          uniformity.anyVaries(address.atoms()) ? LaneAccess::Gathered : LaneAccess::Consecutive;
    else if (uniformity.anyVaries(slope.atoms()) || uniformity.anyVaries(rest.atoms()))
      access.kind = LaneAccess::Gathered;
    else if (stride == 0 && isa<memref::LoadOp>(op))
      access.kind = LaneAccess::Uniform;
    else if (stride == 1)
      access.kind = LaneAccess::Consecutive;
    else if (access.isMasked || stride == 0)
      access.kind = LaneAccess::Gathered;
    else if (stride == -1 ||
             (stride > 1 && stride <= cost::maxShuffledStride && isa<memref::LoadOp>(op)))
      access.kind = LaneAccess::Shuffled;
    else if (!getElementTypeOrSelf(accessedMemRef(op)).isIndex() &&
             fitsVectorsInMemory(getElementTypeOrSelf(accessedMemRef(op))) &&
             isTransposable(op, address, loop))
      access.kind = LaneAccess::Transposed;
    accesses[op] = access;
  }
  return accesses;
}

Values accessUnmasked(Lanes lanes, Value memory, Expr start, Expr stride, Value stored) {
  Builder &builder = lanes.builder;
  int64_t step = stride.constant().value_or(INT64_MAX), width = lanes.width;
  if (step != -1 && (step < 1 || step > (stored ? 1 : cost::maxShuffledStride)))
    return MaskedAccess{lanes, memory, nullptr, stored}.byLanes(start, stride);
  Value first = step < 0 ? start - (width - 1) : start;
  auto picked = [&](Value all) -> Value {
    auto picks = llvm::map_to_vector(
        llvm::seq(width), [&](int64_t lane) { return step < 0 ? width - 1 - lane : lane * step; });
    return step == 1 ? all : vector::ShuffleOp::create(builder, all, all, picks);
  };
  if (stored)
    return unchecked<vector::StoreOp>(builder, picked(stored), memory, first), Values();
  auto type = VectorType::get((width - 1) * std::abs(step) + 1, getElementTypeOrSelf(memory));
  return {picked(unchecked<vector::LoadOp>(builder, type, memory, first))};
}

} // namespace mlirjit
