// Has a buffer that is only copied into a padded one be computed in the middle of that.
#include "transforms/layouts/Layouts.h"

#include "support/Explain.h"
#include "support/Expr.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Whether the use is by a linalg op of the copy's block that comes before it, or only reads.
bool leavesAlone(OpOperand &use, memref::CopyOp copy) {
  auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
  return op && op->getBlock() == copy->getBlock() &&
         (!op.isDpsInit(&use) || op->isBeforeInBlock(copy));
}

void fillBorders(linalg::FillOp fill, memref::SubViewOp middle) {
  Builder builder(fill.getLoc(), fill);
  ArrayRef<int64_t> shape = middle.getSourceType().getShape();
  SmallVector<OpFoldResult> sizes = memref::getMixedSizes(builder, fill.getLoc(), fill.output());
  SmallVector<OpFoldResult> offsets(shape.size(), builder.getIndexAttr(0));
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (ShapedType::isDynamic(size))
      continue;
    int64_t start = middle.getStaticOffset(axis), end = start + middle.getStaticSize(axis);
    for (auto [from, to] : {std::pair{int64_t(0), start}, {end, size}}) {
      offsets[axis] = builder.getIndexAttr(from), sizes[axis] = builder.getIndexAttr(to - from);
      if (from < to)
        marked(linalg::FillOp::create(
                   builder, fill.value(),
                   marked(memref::SubViewOp::create(builder, fill.output(), offsets, sizes,
                                                    middle.getMixedStrides()),
                          marks::safe)
                       .getResult()),
               marks::serial)
            ->setAttr(marks::apart, builder.getUnitAttr());
    }
    offsets[axis] = middle.getMixedOffsets()[axis], sizes[axis] = middle.getMixedSizes()[axis];
  }
  fill.erase();
}

void foldCopy(memref::CopyOp copy, DominanceInfo &dominance) {
  auto source = copy.getSource().getDefiningOp<memref::AllocOp>();
  auto middle = copy.getTarget().getDefiningOp<memref::SubViewOp>();
  auto padded = middle ? middle.getSource().getDefiningOp<memref::AllocOp>() : nullptr;
  if (!source || !padded || source->getBlock() != copy->getBlock() ||
      padded->getBlock() != copy->getBlock() || !middle->hasOneUse() || !middle.hasUnitStride() ||
      middle.getType().getShape() != source.getType().getShape() ||
      middle.getType().getRank() != padded.getType().getRank() || !middle.getOffsets().empty() ||
      !llvm::equal(middle.getSizes(), source.getDynamicSizes()) ||
      !llvm::equal(middle.getSizes(), padded.getDynamicSizes()))
    return;
  // Only an axis of static size may be padded.
  for (auto [axis, size] : llvm::enumerate(padded.getType().getShape()))
    if (ShapedType::isDynamic(size) != middle.isDynamicSize(axis))
      return;
  linalg::FillOp fill;
  for (OpOperand &use : padded->getUses()) {
    Operation *user = use.getOwner();
    if (user == middle)
      continue;
    if (!leavesAlone(use, copy) ||
        (user->isBeforeInBlock(copy) && (fill || !(fill = dyn_cast<linalg::FillOp>(user)))))
      return;
  }
  if (!fill || !llvm::all_of(source->getUses(), [&](OpOperand &use) {
        return use.getOwner() == copy || leavesAlone(use, copy);
      }))
    return;
  explain(copy.getLoc(), "pads without a copy");
  if (!dominance.dominates(padded.getOperation(), source))
    padded->moveBefore(source);
  middle->moveBefore(source);
  fillBorders(fill, middle);
  copy.erase();
  replace(source, middle.getResult());
}

} // namespace

void foldPadding(ModuleOp module) {
  DominanceInfo dominance;
  for (auto copy : collect<memref::CopyOp>(module))
    foldCopy(copy, dominance);
}

} // namespace mlirjit
