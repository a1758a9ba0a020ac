#include "analysis/Aliases.h"

#include "analysis/BufferUses.h"
#include "support/Marks.h"

#include "mlir/Analysis/SliceWalk.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;

namespace mlirjit {
namespace {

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

SmallVector<Value> rootsOf(Value buffer) {
  SetVector<Value> reached;
  reached.insert(buffer);
  SmallVector<Value> roots;
  for (size_t i = 0; i < reached.size(); ++i) {
    SmallVector<Value> sources = sourcesOf(reached[i]);
    Operation *maker = reached[i].getDefiningOp();
    // A call may return one of its operands, or memory of its own.
    if (!isa_and_nonnull<ub::PoisonOp>(maker) &&
        (sources.empty() || isa_and_nonnull<CallOpInterface>(maker)))
      roots.push_back(reached[i]);
    reached.insert_range(sources);
  }
  return roots;
}

Alias aliasOfRoots(Value a, Value b) {
  auto x = a.getDefiningOp<memref::GetGlobalOp>(), y = b.getDefiningOp<memref::GetGlobalOp>();
  if (a == b || (x && y))
    return a == b || x.getName() == y.getName() ? Alias::Shared : Alias::No;
  bool areApartArguments = isa<BlockArgument>(a) && isa<BlockArgument>(b) &&
                           a.getParentBlock() == b.getParentBlock() &&
                           isa<FunctionOpInterface>(a.getParentBlock()->getParentOp()) &&
                           a.getParentBlock()->getParentOp()->hasAttr(marks::apart);
  return areApartArguments || areKnownApart(a, b) ? Alias::No : Alias::May;
}

} // namespace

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

SmallVector<Value> incomingValues(Value value) {
  Operation *owner = value.getDefiningOp();
  if (!owner && value.getParentBlock()->isEntryBlock())
    owner = value.getParentBlock()->getParentOp();
  auto regions = dyn_cast_or_null<RegionBranchOpInterface>(owner);
  if (!regions)
    return getControlFlowPredecessors(value).value_or(SmallVector<Value>());
  // That function would count a loop's index among the values that it carries.
  RegionBranchInverseSuccessorMapping operands;
  regions.getSuccessorInputOperandMapping(operands);
  return llvm::map_to_vector(operands.lookup(value), [](OpOperand *use) { return use->get(); });
}

SmallVector<Value> sourcesOf(Value buffer) {
  Operation *maker = buffer.getDefiningOp();
  if (auto view = dyn_cast_or_null<ViewLikeOpInterface>(maker))
    return {view.getViewSource()};
  if (isa_and_nonnull<CallOpInterface>(maker))
    return llvm::filter_to_vector(maker->getOperands(), isMemRef);
  return incomingValues(buffer);
}

Alias aliasOf(Value a, Value b) {
  Alias worst = Alias::No;
  SmallVector<Value> others = rootsOf(b);
  for (Value root : rootsOf(a))
    for (Value other : others)
      worst = std::max(worst, aliasOfRoots(root, other));
  return worst;
}

} // namespace mlirjit
