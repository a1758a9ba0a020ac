// Which memory a loop's iterations share with each other, and with the code after the loop.
#include "transforms/autodiff/Reverse.h"

#include "analysis/Dependence.h"
#include "support/Walk.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

Values memRefsAbove(Operation *loop) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(loop->getRegions(), used);
  return llvm::filter_to_vector(used, isMemRef);
}

} // namespace

Values stateOf(Operation *loop, const Activity &activity) {
  SetVector<Value> roots;
  for (Value buffer : memRefsAbove(loop))
    if (activity.mayBeOverwritten(buffer, loop) && activity.isWrittenItself(buffer))
      roots.insert(underlyingBuffer(buffer));
  return Values(roots.begin(), roots.end());
}

Values buffersOf(Operation *loop, const Activity &activity) {
  return llvm::filter_to_vector(memRefsAbove(loop), [&](Value buffer) { return activity(buffer); });
}

Sharing sharingOf(LoopLikeOpInterface loop, Value buffer, const Activity &activity) {
  bool isWritten = false;
  loop->getRegion(0).walk([&](Operation *op) {
    for (Value written : activity.writtenBy(op))
      isWritten |= activity.mayAlias(written, buffer);
  });
  SmallVector<Operation *> accesses;
  bool isRead = false, hasOtherAlias = false;
  for (Value other : buffersOf(loop, activity)) {
    if (!activity.mayAlias(other, buffer))
      continue;
    for (Operation *user : other.getUsers()) {
      if (!loop->isAncestor(user) || isa<memref::DimOp>(user))
        continue;
      accesses.push_back(user);
      hasOtherAlias |= other != buffer;
      isRead |= !isa<memref::StoreOp, memref::AtomicRMWOp>(user);
    }
  }
  // Two iterations never store to one element, and the adjoint of an atomic sum only reads.
  if (!isRead || (!hasOtherAlias && iterationsAreDisjoint(loop, buffer, accesses)))
    return Sharing::None;
  Value root = underlyingBuffer(buffer);
  bool hasKnownExtent = root.getDefiningOp<memref::AllocOp>() || isFunctionArgument(root);
  // Private shadows need a known extent, and float elements that can be summed.
  return isWritten || !hasKnownExtent || !isReal(cast<MemRefType>(root.getType()).getElementType())
             ? Sharing::Anything
             : Sharing::Reads;
}

} // namespace mlirjit::autodiff
