#include "transforms/arrays/Elements.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlirjit::arrays {
namespace {

/// A tensor and its subscripts, with a letter for each axis after the batch's, as in einsum.
struct Subscripted {
  Value tensor;
  StringRef letters;
  /// Whether an axis of static size 1 is repeated.
  bool broadcasts = false;
};

/// Emits a `linalg.generic` over the batch's axes and `loops`. The last operand is its output.
Value einsum(Builder &builder, StringRef loops, ArrayRef<Subscripted> operands,
             function_ref<Expr(ArrayRef<Expr>)> body) {
  const Subscripted &output = operands.back();
  size_t batchRank = typeOf(output.tensor).getRank() - output.letters.size();
  SmallVector<AffineMap> maps;
  Values tensors;
  for (const Subscripted &operand : operands) {
    SmallVector<AffineExpr> subscripts;
    for (auto [axis, size] : llvm::enumerate(typeOf(operand.tensor).getShape())) {
      size_t loop =
          axis < batchRank ? axis : batchRank + loops.find(operand.letters[axis - batchRank]);
      subscripts.push_back(operand.broadcasts && size == 1 ? builder.getAffineConstantExpr(0)
                                                           : builder.getAffineDimExpr(loop));
    }
    maps.push_back(AffineMap::get(batchRank + loops.size(), 0, subscripts, builder.getContext()));
    tensors.push_back(operand.tensor);
  }
  SmallVector<utils::IteratorType> iterators(batchRank, utils::IteratorType::parallel);
  for (char loop : loops)
    iterators.push_back(output.letters.contains(loop) ? utils::IteratorType::parallel
                                                      : utils::IteratorType::reduction);
  auto emit = [&](OpBuilder &, Location, ValueRange elements) {
    auto each = llvm::map_to_vector(elements, [&](Value value) { return Expr(builder, value); });
    linalg::YieldOp::create(builder, body(each).get());
  };
  return linalg::GenericOp::create(builder, output.tensor.getType(),
                                   ValueRange(tensors).drop_back(), output.tensor, maps, iterators,
                                   emit)
      .getResult(0);
}

} // namespace

Value emitAttention(Builder &builder, Value query, Value key, Value value, Value mask,
                    Type resultElement) {
  Type wide = resultElement.getIntOrFloatBitWidth() < 32 ? builder.getF32Type() : resultElement;
  int64_t last = typeOf(query).getRank() - 1;
  auto sizesWith = [&](Value like, int64_t axis) {
    SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(builder, builder.getLoc(), query);
    sizes.back() = tensor::getMixedSize(builder, builder.getLoc(), like, axis);
    return sizes;
  };
  SmallVector<OpFoldResult> square = sizesWith(key, last - 1), outer = sizesWith(value, last);
  ArrayRef<OpFoldResult> rows = ArrayRef(square).drop_back();
  auto empty = [&](ArrayRef<OpFoldResult> sizes, Type element) -> Value {
    return tensor::EmptyOp::create(builder, sizes, element);
  };
  auto filled = [&](ArrayRef<OpFoldResult> sizes, double number) -> Value {
    Value element = arith::ConstantOp::create(builder, builder.getFloatAttr(wide, number));
    return linalg::FillOp::create(builder, element, empty(sizes, wide)).getResult(0);
  };
  auto addProduct = [&](ArrayRef<Expr> x) { return x[2] + x[0].cast(wide) * x[1].cast(wide); };

  Expr depth = Expr::dim(builder, query, last).cast(wide);
  Expr root = depth.apply<math::SqrtOp>(depth.get());
  Value scores =
      einsum(builder, "qkd", {{query, "qd"}, {key, "kd"}, {filled(square, 0), "qk"}}, addProduct);
  scores = einsum(builder, "qk", {{scores, "qk"}, {empty(square, wide), "qk"}},
                  [&](ArrayRef<Expr> x) { return x[0] / root; });
  if (mask)
    scores =
        einsum(builder, "qk", {{scores, "qk"}, {mask, "qk", true}, {empty(square, wide), "qk"}},
               [&](ArrayRef<Expr> x) {
                 return x[1].type().isInteger(1) ? x[1].select(x[0], x[0].real(-HUGE_VAL))
                                                 : x[0] + x[1].cast(wide);
               });
  Value peaks = einsum(
      builder, "qk", {{scores, "qk"}, {filled(rows, -HUGE_VAL), "q"}},
      [&](ArrayRef<Expr> x) { return x[0].apply<arith::MaximumFOp>(x[0].get(), x[1].get()); });
  Value weights = einsum(builder, "qk", {{scores, "qk"}, {peaks, "q"}, {empty(square, wide), "qk"}},
                         [&](ArrayRef<Expr> x) {
                           Expr peak = (x[1] == x[1].real(-HUGE_VAL)).select(x[1].real(0), x[1]);
                           return peak.apply<math::ExpOp>((x[0] - peak).get());
                         });
  Value totals = einsum(builder, "qk", {{weights, "qk"}, {filled(rows, 0), "q"}},
                        [&](ArrayRef<Expr> x) { return x[0] + x[1]; });
  Value sums = einsum(builder, "qvk", {{weights, "qk"}, {value, "kv"}, {filled(outer, 0), "qv"}},
                      addProduct);
  return einsum(builder, "qv", {{sums, "qv"}, {totals, "q"}, {empty(outer, resultElement), "qv"}},
                [&](ArrayRef<Expr> x) {
                  return (x[0] / (x[1] == 0).select(x[1].real(1), x[1])).cast(resultElement);
                });
}

} // namespace mlirjit::arrays
