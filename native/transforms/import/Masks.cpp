// Masked vector ops whose upstream lowering drops the mask, transposes it, or ignores a stride.
#include "transforms/import/Import.h"

#include "support/Walk.h"
#include "upstream/Predicates.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// For a maximum or minimum, fills the inactive lanes with the identity, an infinity.
template <typename Op> bool fillInactiveLanes(Builder &builder, Operation *inner, Expr mask) {
  auto op = dyn_cast<Op>(inner);
  if (!op || (op.getKind() != vector::CombiningKind::MAXIMUMF &&
              op.getKind() != vector::CombiningKind::MINIMUMF))
    return false;
  Expr lanes(builder, op->getOperand(0));
  bool isMaximum = op.getKind() == vector::CombiningKind::MAXIMUMF;
  op->setOperand(0, mask.select(lanes, lanes.real(isMaximum ? -HUGE_VAL : HUGE_VAL)));
  return true;
}

template <typename Op> bool intersectMask(Builder &builder, Operation *inner, Expr mask) {
  auto op = dyn_cast<Op>(inner);
  if (op)
    op.getMaskMutable().assign((op.getMask() ? mask & Expr(builder, op.getMask()) : mask).get());
  return bool(op);
}

void unwrapMask(vector::MaskOp region) {
  Builder builder(region.getLoc(), region);
  Expr mask(builder, region.getMask());
  if (Operation *inner = region.getMaskableOp()) {
    if (!intersectMask<vector::TransferReadOp>(builder, inner, mask) &&
        !intersectMask<vector::TransferWriteOp>(builder, inner, mask) &&
        !intersectMask<vector::GatherOp>(builder, inner, mask) &&
        !fillInactiveLanes<vector::ReductionOp>(builder, inner, mask) &&
        !fillInactiveLanes<vector::MultiDimReductionOp>(builder, inner, mask))
      return;
    inner->moveBefore(region);
  }
  SmallVector<Value> results(region.getMaskBlock()->getTerminator()->getOperands());
  if (Value rest = region.getPassthru())
    results[0] = mask.select({builder, results[0]}, {builder, rest});
  replace(region, results);
}

/// Makes the transfer span the trailing axes of its memory in their own order, as its mask does.
void removeTransferPermutation(VectorTransferOpInterface op) {
  AffineMap map = op.getPermutationMap();
  VectorType type = op.getVectorType();
  SmallVector<unsigned> order;
  if (!op.getMask() || type.getRank() < 2 || isa<VectorType>(op.getShapedType().getElementType()) ||
      map.isPermutationOfMinorIdentityWithBroadcasting(order))
    return;
  // The vector's axes as they lie in memory, after those that are broadcast.
  SmallVector<int64_t> axes, spanned, used;
  SmallVector<bool> inBounds;
  for (unsigned axis = 0; axis < map.getNumResults(); ++axis)
    if (op.isBroadcastDim(axis))
      axes.push_back(axis);
  for (unsigned dim = 0; dim < map.getNumDims(); ++dim) {
    std::optional<unsigned> axis = map.getResultPosition(getAffineDimExpr(dim, op.getContext()));
    if (axis) {
      axes.push_back(*axis);
      used.push_back(type.getDimSize(*axis));
    }
    if (!used.empty()) {
      spanned.push_back(axis ? used.back() : 1);
      inBounds.push_back(!axis || op.isDimInBounds(*axis));
    }
  }
  Builder builder(op.getLoc(), op);
  auto reshape = [&](Value value, ArrayRef<int64_t> shape) -> Value {
    return vector::ShapeCastOp::create(builder, VectorType::get(shape, getElementTypeOrSelf(value)),
                                       value);
  };
  Value mask = reshape(op.getMask(), spanned);
  auto minor = AffineMapAttr::get(
      AffineMap::getMinorIdentityMap(map.getNumDims(), spanned.size(), op.getContext()));
  if (auto write = dyn_cast<vector::TransferWriteOp>(*op)) {
    Value lanes = vector::TransposeOp::create(builder, write.getValueToStore(), axes);
    return replace(op, vector::TransferWriteOp::create(builder, reshape(lanes, spanned),
                                                       op.getBase(), op.getIndices(), minor, mask,
                                                       builder.getBoolArrayAttr(inBounds))
                           ->getResults());
  }
  Value lanes = vector::TransferReadOp::create(
      builder, VectorType::get(spanned, type.getElementType()), op.getBase(), op.getIndices(),
      minor, cast<vector::TransferReadOp>(*op).getPadding(), mask,
      builder.getBoolArrayAttr(inBounds));
  lanes = vector::BroadcastOp::create(
      builder, VectorType::get(applyPermutation(type.getShape(), axes), type.getElementType()),
      reshape(lanes, used));
  replace(op,
          vector::TransposeOp::create(builder, lanes, invertPermutationVector(axes)).getResult());
}

template <typename Op> bool hasStridedBase(Op op) {
  return op && isa<MemRefType>(op.getBase().getType()) && mayBeStrided(op.getBase()) &&
         (op.getVectorType().getRank() == 1 || isa<vector::GatherOp, vector::ScatterOp>(*op));
}

void loadByTransfer(vector::MaskedLoadOp load) {
  Builder builder(load.getLoc(), load);
  auto read = vector::TransferReadOp::create(builder, load.getVectorType(), load.getBase(),
                                             load.getIndices(), std::nullopt, ArrayRef{true});
  read.getMaskMutable().assign(load.getMask());
  replace(load,
          arith::SelectOp::create(builder, load.getMask(), read, load.getPassThru()).getResult());
}

void storeByTransfer(vector::MaskedStoreOp store) {
  Builder builder(store.getLoc(), store);
  vector::TransferWriteOp::create(builder, store.getValueToStore(), store.getBase(),
                                  store.getIndices(), ArrayRef{true})
      .getMaskMutable()
      .assign(store.getMask());
  store.erase();
}

/// Scalarises a masked load into `lanes`, or a masked store of them. With no `offsets`, the active
/// lanes are consecutive in memory.
template <typename Op> void accessByLane(Op op, Value lanes, Value offsets) {
  Builder builder(op.getLoc(), op);
  bool isLoad = op->getNumResults();
  SmallVector<Value> indices(
      op->getOperands().slice(1, cast<MemRefType>(op.getBase().getType()).getRank()));
  auto flat = [&](Value all) -> Value {
    auto type = all ? cast<VectorType>(all.getType()) : nullptr;
    return all ? builder.createOrFold<vector::ShapeCastOp>(
                     VectorType::get(type.getNumElements(), type.getElementType()), all)
               : all;
  };
  Value mask = flat(op.getMask());
  lanes = flat(lanes), offsets = flat(offsets);
  Expr next(builder, indices.back());
  for (int64_t lane = 0; lane < op.getVectorType().getNumElements(); ++lane) {
    auto at = [&](Value vector) {
      return Expr(builder, vector::ExtractOp::create(builder, vector, lane));
    };
    Expr isOn = at(mask);
    Value element = at(lanes);
    indices.back() = offsets ? next + at(offsets).cast(next.type()) : next;
    if (!offsets)
      next = isOn.select(next + 1, next);
    if (!isLoad) {
      branch(builder, isOn,
             [&] { memref::StoreOp::create(builder, element, op.getBase(), indices); });
      continue;
    }
    auto load = [&] {
      return SmallVector<Value>{memref::LoadOp::create(builder, op.getBase(), indices)};
    };
    Value loaded = choose(builder, isOn, load, [&] { return SmallVector<Value>{element}; }).front();
    lanes = vector::InsertOp::create(builder, loaded, lanes, lane);
  }
  if (isLoad)
    lanes = builder.createOrFold<vector::ShapeCastOp>(op.getVectorType(), lanes);
  replace(op, isLoad ? ValueRange(lanes) : ValueRange());
}

} // namespace

void accessLaneByLane(Operation *op) {
  if (auto load = dyn_cast<vector::ExpandLoadOp>(op))
    accessByLane(load, load.getPassThru(), nullptr);
  else if (auto store = dyn_cast<vector::CompressStoreOp>(op))
    accessByLane(store, store.getValueToStore(), nullptr);
  else if (auto scatter = dyn_cast<vector::ScatterOp>(op))
    accessByLane(scatter, scatter.getValueToStore(), scatter->getOperand(op->getNumOperands() - 3));
}

void unwrapMasks(ModuleOp module) {
  for (auto region : collect<vector::MaskOp>(module))
    unwrapMask(region);
  module.walk(removeTransferPermutation);
}

void lowerStridedMaskedOps(ModuleOp module) {
  module.walk([](Operation *op) {
    if (auto load = dyn_cast<vector::MaskedLoadOp>(op); hasStridedBase(load))
      loadByTransfer(load);
    else if (auto store = dyn_cast<vector::MaskedStoreOp>(op); hasStridedBase(store))
      storeByTransfer(store);
    else if (auto gather = dyn_cast<vector::GatherOp>(op); hasStridedBase(gather))
      accessByLane(gather, gather.getPassThru(), gather.getIndices());
    else if (auto scatter = dyn_cast<vector::ScatterOp>(op); hasStridedBase(scatter))
      accessByLane(scatter, scatter.getValueToStore(), scatter.getIndices());
    else if (auto expand = dyn_cast<vector::ExpandLoadOp>(op); hasStridedBase(expand))
      accessByLane(expand, expand.getPassThru(), nullptr);
    else if (auto compress = dyn_cast<vector::CompressStoreOp>(op); hasStridedBase(compress))
      accessByLane(compress, compress.getValueToStore(), nullptr);
  });
}

} // namespace mlirjit
