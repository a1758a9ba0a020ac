// Constants, and ops that rearrange elements by their positions.
#include "transforms/stablehlo/Op.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

/// The result's sizes: those in the last operand of a dynamic op, or else those of its type.
Values wantedSizes(Op &op) {
  if (!op.name.starts_with("dynamic_"))
    return op.resultSizes();
  auto type =
      op.source->getNumResults() ? dyn_cast<ShapedType>(op.source->getResultTypes()[0]) : nullptr;
  if (!op.needs(bool(type), "a tensor for a result"))
    return {};
  Values sizes = op.indicesIn(op.operands.size() - 1, type.getRank());
  for (auto [size, fixed] : llvm::zip(sizes, type.getShape())) {
    Expr given(op.builder, size);
    op.needs(ShapedType::isStatic(fixed) ? given == fixed : given >= 0,
             "sizes that suit its result's type");
    size = ShapedType::isStatic(fixed) ? given.integer(fixed) : given;
  }
  return sizes;
}

Values lowerConstant(Op &op) {
  auto value = dyn_cast_or_null<ElementsAttr>(op.attribute("value"));
  if (!op.needs(value && isa<RankedTensorType>(value.getType()) &&
                    value.getShapedType().hasStaticShape(),
                "a tensor as its `value`"))
    return {};
  auto type = cast<ShapedType>(flatTypes(value.getType())[0]);
  if (auto dense = dyn_cast<DenseElementsAttr>(value); dense && type != value.getType())
    value = dense.bitcast(type.getElementType());
  else if (auto blob = dyn_cast<DenseResourceElementsAttr>(value))
    value = DenseResourceElementsAttr::get(type, blob.getRawHandle());
  if (!op.needs(value.getType() == type && type.getElementType() == op.resultElement() &&
                    !isa<DenseStringElementsAttr>(value),
                "a `value` of its result's type"))
    return {};
  Values sizes = asIndices(op.builder, type.getShape());
  if (!type.getNumElements())
    return {empty(op.builder, sizes, type.getElementType())};
  Value tensor = arith::ConstantOp::create(op.builder, value);
  if (!isa<SplatElementsAttr>(value) || type.getNumElements() == 1)
    return {tensor};
  return {splat(op.builder, sizes,
                elementAt(op.builder, tensor, asIndices(op.builder, Integers(sizes.size()))))};
}

Values lowerIota(Op &op) {
  Values sizes = wantedSizes(op);
  int64_t axis = op.integer("iota_dimension");
  Type element = op.resultElement();
  if (!op.needsAxes(axis, sizes.size()))
    return {};
  return {compute(op.builder, sizes, element, {}, [&](ValueRange) {
    return convert(op.builder, loopIndex(op.builder, axis), false, element, false);
  })};
}

Values broadcast(Op &op, const Values &sizes, ArrayRef<int64_t> axes) {
  Builder &builder = op.builder;
  Value source = op.operands[0];
  if (!op.needsAxes(axes, sizes.size()))
    return {};
  Values own = sizesOf(builder, source);
  // In JAX's programs a size is 1 only if its type says so.
  Integers plain = op.lowering.module->hasAttr("jax.uses_shape_polymorphism") ||
                           op.name != "dynamic_broadcast_in_dim"
                       ? otherAxes({}, own.size())
                       : op.integers("known_nonexpanding_dimensions");
  Axes read = loopsOf(builder, axes);
  bool isUncertain = false;
  for (auto [axis, size] : llvm::enumerate(own)) {
    Expr length(builder, size), wanted(builder, sizes[axes[axis]]);
    if (isOneInteger(size) && wanted.constant() != 1)
      read[axis] = builder.getAffineConstantExpr(0);
    else if (!length.constant() && !llvm::is_contained(plain, int64_t(axis)))
      isUncertain = op.needs((length == wanted) | (length == 1), "sizes that can be broadcast");
    else
      op.needs(length == wanted, "sizes that can be broadcast");
  }
  if (op.hasFailed())
    return {};
  if (isSpelledOut(source) && llvm::all_of(sizes, isOneInteger))
    return {reshape(builder, source, sizes)};
  if (Value element = llvm::all_of(own, isOneInteger) ? elementsOf(builder, source)[0]
                                                      : splatElement(builder, source))
    return {splat(builder, sizes, element)};
  if (!isUncertain)
    return {compute(builder, sizes, elementOf(source), {{source, read}},
                    [](ValueRange x) { return x[0]; })};
  return {compute(builder, sizes, elementOf(source), {}, [&](ValueRange) {
    return elementAt(builder, source,
                     llvm::map_to_vector(llvm::seq(own.size()), [&](size_t axis) -> Value {
                       return loopIndex(builder, axes[axis]).min(Expr(builder, own[axis]) - 1);
                     }));
  })};
}

Values lowerBroadcastInDim(Op &op) {
  return broadcast(op, wantedSizes(op),
                   op.integers("broadcast_dimensions", rankOf(op.operands[0])));
}

Values lowerBroadcast(Op &op) {
  Integers added = op.integers("broadcast_sizes");
  op.needs(llvm::all_of(added, [](int64_t size) { return size >= 0; }),
           "sizes that are not negative");
  Values sizes = joined(asIndices(op.builder, added), sizesOf(op.builder, op.operands[0]));
  return broadcast(op, sizes, llvm::to_vector(llvm::seq<int64_t>(added.size(), sizes.size())));
}

Values lowerReshape(Op &op) {
  Values sizes = wantedSizes(op);
  Expr count = countOf(op.builder, sizesOf(op.builder, op.operands[0]));
  if (!op.needs(count == countOf(op.builder, sizes), "a result with as many elements"))
    return {};
  return {reshape(op.builder, op.operands[0], sizes)};
}

Values lowerTranspose(Op &op) {
  Integers order = op.integers("permutation", rankOf(op.operands[0]));
  return op.needsAxes(order, order.size()) ? Values{transpose(op.builder, op.operands[0], order)}
                                           : Values();
}

Values lowerReverse(Op &op) {
  Integers axes = op.integers("dimensions");
  return op.needsAxes(axes, rankOf(op.operands[0]))
             ? Values{reverse(op.builder, op.operands[0], axes)}
             : Values();
}

Values lowerSlice(Op &op) {
  Builder &builder = op.builder;
  size_t rank = rankOf(op.operands[0]);
  auto read = [&](StringRef key, size_t operand) {
    return op.operands.size() > 1 ? op.indicesIn(operand, rank) : op.indices(key, rank);
  };
  Values starts = read("start_indices", 1), limits = read("limit_indices", 2),
         strides = read("strides", 3), sizes;
  for (auto [axis, size] : llvm::enumerate(sizesOf(builder, op.operands[0]))) {
    Expr start(builder, starts[axis]), limit(builder, limits[axis]), stride(builder, strides[axis]);
    if (!op.needs((start >= 0) & (start <= limit) & (limit <= Expr(builder, size)) & (stride > 0),
                  "ranges within its operand, and positive strides"))
      return {};
    sizes.push_back((limit - start).ceilDiv(stride));
  }
  return {slice(builder, op.operands[0], starts, sizes, strides)};
}

/// The last operands, each moved to where a part of these sizes fits.
Values clampedStarts(Op &op, size_t first, ValueRange sizes) {
  Values starts;
  if (!op.needs(op.operands.size() == first + sizes.size() &&
                    sizes.size() == rankOf(op.operands[0]),
                "a start and a size for each axis"))
    return {};
  for (auto [axis, size] : llvm::enumerate(sizes)) {
    Expr length(op.builder, size), room = Expr::dim(op.builder, op.operands[0], axis) - length;
    op.needs((length >= 0) & (room >= 0), "a part that fits in its operand");
    Expr start(op.builder, op.indicesIn(first + axis, 1)[0]);
    starts.push_back(room.constant() == 0 ? room : start.max(0).min(room));
  }
  return starts;
}

Values lowerDynamicSlice(Op &op) {
  Values sizes = op.indices("slice_sizes", rankOf(op.operands[0])),
         starts = clampedStarts(op, 1, sizes);
  return op.hasFailed() ? Values() : Values{slice(op.builder, op.operands[0], starts, sizes)};
}

Values lowerDynamicUpdateSlice(Op &op) {
  Values starts = clampedStarts(op, 2, sizesOf(op.builder, op.operands[1]));
  if (!op.needsOneElementType(ValueRange(op.operands).take_front(2)))
    return {};
  return {starts.empty() ? op.operands[1]
                         : insertSlice(op.builder, op.operands[1], op.operands[0], starts)};
}

Values lowerConcatenate(Op &op) {
  Builder &builder = op.builder;
  int64_t axis = op.integer("dimension");
  size_t rank = rankOf(op.operands[0]);
  if (!op.needsAxes(axis, rank) || !op.needsOneElementType(op.operands) ||
      !op.needs(llvm::all_equal(llvm::map_range(op.operands, rankOf)), "operands of one rank"))
    return {};
  Values sizes = sizesOf(builder, op.operands[0]), offsets;
  Integers others = otherAxes(axis, rank);
  Expr length = Expr::index(builder, 0);
  for (Value part : op.operands) {
    if (!op.needsSameSizes(picked(sizes, others), picked(sizesOf(builder, part), others)))
      return {};
    offsets.push_back(length);
    length = length + Expr::dim(builder, part, axis);
  }
  sizes[axis] = length;
  if (axis == 0 && llvm::all_of(op.operands, isSpelledOut)) {
    Values elements;
    for (Value part : op.operands)
      elements.append(elementsOf(builder, part));
    return {tensorOf(builder, *getConstantIntValues(getAsOpFoldResult(sizes)), elements)};
  }
  Value whole = empty(builder, sizes, elementOf(op.operands[0]));
  Values starts = asIndices(builder, Integers(rank));
  for (auto [part, offset] : llvm::zip(op.operands, offsets)) {
    starts[axis] = offset;
    whole = insertSlice(builder, part, whole, starts);
  }
  return {whole};
}

Values lowerPad(Op &op) {
  Builder &builder = op.builder;
  size_t rank = rankOf(op.operands[0]);
  auto read = [&](StringRef key, size_t operand) {
    return op.operands.size() > 2 ? op.indicesIn(operand, rank) : op.indices(key, rank);
  };
  Padding padding{read("edge_padding_low", 2), read("edge_padding_high", 3),
                  read("interior_padding", 4)};
  for (auto [axis, step] : llvm::enumerate(padding.steps)) {
    step = Expr(builder, step) + 1;
    op.needs((Expr(builder, step) > 0) &
                 (padding.lengthOf(Expr::dim(builder, op.operands[0], axis), axis, builder) >= 0),
             "padding that leaves no negative size");
  }
  op.needsOneElementType(ValueRange(op.operands).take_front(2));
  if (!op.needs(!rankOf(op.operands[1]), "one number to pad with"))
    return {};
  return {pad(builder, op.operands[0], elementAt(builder, op.operands[1]), padding)};
}

Values lowerGetDimensionSize(Op &op) {
  int64_t axis = op.integer("dimension");
  if (!op.needsAxes(axis, rankOf(op.operands[0])))
    return {};
  Expr size = Expr::dim(op.builder, op.operands[0], axis);
  op.needs(size <= INT32_MAX, "a size that fits in 32 bits");
  return {tensorOf(op.builder, {}, size.cast(op.builder.getI32Type()).get())};
}

/// An axis that grows gets zeros.
Values lowerSetDimensionSize(Op &op) {
  Builder &builder = op.builder;
  Value source = op.operands[0];
  int64_t axis = op.integer("dimension");
  Expr size(builder, op.indicesIn(1, 1)[0]);
  if (!op.needsAxes(axis, rankOf(source)) || !op.needs(size >= 0, "a size that is not negative"))
    return {};
  Values none = asIndices(builder, Integers(rankOf(source)));
  Padding padding{none, none, asIndices(builder, Integers(none.size(), 1))};
  padding.high[axis] = size - Expr::dim(builder, source, axis);
  return {pad(builder, source, constant(builder, elementOf(source), 0), padding)};
}

} // namespace

ArrayRef<Rule> shapeRules() {
  static constexpr Rule rules[] = {
      {"constant", lowerConstant, 0},
      {"chlo.constant", lowerConstant, 0},
      {"iota", lowerIota, 0},
      {"dynamic_iota", lowerIota, 1},
      {"broadcast", lowerBroadcast, 1},
      {"broadcast_in_dim", lowerBroadcastInDim, 1},
      {"dynamic_broadcast_in_dim", lowerBroadcastInDim, 2},
      {"reshape", lowerReshape, 1},
      {"dynamic_reshape", lowerReshape, 2},
      {"transpose", lowerTranspose, 1},
      {"reverse", lowerReverse, 1},
      {"slice", lowerSlice, 1},
      {"real_dynamic_slice", lowerSlice, 4},
      {"dynamic_slice", lowerDynamicSlice, 1, true},
      {"dynamic_update_slice", lowerDynamicUpdateSlice, 2, true},
      {"concatenate", lowerConcatenate, 1, true},
      {"pad", lowerPad, 2},
      {"dynamic_pad", lowerPad, 5},
      {"get_dimension_size", lowerGetDimensionSize, 1},
      {"set_dimension_size", lowerSetDimensionSize, 2},
  };
  return rules;
}

} // namespace mlirjit::stablehlo
