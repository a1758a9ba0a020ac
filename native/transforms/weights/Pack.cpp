// Lays out the weights of products for the micro-kernel. One layout serves every target.
#include "transforms/weights/Weights.h"

#include "analysis/CostModel.h"
#include "support/Generics.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "support/Weights.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

RankedTensorType typeOf(Value tensor) { return cast<RankedTensorType>(tensor.getType()); }

/// A reshaped weight is the same bytes with another type.
void foldReshape(Operation *reshape) {
  auto constant = reshape->getOperand(0).getDefiningOp<arith::ConstantOp>();
  RankedTensorType type = typeOf(reshape->getResult(0));
  if (!constant || !weightNumber(constant.getValue()) || !type.hasStaticShape())
    return;
  Builder builder(reshape->getLoc(), reshape);
  replace(reshape, {arith::ConstantOp::create(
                       builder, weightAttr(type, *weightNumber(constant.getValue())))});
}

/// The loop along which the op's output is contiguous.
std::optional<unsigned> columnLoop(linalg::GenericOp op) {
  AffineMap map = op.getIndexingMapsArray().back();
  if (!map.getNumResults() || !map.isProjectedPermutation())
    return std::nullopt;
  return map.getDimPosition(map.getNumResults() - 1);
}

std::optional<PanelLayout> chooseLayout(linalg::GenericOp op, OpOperand &weights) {
  OpOperand &other = op->getOpOperand(1 - weights.getOperandNumber());
  AffineMap map = op.getMatchingIndexingMap(&weights), read = op.getMatchingIndexingMap(&other);
  Type element = getElementTypeOrSelf(weights.get()), total = getElementTypeOrSelf(op.getType(0));
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  PanelLayout layout{*columnLoop(op), 0, 0, 1, {}};
  if (read.isFunctionOfDim(layout.column) || sizes[layout.column] < cost::minPanelColumns ||
      !(isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(total) || total.isInteger(32)))
    return std::nullopt;
  SmallVector<unsigned> reductions;
  for (auto [loop, kind] : llvm::enumerate(op.getIteratorTypesArray()))
    if (loop != layout.column && map.isFunctionOfDim(loop))
      (kind == utils::IteratorType::parallel ? layout.others : reductions).push_back(loop);
  if (reductions.empty())
    return std::nullopt;
  layout.depth = reductions.back();
  for (unsigned loop : reductions)
    if (sizes[loop] >
        (sizes[layout.depth] > 1 ? cost::blockedReductionRatio : 1) * sizes[layout.depth])
      layout.depth = loop;
  int64_t window = 1;
  for (unsigned loop : reductions)
    if (loop != layout.depth)
      layout.others.push_back(loop), window *= sizes[loop];
  if (window > cost::maxContractionWindowTerms || sizes[layout.depth] < 2)
    return std::nullopt;
  layout.width = cost::panelWidth(sizes[layout.column], total.isF64() ? 8 : 16);
  int64_t group = element.isBF16() && !total.isF64() ? 2 : element.isInteger(8) ? 4 : 1;
  if (getElementTypeOrSelf(other.get()) == element && total.isInteger() == element.isInteger() &&
      sizes[layout.depth] % group == 0)
    layout.group = group;
  return layout;
}

/// `map` gives the tensor's subscripts by the loops that `layout` names.
Value pack(Builder &builder, Value tensor, AffineMap map, const PanelLayout &layout) {
  auto axisOf = [&](unsigned loop) {
    return *map.getResultPosition(builder.getAffineDimExpr(loop));
  };
  ArrayRef<int64_t> sizes = typeOf(tensor).getShape();
  SmallVector<AffineExpr> subscripts(sizes.size(), builder.getAffineConstantExpr(0));
  SmallVector<int64_t> shape;
  auto addAxis = [&](unsigned loop, int64_t size, int64_t step) {
    AffineExpr &subscript = subscripts[axisOf(loop)];
    subscript = subscript + builder.getAffineDimExpr(shape.size()) * step;
    shape.push_back(size);
  };
  int64_t columns = sizes[axisOf(layout.column)];
  addAxis(layout.column, llvm::divideCeil(columns, layout.width), layout.width);
  for (unsigned loop : layout.others)
    addAxis(loop, sizes[axisOf(loop)], 1);
  addAxis(layout.depth, sizes[axisOf(layout.depth)] / layout.group, layout.group);
  addAxis(layout.column, layout.width, 1);
  if (layout.group > 1)
    addAxis(layout.depth, layout.group, 1);
  Type element = getElementTypeOrSelf(tensor);
  Value output = tensor::EmptyOp::create(builder, shape, element);
  auto op = linalg::GenericOp::create(
      builder, output.getType(), ValueRange(), output, builder.getMultiDimIdentityMap(shape.size()),
      SmallVector(shape.size(), utils::IteratorType::parallel),
      [&](OpBuilder &, Location, ValueRange) {
        SmallVector<Value> loops, position;
        for (size_t loop = 0; loop < shape.size(); ++loop)
          loops.push_back(linalg::IndexOp::create(builder, loop));
        for (AffineExpr subscript : subscripts)
          position.push_back(
              affine::expandAffineExpr(builder, builder.getLoc(), subscript, loops, {}));
        // The last panel is filled up with copies of the last column.
        Value &column = position[axisOf(layout.column)];
        if (columns % layout.width)
          column = Expr(builder, column).min(columns - 1);
        linalg::YieldOp::create(
            builder,
            marked(tensor::ExtractOp::create(builder, tensor, position), marks::safe).getResult());
      });
  // It runs once, so plain loops, which compile quickly, are best.
  return marked(marked(op, marks::scalar), marks::packed).getResult(0);
}

/// Has a lookup in a table, such as an embedding that is tied to the output layer, read the panels.
void readPanels(tensor::ExtractOp lookup, Value panels, AffineMap map, const PanelLayout &layout) {
  Builder builder(lookup.getLoc(), lookup);
  auto indexOf = [&](unsigned loop) {
    return Expr(builder,
                lookup.getIndices()[*map.getResultPosition(builder.getAffineDimExpr(loop))]);
  };
  Expr column = indexOf(layout.column), depth = indexOf(layout.depth);
  Expr panel = column.quotient(layout.width), word = depth.quotient(layout.group);
  SmallVector<Value> position{panel};
  for (unsigned loop : layout.others)
    position.push_back(indexOf(loop));
  position.append({word, column - panel * layout.width});
  if (layout.group > 1)
    position.push_back(depth - word * layout.group);
  replace(lookup, {marked(tensor::ExtractOp::create(builder, panels, position), marks::safe)});
}

} // namespace

void packWeights(ModuleOp module) {
  for (Operation *op : collect<Operation *>(module))
    if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
      foldReshape(op);
  KnownValues known(module);
  for (auto op : collect<linalg::GenericOp>(module)) {
    if (known.contains(op) || !op.hasPureTensorSemantics() || !isSumOfProducts(op) ||
        !columnLoop(op))
      continue;
    for (OpOperand *weights : op.getDpsInputOperands()) {
      Value tensor = weights->get();
      AffineMap map = op.getMatchingIndexingMap(weights);
      if (!known.contains(tensor) || !map.isFunctionOfDim(*columnLoop(op)) ||
          !map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
          typeOf(tensor).getNumElements() < cost::minFoldedElements)
        continue;
      AffineMap read = op.getIndexingMapsArray()[1 - weights->getOperandNumber()];
      std::optional<PanelLayout> layout = chooseLayout(op, *weights);
      if (!layout)
        continue;
      // The panels do not give the depth's length, so the other operand must.
      if (layout->group > 1 &&
          !read.getResultPosition(getAffineDimExpr(layout->depth, op.getContext())))
        layout->group = 1;
      auto lookups = llvm::filter_to_vector(tensor.getUsers(), [&](Operation *user) {
        return isa<tensor::ExtractOp>(user) && user->hasAttr(marks::safe) &&
               !user->getParentOp()->hasAttr(marks::packed);
      });
      Builder builder(op.getLoc(), op.getContext());
      builder.setInsertionPointAfterValue(tensor);
      Value panels = pack(builder, tensor, map, *layout);
      replaceOperand(*weights, panels, layout->map(op.getContext(), op.getNumLoops()));
      for (Operation *lookup : lookups)
        readPanels(cast<tensor::ExtractOp>(lookup), panels, map, *layout);
      break;
    }
  }
}

void unpackWeights(ModuleOp module) {
  for (auto op : collect<linalg::GenericOp>(module)) {
    for (OpOperand *input : op.getDpsInputOperands()) {
      std::optional<PanelLayout> layout = PanelLayout::of(op.getMatchingIndexingMap(input));
      if (!layout || !op.hasPureTensorSemantics())
        continue;
      SmallVector<unsigned> loops = layout->others;
      loops.append({layout->depth, layout->column});
      SmallVector<int64_t> sizes = op.getStaticLoopRanges();
      auto shape = llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; });
      if (ShapedType::isDynamicShape(shape))
        continue;
      unsigned rank = loops.size();
      PanelLayout own{rank - 1, rank - 2, layout->width, layout->group,
                      llvm::to_vector(llvm::seq(rank - 2))};
      Builder builder(op.getLoc(), op);
      Value plain = tensor::EmptyOp::create(builder, shape, getElementTypeOrSelf(input->get()));
      plain =
          copyThrough(builder, input->get(), own.map(op.getContext(), rank), plain).getResult(0);
      replaceOperand(
          *input, plain,
          AffineMap::getMultiDimMapWithTargets(op.getNumLoops(), loops, op.getContext()));
    }
  }
}

} // namespace mlirjit
