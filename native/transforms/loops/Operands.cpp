#include "transforms/loops/Operands.h"

#include "support/Marks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Of each group of a reshape's axes, the only one that may be longer than one.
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

bool isFresh(Value buffer) {
  return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(buffer.getDefiningOp());
}

/// Whether `other` cannot be the allocation `fresh`.
bool isOlder(Value other, Value fresh) {
  if (isFresh(other) || other.getDefiningOp<memref::GetGlobalOp>())
    return true;
  auto argument = dyn_cast<BlockArgument>(other);
  if (argument && argument.getOwner()->isEntryBlock() &&
      isa<FunctionOpInterface>(argument.getOwner()->getParentOp()))
    return true;
  // An alloca in a loop is the same memory each time round.
  Operation *alloc = other.getParentBlock()->findAncestorOpInBlock(*fresh.getDefiningOp());
  return alloc && fresh.getDefiningOp<memref::AllocOp>() &&
         (argument || other.getDefiningOp()->isBeforeInBlock(alloc));
}

/// Where a memref lies, in bytes.
struct Extent {
  Expr first, low, high;
  SmallVector<Expr> sizes, strides;
};

Extent extentOf(Builder &builder, Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  int64_t bytes = llvm::PowerOf2Ceil(DataLayout().getTypeSize(type.getElementType()));
  auto layout = memref::ExtractStridedMetadataOp::create(builder, buffer);
  Expr base(builder, memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer));
  Expr first = base + Expr::index(builder, layout.getConstifiedMixedOffset()) * bytes;
  Extent extent{first, first, first + bytes, {}, {}};
  for (auto [size, stride] :
       llvm::zip(layout.getConstifiedMixedSizes(), layout.getConstifiedMixedStrides())) {
    extent.sizes.push_back(Expr::index(builder, size));
    extent.strides.push_back(Expr::index(builder, stride) * bytes);
    Expr reach = (extent.sizes.back() - 1) * extent.strides.back();
    if (type.getLayout().isIdentity()) {
      extent.high = extent.high + reach;
    } else {
      extent.low = extent.low + reach.min(reach.integer(0));
      extent.high = extent.high + reach.max(reach.integer(0));
    }
  }
  return extent;
}

/// As blocks of one matrix may: their rows alternate in memory, and never meet.
Expr lieSideBySide(const Extent &one, const Extent &other) {
  Expr pitch = one.strides.front().max(1), isFirst = one.low <= other.low;
  auto rowBytes = [&](const Extent &extent) {
    return extent.high - extent.low - (extent.sizes.front() - 1) * pitch;
  };
  Expr distance = isFirst.select(other.low - one.low, one.low - other.low);
  Expr shift = distance - distance.quotient(pitch) * pitch;
  return (one.strides.front() == pitch) & (other.strides.front() == pitch) &
         (shift >= isFirst.select(rowBytes(one), rowBytes(other))) &
         (shift + isFirst.select(rowBytes(other), rowBytes(one)) <= pitch);
}

/// Enough to show that no two elements share an address: the axes nest inside one another.
Expr axesNest(Builder &builder, const Extent &extent) {
  Expr distinct = Expr::boolean(builder, true);
  auto step = [&](size_t axis) {
    Expr stride = extent.strides[axis];
    return stride.max(stride.integer(0) - stride);
  };
  for (size_t i = 0; i < extent.sizes.size(); ++i) {
    Expr nests = step(i) > 0;
    for (size_t j = 0; j < i; ++j)
      nests = nests & ((extent.sizes[j] <= 1) | (step(i) * extent.sizes[i] <= step(j)) |
                       (step(j) * extent.sizes[j] <= step(i)));
    distinct = distinct & (nests | (extent.sizes[i] <= 1));
  }
  return distinct;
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

bool isIndependent(linalg::LinalgOp op, unsigned loop) {
  AffineExpr alone = getAffineDimExpr(loop, op.getContext());
  return llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &output) {
    return op.getMatchingIndexingMap(&output).getResultPosition(alone).has_value();
  });
}

bool isElementwise(linalg::LinalgOp op) {
  return llvm::all_of(llvm::seq(op.getNumLoops()),
                      [&](unsigned loop) { return isIndependent(op, loop); });
}

Value underlyingBuffer(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  return buffer;
}

bool areKnownApart(Value a, Value b) {
  a = underlyingBuffer(a);
  b = underlyingBuffer(b);
  return a != b && ((isFresh(a) && isOlder(b, a)) || (isFresh(b) && isOlder(a, b)));
}

Expr areApart(Builder &builder, Value a, Value b, bool mayCoincide) {
  if (areKnownApart(a, b) || (mayCoincide && a == b))
    return Expr::boolean(builder, true);
  Extent one = extentOf(builder, a), other = extentOf(builder, b);
  Expr apart = (one.high <= other.low) | (other.high <= one.low);
  if (!one.strides.empty() && !other.strides.empty() &&
      std::max(one.strides.size(), other.strides.size()) > 1 &&
      !cast<MemRefType>(a.getType()).getLayout().isIdentity())
    apart = apart | lieSideBySide(one, other);
  if (!mayCoincide || getElementTypeOrSelf(a) != getElementTypeOrSelf(b) ||
      one.strides.size() != other.strides.size())
    return apart;
  Expr coincide = one.first == other.first;
  for (auto [left, right] : llvm::zip(one.strides, other.strides))
    coincide = coincide & (left == right);
  return apart | coincide;
}

Expr hasDistinctElements(Builder &builder, Value buffer) {
  return cast<MemRefType>(buffer.getType()).getLayout().isIdentity()
             ? Expr::boolean(builder, true)
             : axesNest(builder, extentOf(builder, buffer));
}

Expr operandsAreApart(Builder &builder, linalg::LinalgOp op) {
  Expr apart = Expr::boolean(builder, true);
  if (op->hasAttr(marks::apart))
    return apart;
  SmallVector<Operand> operands = operandsOf(op);
  for (auto [position, output] : llvm::enumerate(operands)) {
    if (!output.isWritten)
      continue;
    apart = apart & hasDistinctElements(builder, output.buffer);
    // An elementwise op may work in place.
    for (const Operand &other : ArrayRef(operands).take_front(position))
      if (other.isMemRef())
        apart = apart & areApart(builder, output.buffer, other.buffer,
                                 isElementwise(op) && other.map == output.map);
  }
  return apart;
}

} // namespace mlirjit
