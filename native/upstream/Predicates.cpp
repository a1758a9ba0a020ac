#include "upstream/Predicates.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;

namespace mlirjit {

bool hasAmbiguousAxes(Operation *op) {
  auto slice = dyn_cast_or_null<OffsetSizeAndStrideOpInterface>(op);
  if (!slice)
    return false;
  // An insert has the part as its first operand; the others give it as their result.
  Type part = op->getName().getStringRef().ends_with("insert_slice") ? op->getOperandTypes()[0]
                                                                     : op->getResultTypes()[0];
  SmallVector<OpFoldResult> sizes = slice.getMixedSizes();
  int64_t dropped = int64_t(sizes.size()) - cast<ShapedType>(part).getRank();
  return dropped > 0 && llvm::count_if(sizes, isOneInteger) > dropped;
}

bool isPartialTransfer(Operation *op) {
  auto isMasked = [](VectorTransferOpInterface transfer) {
    return transfer.getMask() || isa_and_nonnull<vector::MaskOp>(transfer->getParentOp());
  };
  auto transfer = cast<VectorTransferOpInterface>(op);
  if (!isa<TensorType>(transfer.getShapedType()))
    return false;
  if (auto write = dyn_cast<vector::TransferWriteOp>(op))
    if (auto read = write.getValueToStore().getDefiningOp<vector::TransferReadOp>();
        read && isMasked(read))
      return true;
  if (isMasked(transfer))
    return true;
  for (Value base = transfer.getBase(); auto write = base.getDefiningOp<vector::TransferWriteOp>();
       base = write.getBase())
    if (isMasked(write) || !write.getPermutationMap().isMinorIdentity() ||
        !transfer.getPermutationMap().isMinorIdentity())
      return true;
  return false;
}

bool mayBeStrided(Value base) {
  auto type = dyn_cast<MemRefType>(base.getType());
  return !type || !type.isLastDimUnitStride();
}

bool isSemiAffine(AffineMap map) {
  return !llvm::all_of(map.getResults(), [](AffineExpr result) { return result.isPureAffine(); });
}

} // namespace mlirjit
