// Checks that a cast, a slice or a reshape fits the array that it is made from.
#include "transforms/checks/ShapeChecker.h"

#include "analysis/ValueFlow.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;

namespace mlirjit {

void ShapeChecker::checkCast(Value source, ShapedType type) {
  if (!type.hasRank())
    return;
  SmallVector<int64_t> unknown(type.getRank(), ShapedType::kDynamic);
  auto memref = dyn_cast<MemRefType>(type);
  if (!typeOf(source).hasRank()) {
    requireEqual(rankOf(source), index(type.getRank()), "the rank");
    if (memref)
      source = memref::CastOp::create(
          builder,
          MemRefType::get(unknown, type.getElementType(),
                          builder.getAttr<StridedLayoutAttr>(ShapedType::kDynamic, unknown),
                          memref.getMemorySpace()),
          source);
    else
      source = tensor::CastOp::create(builder, type.clone(unknown), source);
  }
  for (int64_t axis = 0; axis < type.getRank(); ++axis)
    if (!type.isDynamicDim(axis))
      requireEqual(dim(source, axis), index(type.getDimSize(axis)), "size " + Twine(axis));
  if (memref && memref.isStrided() &&
      memref.getLayout() != cast<MemRefType>(source.getType()).getLayout())
    checkLayout(source, memref);
}

void ShapeChecker::checkLayout(Value source, MemRefType type) {
  auto actual = memref::ExtractStridedMetadataOp::create(builder, source);
  auto [strides, offset] = type.getStridesAndOffset();
  Expr isEmpty = Expr::boolean(builder, false), dense = index(1);
  for (int64_t axis = 0; axis < type.getRank(); ++axis)
    isEmpty = isEmpty | (dim(source, axis) == 0);
  auto expect = [&](Expr irrelevant, Expr found, Expr wanted, const Twine &what) {
    require(irrelevant | (found == wanted), what + " is {0}, expected {1}",
            {found.get(), wanted.get()});
  };
  for (int64_t axis = type.getRank(); axis-- > 0; dense = dense * dim(source, axis))
    if (type.getLayout().isIdentity() || ShapedType::isStatic(strides[axis]))
      expect(isEmpty | (dim(source, axis) == 1), index(actual.getConstifiedMixedStrides()[axis]),
             type.getLayout().isIdentity() ? dense : index(strides[axis]), "stride " + Twine(axis));
  if (ShapedType::isStatic(offset))
    expect(isEmpty, index(actual.getConstifiedMixedOffset()), index(offset), "the offset");
}

void ShapeChecker::checkSlice(Value whole) {
  auto slice = cast<OffsetSizeAndStrideOpInterface>(op);
  checkNotNegative(slice.getMixedSizes(), "size");
  for (auto [axis, offset, size, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedSizes(), slice.getMixedStrides())) {
    Expr limit = dim(whole, axis), first = index(offset), count = index(size);
    for (Expr end : {first, first + checkedMul(count - 1, index(stride))})
      require((count == 0) | end.below(limit),
              "index {0} is out of bounds for axis " + Twine(axis) + " of size {1}",
              {end.get(), limit.get()}, MLIRJIT_FAULT_INDEX);
  }
}

void ShapeChecker::checkInserted(Value source, ArrayRef<OpFoldResult> sizes,
                                 const llvm::SmallBitVector &dropped) {
  int64_t axis = 0;
  for (auto [position, size] : llvm::enumerate(sizes)) {
    if (dropped[position])
      continue;
    requireEqual(dim(source, axis), index(size), "size " + Twine(axis) + " of the source");
    ++axis;
  }
}

void ShapeChecker::checkExpansion(Value source, ArrayRef<ReassociationIndices> groups,
                                  ArrayRef<OpFoldResult> sizes) {
  checkNotNegative(sizes, "size");
  for (auto [axis, group] : llvm::enumerate(groups)) {
    Expr product = index(1);
    for (int64_t part : group)
      product = checkedMul(product, index(sizes[part]));
    requireEqual(dim(source, axis), product, "size " + Twine(axis) + " of the source");
  }
}

void ShapeChecker::checkCollapse(memref::CollapseShapeOp collapse) {
  Value source = collapse.getSrc();
  if (collapse.getSrcType().getLayout().isIdentity())
    return;
  auto strides =
      memref::ExtractStridedMetadataOp::create(builder, source).getConstifiedMixedStrides();
  for (const ReassociationIndices &group : collapse.getReassociationIndices()) {
    Expr elements = index(1), step = index(0);
    for (int64_t axis : llvm::reverse(group)) {
      Expr size = dim(source, axis), stride = index(strides[axis]);
      require((size <= 1) | (elements <= 1) | (stride == step * elements),
              "stride " + Twine(axis) + " is {0}, expected {1}",
              {stride.get(), (step * elements).get()});
      step = (elements <= 1).select(stride, step);
      elements = elements * size;
    }
  }
}

void ShapeChecker::checkReshape(Value source) {
  Value result = op->getResult(0), shape = op->getOperand(1);
  auto given = [&](Value axis) {
    Value number = isMemRef(shape) ? Value(memref::LoadOp::create(builder, shape, axis))
                                   : Value(tensor::ExtractOp::create(builder, shape, axis));
    Expr size = Expr(builder, number).cast(builder.getIndexType());
    checkNotNegative(OpFoldResult(size.get()), "size");
    return size;
  };
  Expr count = index(1), rank = dim(shape, 0);
  if (typeOf(result).hasRank()) {
    for (int64_t axis = 0; axis < typeOf(result).getRank(); ++axis) {
      Expr size = given(index(axis));
      requireResultSize(axis, size);
      count = checkedMul(count, size);
    }
  } else {
    require(rank <= MLIRJIT_MAX_RANK, "a rank of {0} is too high", rank.get());
    count = checkedProduct(rank, given);
  }
  requireEqual(elementCount(source), count, "the number of elements");
}

/// Checks the view only if the extent of its memory is known: for an allocation, a global, or a
/// public function's argument.
void ShapeChecker::checkReinterpretation(memref::ReinterpretCastOp cast) {
  // The new offset counts from the start of the memory, whatever view the source is of that.
  Value source = cast.getSource();
  while (isa_and_nonnull<memref::SubViewOp, memref::CastOp, memref::ReinterpretCastOp,
                         memref::CollapseShapeOp, memref::ExpandShapeOp, memref::TransposeOp,
                         memref::ExtractStridedMetadataOp>(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  auto function = dyn_cast<func::FuncOp>(source.getParentBlock()->getParentOp());
  bool isWhole =
      isa<BlockArgument>(source)
          ? function && function.isPublic() && source.getParentBlock()->isEntryBlock()
          : isa<memref::AllocOp, memref::AllocaOp, memref::GetGlobalOp>(source.getDefiningOp());
  auto type = dyn_cast<MemRefType>(source.getType());
  if (!isWhole || !type || !type.isStrided() || hasNoTrueSize(cast))
    return;
  // Inside the module, a strided argument may be a part of a larger array.
  if (!type.getLayout().isIdentity() && function &&
      !SymbolTable::symbolKnownUseEmpty(function, function->getParentOp()))
    return;
  checkNotNegative(cast.getMixedSizes(), "size");
  Expr isEmpty = Expr::boolean(builder, false);
  for (OpFoldResult size : cast.getMixedSizes())
    isEmpty = isEmpty | (index(size) == 0);
  auto [low, high] =
      offsetRange(cast.getMixedOffsets()[0], cast.getMixedSizes(), cast.getMixedStrides());
  Expr start = index(0), count = elementCount(source);
  if (!type.getLayout().isIdentity()) {
    auto layout = memref::ExtractStridedMetadataOp::create(builder, source);
    auto [first, last] =
        offsetRange(layout.getConstifiedMixedOffset(), layout.getConstifiedMixedSizes(),
                    layout.getConstifiedMixedStrides());
    start = first;
    count = (count == 0).select(count, last - first + 1);
  }
  for (Expr end : {low - start, high - start})
    require(isEmpty | end.below(count), "element {0} is out of bounds for size {1}",
            {end.get(), count.get()}, MLIRJIT_FAULT_INDEX);
}

/// The lowest and the highest offset of an element.
std::pair<Expr, Expr> ShapeChecker::offsetRange(OpFoldResult offset, ArrayRef<OpFoldResult> sizes,
                                                ArrayRef<OpFoldResult> strides) {
  Expr low = index(offset), high = low;
  for (auto [size, stride] : llvm::zip(sizes, strides)) {
    // Clamped, so that the sum cannot wrap. A larger reach is out of bounds anyway.
    Expr reach = checkedMul(index(size) - 1, index(stride)).max(-boundlessSize).min(boundlessSize);
    low = low + reach.min(0);
    high = high + reach.max(0);
  }
  return {low, high};
}

void ShapeChecker::checkView(memref::ViewOp view) {
  Expr bytes = index(DataLayout().getTypeSize(view.getType().getElementType()).getFixedValue());
  auto sizes = getMixedValues(view.getType().getShape(), view.getSizes(), builder);
  checkNotNegative(sizes, "size");
  for (OpFoldResult size : sizes)
    bytes = checkedMul(bytes, index(size));
  Expr start(builder, view.getByteShift()), limit = dim(view.getSource(), 0);
  require(start.below(limit + 1), "the view starts at byte {0} of {1}", {start.get(), limit.get()},
          MLIRJIT_FAULT_INDEX);
  require(bytes <= limit - start, "the view ends at byte {0} of {1}",
          {(start + bytes).get(), limit.get()}, MLIRJIT_FAULT_INDEX);
}

} // namespace mlirjit
