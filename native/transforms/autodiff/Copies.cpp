// The adjoint of a copy takes two passes over memory, so a copy is best avoided beforehand.
#include "transforms/autodiff/Normalize.h"

#include "analysis/Dependence.h"
#include "analysis/Polynomial.h"
#include "support/Faults.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

bool isSameView(Value a, Value b) {
  auto first = a.getDefiningOp<memref::ReinterpretCastOp>(),
       second = b.getDefiningOp<memref::ReinterpretCastOp>();
  auto numbers = [](memref::ReinterpretCastOp view) {
    SmallVector<Polynomial, 0> all;
    for (auto some : {view.getMixedOffsets(), view.getMixedSizes(), view.getMixedStrides()})
      for (OpFoldResult number : some)
        all.push_back(Polynomial::of(number));
    return all;
  };
  return a == b || (first && second && underlyingBuffer(a) == underlyingBuffer(b) &&
                    numbers(first) == numbers(second));
}

/// Moves a view, and the arithmetic that it needs, to before `op`. False if it cannot.
bool moveAhead(Value value, Operation *op) {
  Operation *definition = value.getDefiningOp();
  if (!definition || definition->getBlock() != op->getBlock() || definition->isBeforeInBlock(op))
    return true;
  if (!isPure(definition) || definition->getNumRegions() || definition->hasAttr(marks::exact) ||
      !llvm::all_of(definition->getOperands(), [&](Value each) { return moveAhead(each, op); }))
    return false;
  return definition->moveBefore(op), true;
}

bool writeInPlace(memref::CopyOp copy, const Activity &activity) {
  Value temporary = copy.getSource(), target = copy.getTarget();
  Block *block = copy->getBlock();
  if (!temporary.getDefiningOp<memref::AllocOp>() || temporary.getParentBlock() != block ||
      !copy->hasAttr(marks::apart) || !activity(target))
    return false;
  Operation *first = copy;
  for (Operation *user : temporary.getUsers()) {
    Operation *op = block->findAncestorOpInBlock(*user);
    if (!isa<linalg::LinalgOp, memref::LoadOp, memref::CopyOp>(user) || copy->isBeforeInBlock(op))
      return false;
    first = op->isBeforeInBlock(first) ? op : first;
  }
  auto writer = dyn_cast<linalg::GenericOp>(first);
  if (!writer || writer.getOutputs() != ValueRange(temporary) || !isElementwise(writer) ||
      !writer->hasAttr(marks::apart) || !writer.getRegionOutputArgs()[0].use_empty())
    return false;

  // The writer may read the very element that it replaces. Nothing else may touch the target.
  SmallVector<OpOperand *> coinciding;
  auto touchesTarget = [&](Operation *op) {
    return !isView(op) && !isa<memref::DimOp>(op) &&
           llvm::any_of(op->getOpOperands(), [&](OpOperand &use) {
             if (!isMemRef(use.get()) || use.get() == temporary || !mayAlias(use.get(), target))
               return false;
             coinciding.push_back(&use);
             return op != writer || !isSameView(use.get(), target) ||
                    writer.getMatchingIndexingMap(&use) != writer.getIndexingMapsArray().back();
           });
  };
  for (Operation &op : llvm::make_range(first->getIterator(), copy->getIterator()))
    if (anyOp(&op,
              [&](Operation *inner) {
                return touchesTarget(inner) || isa<func::CallOp>(inner) || isFault(inner);
              }) &&
        !(isFault(&op) && underlyingBuffer(target).getDefiningOp<memref::AllocOp>()))
      return false;
  if (!moveAhead(target, first))
    return false;
  for (OpOperand *use : llvm::reverse(coinciding)) {
    unsigned at = use->getOperandNumber();
    SmallVector<AffineMap> maps = writer.getIndexingMapsArray();
    maps.erase(maps.begin() + at);
    writer.getBody()->getArgument(at).replaceAllUsesWith(writer.getBody()->getArguments().back());
    writer.getBody()->eraseArgument(at);
    writer.getInputsMutable().erase(at);
    writer.setIndexingMapsAttr(OpBuilder(writer).getAffineMapArrayAttr(maps));
  }
  copy.erase();
  replace(temporary.getDefiningOp(), target);
  return true;
}

} // namespace

bool avoidCopies(func::FuncOp function, const Activity &activity) {
  return llvm::count_if(collect<memref::CopyOp>(function),
                        [&](memref::CopyOp copy) { return writeInPlace(copy, activity); });
}

} // namespace mlirjit::autodiff
