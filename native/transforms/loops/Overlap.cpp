#include "transforms/loops/LoopNest.h"

#include "support/Marks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;

namespace mlirjit {
namespace {

Value underlyingBuffer(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  return buffer;
}

bool isFresh(Value buffer) {
  return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(buffer.getDefiningOp());
}

bool isFunctionArgument(Value buffer) {
  auto argument = dyn_cast<BlockArgument>(buffer);
  return argument && argument.getOwner()->isEntryBlock() &&
         isa<FunctionOpInterface>(argument.getOwner()->getParentOp());
}

bool areKnownApart(Value a, Value b) {
  a = underlyingBuffer(a);
  b = underlyingBuffer(b);
  auto cannotBeFresh = [](Value other) {
    return isFresh(other) || isFunctionArgument(other) ||
           other.getDefiningOp<memref::GetGlobalOp>();
  };
  return a != b && ((isFresh(a) && cannotBeFresh(b)) || (isFresh(b) && cannotBeFresh(a)));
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

/// Enough to show that no two elements share an address: the axes nest inside one another.
Expr hasDistinctElements(Builder &builder, const Extent &extent) {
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

Expr operandsAreApart(LoopNest &nest) {
  Builder &builder = nest.builder;
  Expr apart = Expr::boolean(builder, true);
  if (nest.op->hasAttr(marks::fromTensors))
    return apart;
  bool isElementwise = llvm::all_of(llvm::seq<unsigned>(nest.sizes.size()),
                                    [&](unsigned loop) { return nest.isIndependent(loop); });

  for (OpOperand &output : nest.op.getDpsInitsMutable()) {
    Extent written = extentOf(builder, output.get());
    if (!cast<MemRefType>(output.get().getType()).getLayout().isIdentity())
      apart = apart & hasDistinctElements(builder, written);
    for (OpOperand &other : nest.op->getOpOperands().take_front(output.getOperandNumber())) {
      if (!isa<MemRefType>(other.get().getType()) || areKnownApart(output.get(), other.get()))
        continue;
      // An elementwise op may work in place.
      bool mayCoincide = isElementwise && nest.map(other) == nest.map(output) &&
                         getElementTypeOrSelf(other.get()) == getElementTypeOrSelf(output.get());
      if (mayCoincide && other.get() == output.get())
        continue;
      Extent read = extentOf(builder, other.get());
      Expr harmless = (read.high <= written.low) | (written.high <= read.low);
      if (mayCoincide) {
        Expr coincide = read.first == written.first;
        for (auto [a, b] : llvm::zip(read.strides, written.strides))
          coincide = coincide & (a == b);
        harmless = harmless | coincide;
      }
      apart = apart & harmless;
    }
  }
  return apart;
}

} // namespace mlirjit
