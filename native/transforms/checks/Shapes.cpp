// Picks the checks for each op, and checks that the sizes of its operands and results agree.
#include "transforms/checks/Checks.h"

#include "analysis/ValueFlow.h"
#include "dialect/ArrayOps.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "transforms/checks/ShapeChecker.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlirjit {

void ShapeChecker::run() {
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

/// The sign with which each loop index enters a sum of multiples.
static void collectSigns(AffineExpr expression, int sign, MutableArrayRef<int> signs) {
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

void ShapeChecker::checkOperands(linalg::LinalgOp linalg) {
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
      auto wrap = expression.getKind() == AffineExprKind::Mod ? cast<AffineBinaryOpExpr>(expression)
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

Expr ShapeChecker::evaluate(AffineExpr expression, ValueRange point) {
  auto map = AffineMap::get(point.size(), 0, expression);
  return index(
      affine::makeComposedFoldedAffineApply(builder, op->getLoc(), map, getAsOpFoldResult(point)));
}

void ShapeChecker::checkSameShape(Value source, Value target, int64_t freeAxis) {
  if (!typeOf(source).hasRank() || !typeOf(target).hasRank())
    return checkSameUnrankedShape(source, target);
  for (int64_t axis = 0; axis < typeOf(source).getRank(); ++axis)
    if (axis != freeAxis)
      requireEqual(dim(target, axis), dim(source, axis), "size " + Twine(axis));
}

void ShapeChecker::checkSameUnrankedShape(Value source, Value target) {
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

void ShapeChecker::checkSameSize(unsigned operand, unsigned other, int64_t axis) {
  requireEqual(dim(op->getOperand(operand), axis), dim(op->getOperand(other), axis),
               "size " + Twine(axis) + " of operand " + Twine(operand));
}

void ShapeChecker::checkConcatenation(int64_t along) {
  Value first = op->getOperand(0);
  Expr total = index(0);
  for (Value input : op->getOperands()) {
    checkSameShape(first, input, along);
    total = total + dim(input, along);
  }
  for (int64_t axis = 0; axis < typeOf(first).getRank(); ++axis)
    requireResultSize(axis, axis == along ? total : dim(first, axis));
}

void ShapeChecker::checkPadding(tensor::PadOp pad) {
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

template <typename Op> void ShapeChecker::checkPacking(Op packing, Value plain, Value packed) {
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

/// The sparsifier cuts a coordinate to the width that the encoding gives it.
void ShapeChecker::checkCoordinateWidth(sparse_tensor::ConvertOp convert) {
  auto encoding = sparse_tensor::getSparseTensorEncoding(convert.getType());
  if (!encoding || !encoding.isPermutation() || encoding.getCrdWidth() % 64 == 0)
    return;
  for (auto [level, kind] : llvm::enumerate(encoding.getLvlTypes())) {
    Expr size = dim(convert.getSource(), sparse_tensor::toDim(encoding, level));
    if (kind.isWithCrdLT())
      require(size <= int64_t(1) << encoding.getCrdWidth(),
              "a size of {0} needs a crdWidth above " + Twine(encoding.getCrdWidth()), size.get());
  }
}

/// A size must be a multiple of its block's. The sparsifier would round a dynamic one up, and
/// miscompile a static one.
void ShapeChecker::checkWholeBlocks(RankedTensorType type) {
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
