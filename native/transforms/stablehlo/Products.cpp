// Dot products and convolutions.
#include "transforms/stablehlo/Windows.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

/// Sums the products of the two, in the type of the result, whose axes are the first loops.
Value sumOfProducts(Op &op, size_t loops, const Indexed &left, const Indexed &right,
                    ValueRange sizes) {
  Builder &builder = op.builder;
  // The lowering of linalg widens sums of 16 bits, but not of fewer.
  Type result = op.resultElement();
  Type element =
      kindOf(result) == Real && result.getIntOrFloatBitWidth() < 16 ? builder.getF32Type() : result;
  // A factor must not be rounded on its way in.
  for (Type own : {elementOf(op.operands[0]), elementOf(op.operands[1 % op.operands.size()])})
    if (kindOf(result) == Real && kindOf(own) == Real && own != element &&
        own.getIntOrFloatBitWidth() >= element.getIntOrFloatBitWidth())
      element = own.isF64() ? own : builder.getF32Type();
  Value zeros = filled(builder, sizes, constant(builder, element, 0));
  Value sums = generic(
      builder, loops, {left, right}, zeros, firstLoops(builder, sizes.size()),
      [&](ValueRange x) -> Values {
        auto factor = [&](size_t i) {
          return convert(builder, x[i], i < op.operands.size() && op.isUnsigned(i), element,
                         op.givesUnsigned());
        };
        return {apply(builder, "add", {x[2], apply(builder, "multiply", {factor(0), factor(1)})})};
      })[0];
  return narrowed(builder, sums, result);
}

Values lowerDot(Op &op) {
  Builder &builder = op.builder;
  Values own[2] = {sizesOf(builder, op.operands[0]), sizesOf(builder, op.operands[1])};
  Integers batch[2] = {op.integers("lhs_batching_dimensions"),
                       op.integers("rhs_batching_dimensions")};
  Integers summed[2] = {op.integers("lhs_contracting_dimensions"),
                        op.integers("rhs_contracting_dimensions")};
  if (op.name == "dot")
    summed[0] = {int64_t(own[0].size()) - 1}, summed[1] = {0};
  for (int side : {0, 1})
    if (!op.needsAxes(joined(batch[side], summed[side]), own[side].size()))
      return {};
  Values sizes = picked(own[0], batch[0]);
  if (!op.needsSameSizes(sizes, picked(own[1], batch[1])) ||
      !op.needsSameSizes(picked(own[0], summed[0]), picked(own[1], summed[1])))
    return {};
  size_t loops = own[0].size() + own[1].size() - batch[0].size() - summed[0].size();
  Axes axes[2] = {Axes(own[0].size()), Axes(own[1].size())};
  for (int side : {0, 1}) {
    for (auto [i, axis] : llvm::enumerate(batch[side]))
      axes[side][axis] = builder.getAffineDimExpr(i);
    for (auto [i, axis] : llvm::enumerate(summed[side]))
      axes[side][axis] = builder.getAffineDimExpr(loops - summed[0].size() + i);
    for (int64_t axis : otherAxes(joined(batch[side], summed[side]), own[side].size())) {
      axes[side][axis] = builder.getAffineDimExpr(sizes.size());
      sizes.push_back(own[side][axis]);
    }
  }
  return {sumOfProducts(op, loops, {op.operands[0], axes[0]}, {op.operands[1], axes[1]}, sizes)};
}

/// With one operand, the other factor is a one.
Values lowerEinsum(Op &op) {
  Builder &builder = op.builder;
  auto [given, wanted] = op.word("einsum_config").split("->");
  SmallVector<StringRef> subscripts;
  given.split(subscripts, ',');
  if (!op.needs(subscripts.size() == op.operands.size(), "subscripts for each operand"))
    return {};
  SetVector<char> letters(wanted.begin(), wanted.end());
  op.needs(letters.size() == wanted.size(), "distinct letters for its result");
  letters.insert_range(llvm::make_filter_range(given, [](char c) { return c != ','; }));
  Values sizes(letters.size());
  SmallVector<Indexed> factors;
  for (auto [operand, own] : llvm::zip(op.operands, subscripts)) {
    if (!op.needs(own.size() == rankOf(operand) && llvm::all_of(own, llvm::isAlpha),
                  "a letter for each axis"))
      return {};
    factors.push_back({operand, {}});
    for (auto [letter, size] : llvm::zip(own, sizesOf(builder, operand))) {
      size_t loop = llvm::find(letters, letter) - letters.begin();
      factors.back().axes.push_back(builder.getAffineDimExpr(loop));
      op.needsSameSizes(sizes[loop] = sizes[loop] ? sizes[loop] : size, size);
    }
  }
  if (!op.needs(!llvm::is_contained(sizes, Value()), "only its operands' letters in its result"))
    return {};
  if (factors.size() == 1)
    factors.push_back({tensorOf(builder, {}, constant(builder, op.resultElement(), 1)), {}});
  return {sumOfProducts(op, sizes.size(), factors[0], factors[1],
                        ValueRange(sizes).take_front(wanted.size()))};
}

/// Its two axes that are not spatial, and then the others.
Integers convolutionAxes(Op &op, StringRef operand, StringRef first, StringRef second,
                         size_t rank) {
  auto axis = [&](StringRef role) {
    return op.integer((operand + "_" + role + "_dimension").str(), 0);
  };
  Integers axes = joined(Integers{axis(first), axis(second)},
                         op.integers((operand + "_spatial_dimensions").str(), rank - 2));
  op.needsAxes(axes, rank);
  return axes;
}

/// Makes two axes of one, of which the first numbers the groups.
void splitIntoGroups(Op &op, Indexed &operand, int64_t axis, int64_t groups, AffineExpr group) {
  Values sizes = sizesOf(op.builder, operand.tensor);
  sizes[axis] = Expr(op.builder, sizes[axis]).quotient(groups);
  sizes.insert(sizes.begin() + axis, Expr::index(op.builder, groups));
  operand.tensor = reshape(op.builder, operand.tensor, sizes);
  operand.axes.insert(operand.axes.begin() + axis, group);
}

Values lowerConvolution(Op &op) {
  Builder &builder = op.builder;
  Value input = op.operands[0], kernel = op.operands[1];
  size_t rank = rankOf(input), spatial = rank - 2;
  if (!op.needs(rank >= 2 && rankOf(kernel) == rank, "operands of one rank, which is at least 2"))
    return {};
  Integers in = convolutionAxes(op, "input", "batch", "feature", rank),
           by = convolutionAxes(op, "kernel", "output_feature", "input_feature", rank),
           out = convolutionAxes(op, "output", "batch", "feature", rank);
  int64_t featureGroups = op.integer("feature_group_count", 1),
          batchGroups = op.integer("batch_group_count", 1);
  int64_t groups = std::max(featureGroups, batchGroups);
  if (!op.needs(std::min(featureGroups, batchGroups) == 1,
                "positive counts of groups, of which one is 1"))
    return {};
  Values given = picked(sizesOf(builder, input), in), taps = picked(sizesOf(builder, kernel), by);
  SlidingWindow window(
      op, Values(llvm::drop_begin(taps, 2)), op.integers("window_strides", spatial, 1),
      op.integers("rhs_dilation", spatial, 1), op.integers("lhs_dilation", spatial, 1),
      op.operands.size() > 2 ? op.indicesIn(2, 2 * spatial)
                             : op.indices("padding", 2 * spatial, 0));
  Expr batch = Expr(builder, given[0]).quotient(batchGroups),
       features = Expr(builder, taps[0]).quotient(groups);
  if (!op.needsSameSizes(
          {given[0], given[1], taps[0]},
          {batch * batchGroups, Expr(builder, taps[1]) * featureGroups, features * groups}))
    return {};

  Padding padding{asIndices(builder, Integers(rank)), asIndices(builder, Integers(rank)),
                  asIndices(builder, Integers(rank, 1))};
  Integers reversal = op.integers("window_reversal", spatial, 0), reversed;
  Values sizes(rank);
  sizes[out[0]] = batch, sizes[out[1]] = taps[0];
  // The loops are the result's axes, with one more for the groups; then the taps and the features.
  bool isDepthwise = featureGroups > 1 && isOneInteger(taps[1]) && features.constant() == 1;
  bool isGrouped = groups > 1 && !isDepthwise;
  auto loopFor = [&](int64_t axis) {
    return builder.getAffineDimExpr(axis + (isGrouped && axis >= out[1]));
  };
  size_t loops = rank + isGrouped + spatial + 1;
  Axes read(rank), weights(rank);
  read[in[0]] = loopFor(out[0]), weights[by[0]] = loopFor(out[1]);
  // The sum's innermost loop is the one that runs along the input in memory.
  bool featuresLead = size_t(in[1]) + 1 < rank;
  read[in[1]] = weights[by[1]] =
      builder.getAffineDimExpr(featuresLead ? rank + isGrouped : loops - 1);
  if (isDepthwise)
    read[in[1]] = loopFor(out[1]);
  for (size_t i = 0; i < spatial; ++i) {
    int64_t axis = in[2 + i];
    padding.low[axis] = window.padding.low[i], padding.high[axis] = window.padding.high[i];
    padding.steps[axis] = window.padding.steps[i];
    sizes[out[2 + i]] = window.countAlong(builder, i, given[2 + i]);
    AffineExpr tap = weights[by[2 + i]] =
        builder.getAffineDimExpr(rank + isGrouped + featuresLead + i);
    read[axis] = loopFor(out[2 + i]) * window.strides[i] + tap * window.dilations[i];
    reversed.append(reversal[i] != 0, by[2 + i]);
  }
  Indexed left{pad(builder, input, constant(builder, elementOf(input), 0), padding), read},
      right{reverse(builder, kernel, reversed), weights};
  if (!isGrouped)
    return {sumOfProducts(op, loops, left, right, sizes)};
  AffineExpr group = builder.getAffineDimExpr(out[1]);
  splitIntoGroups(op, left, in[featureGroups > 1], groups, group);
  splitIntoGroups(op, right, by[0], groups, group);
  Values split = sizes;
  split[out[1]] = features;
  split.insert(split.begin() + out[1], Expr::index(builder, groups));
  return {reshape(builder, sumOfProducts(op, loops, left, right, split), sizes)};
}

} // namespace

ArrayRef<Rule> productRules() {
  static constexpr Rule rules[] = {{"dot", lowerDot, 2},
                                   {"dot_general", lowerDot, 2},
                                   {"einsum", lowerEinsum, 2},
                                   {"unary_einsum", lowerEinsum, 1},
                                   {"convolution", lowerConvolution, 2},
                                   {"dynamic_conv", lowerConvolution, 3}};
  return rules;
}

} // namespace mlirjit::stablehlo
