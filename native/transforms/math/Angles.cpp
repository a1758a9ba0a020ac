#include "transforms/math/Expander.h"

#include "transforms/math/Coefficients.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace mlirjit {

using namespace coefficients;

using std::numbers::pi;

/// Below this, the number of quarter turns has 20 bits, and its products with these are exact.
static constexpr double largestAngle = 1e6;
static constexpr double quarterTurn[] = {0x1.921fb54400000p+0, 0x1.0b4611a600000p-34,
                                         0x1.3198a2e000000p-69, 0x1.b839a252049c1p-104};

Expander::Quadrant Expander::reduceAngle(Expr x) const {
  Expr r = x, number = x;
  if (isF32) {
    r = inDouble([&](const Expander &wide, Type f64) {
      auto [n, bits] = wide.nearestInteger(x.cast(f64), 2 / pi);
      number = bits.cast(integerType);
      return wide.fma(n, wide.real(-(quarterTurn[1] + quarterTurn[2])),
                      wide.fma(n, wide.real(-quarterTurn[0]), x.cast(f64)));
    });
  } else {
    auto [n, bits] = nearestInteger(x, 2 / pi);
    number = bits;
    Pair first = exactSum(fma(n, real(-quarterTurn[0]), x), n * real(-quarterTurn[1]));
    Pair second = exactSum(first.high, n * real(-quarterTurn[2]));
    r = second.high + fma(n, real(-quarterTurn[3]), first.low + second.low);
  }
  Expr z = r * r;
  return {number, fma(r * z, polynomial(z, isF32 ? Terms(sinSingle) : Terms(sinDouble)), r),
          fma(z, polynomial(z, isF32 ? Terms(cosSingle) : Terms(cosDouble)), real(1))};
}

Expr Expander::negatedIf(Expr x, Expr quadrant, int bit) const {
  Expr sign = quadrant.lshr(bit).shl(width - 1);
  return (sign ^ x.bitcast(integerType)).bitcast(floatType);
}

Expr Expander::orElse(Expr isHard, Expr result, function_ref<Expr()> compute) const {
  Expr any = isHard;
  if (auto lanes = dyn_cast<VectorType>(isHard.type())) {
    auto flat = VectorType::get(lanes.getNumElements(), lanes.getElementType());
    any = any.apply<vector::ReductionOp>(vector::CombiningKind::OR,
                                         any.apply<vector::ShapeCastOp>(flat, any.get()).get());
  }
  return {builder, choose(
                       builder, any, [&] { return Values{isHard.select(compute(), result)}; },
                       [&] { return Values{result}; })[0]};
}

template <typename Op> Expr Expander::orLibrary(Expr x, Expr result) const {
  return orElse(abs(x) > real(largestAngle), result, [&] { return x.apply<Op>(x.get()); });
}

Expr Expander::remainder(Expr x, Expr y) const {
  Expr size = abs(x), period = abs(y), ratio = size / period;
  Expr turns = ratio.apply<math::TruncOp>(ratio.get());
  // The ratio may have rounded up to a whole number, but never down past one.
  Expr rest = fma(turns.apply<arith::NegFOp>(turns.get()), period, size);
  rest = (rest < 0).select(rest + period, rest);
  // 0 / 0, which idle lanes hold, gives its NaN by itself.
  Expr isHard = (ratio >= real(std::ldexp(1, fractionBits))) | (period == real(HUGE_VAL));
  return orElse(isHard, copySign(rest, x),
                [&] { return x.apply<arith::RemFOp>(x.get(), y.get()); });
}

static Expr isOdd(Expr number) { return (number & number.integer(1)) != 0; }

Expr Expander::sin(Expr x) const {
  auto [number, sine, cosine] = reduceAngle(x);
  Expr result = negatedIf(isOdd(number).select(cosine, sine), number, 1);
  return orLibrary<math::SinOp>(x, (x == 0).select(x, result));
}

Expr Expander::cos(Expr x) const {
  auto [number, sine, cosine] = reduceAngle(x);
  return orLibrary<math::CosOp>(x, negatedIf(isOdd(number).select(sine, cosine), number + 1, 1));
}

Expr Expander::tan(Expr x) const {
  auto [number, sine, cosine] = reduceAngle(x);
  Expr odd = isOdd(number), ratio = odd.select(cosine, sine) / odd.select(sine, cosine);
  return orLibrary<math::TanOp>(x, (x == 0).select(x, negatedIf(ratio, number, 0)));
}

Expr Expander::smallAsin(Expr t, Expr square) const {
  return fma(t * square, polynomial(square, isF32 ? Terms(asinSingle) : Terms(asinDouble)), t);
}

/// Past a half, asin x is a quarter turn less twice the asin of sqrt((1 - x) / 2).
Expr Expander::asin(Expr x) const {
  Expr a = abs(x), isFar = a > real(0.5), square = isFar.select((real(1) - a) * real(0.5), a * a);
  Expr angle = smallAsin(isFar.select(sqrt(square), a), square);
  return copySign(isFar.select(fma(angle, real(-2), real(pi / 2)), angle), x);
}

Expr Expander::acos(Expr x) const {
  Expr a = abs(x), isFar = a > real(0.5), square = isFar.select((real(1) - a) * real(0.5), a * a);
  Expr angle = smallAsin(isFar.select(sqrt(square), x), square);
  return isFar.select((x < 0).select(real(pi) - angle * 2, angle * 2), real(pi / 2) - angle);
}

Expr Expander::smallAtan(Expr t) const {
  Expr z = t * t;
  return fma(t * z, polynomial(z, isF32 ? Terms(atanSingle) : Terms(atanDouble)), t);
}

Expr Expander::atan(Expr x) const {
  Expr a = abs(x), isSteep = a > 1, angle = smallAtan(isSteep.select(real(1) / a, a));
  return copySign(isSteep.select(real(pi / 2) - angle, angle), x);
}

Expr Expander::atan2(Expr y, Expr x) const {
  Expr across = abs(x), up = abs(y), isSteep = up > across;
  Expr ratio = isSteep.select(across, up) / isSteep.select(up, across);
  // Two zeros and two infinities have no ratio.
  Expr angle = smallAtan((up == across).select((up == 0).select(zero, real(1)), ratio));
  angle = isSteep.select(real(pi / 2) - angle, angle);
  return copySign((copySign(real(1), x) < 0).select(real(pi) - angle, angle), y);
}

} // namespace mlirjit
