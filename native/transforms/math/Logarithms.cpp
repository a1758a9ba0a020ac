#include "transforms/math/Expander.h"

#include "transforms/math/Coefficients.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace mlirjit {

using namespace coefficients;

std::pair<Expr, Expr> Expander::reduceForLog(Expr x) const {
  // No f32 is subnormal as an f64.
  Expr isSubnormal = isWidened ? zero < zero : x < real(std::ldexp(1, 1 - bias));
  Expr bits = isSubnormal.select(x * real(std::ldexp(1, fractionBits)), x).bitcast(integerType);
  Expr fromRootHalf = bits - real(std::numbers::sqrt2 / 2).bitcast(integerType);
  Expr exponentBits = fromRootHalf & bits.integer(-(int64_t(1) << fractionBits));
  // Vector units lack arithmetic on the upper half of 64-bit lanes, so move to 32 bits first.
  Expr upper = exponentBits.lshr(width - 32).cast(builder.getI32Type());
  Expr k = upper.ashr(fractionBits - (width - 32));
  return {k.cast(floatType) - isSubnormal.select(real(fractionBits), zero),
          (bits - exponentBits).bitcast(floatType) - 1};
}

/// With s = f / (2 + f), ln(1 + f) is 2 atanh s.
Expr Expander::logOfOnePlus(Expr f, Expr correction) const {
  Terms terms = isF32 ? Terms(logSingle) : isWidened ? Terms(logWidened) : Terms(logDouble);
  Expr s = f / (f + 2), z = s * s;
  return f + fma(s, fma(z, polynomial(z, terms), zero - f), correction);
}

Expr Expander::orSpecialLog(Expr x, Expr result) const {
  Expr special = (x == 0).select(real(-INFINITY), (x < 0).select(real(NAN), x));
  return ((x > 0) & (x < real(INFINITY))).select(result, special);
}

/// ln x + correction, for a correction that is far smaller.
Expr Expander::logPlus(Expr x, Expr correction) const {
  auto [k, f] = reduceForLog(x);
  return orSpecialLog(x, fma(k, real(ln2High), logOfOnePlus(f, fma(k, real(ln2Low), correction))));
}

Expr Expander::log(Expr x) const { return logPlus(x, real(-0.0)); }

Expr Expander::log2(Expr x) const {
  auto [k, f] = reduceForLog(x);
  return orSpecialLog(x, fma(logOfOnePlus(f, zero), real(std::numbers::log2e), k));
}

/// Uses extra precision, so that a power of ten gives an exact integer.
Expr Expander::log10(Expr x) const {
  Expr factor = real(std::numbers::log10e);
  if (isF32)
    return inDouble([&](const Expander &wide, Type f64) { return wide.log10(x.cast(f64)); });
  if (isWidened)
    return log(x) * factor;
  Pair ln = logAsPair(x), product = exactProduct(ln.high, factor);
  Expr low = fma(ln.high, real(0x1.95355baaafad3p-57), fma(ln.low, factor, product.low));
  return orSpecialLog(x, product.high + low);
}

Expr Expander::log1p(Expr x) const {
  Expr sum = x + 1;
  return (x == 0).select(x, logPlus(sum, (x - (sum - 1)) / sum));
}

// Above this, x^2 + 1 rounds to x^2, and the square may overflow.
static constexpr double huge = 0x1p28;

Expr Expander::asinh(Expr x) const {
  Expr a = abs(x), isHuge = a > real(huge), square = a * a;
  Expr ln = log1p(isHuge.select(a - 1, a + square / (sqrt(square + 1) + 1)));
  return copySign(isHuge.select(ln + real(std::numbers::ln2), ln), x);
}

Expr Expander::acosh(Expr x) const {
  Expr t = x - 1, isHuge = x > real(huge);
  Expr ln = log1p(isHuge.select(t, t + sqrt(fma(t, t, t * 2))));
  return (x < 1).select(real(NAN), isHuge.select(ln + real(std::numbers::ln2), ln));
}

Expr Expander::atanh(Expr x) const {
  Expr a = abs(x), twice = a * 2, quotient = twice / (real(1) - a);
  Expr ln = log1p((a < real(0.5)).select(fma(a, quotient, twice), quotient));
  return (a > 1).select(real(NAN), copySign(ln * real(0.5), x));
}

/// For f64, and a finite x above zero. It is right to some 64 bits.
Expander::Pair Expander::logAsPair(Expr x) const {
  auto [k, f] = reduceForLog(x);
  Pair divisor = exactSum(real(2), f);
  Expr inverse = real(1) / divisor.high, s = f * inverse;
  Pair back = exactProduct(s, divisor.high);
  Expr sLow = (((f - back.high) - back.low) - s * divisor.low) * inverse;

  Pair z = exactProduct(s, s), cube = exactProduct(z.high, s);
  cube.low = fma(z.high * 3, sLow, fma(z.low, s, cube.low));
  Pair factor = exactSum(real(2.0 / 3), z.high * polynomial(z.high, logFineDouble));
  factor.low = factor.low + real(0x1.5555555555555p-55);
  Pair rest = exactProduct(cube.high, factor.high);
  rest.low = fma(cube.high, factor.low, fma(cube.low, factor.high, rest.low));

  Pair first = exactSum(k * real(ln2High), s * 2), second = exactSum(first.high, rest.high);
  return exactSum(second.high,
                  fma(k, real(ln2Low), fma(sLow, real(2), rest.low) + first.low + second.low));
}

Expr Expander::powerOfMagnitude(Expr size, Expr y) const {
  if (isF32)
    return inDouble([&](const Expander &wide, Type f64) {
      return wide.exp(y.cast(f64) * wide.log(size.cast(f64)));
    });
  Pair ln = logAsPair(size), product = exactProduct(y, orSpecialLog(size, ln.high));
  return expOfPair({product.high, fma(y, ln.low, product.low)});
}

Expr Expander::pow(Expr x, Expr y) const {
  auto isWhole = [](Expr number) { return number.apply<math::FloorOp>(number.get()) == number; };
  Expr size = abs(x),
       result = (size == 1).select(real(1) + (y == y).select(zero, y), powerOfMagnitude(size, y));
  result = (isWhole(y) & !isWhole(y * real(0.5))).select(copySign(result, x), result);
  result = ((x < 0) & (x > real(-INFINITY)) & !isWhole(y)).select(real(NAN), result);
  return ((y == 0) | (x == 1)).select(real(1), result);
}

/// By squaring, in double words: plain products would lose an ULP for each factor.
Expr Expander::wholePower(Expr x, int n) const {
  Pair base{x, zero};
  if (n < 0) {
    Expr inverse = real(1) / x;
    Pair one = exactProduct(inverse, x);
    base = {inverse, (real(1) - one.high - one.low) * inverse};
  }
  auto times = [&](Pair a, Pair b) {
    Pair product = exactProduct(a.high, b.high);
    for (auto [high, low] : {Pair{a.high, b.low}, Pair{b.high, a.low}})
      if (low.get() != zero.get())
        product.low = fma(high, low, product.low);
    return product;
  };
  Pair power = base;
  for (int bit = llvm::Log2_32(std::abs(n)) - 1; bit >= 0; --bit) {
    power = times(power, power);
    if (std::abs(n) >> bit & 1)
      power = times(power, base);
  }
  // This leaves zeros their signs, and infinities their values.
  return (abs(power.low) < abs(power.high)).select(power.high + power.low, power.high);
}

/// One Newton step recovers the accuracy that the logarithm loses.
Expr Expander::cbrt(Expr x) const {
  Expr a = abs(x), guess = exp(log(a) * real(1.0 / 3));
  Expr root = fma(a / (guess * guess) - guess, real(1.0 / 3), guess);
  return ((a > 0) & (a < real(INFINITY))).select(copySign(root, x), x);
}

} // namespace mlirjit
