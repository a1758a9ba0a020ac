// Memrefs and the ops on them, for a batch.
#include "transforms/batching/Widener.h"

#include "analysis/Sizes.h"
#include "analysis/ValueFlow.h"
#include "dialect/ArrayOps.h"
#include "support/Marks.h"
#include "transforms/arrays/Elements.h"
#include "transforms/autodiff/Buffers.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit::batching {

/// The one type that a memref of this type has where it is joined with others, or is stored.
MemRefType Widener::widened(MemRefType type) const {
  if (auto held = dyn_cast<MemRefType>(type.getElementType()))
    return MemRefType::Builder(type).setElementType(widened(held));
  constexpr int64_t unknown = ShapedType::kDynamic;
  SmallVector<int64_t> shape(type.getShape()), strides = type.getStridesAndOffset().first;
  for (int64_t &stride : strides)
    stride = width && stride != unknown ? stride * width : stride;
  shape.insert(width ? shape.end() : shape.begin(), width ? width : unknown);
  strides.insert(width ? strides.end() : strides.begin(), width ? 1 : unknown);
  return MemRefType::get(shape, type.getElementType(),
                         StridedLayoutAttr::get(type.getContext(), unknown, strides));
}

Widener::Layout Widener::layoutOf(Value buffer) {
  if (auto known = layouts.find(buffer); known != layouts.end())
    return known->second;
  auto parts = memref::ExtractStridedMetadataOp::create(builder, get(buffer));
  auto numbers = [&](ArrayRef<OpFoldResult> all) {
    return llvm::map_to_vector(all, [&](OpFoldResult x) { return Expr::index(builder, x); });
  };
  Layout layout{Expr::index(builder, parts.getConstifiedMixedOffset()), Expr::index(builder, 0),
                numbers(parts.getConstifiedMixedSizes()),
                numbers(parts.getConstifiedMixedStrides())};
  if (variance.varies(buffer)) {
    size_t axis = width ? layout.sizes.size() - 1 : 0;
    layout.laneStride = layout.strides[axis];
    layout.sizes.erase(layout.sizes.begin() + axis);
    layout.strides.erase(layout.strides.begin() + axis);
  }
  return layout;
}

Value Widener::viewOf(Value memory, const Layout &layout, Expr lanes, bool lanesLead) {
  auto mixed = [&](ArrayRef<Expr> numbers, Expr added) {
    auto all = llvm::map_to_vector(numbers, [](Expr x) { return getAsOpFoldResult(x.get()); });
    all.insert(lanesLead ? all.begin() : all.end(), getAsOpFoldResult(added.get()));
    return all;
  };
  SmallVector<OpFoldResult> sizes = mixed(layout.sizes, lanes),
                            strides = mixed(layout.strides, layout.laneStride);
  // A type cannot have a stride of zero.
  for (OpFoldResult &stride : strides)
    if (isZeroInteger(stride))
      stride = Expr::index(builder, 0).get();
  auto fixed = [](ArrayRef<OpFoldResult> all) { return decomposeMixedValues(all).first; };
  auto type = MemRefType::get(
      fixed(sizes), getElementTypeOrSelf(memory),
      builder.getAttr<StridedLayoutAttr>(ShapedType::kDynamic, ArrayRef<int64_t>(fixed(strides))));
  return marked(memref::ReinterpretCastOp::create(
                    builder, type, memory, OpFoldResult(layout.offset.get()), sizes, strides),
                marks::safe);
}

/// Whole vectors are quicker, but only a lane that is in use may touch a view that moves.
Expr Widener::lanesFor(ValueRange buffers) {
  return width && llvm::none_of(buffers, [&](Value buffer) { return variance.moves(buffer); })
             ? Expr::index(builder, width)
             : Expr(builder, count);
}

Value Widener::withLanes(Value buffer, Expr lanes) {
  if (variance.varies(buffer) && (!width || variance.moves(buffer) || lanes.constant() == width))
    return get(buffer);
  return viewOf(get(buffer), layoutOf(buffer), lanes, !width);
}

void Widener::emitAllocation(Operation *op) {
  Value buffer = op->getResult(0);
  auto type = cast<MemRefType>(buffer.getType());
  Values dynamic = llvm::map_to_vector(op->getOperands(), [&](Value size) { return get(size); });
  if (isContainer(buffer))
    return made.map(buffer, memref::AllocOp::create(builder, widened(type), dynamic));

  Expr step = Expr::index(builder, width ? width : 1);
  Layout layout{step.integer(0), step.integer(1), {}, {}};
  for (OpFoldResult size : getMixedValues(type.getShape(), dynamic, builder))
    layout.sizes.push_back(Expr::index(builder, size));
  // Each lane's bytes start where an element of any type may.
  if (!width && llvm::any_of(op->getUsers(), llvm::IsaPred<memref::ViewOp>))
    layout.sizes[0] = layout.sizes[0].roundUp(64);
  for (Expr size : llvm::reverse(layout.sizes)) {
    layout.strides.insert(layout.strides.begin(), step);
    step = step * size;
  }
  layout.laneStride = width ? layout.laneStride : step;
  Values sizes(layout.sizes.begin(), layout.sizes.end());
  sizes.insert(width ? sizes.end() : sizes.begin(), lanesFor({}));
  auto all =
      arrays::allocate(builder, sizes, type.getElementType()).getDefiningOp<memref::AllocOp>();
  all->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  if (width)
    all.setAlignment(64);
  made.map(buffer, all);
  copyStrides[buffer] = layout.laneStride;
  layouts.insert({buffer, layout});
}

void Widener::emitView(Operation *op) {
  Value source = op->getOperand(0), view = op->getResult(0), memory = get(source);
  if (!variance.varies(view) || (isContainer(view) && !isa<memref::ViewOp>(op))) {
    Value copy = builder.clone(*op, made)->getResult(0);
    return variance.varies(view) ? copy.setType(widened(cast<MemRefType>(view.getType()))) : void();
  }
  bool isOwn = variance.of(source) == Kind::Varying;
  int64_t scale = isOwn && width ? width : 1;
  auto first = [&](OpFoldResult x) {
    return Expr::index(builder, isa<Value>(x) ? OpFoldResult(get(cast<Value>(x))) : x);
  };
  auto slope = [&](OpFoldResult x) {
    return isa<Value>(x) ? slopeOf(cast<Value>(x)) : Expr::index(builder, 0);
  };
  Expr apart = !isOwn                         ? Expr::index(builder, 0)
               : copyStrides.contains(source) ? Expr(builder, copyStrides[source])
                                              : layoutOf(source).laneStride;
  Layout layout{apart.integer(0), apart, {}, {}};

  if (auto cast = dyn_cast<memref::ReinterpretCastOp>(op)) {
    layout.offset = first(cast.getMixedOffsets()[0]) * scale;
    layout.laneStride = apart + slope(cast.getMixedOffsets()[0]) * scale;
    for (auto [size, stride] : llvm::zip(cast.getMixedSizes(), cast.getMixedStrides())) {
      layout.sizes.push_back(first(size));
      layout.strides.push_back(first(stride) * scale);
    }
  } else if (auto part = dyn_cast<memref::SubViewOp>(op)) {
    Layout whole = layoutOf(source);
    layout = {whole.offset, whole.laneStride, {}, {}};
    for (auto [axis, offset, size, step] :
         llvm::enumerate(part.getMixedOffsets(), part.getMixedSizes(), part.getMixedStrides())) {
      layout.offset = layout.offset + first(offset) * whole.strides[axis];
      layout.laneStride = layout.laneStride + slope(offset) * whole.strides[axis];
      if (part.getDroppedDims()[axis])
        continue;
      layout.sizes.push_back(first(size));
      layout.strides.push_back(first(step) * whole.strides[axis]);
    }
  } else if (auto typed = dyn_cast<memref::ViewOp>(op)) {
    Type element = typed.getType().getElementType();
    OpFoldResult any = apart.integer(boundlessSize).get(), one = builder.getIndexAttr(1);
    Value bytes = marked(memref::ReinterpretCastOp::create(
                             builder, MemRefType::get(ShapedType::kDynamic, builder.getI8Type()),
                             memory, builder.getIndexAttr(0), ArrayRef(any), ArrayRef(one)),
                         marks::safe);
    auto viewAs = [&](MemRefType type, ValueRange sizes) -> Value {
      Value shift = first(typed.getByteShift()) * scale;
      return marked(memref::ViewOp::create(builder, type, bytes, shift, sizes), marks::safe);
    };
    // A descriptor with one more axis is under twice as long, so the lanes' bytes have room for it.
    if (isContainer(view)) {
      Values sizes = llvm::map_to_vector(typed.getSizes(), [&](Value size) { return get(size); });
      return made.map(view, viewAs(widened(typed.getType()), sizes));
    }
    Expr step = apart.integer(scale);
    auto sizes = getMixedValues(typed.getType().getShape(), typed.getSizes(), builder);
    for (OpFoldResult size : llvm::reverse(sizes)) {
      layout.sizes.insert(layout.sizes.begin(), first(size));
      layout.strides.insert(layout.strides.begin(), step);
      step = step * first(size);
    }
    layout.laneStride = apart = width ? apart : apart.quotient(autodiff::storageBytesOf(element));
    memory = viewAs(MemRefType::get(ShapedType::kDynamic, element), mlir::cast<Value>(any));
  } else {
    layout = layoutOf(source);
  }
  made.map(view, viewOf(memory, layout, lanesFor(view), !width));
  copyStrides[view] = apart;
  layouts.insert({view, layout});
}

/// The answers are those for the first lane, as if it had memory of its own.
void Widener::emitQuery(Operation *op) {
  Value source = op->getOperand(0);
  if (isa<memref::ExtractAlignedPointerAsIndexOp>(op) || isContainer(source))
    return void(builder.clone(*op, made));
  Layout layout = layoutOf(source);
  if (auto dim = dyn_cast<memref::DimOp>(op))
    return made.map(dim.getResult(), layout.sizes[*dim.getConstantIndex()].get());
  auto parts = cast<memref::ExtractStridedMetadataOp>(op);
  auto unscaled = [&](Expr number) -> Value {
    bool isScaled = width && variance.of(source) == Kind::Varying;
    return isScaled ? number.ashr(llvm::Log2_64(width)) : number;
  };
  made.map(parts.getOffset(), unscaled(layout.offset));
  for (auto [size, stride, ownSize, ownStride] :
       llvm::zip(parts.getSizes(), parts.getStrides(), layout.sizes, layout.strides)) {
    made.map(size, ownSize.get());
    made.map(stride, unscaled(ownStride));
  }
}

void Widener::emitStructured(linalg::LinalgOp op) {
  Expr lanes = lanesFor(op->getOperands());
  if (isa<linalg::FillOp>(op) && !variance.varies(op->getOperand(0)))
    return void(mlir::clone(builder, op.getOperation(), {},
                            {get(op->getOperand(0)), get(op->getOperand(1))}));

  unsigned loops = op.getNumLoops(), added = width ? loops : 0;
  AffineExpr lane = builder.getAffineDimExpr(added);
  Values inputs, outputs, elements;
  SmallVector<AffineMap> maps;
  auto addNumber = [&](Value number, Value element) {
    Value array = asArray(number);
    Layout layout{lanes.integer(0), lanes.integer(1), {}, {}};
    inputs.push_back(width && lanes.constant() != width ? viewOf(array, layout, lanes, true)
                                                        : array);
    maps.push_back(AffineMap::get(loops + 1, 0, lane));
    elements.push_back(element);
  };
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  for (Value value : captured)
    if (variance.of(value) == Kind::Varying && !isMemRef(value))
      addNumber(value, value);
  for (OpOperand &use : op->getOpOperands()) {
    Value operand = use.get(), element = op.getMatchingBlockArgument(&use);
    if (variance.varies(operand) && !isMemRef(operand)) {
      addNumber(operand, element);
      continue;
    }
    AffineMap map = op.getMatchingIndexingMap(&use);
    map =
        width ? AffineMap::get(loops + 1, 0, map.getResults(), op.getContext()) : map.shiftDims(1);
    bool varies = variance.varies(operand);
    maps.push_back(varies ? map.insertResult(lane, width ? map.getNumResults() : 0) : map);
    (op.isDpsInit(&use) ? outputs : inputs)
        .push_back(varies ? withLanes(operand, lanes) : get(operand));
    elements.push_back(element);
  }
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  iterators.insert(iterators.begin() + added, utils::IteratorType::parallel);

  auto body = [&](OpBuilder &, Location, ValueRange arguments) {
    IRMapping mapping;
    for (auto [element, argument] : llvm::zip(elements, arguments))
      mapping.map(element, element.getType() == argument.getType()
                               ? argument
                               : (Expr(builder, argument) != 0).get());
    Value index = linalg::IndexOp::create(builder, added);
    for (Operation &inner : *op.getBlock())
      cloneForLane(&inner, mapping, index);
    builder.getBlock()->walk([&](linalg::IndexOp other) {
      if (other.getResult() != index && !width)
        other.setDim(other.getDim() + 1);
    });
    if (index.use_empty())
      index.getDefiningOp()->erase();
  };
  auto generic = linalg::GenericOp::create(builder, inputs, outputs, maps, iterators, body);
  for (StringRef mark : {marks::safe, marks::apart, marks::rolled})
    if (op->hasAttr(mark))
      marked(generic, mark);
  // A short window is short no longer, but a version that is seldom run still is.
  if (op->hasAttr(marks::scalar) != op->hasAttr(marks::serial) &&
      (width || op->hasAttr(marks::scalar)))
    marked(generic, op->hasAttr(marks::scalar) ? marks::scalar : marks::serial);
}

void Widener::emitCopy(Operation *op) {
  Expr lanes = lanesFor(op->getOperands());
  Value source = withLanes(op->getOperand(0), lanes), target = withLanes(op->getOperand(1), lanes);
  mlir::clone(builder, op, {}, {source, target});
}

void Widener::emitOnArrays(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return emitStructured(structured);
  if (isa<memref::AllocOp, memref::AllocaOp>(op))
    return emitAllocation(op);
  if (isa<memref::DimOp, memref::ExtractStridedMetadataOp, memref::ExtractAlignedPointerAsIndexOp>(
          op))
    return emitQuery(op);
  if (isView(op))
    return emitView(op);
  if (isa<memref::CopyOp>(op) && !isContainer(op->getOperand(0)))
    return emitCopy(op);

  // What is left repeats itself over leading axes, or else only passes memrefs on.
  Values operands;
  for (Value operand : op->getOperands()) {
    if (isArrayOp(op) && isMemRef(operand))
      operands.push_back(viewOf(get(operand), layoutOf(operand), {builder, count}, true));
    else if (isMemRef(operand) && isa<arith::SelectOp>(op))
      operands.append(passed(operand, op->getResult(0)));
    else if (isa<memref::StoreOp>(op) && operands.empty() && variance.varies(operand))
      operands.append(passed(operand, operand));
    else if (isa<memref::StoreOp>(op) && operands.empty())
      operands.push_back(
          autodiff::placeholder(builder, widened(cast<MemRefType>(operand.getType()))));
    else
      operands.push_back(get(operand));
  }
  bind(op->getResults(),
       mlir::clone(builder, op, typesOf(op->getResults()), operands)->getResults());
}

} // namespace mlirjit::batching
