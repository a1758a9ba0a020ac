// Checks the indices, axes and loop steps that cannot wait for `checkAccesses`.
#include "transforms/checks/ShapeChecker.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlirjit {

/// Canonicalisation would fold these reads without looking at their indices.
void ShapeChecker::checkFoldableRead(tensor::ExtractOp extract) {
  Value source = extract.getTensor();
  SplatElementsAttr splat;
  if (!matchPattern(source, m_Constant(&splat)) &&
      !isa_and_nonnull<linalg::FillOp, tensor::SplatOp, tensor::GenerateOp, tensor::InsertOp>(
          source.getDefiningOp()))
    return;
  // In a loop such a read is seldom folded, so check-accesses covers it, and more cheaply.
  if (source.getDefiningOp<tensor::InsertOp>() && op->getParentOfType<LoopLikeOpInterface>())
    return;
  checkElement(source, extract.getIndices());
}

void ShapeChecker::checkElement(Value source, ValueRange indices) {
  for (auto [axis, at] : llvm::enumerate(indices))
    require(Expr(builder, at).below(dim(source, axis)),
            "index {0} is out of bounds for axis " + Twine(axis) + " of size {1}",
            {at, dim(source, axis).get()}, MLIRJIT_FAULT_INDEX);
}

void ShapeChecker::checkAxis(Value shaped, Value axis) {
  std::optional<int64_t> fixed = getConstantIntValue(axis);
  if (fixed && typeOf(shaped).hasRank() && *fixed >= 0 && *fixed < typeOf(shaped).getRank())
    return;
  Expr rank = rankOf(shaped);
  require(Expr(builder, axis).below(rank), "axis {0} is out of bounds for rank {1}",
          {axis, rank.get()}, MLIRJIT_FAULT_INDEX);
}

/// A step must be positive, and must not overflow the induction variable.
void ShapeChecker::checkSteps(LoopLikeOpInterface loop) {
  auto plain = dyn_cast<scf::ForOp>(op);
  for (OpFoldResult written : loop.getLoopSteps().value_or(SmallVector<OpFoldResult>())) {
    if (getConstantIntValue(written).value_or(0) > 0)
      continue;
    Expr step = index(written);
    require(plain && plain.getUnsignedCmp() ? step != 0 : step > 0,
            "the step is {0}, but must be positive", step.get());
  }
  auto lowers = *loop.getLoopLowerBounds(), uppers = *loop.getLoopUpperBounds();
  for (auto [lower, upper, step] : llvm::zip(lowers, uppers, *loop.getLoopSteps()))
    if (!isOneInteger(step))
      checkLastStep(lower, upper, step, plain && plain.getUnsignedCmp());
}

/// If the step past the last iteration wrapped around, the loop would start again.
void ShapeChecker::checkLastStep(OpFoldResult from, OpFoldResult to, OpFoldResult by,
                                 bool isUnsigned) {
  Expr lower = index(from), upper = index(to), step = index(by);
  if (step.constant() < boundlessSize && step.constant() &&
      isa_and_nonnull<memref::DimOp, tensor::DimOp>(upper.get().getDefiningOp()))
    return;
  unsigned bits = bitWidthOf(upper.type());
  if (bits > 64)
    return;
  // The distance from a bound to the largest value is the same for signed and unsigned bounds.
  Expr top = upper.integer(isUnsigned ? -1 : llvm::maxIntN(bits));
  branch(builder, (top - upper).below(step - 1) & (isUnsigned ? lower.below(upper) : lower < upper),
         [&] {
           Expr last = lower + (upper - 1 - lower).quotient(step) * step;
           require(!(top - last).below(step), "the index overflows after {0}, with a step of {1}",
                   {last.get(), step.get()}, MLIRJIT_FAULT_OVERFLOW);
         });
}

} // namespace mlirjit
