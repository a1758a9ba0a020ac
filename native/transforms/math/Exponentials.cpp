#include "transforms/math/Expander.h"

#include "transforms/math/Coefficients.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace mlirjit {

using namespace coefficients;

/// exp r - 1, for r within half of ln 2.
Expr Expander::expTail(Expr r) const {
  Terms terms = isF32 ? Terms(expSingle) : isWidened ? Terms(expWidened) : Terms(expDouble);
  return fma(r * r, polynomial(r, terms), r);
}

Expander::Scaled Expander::reduceForExp(Expr x) const {
  auto [n, exponent] = nearestInteger(x, std::numbers::log2e);
  return {exponent, expTail(fma(n, real(-ln2Low), fma(n, real(-ln2High), x)))};
}

Expr Expander::powerOfTwo(Expr exponent) const {
  return (exponent + bias).shl(fractionBits).bitcast(floatType);
}

/// In two steps, so that results near overflow and subnormal ones come out right.
Expr Expander::scale(Expr x, Expr exponent) const {
  Expr biased = exponent + 2 * bias, half = biased.lshr(1);
  return x * half.shl(fractionBits).bitcast(floatType) *
         (biased - half).shl(fractionBits).bitcast(floatType);
}

Expr Expander::exp(Expr x) const {
  auto [exponent, tail] = reduceForExp(clamp(x, pick(-104, -746), pick(89, 710)));
  return scale(tail + 1, exponent);
}

Expr Expander::exp2(Expr x) const {
  x = clamp(x, pick(-151, -1076), pick(129, 1025));
  auto [n, exponent] = nearestInteger(x, 1);
  return scale(expTail((x - n) * real(std::numbers::ln2)) + 1, exponent);
}

Expr Expander::expm1(Expr x) const {
  auto [exponent, tail] = reduceForExp(clamp(x, pick(-18, -38), pick(89, 710)));
  // Halved, since the largest power of two would overflow where the result does not.
  Expr half = powerOfTwo(exponent - 1);
  Expr result = fma(half, tail, half - real(0.5)) * 2;
  return (abs(x) < real(pick(0x1p-30, 0x1p-60))).select(x, result);
}

Expr Expander::cosh(Expr x) const {
  auto [exponent, tail] = reduceForExp(atMost(abs(x), pick(90, 711)));
  Expr half = scale(tail + 1, exponent - 1);
  return half + real(0.25) / half;
}

/// With e = expm1 |x|, twice the result is e + e / (e + 1).
Expr Expander::sinh(Expr x) const {
  auto [exponent, tail] = reduceForExp(atMost(abs(x), pick(90, 711)));
  Expr power = powerOfTwo(exponent), e = fma(power, tail, power - 1);
  return copySign(
      (abs(x) > 20).select(scale(tail + 1, exponent - 1), (e + e / (e + 1)) * real(0.5)), x);
}

/// With e = expm1(2 |x|), the result is e / (e + 2).
Expr Expander::tanh(Expr x) const {
  auto [exponent, tail] = reduceForExp(atMost(abs(x), pick(10, 20)) * 2);
  Expr power = powerOfTwo(exponent), e = fma(power, tail, power - 1);
  return copySign(e / (e + 2), x);
}

/// The error is near half an ULP, so a result that is exactly representable comes out exact.
Expr Expander::expOfPair(Pair x) const {
  Expr low = (abs(x.high) < real(800)).select(x.low, zero), high = clamp(x.high, -746, 710);
  auto [n, exponent] = nearestInteger(high, std::numbers::log2e);
  Pair r = exactSum(fma(n, real(-ln2High), high), fma(n, real(-ln2Low), low));
  Pair first = exactSum(real(1), r.high);
  Expr rest = fma(r.high * r.high, polynomial(r.high, expDouble), r.low * first.high);
  return scale(first.high + (first.low + rest), exponent);
}

Expr Expander::erfc(Expr x) const {
  if (isF32)
    return inDouble([&](const Expander &wide, Type f64) { return wide.erfc(x.cast(f64)); });
  Expr a = atMost(abs(x), 27.5), minus = zero - a;
  Expr gaussian = isWidened ? exp(a * minus) : expOfPair(exactProduct(a, minus));
  Expr t = fma(a / (a + 4), real(2), real(-1));
  Expr series = polynomial(t, isWidened ? Terms(erfcWidened) : Terms(erfcDouble));
  Expr divisor = fma(a, real(2), real(1));
  Expr ratio = (series + 1) / divisor;
  // A second step takes out the rounding of both sums.
  if (!isWidened) {
    Pair back = exactProduct(ratio, a * 2);
    Pair sum = exactSum(real(1), zero - back.high);
    ratio = ratio + (((sum.high - ratio) + series) + (sum.low - back.low)) / divisor;
  }
  Expr result = gaussian * ratio;
  return (x < 0).select(real(2) - result, result);
}

Expr Expander::erf(Expr x) const {
  Expr a = abs(x);
  Expr near = fma(a, polynomial(a * a, isF32 ? Terms(erfSingle) : Terms(erfDouble)), a);
  Expr rest = isF32 ? polynomial(a - real(2.5), erfFarSingle) : erfc(a);
  Expr far = isF32 ? (a > real(3.9)).select(real(1), real(1) - rest) : real(1) - rest;
  return copySign((a < 1).select(near, far), x);
}

} // namespace mlirjit
