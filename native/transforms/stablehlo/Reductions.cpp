// Reductions over axes and over windows, and what is made of them.
#include "transforms/stablehlo/Windows.h"

#include "support/Walk.h"
#include "transforms/arrays/Matrices.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

/// The first operands of a reduction: tensors of one shape, and then an initial value for each.
struct Reduced {
  Reduced(Op &op, size_t count)
      : op(op), body(op.body()), sizes(sizesOf(op.builder, op.operands[0])) {
    for (size_t i = 0; i < count; ++i) {
      op.needsSameSizes(sizesOf(op.builder, op.operands[i]), sizes);
      if (!op.needs(!rankOf(op.operands[count + i]), "one number as each initial value"))
        return;
      // The result may be of a wider type.
      Type element = op.resultElement(i);
      auto widen = [&](ValueRange x) {
        return convert(op.builder, x[0], op.isUnsigned(i), element, op.givesUnsigned(i));
      };
      inputs.push_back(elementOf(op.operands[i]) == element
                           ? op.operands[i]
                           : mapElements(op.builder, op.operands[i], element, widen));
      initial.push_back(widen(elementAt(op.builder, op.operands[count + i])));
    }
  }

  /// The one op of a body that only adds or multiplies floats. Otherwise it is empty.
  StringRef plainOp() const {
    Operation &only = body->front();
    bool isPlain =
        inputs.size() == 1 && kindOf(initial[0].getType()) == Real && llvm::hasNItems(*body, 2) &&
        llvm::equal(only.getOperands(), body->getArguments()) && only.getNumOperands() == 2 &&
        llvm::equal(only.getResults(), body->back().getOperands()) &&
        (isNamed(&only, "stablehlo.add") || isNamed(&only, "stablehlo.multiply"));
    return isPlain ? only.getName().stripDialect() : "";
  }

  /// A plain total is carried in at least `bits`, since in a narrow type it would stop growing.
  Values startIn(unsigned bits) const {
    if (plainOp().empty() || initial[0].getType().getIntOrFloatBitWidth() >= bits)
      return initial;
    return {Expr(op.builder, initial[0])
                .cast(bits > 32 ? Type(op.builder.getF64Type()) : op.builder.getF32Type())};
  }

  Values combine(ValueRange totals, ValueRange elements) const {
    if (Type wide = totals[0].getType(); wide != elements[0].getType())
      return {apply(op.builder, plainOp(), {totals[0], Expr(op.builder, elements[0]).cast(wide)})};
    return op.callOnElements(*body, joined(Values(totals), elements), totals.getTypes());
  }

  /// `read` has each input, and perhaps a tensor that only gives the window its sizes.
  Values over(size_t loops, ArrayRef<Indexed> read, ValueRange counts, const Axes &kept) const {
    Values totals =
        llvm::map_to_vector(startIn(16), [&](Value x) { return filled(op.builder, counts, x); });
    totals = generic(op.builder, loops, read, totals, kept, [&](ValueRange x) {
      return combine(x.take_back(inputs.size()), x.take_front(inputs.size()));
    });
    totals[0] = narrowed(op.builder, totals[0], initial[0].getType());
    return totals;
  }

  Op &op;
  Block *body;
  Values sizes, inputs, initial;
};

Values lowerReduce(Op &op) {
  Reduced reduced(op, op.operands.size() / 2);
  size_t rank = reduced.sizes.size();
  Integers axes = op.integers("dimensions"), kept = otherAxes(axes, rank);
  if (!op.needsAxes(axes, rank))
    return {};
  auto read = llvm::map_to_vector(
      reduced.inputs, [&](Value x) { return Indexed{x, firstLoops(op.builder, rank)}; });
  return reduced.over(rank, read, picked(reduced.sizes, kept), loopsOf(op.builder, kept));
}

Values scan(const Reduced &reduced, int64_t axis, bool isBackward) {
  Builder &builder = reduced.op.builder;
  Values buffers = llvm::map_to_vector(reduced.inputs,
                                       [&](Value x) { return arrays::allocateLike(builder, x); });
  arrays::forEachLine(builder, buffers[0], axis, [&](const arrays::Line &line) {
    arrays::fold(
        builder, line.length.integer(0), line.length, reduced.startIn(64),
        [&](Expr i, ValueRange totals) {
          Values position = line.at(isBackward ? line.length - 1 - i : i);
          Values next =
              reduced.combine(totals, llvm::map_to_vector(reduced.inputs, [&](Value input) {
                                return elementAt(builder, input, position);
                              }));
          for (auto [total, buffer] : llvm::zip(next, buffers))
            arrays::store(builder, convert(builder, total, false, elementOf(buffer), false), buffer,
                          position);
          return next;
        });
  });
  return llvm::map_to_vector(buffers, [&](Value buffer) { return release(builder, buffer); });
}

Values pool(const Reduced &reduced, const SlidingWindow &window) {
  Builder &builder = reduced.op.builder;
  size_t rank = reduced.sizes.size();
  Values counts, taps;
  Axes axes, tapLoops;
  for (size_t axis = 0; axis < rank; ++axis) {
    counts.push_back(window.countAlong(builder, axis, reduced.sizes[axis]));
    axes.push_back(builder.getAffineDimExpr(axis) * window.strides[axis]);
    if (isOneInteger(window.sizes[axis]))
      continue;
    tapLoops.push_back(builder.getAffineDimExpr(rank + taps.size()));
    axes.back() = axes.back() + tapLoops.back() * window.dilations[axis];
    taps.push_back(window.sizes[axis]);
  }
  SmallVector<Indexed> read;
  for (auto [input, initial] : llvm::zip(reduced.inputs, reduced.initial))
    read.push_back({pad(builder, input, initial, window.padding), axes});
  read.push_back({empty(builder, taps, elementOf(reduced.inputs[0])), tapLoops});
  return reduced.over(rank + taps.size(), read, counts, firstLoops(builder, rank));
}

Integers constantsIn(Op &op, size_t operand, size_t count) {
  auto known = getConstantIntValues(getAsOpFoldResult(op.indicesIn(operand, count)));
  auto isModest = [](int64_t x) { return x <= INT32_MAX; };
  return op.needs(known && llvm::all_of(*known, isModest), "constant strides and dilations")
             ? *known
             : Integers(count, 1);
}

SlidingWindow readWindow(Op &op, size_t rank) {
  if (!op.name.starts_with("@"))
    return {op,
            op.indices("window_dimensions", rank),
            op.integers("window_strides", rank, 1),
            op.integers("window_dilations", rank, 1),
            op.integers("base_dilations", rank, 1),
            op.indices("padding", 2 * rank, 0)};
  size_t first = op.operands.size() - 5;
  return {op,
          op.indicesIn(first, rank),
          constantsIn(op, first + 1, rank),
          constantsIn(op, first + 3, rank),
          constantsIn(op, first + 2, rank),
          op.indicesIn(first + 4, 2 * rank)};
}

Values lowerReduceWindow(Op &op) {
  Builder &builder = op.builder;
  Reduced reduced(op, (op.operands.size() - 5 * op.name.starts_with("@")) / 2);
  size_t rank = reduced.sizes.size();
  SlidingWindow window = readWindow(op, rank);
  Integers moving;
  for (auto [axis, size] : llvm::enumerate(window.sizes)) {
    op.needs(Expr(builder, size) > 0, "a window of positive sizes");
    if (!isOneInteger(size) || !isZeroInteger(window.padding.low[axis]) ||
        !isZeroInteger(window.padding.high[axis]))
      moving.push_back(axis);
  }
  if (op.hasFailed())
    return {};
  if (moving.size() != 1 || !llvm::all_of(window.padding.steps, isOneInteger) ||
      !llvm::all_of(joined(window.strides, window.dilations), [](int64_t x) { return x == 1; }))
    return pool(reduced, window);
  // A running total is written as a window that is as long as its axis, and padded at one end.
  int64_t axis = moving[0];
  bool isBackward = isZeroInteger(window.padding.low[axis]);
  Expr length(builder, reduced.sizes[axis]), low(builder, window.padding.low[axis]),
      high(builder, window.padding.high[axis]);
  Expr isScan = (Expr(builder, window.sizes[axis]) == length) &
                ((isBackward ? high : low) == length - 1) & ((isBackward ? low : high) == 0);
  auto loosened = [&](Values tensors) {
    for (Value &tensor : isScan.constant() ? MutableArrayRef<Value>() : MutableArrayRef(tensors))
      tensor = builder.createOrFold<tensor::CastOp>(
          typeOf(tensor).clone(Integers(rank, ShapedType::kDynamic)), tensor);
    return tensors;
  };
  return choose(
      builder, isScan, [&] { return loosened(scan(reduced, axis, isBackward)); },
      [&] { return loosened(pool(reduced, window)); });
}

/// Adds each element of the source at the place that its window selects, as a pooling's adjoint.
Values lowerSelectAndScatter(Op &op) {
  Builder &builder = op.builder;
  Value array = op.operands[0], source = op.operands[1];
  size_t rank = rankOf(array);
  SlidingWindow window = readWindow(op, rank);
  Block *prefers = op.body(0), *adds = op.body(1);
  op.needs(llvm::all_of(window.sizes, [](Value size) { return getConstantIntValue(size) > 0; }),
           "a window of positive sizes");
  if (!op.needs(!rankOf(op.operands[2]), "one number as its initial value") ||
      !op.needsOneElementType(op.operands))
    return {};
  Values sizes = sizesOf(builder, array), counts;
  Integers apart, sliding;
  for (size_t axis = 0; axis < rank; ++axis) {
    counts.push_back(window.countAlong(builder, axis, sizes[axis]));
    bool isApart = isOneInteger(window.sizes[axis]) && sliding.empty();
    (isApart ? apart : sliding).push_back(axis);
  }
  if (!op.needsSameSizes(sizesOf(builder, source), counts))
    return {};
  Value result = bufferOf(builder, splat(builder, sizes, elementAt(builder, op.operands[2])));
  if (llvm::any_of(joined(sizes, counts), isZeroInteger))
    return {release(builder, result)};

  // The state is whether there is a choice yet, its value, and its position.
  std::function<Values(ValueRange, Values, Expr, ValueRange)> search;
  search = [&](ValueRange at, Values position, Expr isInside, ValueRange state) -> Values {
    if (size_t axis = position.size(); axis < rank) {
      auto step = [&](Expr tap, ValueRange carried) {
        Expr index = Expr(builder, at[axis]) * window.strides[axis] + tap -
                     Expr(builder, window.padding.low[axis]);
        bool isPadded =
            !isZeroInteger(window.padding.low[axis]) || !isZeroInteger(window.padding.high[axis]);
        Expr exists = isPadded ? index.below({builder, sizes[axis]}) : Expr::boolean(builder, true);
        return search(at, joined(position, Values{exists.select(index, index.integer(0))}),
                      isInside & exists, carried);
      };
      Expr zero = Expr::index(builder, 0);
      return isOneInteger(window.sizes[axis])
                 ? step(zero, state)
                 : arrays::fold(builder, zero, {builder, window.sizes[axis]}, state, step);
    }
    Value element = elementAt(builder, array, position);
    Expr keeps(builder, op.callOnElements(*prefers, {state[1], element}, builder.getI1Type())[0]);
    Expr takes = isInside & !(Expr(builder, state[0]) & keeps);
    Values next = joined(Values{takes, element}, position);
    for (auto [value, old] : llvm::zip(next, state))
      value = takes.select({builder, value}, {builder, old});
    return next;
  };
  for (Value size : sizes)
    op.needs((Expr(builder, size) > 0) | (countOf(builder, counts) == 0),
             "an operand that is not empty");
  arrays::forEachInParallel(builder, picked(counts, apart), [&](ValueRange outer) {
    arrays::forEachInOrder(builder, picked(counts, sliding), [&](ValueRange inner) {
      Values at = joined(Values(outer), inner);
      Values none{Expr::boolean(builder, false), constant(builder, elementOf(array), 0)};
      Values chosen = search(at, {}, Expr::boolean(builder, true),
                             joined(none, asIndices(builder, Integers(rank))));
      branch(builder, {builder, chosen[0]}, [&] {
        ValueRange position = ValueRange(chosen).drop_front(2);
        Values terms{arrays::load(builder, result, position), elementAt(builder, source, at)};
        arrays::store(builder, op.callOnElements(*adds, terms, elementOf(array))[0], result,
                      position);
      });
    });
  });
  return {release(builder, result)};
}

/// Each method's lambda takes an element of each tensor, which has all axes or only the features'.
struct BatchNorm {
  explicit BatchNorm(Op &op)
      : builder(op.builder), sizes(sizesOf(builder, op.operands[0])),
        axis(op.integer("feature_index")) {
    auto given = dyn_cast_or_null<FloatAttr>(op.attribute("epsilon"));
    op.needsOneElementType(op.operands);
    if (!op.needs(given && kindOf(element = elementOf(op.operands[0])) == Real,
                  "floats, and an `epsilon`") ||
        !op.needsAxes(axis, sizes.size()))
      return;
    epsilon = given.getValueAsDouble();
    wide = element.isF64() ? element : builder.getF32Type();
    for (auto [i, operand] : llvm::enumerate(op.operands))
      op.needsSameSizes(sizesOf(builder, operand),
                        !i || (i == 4 && op.name.ends_with("grad")) ? sizes : Values{sizes[axis]});
  }

  using Formula = function_ref<Expr(ArrayRef<Expr>)>;

  SmallVector<Indexed> indexed(ValueRange tensors) const {
    return llvm::map_to_vector(tensors, [&](Value x) {
      return Indexed{x,
                     rankOf(x) == 1 ? loopsOf(builder, axis) : firstLoops(builder, sizes.size())};
    });
  }
  Expr evaluate(Formula formula, ValueRange elements) const {
    return formula(
        llvm::map_to_vector(elements, [&](Value x) { return Expr(builder, x).cast(wide); }));
  }
  Value each(ValueRange tensors, Formula formula) const {
    return compute(builder, sizes, element, indexed(tensors),
                   [&](ValueRange x) { return evaluate(formula, x).cast(element); });
  }
  Value sum(ValueRange tensors, Formula formula) const {
    Value zeros = filled(builder, sizes[axis], constant(builder, wide, 0));
    return generic(builder, sizes.size(), indexed(tensors), zeros, loopsOf(builder, axis),
                   [&](ValueRange x) -> Values {
                     return {Expr(builder, x.back()) + evaluate(formula, x)};
                   })[0];
  }
  Expr count() const {
    return countOf(builder, picked(sizes, otherAxes(axis, sizes.size()))).cast(wide);
  }
  Value mean(ValueRange tensors, Formula formula) const {
    return mapElements(builder, sum(tensors, formula), wide,
                       [&](ValueRange x) { return Expr(builder, x[0]) / count(); });
  }
  Expr deviation(Expr variance) const {
    return variance.apply<math::SqrtOp>((variance + variance.real(epsilon)).get());
  }
  /// It takes the operand, the scale, the offset, the mean and the variance.
  Value normalize(ValueRange tensors) const {
    return each(tensors,
                [&](ArrayRef<Expr> x) { return (x[0] - x[3]) / deviation(x[4]) * x[1] + x[2]; });
  }

  Builder &builder;
  Values sizes;
  int64_t axis;
  /// Sums and counts are in `wide`, since f16 would overflow.
  Type element, wide;
  double epsilon = 0;
};

Values lowerBatchNormInference(Op &op) {
  BatchNorm norm(op);
  return op.hasFailed() ? Values() : Values{norm.normalize(op.operands)};
}

Values lowerBatchNormTraining(Op &op) {
  BatchNorm norm(op);
  if (op.hasFailed())
    return {};
  Value mean = norm.mean(op.operands[0], [](ArrayRef<Expr> x) { return x[0]; });
  Value variance = norm.mean({op.operands[0], mean},
                             [](ArrayRef<Expr> x) { return (x[0] - x[1]) * (x[0] - x[1]); });
  return {norm.normalize(joined(op.operands, Values{mean, variance})),
          narrowed(op.builder, mean, norm.element), narrowed(op.builder, variance, norm.element)};
}

/// It takes the operand, the scale, the mean, the variance and the result's gradient.
Values lowerBatchNormGrad(Op &op) {
  BatchNorm norm(op);
  if (op.hasFailed())
    return {};
  auto normalized = [&](ArrayRef<Expr> x) { return (x[0] - x[2]) / norm.deviation(x[3]); };
  Value byScale = norm.sum(op.operands, [&](ArrayRef<Expr> x) { return x[4] * normalized(x); });
  Value byOffset = norm.sum(op.operands[4], [](ArrayRef<Expr> x) { return x[0]; });
  Value byOperand =
      norm.each(joined(op.operands, Values{byScale, byOffset}), [&](ArrayRef<Expr> x) {
        return x[1] / norm.deviation(x[3]) * (x[4] - (x[6] + normalized(x) * x[5]) / norm.count());
      });
  return {byOperand, narrowed(op.builder, byScale, norm.element),
          narrowed(op.builder, byOffset, norm.element)};
}

} // namespace

ArrayRef<Rule> reductionRules() {
  static constexpr Rule rules[] = {
      {"reduce", lowerReduce, 2, true},
      {"reduce_window", lowerReduceWindow, 2, true},
      {"@stablehlo.dynamic_reduce_window", lowerReduceWindow, 7, true},
      {"select_and_scatter", lowerSelectAndScatter, 3},
      {"batch_norm_inference", lowerBatchNormInference, 5},
      {"batch_norm_training", lowerBatchNormTraining, 3},
      {"batch_norm_grad", lowerBatchNormGrad, 5},
  };
  return rules;
}

} // namespace mlirjit::stablehlo
