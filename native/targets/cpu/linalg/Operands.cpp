#include "targets/cpu/linalg/Operands.h"

#include "support/Marks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// For each reassociation group, its only axis that may be longer than one. Nothing if any has two.
std::optional<SmallVector<int64_t>> longAxes(MemRefType expanded,
                                             ArrayRef<ReassociationIndices> groups) {
  SmallVector<int64_t> axes;
  for (const ReassociationIndices &group : groups) {
    auto isLong = [&](int64_t axis) { return expanded.getDimSize(axis) != 1; };
    if (llvm::count_if(group, isLong) > 1)
      return std::nullopt;
    const int64_t *found = llvm::find_if(group, isLong);
    axes.push_back(found == group.end() ? group.front() : *found);
  }
  return axes;
}

bool lookThroughView(Operand &operand) {
  Operation *view = operand.buffer.getDefiningOp();
  SmallVector<AffineExpr> results;
  if (auto cast = dyn_cast_or_null<memref::CastOp>(view)) {
    auto source = dyn_cast<MemRefType>(cast.getSource().getType());
    if (!source || !source.getLayout().isIdentity())
      return false;
    llvm::append_range(results, operand.map.getResults());
  } else if (auto expand = dyn_cast_or_null<memref::ExpandShapeOp>(view)) {
    auto axes = longAxes(expand.getResultType(), expand.getReassociationIndices());
    if (!axes)
      return false;
    for (int64_t axis : *axes)
      results.push_back(operand.map.getResult(axis));
  } else if (auto collapse = dyn_cast_or_null<memref::CollapseShapeOp>(view)) {
    auto axes = longAxes(collapse.getSrcType(), collapse.getReassociationIndices());
    if (!axes)
      return false;
    results.assign(collapse.getSrcType().getRank(), getAffineConstantExpr(0, view->getContext()));
    for (auto [axis, result] : llvm::zip(*axes, operand.map.getResults()))
      results[axis] = result;
  } else {
    return false;
  }
  operand.buffer = view->getOperand(0);
  operand.map = AffineMap::get(operand.map.getNumDims(), 0, results, view->getContext());
  return true;
}

} // namespace

std::optional<unsigned> Operand::axisOf(unsigned loop) const {
  if (llvm::count_if(map.getResults(), [&](AffineExpr e) { return e.isFunctionOfDim(loop); }) != 1)
    return std::nullopt;
  return map.getResultPosition(getAffineDimExpr(loop, map.getContext()));
}

SmallVector<Operand> operandsOf(linalg::LinalgOp op) {
  SmallVector<Operand> operands;
  for (auto [use, map] : llvm::zip(op->getOpOperands(), op.getIndexingMapsArray())) {
    operands.push_back({use.get(), map, op.isDpsInit(&use)});
    while (lookThroughView(operands.back())) {
    }
  }
  return operands;
}

linalg::GenericOp copyAsGeneric(memref::CopyOp copy) {
  Builder builder(copy.getLoc(), copy);
  int64_t rank = copy.getSource().getType().getRank();
  AffineMap identity = builder.getMultiDimIdentityMap(rank);
  SmallVector<utils::IteratorType> iterators(rank, utils::IteratorType::parallel);
  auto op = linalg::GenericOp::create(builder, copy.getSource(), copy.getTarget(),
                                      ArrayRef{identity, identity}, iterators,
                                      [&](OpBuilder &, Location, ValueRange elements) {
                                        linalg::YieldOp::create(builder, elements.front());
                                      });
  op->setDiscardableAttrs(copy->getDiscardableAttrDictionary());
  return op;
}

Expr checkOperandsDoNotOverlap(Builder &builder, linalg::LinalgOp op) {
  Expr apart = Expr::boolean(builder, true);
  if (op->hasAttr(marks::apart))
    return apart;
  SmallVector<Operand> operands = operandsOf(op);
  for (auto [position, output] : llvm::enumerate(operands)) {
    if (!output.isWritten)
      continue;
    apart = apart & checkNoSelfOverlap(builder, output.buffer);
    // An elementwise op may work in place.
    for (const Operand &other : ArrayRef(operands).take_front(position))
      if (other.isMemRef())
        apart = apart & checkNoOverlap(builder, output.buffer, other.buffer,
                                       isElementwise(op) && other.map == output.map);
  }
  return apart;
}

} // namespace mlirjit
