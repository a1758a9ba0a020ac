#include "analysis/OverlapChecks.h"

#include "analysis/Aliases.h"
#include "support/Addresses.h"
#include "support/Marks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Addresses and strides, in bytes. The memref lies in [low, high), and `first` is its element 0.
struct Extent {
  Expr first, low, high;
  SmallVector<Expr> sizes, strides;
};

Extent extentOf(Builder &builder, Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  int64_t bytes = bytesOf(type.getElementType());
  auto layout = memref::ExtractStridedMetadataOp::create(builder, buffer);
  Expr base(builder,
            marked(memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer), marks::safe));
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

/// Whether their rows interleave in memory without overlapping, as those of two blocks of columns
/// of one matrix do.
Expr rowsInterleave(const Extent &one, const Extent &other) {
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

/// A sufficient test for distinct addresses: of any two axes, one fits within a stride of the
/// other.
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

Expr checkNoOverlap(Builder &builder, Value a, Value b, bool mayCoincide) {
  if (!mayAlias(a, b) || (mayCoincide && a == b))
    return Expr::boolean(builder, true);
  Extent one = extentOf(builder, a), other = extentOf(builder, b);
  Expr disjoint = (one.high <= other.low) | (other.high <= one.low);
  if (!one.strides.empty() && !other.strides.empty() &&
      std::max(one.strides.size(), other.strides.size()) > 1 &&
      !cast<MemRefType>(a.getType()).getLayout().isIdentity())
    disjoint = disjoint | rowsInterleave(one, other);
  if (!mayCoincide || getElementTypeOrSelf(a) != getElementTypeOrSelf(b) ||
      one.strides.size() != other.strides.size())
    return disjoint;
  Expr coincide = one.first == other.first;
  for (auto [left, right] : llvm::zip(one.strides, other.strides))
    coincide = coincide & (left == right);
  return disjoint | coincide;
}

Expr checkNoSelfOverlap(Builder &builder, Value buffer) {
  return cast<MemRefType>(buffer.getType()).getLayout().isIdentity()
             ? Expr::boolean(builder, true)
             : axesNest(builder, extentOf(builder, buffer));
}

Expr checkDifferentBases(Builder &builder, Value a, Value b) {
  auto baseOf = [&](Value buffer) {
    auto base = memref::ExtractAlignedPointerAsIndexOp::create(builder, underlyingBuffer(buffer));
    return Expr(builder, marked(base, marks::safe));
  };
  return baseOf(a) != baseOf(b);
}

} // namespace mlirjit
