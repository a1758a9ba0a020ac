// Masked vector ops, as unmasked ones or as accesses of single lanes, which have rules.
#include "transforms/autodiff/Normalize.h"

#include "support/Walk.h"
#include "transforms/import/Import.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// Reduces the lanes of `terms` that `mask` keeps into `start`. `kept` are the axes of the result.
Value reduceMasked(Builder &builder, vector::CombiningKind kind, Expr terms, Value mask,
                   Value start, ArrayRef<int64_t> kept) {
  using enum vector::CombiningKind;
  double identity = kind == ADD                           ? -0.0
                    : kind == MUL                         ? 1
                    : kind == MAXIMUMF || kind == MAXNUMF ? -HUGE_VAL
                                                          : HUGE_VAL;
  SmallVector<int64_t> order(kept);
  llvm::copy_if(llvm::seq(cast<VectorType>(terms.type()).getRank()), std::back_inserter(order),
                [&](int64_t axis) { return !llvm::is_contained(kept, axis); });
  Value lanes = builder.createOrFold<vector::TransposeOp>(
      Expr(builder, mask).select(terms, terms.real(identity)).get(), order);
  SmallVector<bool> isReduced(order.size(), true);
  std::fill_n(isReduced.begin(), kept.size(), false);
  return vector::MultiDimReductionOp::create(
      builder, lanes, start ? start : real(builder, getElementTypeOrSelf(lanes), identity),
      isReduced, kind);
}

SmallVector<int64_t> axesOf(AffineMap map) {
  return llvm::map_to_vector(llvm::seq(map.getNumResults()),
                             [&](unsigned i) { return int64_t(map.getDimPosition(i)); });
}

/// The products of a contraction, for every one of its iterations. A lane that the mask hides gets
/// factors of zero, so that a NaN there reaches no derivative.
Expr productsOf(Builder &builder, vector::ContractionOp op, Expr mask) {
  ArrayRef<int64_t> bounds = cast<VectorType>(mask.type()).getShape();
  auto spread = [&](unsigned operand) {
    SmallVector<int64_t> own = axesOf(op.getIndexingMapsArray()[operand]), order;
    llvm::copy_if(llvm::seq<int64_t>(bounds.size()), std::back_inserter(order),
                  [&](int64_t axis) { return !llvm::is_contained(own, axis); });
    order.append(own);
    Value lanes = op->getOperand(operand);
    lanes = vector::BroadcastOp::create(
        builder, VectorType::get(applyPermutation(bounds, order), getElementTypeOrSelf(lanes)),
        lanes);
    Expr factor(builder,
                vector::TransposeOp::create(builder, lanes, invertPermutationVector(order)));
    return mask.select(factor, factor.real(0)).cast(getElementTypeOrSelf(op.getAcc()));
  };
  return spread(0) * spread(1);
}

Value unmasked(Builder &builder, Operation *op, Value mask) {
  Expr first(builder, op->getOperand(0));
  if (auto sum = dyn_cast<vector::ReductionOp>(op))
    return reduceMasked(builder, sum.getKind(), first, mask, sum.getAcc(), {});
  if (auto sum = dyn_cast<vector::MultiDimReductionOp>(op))
    return reduceMasked(
        builder, sum.getKind(), first, mask, sum.getAcc(),
        llvm::filter_to_vector(llvm::seq(sum.getSourceVectorType().getRank()),
                               [&](int64_t axis) { return !sum.isReducedDim(axis); }));
  if (auto product = dyn_cast<vector::ContractionOp>(op))
    return reduceMasked(builder, product.getKind(), productsOf(builder, product, {builder, mask}),
                        mask, product.getAcc(), axesOf(product.getIndexingMapsArray()[2]));
  auto outer = dyn_cast<vector::OuterProductOp>(op);
  if (!outer || !outer.getAcc())
    return nullptr;
  return Expr(builder, mask)
      .select({builder, builder.clone(*op)->getResult(0)}, {builder, outer.getAcc()});
}

} // namespace

bool expandMaskedOp(Operation *op) {
  Builder builder(op->getLoc(), op);
  if (auto region = dyn_cast<vector::MaskOp>(op)) {
    Operation *inner = region.getMaskableOp();
    Value result = inner ? unmasked(builder, inner, region.getMask()) : nullptr;
    return result && (replace(op, result), true);
  }

  return accessLaneByLane(op), true;
}

} // namespace mlirjit::autodiff
