// Sorts, and the selection of the largest elements.
#include "transforms/stablehlo/Op.h"

#include "transforms/arrays/Matrices.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

/// Up to this many of the largest are kept in order by insertion, and more are found by a sort.
constexpr int64_t mostInserted = 32;

Values sortAlong(Builder &builder, ValueRange keys, ValueRange tensors, int64_t axis,
                 arrays::Comparator compare) {
  Values buffers =
      llvm::map_to_vector(tensors, [&](Value x) { return arrays::allocateLike(builder, x); });
  if (!llvm::is_contained(typeOf(tensors[0]).getShape(), 0))
    arrays::emitSort(builder, keys, tensors, buffers, axis, compare);
  return llvm::map_to_vector(buffers, [&](Value buffer) { return release(builder, buffer); });
}

Values sortByBody(Op &op, ValueRange tensors, int64_t axis) {
  Block *body = op.body();
  for (Value tensor : tensors)
    op.needsSameSizes(sizesOf(op.builder, tensor), sizesOf(op.builder, tensors[0]));
  if (!op.needsAxes(axis, rankOf(tensors[0])) ||
      !op.needs(body->getNumArguments() == 2 * tensors.size(),
                "a region with two arguments for each operand"))
    return {};
  Integers compared;
  for (size_t i = 0; i < tensors.size(); ++i)
    if (!body->getArgument(2 * i).use_empty() || !body->getArgument(2 * i + 1).use_empty())
      compared.push_back(i);
  return sortAlong(op.builder, picked(tensors, compared), tensors, axis,
                   [&](ValueRange a, ValueRange b) {
                     Values arguments;
                     for (Value tensor : tensors)
                       arguments.append(2, constant(op.builder, elementOf(tensor), 0));
                     for (auto [i, x, y] : llvm::zip(compared, a, b))
                       arguments[2 * i] = x, arguments[2 * i + 1] = y;
                     return op.callOnElements(*body, arguments, op.builder.getI1Type())[0];
                   });
}

Values lowerSort(Op &op) {
  int64_t axis = op.integer("dimension", -1);
  return sortByBody(op, op.operands, axis < 0 ? axis + rankOf(op.operands[0]) : axis);
}

Values firstAlong(Op &op, Values tensors, int64_t axis, Expr count) {
  for (Value &tensor : tensors) {
    Values sizes = sizesOf(op.builder, tensor);
    if (!op.needs((count >= 0) & (count <= Expr(op.builder, sizes[axis])), "at least k elements"))
      return {};
    sizes[axis] = count;
    tensor = slice(op.builder, tensor, asIndices(op.builder, Integers(sizes.size())), sizes);
  }
  return tensors;
}

/// The exact answer is as good an approximation as any.
Values lowerApproximateTopK(Op &op) {
  int64_t axis = op.integer("reduction_dim");
  Values sorted = sortByBody(op, ValueRange(op.operands).take_front(op.operands.size() / 2), axis);
  Values sizes = op.resultSizes();
  return op.needsAxes(axis, sizes.size()) ? firstAlong(op, sorted, axis, {op.builder, sizes[axis]})
                                          : Values();
}

/// By the total order. A tie goes to the lower index.
Values lowerTopK(Op &op) {
  Builder &builder = op.builder;
  Value source = op.operands[0];
  Values sizes = sizesOf(builder, source);
  Expr count(builder, op.operands.size() > 1 ? op.indicesIn(1, 1)[0] : op.indices("k", 1)[0]);
  Type element = elementOf(source), index = builder.getI32Type();
  if (!op.needs(!sizes.empty() && element.isIntOrFloat(), "an axis of real numbers") ||
      !op.needs((count >= 0) & (count <= Expr(builder, sizes.back())), "at least k elements"))
    return {};
  int64_t axis = sizes.size() - 1;
  auto beats = [&](Value a, Value b) -> Value {
    return compare({builder, {builder, a}, {builder, b}, op.isUnsigned(0)}, "GT",
                   /*isTotalOrder=*/true);
  };
  if (count.constant().value_or(INT64_MAX) > mostInserted || count.constant() == 0) {
    Value positions = compute(builder, sizes, index, {},
                              [&](ValueRange) { return loopIndex(builder, axis).cast(index); });
    return firstAlong(op,
                      sortAlong(builder, source, {source, positions}, axis,
                                [&](ValueRange a, ValueRange b) { return beats(a[0], b[0]); }),
                      axis, count);
  }
  unsigned width = element.getIntOrFloatBitWidth();
  Expr bits(builder, constant(builder, builder.getIntegerType(width), 0));
  Expr least = kindOf(element) == Real ? bits.integer(-1).bitcast(element)
               : op.isUnsigned(0) || width == 1
                   ? bits
                   : bits.integer(APInt::getSignMask(width).getSExtValue());
  sizes.back() = count;
  Value best = bufferOf(builder, splat(builder, sizes, least));
  Value positions = bufferOf(builder, splat(builder, sizes, constant(builder, index, INT32_MAX)));
  arrays::emitTopK(builder, source, nullptr, best, positions, axis, beats);
  return {release(builder, best), release(builder, positions)};
}

} // namespace

ArrayRef<Rule> sortRules() {
  static constexpr Rule rules[] = {
      {"sort", lowerSort, 1, true},
      {"chlo.top_k", lowerTopK, 1},
      {"@mhlo.topk", lowerTopK, 1},
      {"@stablehlo.dynamic_top_k", lowerTopK, 2},
      {"@ApproxTopK", lowerApproximateTopK, 2, true},
  };
  return rules;
}

} // namespace mlirjit::stablehlo
