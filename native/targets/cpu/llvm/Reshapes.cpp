#include "targets/cpu/llvm/ToLLVM.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {

static void lowerExpansion(memref::ExpandShapeOp op) {
  if (op.getResultType().getNumDynamicDims() < 2)
    return;
  Builder builder(op.getLoc(), op);
  MemRefType type = op.getResultType();
  auto source = memref::ExtractStridedMetadataOp::create(builder, op.getSrc());
  auto [fixedStrides, fixedOffset] = type.getStridesAndOffset();
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape(), strides(type.getRank());
  for (auto [group, step] : llvm::zip(op.getReassociationIndices(), source.getStrides())) {
    Expr stride(builder, step);
    for (int64_t axis : llvm::reverse(group)) {
      Expr size = Expr::index(builder, sizes[axis]);
      strides[axis] = staticOr(fixedStrides[axis], stride);
      sizes[axis] = staticOr(type.getDimSize(axis), size);
      stride = stride * size;
    }
  }
  replace(op, memref::ReinterpretCastOp::create(builder, type, source.getBaseBuffer(),
                                                staticOr(fixedOffset, source.getOffset()), sizes,
                                                strides)
                  .getResult());
}

/// The stride of a group is that of its innermost axis whose size is not one at run time.
static void lowerCollapse(memref::CollapseShapeOp op) {
  MemRefType type = op.getResultType();
  auto [fixedStrides, fixedOffset] = type.getStridesAndOffset();
  if (op.getSrcType().hasStaticShape() || type.getLayout().isIdentity())
    return;
  Builder builder(op.getLoc(), op);
  auto source = memref::ExtractStridedMetadataOp::create(builder, op.getSrc());
  SmallVector<OpFoldResult> sizes, strides;
  for (auto [position, group] : llvm::enumerate(op.getReassociationIndices())) {
    Expr count = Expr::index(builder, 1), stride(builder, source.getStrides()[group.front()]);
    for (int64_t axis : group) {
      Expr size(builder, source.getSizes()[axis]);
      stride = (size == 1).select(stride, {builder, source.getStrides()[axis]});
      count = count * size;
    }
    sizes.push_back(staticOr(type.getDimSize(position), count));
    strides.push_back(staticOr(fixedStrides[position], stride));
  }
  replace(op, memref::ReinterpretCastOp::create(builder, type, source.getBaseBuffer(),
                                                staticOr(fixedOffset, source.getOffset()), sizes,
                                                strides)
                  .getResult());
}

void lowerDynamicReshapes(ModuleOp module) {
  module.walk(lowerExpansion);
  module.walk(lowerCollapse);
}

} // namespace mlirjit
