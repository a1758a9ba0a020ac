// What the iterations of a loop have in common with each other, and with the code after it.
#include "transforms/autodiff/Reverse.h"

#include "analysis/Polynomial.h"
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

/// Whether it is the loop's index, perhaps checked. A negative one could meet another.
bool isOwnIndex(Value index, scf::ParallelOp loop) {
  Values atoms = Polynomial::of(index).atoms();
  if (atoms.size() != 1 || !(Polynomial::of(index) == Polynomial::atom(atoms[0])))
    return false;
  Operation *check = atoms[0].getDefiningOp();
  if (isNamed(check, marks::indexOp))
    return getConstantIntValue(loop.getLowerBound()[0]).value_or(-1) >= 0 &&
           isOwnIndex(check->getOperand(0), loop);
  return atoms[0] == loop.getInductionVars()[0];
}

/// The axis along which the use keeps to its iteration's own place, if there is one.
std::optional<unsigned> ownAxis(Operation *user, Value buffer, scf::ParallelOp loop) {
  Values indices;
  if (auto load = dyn_cast<memref::LoadOp>(user))
    indices = load.getIndices();
  else if (auto store = dyn_cast<memref::StoreOp>(user))
    indices = store.getIndices();
  for (auto [axis, index] : llvm::enumerate(indices))
    if (isOwnIndex(index, loop))
      return axis;
  if (auto part = dyn_cast<memref::SubViewOp>(user))
    for (auto [axis, offset, size] : llvm::enumerate(part.getMixedOffsets(), part.getMixedSizes()))
      if (isa<Value>(offset) && isOwnIndex(cast<Value>(offset), loop) && isOneInteger(size))
        return axis;
  // A whole row of a dense array, as the frontend takes it.
  auto row = dyn_cast<memref::ReinterpretCastOp>(user);
  if (!row || row.getOffsets().empty() ||
      !cast<MemRefType>(buffer.getType()).getLayout().isIdentity() ||
      row.getType().getRank() + 1 != cast<MemRefType>(buffer.getType()).getRank())
    return std::nullopt;
  auto polynomial = [](OpFoldResult number) {
    return isa<Value>(number) ? Polynomial::of(cast<Value>(number))
                              : Polynomial(*getConstantIntValue(number));
  };
  Polynomial count = 1, offset = Polynomial::of(row.getOffsets()[0]);
  for (auto [size, stride] :
       llvm::reverse(llvm::to_vector(llvm::zip(row.getMixedSizes(), row.getMixedStrides())))) {
    if (!(polynomial(stride) == count) || (isa<Value>(size) && !hoisted(cast<Value>(size), loop)))
      return std::nullopt;
    count = count * polynomial(size);
  }
  for (Value atom : offset.atoms())
    if (isOwnIndex(atom, loop) && offset == Polynomial::atom(atom) * count)
      return 0;
  return std::nullopt;
}

} // namespace

Values stateOf(Operation *loop, const Activity &activity) {
  SetVector<Value> roots;
  for (Value buffer : memRefsAbove(loop))
    if (activity.mayBeOverwritten(buffer, loop) && activity.isWrittenItself(buffer))
      roots.insert(rootOf(buffer));
  return Values(roots.begin(), roots.end());
}

Values buffersOf(scf::ParallelOp loop, const Activity &activity) {
  return llvm::filter_to_vector(memRefsAbove(loop), [&](Value buffer) { return activity(buffer); });
}

Sharing sharingOf(scf::ParallelOp loop, Value buffer, const Activity &activity) {
  bool isWritten = false, isOwn = true;
  loop.getBody()->walk([&](Operation *op) {
    for (Value written : activity.writtenBy(op))
      isWritten |= activity.mayAlias(written, buffer);
  });
  std::optional<unsigned> axis;
  bool isRead = false;
  for (Value other : buffersOf(loop, activity)) {
    if (!activity.mayAlias(other, buffer))
      continue;
    for (Operation *user : other.getUsers()) {
      if (!loop->isAncestor(user) || isa<memref::DimOp>(user))
        continue;
      std::optional<unsigned> own = ownAxis(user, other, loop);
      isOwn &= own && own == axis.value_or(*own) && other == buffer;
      isRead |= !isa<memref::StoreOp, memref::AtomicRMWOp>(user);
      axis = own;
    }
  }
  // Two iterations never write to one place, and the adjoint of an atomic sum only reads.
  if (isOwn || !isRead)
    return Sharing::None;
  Value root = rootOf(buffer);
  bool hasKnownExtent =
      root.getDefiningOp<memref::AllocOp>() ||
      (isa<BlockArgument>(root) && isa<func::FuncOp>(root.getParentBlock()->getParentOp()));
  // The shadows of bytes could not be summed.
  return isWritten || !hasKnownExtent || !isReal(cast<MemRefType>(root.getType()).getElementType())
             ? Sharing::Anything
             : Sharing::Reads;
}

} // namespace mlirjit::autodiff
