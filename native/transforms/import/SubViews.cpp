#include "transforms/import/Import.h"

#include "support/Walk.h"
#include "upstream/Predicates.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The axes of the source that have the sizes of the result.
SmallVector<unsigned> keptAxes(memref::SubViewOp op) {
  SmallVector<unsigned> kept;
  ArrayRef<int64_t> shape = op.getType().getShape();
  for (auto [axis, size] : llvm::enumerate(op.getStaticSizes()))
    if (kept.size() < shape.size() && size == shape[kept.size()])
      kept.push_back(axis);
  return kept;
}

bool upstreamDropsCorrectAxes(memref::SubViewOp op) {
  ScopedDiagnosticHandler silence(op.getContext(), [](Diagnostic &) {});
  if (failed(op.verify()))
    return false;
  llvm::SmallBitVector dropped = op.getDroppedDims();
  SmallVector<int64_t> shape;
  for (auto [axis, size] : llvm::enumerate(op.getStaticSizes()))
    if (!dropped[axis])
      shape.push_back(size);
  return op.getType().getShape() == ArrayRef(shape);
}

} // namespace

void lowerAmbiguousSubViews(ModuleOp module) {
  module.walk([](memref::SubViewOp op) {
    if (!hasAmbiguousAxes(op) || upstreamDropsCorrectAxes(op))
      return;
    Builder builder(op.getLoc(), op);
    Value whole = memref::SubViewOp::create(builder, op.getSource(), op.getMixedOffsets(),
                                            op.getMixedSizes(), op.getMixedStrides());
    auto layout = memref::ExtractStridedMetadataOp::create(builder, whole);
    auto [fixedStrides, fixedOffset] = op.getType().getStridesAndOffset();
    SmallVector<OpFoldResult> sizes, strides;
    for (auto [position, axis] : llvm::enumerate(keptAxes(op))) {
      sizes.push_back(staticOr(op.getType().getDimSize(position), layout.getSizes()[axis]));
      strides.push_back(staticOr(fixedStrides[position], layout.getStrides()[axis]));
    }
    replace(op, memref::ReinterpretCastOp::create(builder, op.getType(), layout.getBaseBuffer(),
                                                  staticOr(fixedOffset, layout.getOffset()), sizes,
                                                  strides)
                    .getResult());
  });
}

} // namespace mlirjit
