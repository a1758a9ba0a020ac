#include "transforms/stablehlo/Tensors.h"

#include "support/Marks.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

constexpr int64_t mostSpelledOut = 16;

SmallVector<OpFoldResult> mixed(ValueRange numbers) { return getAsOpFoldResult(numbers); }

SmallVector<OpFoldResult> stridesOr1(Builder &builder, ValueRange strides, size_t rank) {
  return strides.empty() ? SmallVector<OpFoldResult>(rank, builder.getIndexAttr(1))
                         : mixed(strides);
}

RankedTensorType typeFor(ValueRange sizes, Type element) {
  return RankedTensorType::get(decomposeMixedValues(mixed(sizes)).first, element);
}

bool isEmpty(ShapedType type) { return llvm::is_contained(type.getShape(), 0); }

} // namespace

Values asIndices(Builder &builder, ArrayRef<int64_t> numbers) {
  return llvm::map_to_vector(numbers, [&](int64_t n) { return Expr::index(builder, n).get(); });
}

Integers otherAxes(ArrayRef<int64_t> axes, size_t rank) {
  return llvm::filter_to_vector(llvm::seq<int64_t>(rank),
                                [&](int64_t axis) { return !llvm::is_contained(axes, axis); });
}

Axes loopsOf(Builder &builder, ArrayRef<int64_t> numbers) {
  return llvm::map_to_vector(numbers, [&](int64_t loop) { return builder.getAffineDimExpr(loop); });
}

Axes firstLoops(Builder &builder, size_t count) { return loopsOf(builder, otherAxes({}, count)); }

Value empty(Builder &builder, ValueRange sizes, Type element) {
  return tensor::EmptyOp::create(builder, mixed(sizes), element);
}

Value filled(Builder &builder, ValueRange sizes, Value element) {
  return linalg::FillOp::create(builder, element, empty(builder, sizes, element.getType()))
      .getResult(0);
}

Value splat(Builder &builder, ValueRange sizes, Value element) {
  return compute(builder, sizes, element.getType(), {}, [&](ValueRange) { return element; });
}

Value splatElement(Builder &builder, Value tensor) {
  if (!rankOf(tensor))
    return elementAt(builder, tensor);
  if (auto cast = tensor.getDefiningOp<tensor::CastOp>())
    return isa<RankedTensorType>(cast.getSource().getType())
               ? splatElement(builder, cast.getSource())
               : nullptr;
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  if (!op || op->getNumOperands() != 1 || !op.getBody()->without_terminator().empty() ||
      !op.getIndexingMapsArray()[0].isIdentity())
    return nullptr;
  Value element = op.getBody()->getTerminator()->getOperand(0);
  return element.getParentBlock() == op.getBody() ? nullptr : element;
}

Value elementAt(Builder &builder, Value tensor, ValueRange position) {
  if (auto cast = tensor.getDefiningOp<tensor::CastOp>(); cast && isSpelledOut(cast.getSource()))
    tensor = cast.getSource();
  if (Value element = position.empty() ? nullptr : splatElement(builder, tensor))
    return element;
  Value element = builder.createOrFold<tensor::ExtractOp>(tensor, position);
  if (auto read = element.getDefiningOp<tensor::ExtractOp>(); read && read.getTensor() == tensor)
    marked(read, marks::safe);
  return element;
}

bool isSpelledOut(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || !type.hasStaticShape() || isEmpty(type))
    return false;
  return type.getNumElements() == 1 ||
         (type.getNumElements() <= mostSpelledOut && type.getElementType().isIntOrIndex() &&
          (tensor.getDefiningOp<tensor::FromElementsOp>() || matchPattern(tensor, m_Constant())));
}

Values elementsOf(Builder &builder, Value tensor) {
  Values elements;
  ShapedType type = typeOf(tensor);
  for (int64_t i = 0; i < type.getNumElements(); ++i)
    elements.push_back(elementAt(
        builder, tensor, asIndices(builder, delinearize(i, computeStrides(type.getShape())))));
  return elements;
}

Value tensorOf(Builder &builder, ArrayRef<int64_t> shape, ValueRange elements) {
  return tensor::FromElementsOp::create(
      builder, RankedTensorType::get(shape, elements[0].getType()), elements);
}

Values generic(Builder &builder, size_t loops, ArrayRef<Indexed> inputs, ValueRange outputs,
               const Axes &outputAxes, function_ref<Values(ValueRange)> body) {
  // Upstream's verifier misjudges the bounds of a window in loops that do not run.
  auto stopsLoop = [](const Indexed &input) {
    return llvm::any_of(llvm::zip(input.axes, typeOf(input.tensor).getShape()), [](auto axis) {
      return isa<AffineDimExpr>(std::get<0>(axis)) && !std::get<1>(axis);
    });
  };
  if (isEmpty(typeOf(outputs[0])) || llvm::any_of(inputs, stopsLoop))
    return outputs;
  Values tensors;
  SmallVector<AffineMap> maps;
  for (const Indexed &input : inputs) {
    tensors.push_back(input.tensor);
    maps.push_back(AffineMap::get(loops, 0, input.axes, builder.getContext()));
  }
  maps.append(outputs.size(), AffineMap::get(loops, 0, outputAxes, builder.getContext()));
  auto iterators = llvm::map_to_vector(llvm::seq<unsigned>(loops), [&](unsigned loop) {
    return maps.back().isFunctionOfDim(loop) ? utils::IteratorType::parallel
                                             : utils::IteratorType::reduction;
  });
  auto op =
      linalg::GenericOp::create(builder, outputs.getTypes(), tensors, outputs, maps, iterators);
  auto elements = llvm::map_to_vector(op->getOperands(), elementOf);
  OpBuilder::InsertionGuard guard(builder);
  Block *block =
      builder.createBlock(&op.getRegion(), {}, elements, SmallVector(elements.size(), op.getLoc()));
  linalg::YieldOp::create(builder, body(block->getArguments()));
  return op.getResults();
}

Value compute(Builder &builder, ValueRange sizes, Type element, ArrayRef<Indexed> inputs,
              function_ref<Value(ValueRange)> body) {
  if (sizes.empty() && llvm::all_of(inputs, [](const Indexed &x) { return x.axes.empty(); }))
    return tensorOf(builder, {}, body(llvm::map_to_vector(inputs, [&](const Indexed &input) {
                      return elementAt(builder, input.tensor);
                    })));
  return generic(builder, sizes.size(), inputs, empty(builder, sizes, element),
                 firstLoops(builder, sizes.size()),
                 [&](ValueRange elements) { return Values{body(elements.drop_back())}; })[0];
}

Value mapElements(Builder &builder, ValueRange inputs, Type element,
                  function_ref<Value(ValueRange)> body) {
  Value widest = *llvm::max_element(inputs, [](Value a, Value b) { return rankOf(a) < rankOf(b); });
  if (ShapedType type = typeOf(widest); llvm::all_of(inputs, isSpelledOut)) {
    Values results;
    auto all = llvm::map_to_vector(inputs, [&](Value input) { return elementsOf(builder, input); });
    for (int64_t i = 0; i < type.getNumElements(); ++i)
      results.push_back(
          body(llvm::map_to_vector(all, [&](Values &own) { return own[i % own.size()]; })));
    return tensorOf(builder, type.getShape(), results);
  }
  Values known;
  SmallVector<Indexed> read;
  for (Value input : inputs)
    if (!known.emplace_back(splatElement(builder, input)))
      read.push_back({input, firstLoops(builder, rankOf(input))});
  if (read.empty())
    return splat(builder, sizesOf(builder, widest), body(known));
  return compute(
      builder, sizesOf(builder, read[0].tensor), element, read, [&](ValueRange elements) {
        auto next = elements.begin();
        return body(llvm::map_to_vector(known, [&](Value x) { return x ? x : *next++; }));
      });
}

Value narrowed(Builder &builder, Value tensor, Type element) {
  if (elementOf(tensor) == element)
    return tensor;
  return mapElements(builder, tensor, element,
                     [&](ValueRange x) { return Expr(builder, x[0]).cast(element); });
}

Expr loopIndex(Builder &builder, int64_t loop) {
  return {builder, linalg::IndexOp::create(builder, loop)};
}

Value transpose(Builder &builder, Value tensor, ArrayRef<int64_t> order) {
  if (isIdentityPermutation(order))
    return tensor;
  return compute(builder, picked(sizesOf(builder, tensor), order), elementOf(tensor),
                 {{tensor, loopsOf(builder, invertPermutationVector(order))}},
                 [](ValueRange x) { return x[0]; });
}

Value reverse(Builder &builder, Value tensor, ArrayRef<int64_t> axes) {
  if (axes.empty())
    return tensor;
  Values sizes = sizesOf(builder, tensor);
  return compute(builder, sizes, elementOf(tensor), {}, [&](ValueRange) {
    Values position;
    for (auto [axis, size] : llvm::enumerate(sizes)) {
      Expr index = loopIndex(builder, axis);
      position.push_back(llvm::is_contained(axes, int64_t(axis)) ? Expr(builder, size) - 1 - index
                                                                 : index);
    }
    return elementAt(builder, tensor, position);
  });
}

Value reshape(Builder &builder, Value tensor, ValueRange sizes) {
  RankedTensorType to = typeFor(sizes, elementOf(tensor));
  ShapedType from = typeOf(tensor);
  if (isEmpty(to) || isEmpty(from))
    return empty(builder, sizes, to.getElementType());
  if (Value element = splatElement(builder, tensor))
    return to.hasStaticShape() && to.getNumElements() == 1
               ? tensorOf(builder, to.getShape(), element)
               : splat(builder, sizes, element);
  if (!to.getRank())
    return tensorOf(builder, {},
                    elementAt(builder, tensor, asIndices(builder, Integers(from.getRank()))));
  if (to.hasStaticShape() && from.hasStaticShape()) {
    if (from == to)
      return tensor;
    if (isSpelledOut(tensor))
      return tensorOf(builder, to.getShape(), elementsOf(builder, tensor));
    if (auto groups = getReassociationIndicesForReshape(from, to))
      return from.getRank() > to.getRank()
                 ? Value(tensor::CollapseShapeOp::create(builder, to, tensor, *groups))
                 : Value(tensor::ExpandShapeOp::create(builder, to, tensor, *groups));
  }
  auto oneGroup = [](size_t rank) {
    return SmallVector<ReassociationIndices>{llvm::to_vector<2>(llvm::seq<int64_t>(rank))};
  };
  if (from.getRank() > 1)
    tensor = tensor::CollapseShapeOp::create(builder, tensor, oneGroup(from.getRank()));
  int64_t count = to.hasStaticShape() ? to.getNumElements() : ShapedType::kDynamic;
  tensor = builder.createOrFold<tensor::CastOp>(to.clone(count), tensor);
  return to.getRank() == 1 ? tensor
                           : tensor::ExpandShapeOp::create(builder, to, tensor,
                                                           oneGroup(to.getRank()), mixed(sizes));
}

Value slice(Builder &builder, Value tensor, ValueRange starts, ValueRange sizes,
            ValueRange strides) {
  RankedTensorType type = typeFor(sizes, elementOf(tensor));
  if (isEmpty(type))
    return empty(builder, sizes, type.getElementType());
  if (type.hasStaticShape() && type.getNumElements() == 1)
    return tensorOf(builder, type.getShape(), elementAt(builder, tensor, starts));
  if (Value element = splatElement(builder, tensor))
    return splat(builder, sizes, element);
  return builder.createOrFold<tensor::ExtractSliceOp>(tensor, mixed(starts), mixed(sizes),
                                                      stridesOr1(builder, strides, sizes.size()));
}

Value insertSlice(Builder &builder, Value part, Value whole, ValueRange starts,
                  ValueRange strides) {
  ShapedType type = typeOf(part);
  if (isEmpty(type))
    return whole;
  if (type.hasStaticShape() && type.getNumElements() == 1)
    return marked(tensor::InsertOp::create(builder, elementsOf(builder, part)[0], whole, starts),
                  marks::safe);
  return tensor::InsertSliceOp::create(builder, part, whole, mixed(starts),
                                       tensor::getMixedSizes(builder, builder.getLoc(), part),
                                       stridesOr1(builder, strides, starts.size()));
}

Expr Padding::lengthOf(Expr size, size_t axis, Builder &builder) const {
  Expr step(builder, steps[axis]);
  return size + (size - 1).max(0) * (step - 1) + Expr(builder, low[axis]) +
         Expr(builder, high[axis]);
}

Value pad(Builder &builder, Value tensor, Value element, const Padding &padding) {
  if (llvm::all_of(joined(padding.low, padding.high), isZeroInteger) &&
      llvm::all_of(padding.steps, isOneInteger))
    return tensor;
  Values lengths, skipped, kept, starts;
  for (auto [axis, size] : llvm::enumerate(sizesOf(builder, tensor))) {
    Expr count(builder, size), low(builder, padding.low[axis]), step(builder, padding.steps[axis]);
    Expr length = padding.lengthOf(count, axis, builder).max(0);
    // The elements from `first` to `end` are those that land inside.
    Expr first = (low.integer(0) - low).max(0).ceilDiv(step).min(count);
    Expr end = isZeroInteger(padding.high[axis]) || getConstantIntValue(padding.high[axis]) > 0
                   ? count
                   : (length - low).max(0).ceilDiv(step).min(count).max(first);
    lengths.push_back(length), skipped.push_back(first), kept.push_back(end - first);
    starts.push_back((low + first * step).max(0));
  }
  bool isCut = !llvm::all_of(joined(padding.low, padding.high),
                             [](Value x) { return getConstantIntValue(x) >= 0; });
  return insertSlice(builder, isCut ? slice(builder, tensor, skipped, kept) : tensor,
                     filled(builder, lengths, element), starts, padding.steps);
}

Value bufferOf(Builder &builder, Value tensor) {
  Value buffer = arrays::allocateLike(builder, tensor);
  materialize(builder, tensor, buffer);
  return buffer;
}

} // namespace mlirjit::stablehlo
