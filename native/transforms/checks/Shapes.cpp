#include "transforms/checks/Checks.h"

#include "analysis/BufferUses.h"
#include "analysis/Sizes.h"
#include "dialect/ArrayOps.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The sign with which each loop index enters a sum of multiples.
void collectSigns(AffineExpr expression, int sign, MutableArrayRef<int> signs) {
  if (auto dim = dyn_cast<AffineDimExpr>(expression))
    signs[dim.getPosition()] = sign;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (!binary)
    return;
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  bool flips = binary.getKind() == AffineExprKind::Mul && factor && factor.getValue() < 0;
  collectSigns(binary.getLHS(), flips ? -sign : sign, signs);
  collectSigns(binary.getRHS(), sign, signs);
}

class ShapeChecker {
public:
  ShapeChecker(Sizes &known, Operation *op)
      : known(known), op(op),
        builder(op->getLoc(), isa<scf::InParallelOp>(op->getParentOp()) ? op->getParentOp() : op) {}

  void run() {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](linalg::LinalgOp linalg) { checkOperands(linalg); })
        .Case<tensor::CastOp, memref::CastOp>(
            [&](auto cast) { checkCast(cast.getSource(), cast.getType()); })
        .Case<memref::CopyOp, bufferization::MaterializeInDestinationOp, linalg::SoftmaxOp>(
            [&](auto) { checkSameShape(op->getOperand(0), op->getOperand(1)); })
        .Case<memref::SubViewOp, tensor::ExtractSliceOp>(
            [&](auto slice) { checkSlice(slice.getSource()); })
        .Case<tensor::InsertSliceOp, tensor::ParallelInsertSliceOp>([&](auto insert) {
          checkSlice(insert.getDest());
          checkInserted(insert.getSource(), insert.getMixedSizes(), insert.getDroppedDims());
        })
        .Case<tensor::ExpandShapeOp, memref::ExpandShapeOp>([&](auto expand) {
          checkExpansion(expand.getSrc(), expand.getReassociationIndices(),
                         expand.getMixedOutputShape());
        })
        .Case([&](memref::CollapseShapeOp collapse) { checkCollapse(collapse); })
        .Case<tensor::ReshapeOp, memref::ReshapeOp>(
            [&](auto reshape) { checkReshape(reshape.getSource()); })
        .Case([&](memref::ReinterpretCastOp cast) { checkReinterpretation(cast); })
        .Case([&](linalg::PackOp pack) { checkPacking(pack, pack.getSource(), pack.getDest()); })
        .Case([&](linalg::UnPackOp unpack) {
          checkPacking(unpack, unpack.getDest(), unpack.getSource());
        })
        .Case([&](tensor::ExtractOp extract) { checkFoldableRead(extract); })
        .Case([&](memref::ViewOp view) { checkView(view); })
        .Case([&](tensor::ConcatOp concat) { checkConcatenation(concat.getDim()); })
        .Case([&](tosa::ConcatOp concat) { checkConcatenation(concat.getAxis()); })
        .Case([&](tosa::GatherOp) { checkSameSize(1, 0, 0); })
        .Case([&](tosa::ScatterOp) {
          checkSameSize(1, 0, 0);
          checkSameSize(2, 0, 0);
          checkSameSize(2, 1, 1);
          checkSameSize(2, 0, 2);
        })
        .Case([&](sparse_tensor::ConvertOp convert) { checkCoordinateWidth(convert); })
        .Case([&](tensor::PadOp pad) { checkPadding(pad); })
        .Case([&](tensor::InsertOp insert) {
          // The sparsifier does not check coordinates.
          if (insert.getType().getEncoding())
            checkElement(insert.getDest(), insert.getIndices());
        })
        .Case([&](tensor::ScatterOp scatter) {
          for (int64_t axis = 0; axis + 1 < scatter.getIndicesType().getRank(); ++axis)
            requireEqual(dim(scatter.getSource(), axis), dim(scatter.getIndices(), axis),
                         "size " + Twine(axis) + " of the source");
        })
        .Case<memref::AllocOp, memref::AllocaOp, tensor::EmptyOp, bufferization::AllocTensorOp,
              tensor::SplatOp>([&](auto alloc) {
          checkNotNegative(getAsOpFoldResult(ValueRange(alloc.getDynamicSizes())), "size");
        })
        .Case([&](tensor::GenerateOp generate) {
          checkNotNegative(getAsOpFoldResult(ValueRange(generate.getDynamicExtents())), "size");
        })
        .Case<memref::DimOp, tensor::DimOp>(
            [&](auto dim) { checkAxis(dim.getSource(), dim.getIndex()); })
        .Case<scf::ForOp, scf::ParallelOp, scf::ForallOp>([&](auto loop) { checkSteps(loop); });
    if (isa<sparse_tensor::ConvertOp, tensor::EmptyOp, bufferization::AllocTensorOp>(op))
      checkWholeBlocks(cast<RankedTensorType>(op->getResult(0).getType()));
  }

private:
  Expr index(OpFoldResult value) { return Expr::index(builder, value); }
  Expr index(int64_t value) { return Expr::index(builder, value); }
  Expr dim(Value shaped, int64_t axis) { return {builder, known.dim(shaped, axis)}; }
  static ShapedType typeOf(Value shaped) { return cast<ShapedType>(shaped.getType()); }

  void require(Expr condition, const Twine &message, ValueRange details,
               mlirjit_status status = MLIRJIT_FAULT_VALUE) {
    emitRequire(builder, condition, status, (op->getName().getStringRef() + ": " + message).str(),
                details);
  }

  void requireEqual(Expr actual, Expr expected, const Twine &what) {
    if (actual.get() != expected.get() &&
        known.isNewComparison(builder.getBlock(), actual, expected))
      require(actual == expected, what + " is {0}, expected {1}", {actual.get(), expected.get()});
  }

  /// Checks for overflow, since a product that wrapped could pass a later check.
  Expr checkedMul(Expr a, Expr b) {
    auto isTrivial = [](Expr x) {
      return x.constant() && (*x.constant() == 0 || *x.constant() == 1);
    };
    if (isTrivial(a) || isTrivial(b))
      return a * b;
    SmallVector<Value> halves;
    builder.createOrFold<arith::MulSIExtendedOp>(halves, a.cast(builder.getI64Type()).get(),
                                                 b.cast(builder.getI64Type()).get());
    Expr low(builder, halves[0]);
    require(Expr(builder, halves[1]) == (low < 0).select(low.integer(-1), low.integer(0)),
            "{0} times {1} overflows", {a.get(), b.get()});
    return a * b;
  }

  /// Both operands must be non-negative.
  Expr checkedAdd(Expr a, Expr b) {
    require(a + b >= 0, "{0} plus {1} overflows", {a.get(), b.get()});
    return a + b;
  }

  /// An op's result may have a static size where its operands have dynamic ones.
  void requireResultSize(int64_t axis, Expr size) {
    if (ShapedType type = typeOf(op->getResult(0)); !type.isDynamicDim(axis))
      requireEqual(size, index(type.getDimSize(axis)), "size " + Twine(axis) + " of the result");
  }

  void checkConcatenation(int64_t along) {
    Value first = op->getOperand(0);
    Expr total = index(0);
    for (Value input : op->getOperands()) {
      checkSameShape(first, input, along);
      total = total + dim(input, along);
    }
    for (int64_t axis = 0; axis < typeOf(first).getRank(); ++axis)
      requireResultSize(axis, axis == along ? total : dim(first, axis));
  }

  void checkSameSize(unsigned operand, unsigned other, int64_t axis) {
    requireEqual(dim(op->getOperand(operand), axis), dim(op->getOperand(other), axis),
                 "size " + Twine(axis) + " of operand " + Twine(operand));
  }

  /// The sparsifier cuts a coordinate to the width that the encoding gives it.
  void checkCoordinateWidth(sparse_tensor::ConvertOp convert) {
    auto encoding = sparse_tensor::getSparseTensorEncoding(convert.getType());
    if (!encoding || !encoding.isPermutation() || encoding.getCrdWidth() % 64 == 0)
      return;
    for (auto [level, kind] : llvm::enumerate(encoding.getLvlTypes())) {
      Expr size = dim(convert.getSource(), sparse_tensor::toDim(encoding, level));
      if (kind.isWithCrdLT())
        require(size <= int64_t(1) << encoding.getCrdWidth(),
                "a size of {0} needs a crdWidth above " + Twine(encoding.getCrdWidth()),
                size.get());
    }
  }

  /// The sparsifier would round a dynamic size up to whole blocks, and get a static one's wrong.
  void checkWholeBlocks(RankedTensorType type) {
    auto encoding = sparse_tensor::getSparseTensorEncoding(type);
    if (!encoding || encoding.isPermutation())
      return;
    for (AffineExpr level : encoding.getDimToLvl().getResults()) {
      if (level.getKind() != AffineExprKind::Mod)
        continue;
      auto within = cast<AffineBinaryOpExpr>(level);
      unsigned axis = cast<AffineDimExpr>(within.getLHS()).getPosition();
      int64_t block = cast<AffineConstantExpr>(within.getRHS()).getValue();
      Expr size = !type.isDynamicDim(axis) ? index(type.getDimSize(axis))
                  : isa<ShapedType>(op->getOperand(0).getType())
                      ? dim(op->getOperand(0), axis)
                      : index(op->getOperand(type.getDynamicDimIndex(axis)));
      require(size.quotient(index(block)) * block == size,
              "size " + Twine(axis) + " is {0}, but must be a multiple of the block's " +
                  Twine(block),
              size.get());
    }
  }

  void checkPadding(tensor::PadOp pad) {
    checkNotNegative(pad.getMixedLowPad(), "padding");
    checkNotNegative(pad.getMixedHighPad(), "padding");
    for (auto [axis, low, high] : llvm::enumerate(pad.getMixedLowPad(), pad.getMixedHighPad())) {
      Expr size = dim(pad.getSource(), axis);
      bool isSmall = getConstantIntValue(low).value_or(INT64_MAX) < boundlessSize &&
                     getConstantIntValue(high).value_or(INT64_MAX) < boundlessSize;
      if (!isSmall || !pad.getResultType().isDynamicDim(axis))
        requireResultSize(axis, checkedAdd(checkedAdd(index(low), index(high)), size));
    }
  }

  Expr rankOf(Value shaped) {
    if (isMemRef(shaped))
      return {builder, builder.createOrFold<memref::RankOp>(shaped)};
    return {builder, builder.createOrFold<tensor::RankOp>(shaped)};
  }

  void checkOperands(linalg::LinalgOp linalg) {
    SmallVector<AffineMap> maps = linalg.getIndexingMapsArray();
    bool isPlain = llvm::all_of(maps, [](AffineMap map) { return map.isProjectedPermutation(); });
    if (!linalg.hasDynamicShape() && isPlain)
      return;
    SmallVector<Expr> sizes;
    Expr isEmpty = Expr::boolean(builder, false);
    for (unsigned loop = 0; loop < linalg.getNumLoops(); ++loop) {
      auto [operand, axis] = loopSizeSource(linalg, loop);
      sizes.push_back(dim(operand, axis));
      if (!isPlain)
        isEmpty = isEmpty | (sizes.back() == 0);
    }
    for (auto [position, operand, map] : llvm::enumerate(op->getOperands(), maps)) {
      for (auto [axis, expression] : llvm::enumerate(map.getResults())) {
        std::string what = llvm::formatv("size {0} of operand {1}", axis, position);
        Expr size = dim(operand, axis);
        if (auto loop = dyn_cast<AffineDimExpr>(expression)) {
          requireEqual(size, sizes[loop.getPosition()], what);
          continue;
        }
        auto wrap = expression.getKind() == AffineExprKind::Mod
                        ? cast<AffineBinaryOpExpr>(expression)
                        : nullptr;
        SmallVector<int> signs(sizes.size());
        collectSigns(expression, 1, signs);
        for (int end : {-1, 1}) {
          SmallVector<Value> corner;
          for (auto [sign, count] : llvm::zip(signs, sizes))
            corner.push_back(sign == end ? count - 1 : index(0));
          Expr reached = evaluate(expression, corner);
          if (wrap && isa<AffineDimExpr>(wrap.getLHS()))
            reached = evaluate(wrap.getLHS(), corner).min(evaluate(wrap.getRHS(), corner) - 1);
          require(isEmpty | reached.below(size), what + " is {0}, but index {1} is needed",
                  {size.get(), reached.get()});
        }
      }
    }
  }

  Expr evaluate(AffineExpr expression, ValueRange point) {
    auto map = AffineMap::get(point.size(), 0, expression);
    return index(affine::makeComposedFoldedAffineApply(builder, op->getLoc(), map,
                                                       getAsOpFoldResult(point)));
  }

  void checkSameShape(Value source, Value target, int64_t freeAxis = -1) {
    if (!typeOf(source).hasRank() || !typeOf(target).hasRank())
      return checkSameUnrankedShape(source, target);
    for (int64_t axis = 0; axis < typeOf(source).getRank(); ++axis)
      if (axis != freeAxis)
        requireEqual(dim(target, axis), dim(source, axis), "size " + Twine(axis));
  }

  void checkSameUnrankedShape(Value source, Value target) {
    Expr rank = rankOf(source);
    requireEqual(rankOf(target), rank, "the rank");
    if (!isMemRef(source) || !isMemRef(target))
      return;
    scf::ForOp::create(builder, index(0).get(), rank.get(), index(1).get(), ValueRange(),
                       [&](OpBuilder &, Location, Value axis, ValueRange) {
                         requireEqual({builder, memref::DimOp::create(builder, target, axis)},
                                      {builder, memref::DimOp::create(builder, source, axis)},
                                      "a size");
                         scf::YieldOp::create(builder);
                       });
  }

  void checkCast(Value source, ShapedType type) {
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

  void checkLayout(Value source, MemRefType type) {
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
               type.getLayout().isIdentity() ? dense : index(strides[axis]),
               "stride " + Twine(axis));
    if (ShapedType::isStatic(offset))
      expect(isEmpty, index(actual.getConstifiedMixedOffset()), index(offset), "the offset");
  }

  void checkSlice(Value whole) {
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

  void checkInserted(Value source, ArrayRef<OpFoldResult> sizes,
                     const llvm::SmallBitVector &dropped) {
    int64_t axis = 0;
    for (auto [position, size] : llvm::enumerate(sizes)) {
      if (dropped[position])
        continue;
      requireEqual(dim(source, axis), index(size), "size " + Twine(axis) + " of the source");
      ++axis;
    }
  }

  void checkExpansion(Value source, ArrayRef<ReassociationIndices> groups,
                      ArrayRef<OpFoldResult> sizes) {
    checkNotNegative(sizes, "size");
    for (auto [axis, group] : llvm::enumerate(groups)) {
      Expr product = index(1);
      for (int64_t part : group)
        product = checkedMul(product, index(sizes[part]));
      requireEqual(dim(source, axis), product, "size " + Twine(axis) + " of the source");
    }
  }

  void checkCollapse(memref::CollapseShapeOp collapse) {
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

  Expr elementCount(Value shaped) {
    if (!typeOf(shaped).hasRank())
      return product(rankOf(shaped), [&](Value axis) {
        return Expr(builder, isMemRef(shaped)
                                 ? Value(memref::DimOp::create(builder, shaped, axis))
                                 : Value(tensor::DimOp::create(builder, shaped, axis)));
      });
    Expr count = index(1);
    for (int64_t axis = 0; axis < typeOf(shaped).getRank(); ++axis)
      count = count * dim(shaped, axis);
    return count;
  }

  Expr product(Expr count, function_ref<Expr(Value)> factor) {
    Value zero = index(0), one = index(1);
    auto step = [&](OpBuilder &, Location, Value i, ValueRange partial) {
      Value next = checkedMul({builder, partial[0]}, factor(i));
      scf::YieldOp::create(builder, next);
    };
    return {builder, scf::ForOp::create(builder, zero, count.get(), one, one, step).getResult(0)};
  }

  void checkReshape(Value source) {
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
      count = product(rank, given);
    }
    requireEqual(elementCount(source), count, "the number of elements");
  }

  /// Checks the view only if the extent of its memory is known: for an allocation, a global, or a
  /// public function's argument.
  void checkReinterpretation(memref::ReinterpretCastOp cast) {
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
  std::pair<Expr, Expr> offsetRange(OpFoldResult offset, ArrayRef<OpFoldResult> sizes,
                                    ArrayRef<OpFoldResult> strides) {
    Expr low = index(offset), high = low;
    for (auto [size, stride] : llvm::zip(sizes, strides)) {
      // Clamped, so that the sum cannot wrap. A larger reach is out of bounds anyway.
      Expr reach =
          checkedMul(index(size) - 1, index(stride)).max(-boundlessSize).min(boundlessSize);
      low = low + reach.min(0);
      high = high + reach.max(0);
    }
    return {low, high};
  }

  template <typename Op> void checkPacking(Op packing, Value plain, Value packed) {
    auto tiles = packing.getDimAndTileMapping();
    for (int64_t position = 0; position < typeOf(plain).getRank(); ++position) {
      int64_t axis =
          packing.getOuterDimsPerm().empty() ? position : packing.getOuterDimsPerm()[position];
      Expr tile = tiles.contains(axis) ? index(tiles[axis]) : index(1);
      require(tile > 0, "a tile of {0} is not positive", tile.get());
      Expr room = checkedMul(dim(packed, position), tile), size = dim(plain, axis);
      require(size <= room, "size " + Twine(axis) + " is {0}, but its tiles hold {1}",
              {size.get(), room.get()});
    }
    for (auto [position, tile] : llvm::enumerate(packing.getMixedTiles())) {
      int64_t axis = typeOf(plain).getRank() + position;
      requireEqual(dim(packed, axis), index(tile), "size " + Twine(axis) + " of the tiles");
    }
  }

  void checkView(memref::ViewOp view) {
    Expr bytes = index(DataLayout().getTypeSize(view.getType().getElementType()).getFixedValue());
    auto sizes = getMixedValues(view.getType().getShape(), view.getSizes(), builder);
    checkNotNegative(sizes, "size");
    for (OpFoldResult size : sizes)
      bytes = checkedMul(bytes, index(size));
    Expr start(builder, view.getByteShift()), limit = dim(view.getSource(), 0);
    require(start.below(limit + 1), "the view starts at byte {0} of {1}",
            {start.get(), limit.get()}, MLIRJIT_FAULT_INDEX);
    require(bytes <= limit - start, "the view ends at byte {0} of {1}",
            {(start + bytes).get(), limit.get()}, MLIRJIT_FAULT_INDEX);
  }

  void checkNotNegative(ArrayRef<OpFoldResult> numbers, StringRef what) {
    for (OpFoldResult number : numbers) {
      auto value = dyn_cast<Value>(number);
      if (!value || !isa_and_nonnull<memref::DimOp, tensor::DimOp>(value.getDefiningOp()))
        require(index(number) >= 0, what + " {0} is negative", index(number).get());
    }
  }

  /// Canonicalisation would fold these reads without looking at their indices.
  void checkFoldableRead(tensor::ExtractOp extract) {
    Value source = extract.getTensor();
    SplatElementsAttr splat;
    if (!matchPattern(source, m_Constant(&splat)) &&
        !isa_and_nonnull<linalg::FillOp, tensor::SplatOp, tensor::GenerateOp, tensor::InsertOp>(
            source.getDefiningOp()))
      return;
    // In a loop such a read is seldom folded, so check-accesses covers it, and more cheaply.
    if (source.getDefiningOp<tensor::InsertOp>() && op->getParentOfType<LoopLikeOpInterface>())
      return;
    checkElement(source, extract.getIndices());
  }

  void checkElement(Value source, ValueRange indices) {
    for (auto [axis, at] : llvm::enumerate(indices))
      require(Expr(builder, at).below(dim(source, axis)),
              "index {0} is out of bounds for axis " + Twine(axis) + " of size {1}",
              {at, dim(source, axis).get()}, MLIRJIT_FAULT_INDEX);
  }

  void checkAxis(Value shaped, Value axis) {
    std::optional<int64_t> fixed = getConstantIntValue(axis);
    if (fixed && typeOf(shaped).hasRank() && *fixed >= 0 && *fixed < typeOf(shaped).getRank())
      return;
    Expr rank = rankOf(shaped);
    require(Expr(builder, axis).below(rank), "axis {0} is out of bounds for rank {1}",
            {axis, rank.get()}, MLIRJIT_FAULT_INDEX);
  }

  void checkSteps(LoopLikeOpInterface loop) {
    auto plain = dyn_cast<scf::ForOp>(op);
    for (OpFoldResult written : loop.getLoopSteps().value_or(SmallVector<OpFoldResult>())) {
      if (getConstantIntValue(written).value_or(0) > 0)
        continue;
      Expr step = index(written);
      require(plain && plain.getUnsignedCmp() ? step != 0 : step > 0,
              "the step is {0}, but must be positive", step.get());
    }
    auto lowers = *loop.getLoopLowerBounds(), uppers = *loop.getLoopUpperBounds();
    for (auto [lower, upper, step] : llvm::zip(lowers, uppers, *loop.getLoopSteps()))
      if (!isOneInteger(step))
        checkLastStep(lower, upper, step, plain && plain.getUnsignedCmp());
  }

  /// If the step past the last iteration wrapped around, the loop would start again.
  void checkLastStep(OpFoldResult from, OpFoldResult to, OpFoldResult by, bool isUnsigned) {
    Expr lower = index(from), upper = index(to), step = index(by);
    if (step.constant() < boundlessSize && step.constant() &&
        isa_and_nonnull<memref::DimOp, tensor::DimOp>(upper.get().getDefiningOp()))
      return;
    unsigned bits = bitWidthOf(upper.type());
    if (bits > 64)
      return;
    // The distance from a bound to the largest value is the same for signed and unsigned bounds.
    Expr top = upper.integer(isUnsigned ? -1 : llvm::maxIntN(bits));
    branch(builder,
           (top - upper).below(step - 1) & (isUnsigned ? lower.below(upper) : lower < upper), [&] {
             Expr last = lower + (upper - 1 - lower).quotient(step) * step;
             require(!(top - last).below(step), "the index overflows after {0}, with a step of {1}",
                     {last.get(), step.get()}, MLIRJIT_FAULT_OVERFLOW);
           });
  }

  Sizes &known;
  Operation *op;
  Builder builder;
};

} // namespace

void checkShapes(ModuleOp module) {
  Sizes sizes;
  for (Operation *op : collect<Operation *>(module))
    if (op != module && !op->hasAttr(marks::safe))
      isArrayOp(op) ? checkArrayOp(op) : ShapeChecker(sizes, op).run();
}

void checkTosaShapes(ModuleOp module) {
  Sizes sizes;
  auto isRanked = llvm::IsaPred<RankedTensorType>;
  for (Operation *op : collect<Operation *>(module))
    if (isa<tosa::ConcatOp, tosa::GatherOp, tosa::ScatterOp>(op) &&
        llvm::all_of(op->getOperandTypes(), isRanked) && isRanked(op->getResultTypes()[0]))
      ShapeChecker(sizes, op).run();
}

} // namespace mlirjit
