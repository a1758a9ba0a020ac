// Ops that work on each element by itself.
#include "transforms/stablehlo/Op.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

/// Only those among `mayBeScalars`, by number, may lack the others' axes.
Values eachElement(Op &op, function_ref<Value(ValueRange)> body,
                   ArrayRef<size_t> mayBeScalars = {}) {
  Values shaped;
  for (auto [i, operand] : llvm::enumerate(op.operands))
    if (rankOf(operand) || !llvm::is_contained(mayBeScalars, i))
      shaped.push_back(operand);
  op.needs(succeeded(verifyCompatibleShapes(ValueRange(shaped).getTypes())),
           "operands of one shape");
  Type element = op.resultElement();
  if (op.hasFailed())
    return {};
  return {mapElements(op.builder, op.operands, element, [&](ValueRange elements) {
    Value result = body(elements);
    return op.needs(result.getType() == element, "a result of another element type")
               ? result
               : constant(op.builder, element, 0);
  })};
}

Values lowerCompare(Op &op) {
  StringRef direction = op.word("comparison_direction");
  op.needsOneElementType(op.operands);
  op.needs(llvm::is_contained({"EQ", "NE", "LT", "LE", "GT", "GE"}, direction),
           "a direction, such as LT");
  bool isTotalOrder = op.word("compare_type") == "TOTALORDER";
  return eachElement(op, [&](ValueRange x) {
    return compare({op.builder, {op.builder, x[0]}, {op.builder, x[1]}, op.isUnsigned(0)},
                   direction, isTotalOrder);
  });
}

Values lowerSelect(Op &op) {
  op.needs(kindOf(elementOf(op.operands[0])) == Bool, "a condition of i1");
  op.needsOneElementType(ValueRange(op.operands).drop_front());
  return eachElement(
      op, [&](ValueRange x) { return op.builder.createOrFold<arith::SelectOp>(x[0], x[1], x[2]); },
      0);
}

Values lowerFma(Op &op) {
  op.needsOneElementType(op.operands);
  op.needs(isa<FloatType>(elementOf(op.operands[0])), "floats");
  return eachElement(
      op, [&](ValueRange x) -> Value { return math::FmaOp::create(op.builder, x[0], x[1], x[2]); });
}

Values lowerClamp(Op &op) {
  op.needsOneElementType(op.operands);
  auto clamp = [&](ValueRange x) {
    Value raised = apply(op.builder, "maximum", {x[1], x[0]}, op.isUnsigned(1));
    return apply(op.builder, "minimum", {raised, x[2]}, op.isUnsigned(1));
  };
  return eachElement(op, clamp, {0, 2});
}

Values lowerConvert(Op &op) {
  Type to = op.resultElement();
  if (to == elementOf(op.operands[0]))
    return op.operands;
  return eachElement(op, [&](ValueRange x) {
    return convert(op.builder, x[0], op.isUnsigned(0), to, op.givesUnsigned());
  });
}

Values lowerComplex(Op &op) {
  op.needsOneElementType(op.operands);
  op.needs(isa<Float32Type, Float64Type>(elementOf(op.operands[0])), "parts of f32 or f64");
  return eachElement(op, [&](ValueRange x) { return makeComplex(op.builder, x[0], x[1]); });
}

/// Where the widths differ, the narrow side has a last axis for the pieces, the lowest first.
Values lowerBitcast(Op &op) {
  Builder &builder = op.builder;
  Value source = op.operands[0];
  Type from = elementOf(source), to = op.resultElement();
  if (from == to)
    return op.operands;
  if (!op.needs(from.isIntOrFloat() && to.isIntOrFloat(), "integers or real floats"))
    return {};
  int64_t before = from.getIntOrFloatBitWidth(), after = to.getIntOrFloatBitWidth();
  Type old = builder.getIntegerType(before), bits = builder.getIntegerType(after);
  if (before == after)
    return eachElement(op, [&](ValueRange x) { return Expr(builder, x[0]).bitcast(to); });
  Values sizes = sizesOf(builder, source);
  size_t rank = sizes.size();
  if (before % after == 0) {
    sizes.push_back(Expr::index(builder, before / after));
    return {compute(builder, sizes, to, {{source, firstLoops(builder, rank)}}, [&](ValueRange x) {
      Expr whole = Expr(builder, x[0]).bitcast(old),
           shift = (loopIndex(builder, rank) * after).cast(old);
      return whole.lshr(shift).cast(bits).bitcast(to);
    })};
  }
  if (!op.needs(rank && after % before == 0 && typeOf(source).getShape().back() == after / before,
                "a last axis with the pieces of one element"))
    return {};
  SmallVector<Indexed> pieces;
  for (int64_t i = 0; i < after / before; ++i)
    pieces.push_back(
        {source, joined(firstLoops(builder, rank - 1), Axes{builder.getAffineConstantExpr(i)})});
  return {compute(builder, ValueRange(sizes).drop_back(), to, pieces, [&](ValueRange x) {
    Expr whole(builder, constant(builder, bits, 0));
    for (auto [i, piece] : llvm::enumerate(x)) {
      Value wide = convert(builder, Expr(builder, piece).bitcast(old), true, bits, true);
      whole = whole | Expr(builder, wide).shl(i * before);
    }
    return whole.bitcast(to);
  })};
}

Values lowerReducePrecision(Op &op) {
  auto type = dyn_cast<FloatType>(elementOf(op.operands[0]));
  int64_t exponent = op.integer("exponent_bits"), mantissa = op.integer("mantissa_bits");
  if (!op.needs(type && exponent > 0 && mantissa >= 0, "floats, and a format with an exponent"))
    return {};
  int64_t width = type.getWidth(), ownMantissa = type.getFPMantissaWidth() - 1;
  int64_t ownExponent = width - 1 - ownMantissa, dropped = ownMantissa - mantissa;
  return eachElement(op, [&](ValueRange elements) {
    Expr x(op.builder, elements[0]), bits = x.bitcast(op.builder.getIntegerType(width));
    if (dropped > 0) {
      // To the nearest, and at a tie to the one whose last bit is even.
      int64_t unit = int64_t(1) << dropped;
      Expr isOdd = (bits & bits.integer(unit)) != 0;
      bits = (bits + isOdd.select(bits.integer(unit / 2), bits.integer(unit / 2 - 1))) &
             bits.integer(-unit);
    }
    if (exponent < ownExponent) {
      auto field = [&](int64_t number) { return bits.integer(number << ownMantissa); };
      int64_t bias = (1 << (ownExponent - 1)) - 1, reach = (1 << (exponent - 1)) - 1;
      Expr all = field(2 * bias + 1), own = bits & all;
      Expr sign = bits & bits.integer(APInt::getSignMask(width).getSExtValue());
      bits = (own > field(bias + reach))
                 .select(sign | all, (own <= field(bias - reach)).select(sign, bits));
    }
    return (x == x).select(bits.bitcast(type), x);
  });
}

Values lowerMap(Op &op) {
  Block *body = op.body();
  Type element = op.resultElement();
  return eachElement(op, [&](ValueRange x) { return op.callOnElements(*body, x, element)[0]; });
}

} // namespace

Values lowerElementwise(Op &op) {
  const ScalarFunction &function = *findScalarFunction(op.name);
  if (!op.needs(op.operands.size() == function.arity, Twine(function.arity) + " operands"))
    return {};
  op.needsOneElementType(op.operands);
  op.needs(bool(kindOf(elementOf(op.operands[0])) & function.kinds), "elements of another kind");
  return eachElement(op,
                     [&](ValueRange x) { return apply(op.builder, op.name, x, op.isUnsigned(0)); });
}

ArrayRef<Rule> elementwiseRules() {
  static constexpr Rule rules[] = {
      {"compare", lowerCompare, 2},
      {"select", lowerSelect, 3},
      {"clamp", lowerClamp, 3},
      {"fma", lowerFma, 3},
      {"convert", lowerConvert, 1},
      {"complex", lowerComplex, 2},
      {"bitcast_convert", lowerBitcast, 1},
      {"reduce_precision", lowerReducePrecision, 1},
      {"map", lowerMap, 1, true},
  };
  return rules;
}

} // namespace mlirjit::stablehlo
