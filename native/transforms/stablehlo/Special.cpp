// CHLO's functions, as arithmetic, so that they vectorise and have derivatives.
#include "transforms/stablehlo/Numbers.h"

#include "transforms/arrays/Elements.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

using std::numbers::pi;

/// The Bernoulli numbers of index 2, 4, 6 and so on.
constexpr double bernoulli[] = {1.0 / 6,       -1.0 / 30,      1.0 / 42, -1.0 / 30,
                                5.0 / 66,      -691.0 / 2730,  7.0 / 6,  -3617.0 / 510,
                                43867.0 / 798, -174611.0 / 330};
/// From here on, the asymptotic series with those are exact in f64. A recurrence gets there.
constexpr int asymptoticFrom = 10;

template <typename Op> Expr fn(Expr x, auto... others) {
  return x.apply<Op>(x.get(), others.get()...);
}

/// The coefficients start with the constant term's.
Expr horner(Expr x, ArrayRef<double> coefficients) {
  Expr total = x.real(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    total = total * x + x.real(coefficient);
  return total;
}

Expr series(Expr x, int terms, function_ref<double(int)> coefficient) {
  return horner(x, llvm::map_to_vector(llvm::seq(terms), coefficient));
}

Expr isWhole(Expr x) { return fn<math::FloorOp>(x) == x; }
Expr isOdd(Expr x) { return !isWhole(x * x.real(0.5)); }
/// Pi times the distance from the nearest integer.
Expr reducedAngle(Expr x) { return (x - fn<math::RoundEvenOp>(x)) * x.real(pi); }

template <Expr (*Function)(Numbers)> Expr inDouble(Numbers n) {
  Type wide = n.builder.getF64Type();
  return Function({n.builder, n.x.cast(wide), n.y.cast(wide), false}).cast(n.x.type());
}

Expr logGamma(Numbers n) {
  Expr x = (n.x < 0).select(n.x.real(1) - n.x, n.x), isSmall = x < asymptoticFrom, factors = x;
  for (int k = 1; k < asymptoticFrom; ++k)
    factors = factors * (x + k);
  Expr z = isSmall.select(x + asymptoticFrom, x), inverse = x.real(1) / z;
  Expr tail = series(inverse * inverse, 8,
                     [](int k) { return bernoulli[k] / ((2 * k + 2) * (2 * k + 1)); });
  Expr result = (z - x.real(0.5)) * (fn<math::LogOp>(z) - 1) +
                x.real(0.5 * std::log(2 * pi) - 0.5) + tail * inverse -
                fn<math::LogOp>(isSmall.select(fn<math::AbsFOp>(factors), x.real(1)));
  // That cancels near the zeros at 1 and 2, where a power series does not.
  Expr isLow = x < x.real(1.5), offset = x - isLow.select(x.real(1), x.real(2));
  Expr nearTwo = offset * series(offset, 19, [](int k) {
                   return k ? (k % 2 ? 1 : -1) * (std::riemann_zeta(k + 1.0) - 1) / (k + 1)
                            : 1 - std::numbers::egamma;
                 });
  result = (fn<math::AbsFOp>(offset) < x.real(0.25))
               .select(isLow.select(nearTwo - fn<math::Log1pOp>(offset), nearTwo), result);
  Expr reflected = x.real(std::log(pi)) -
                   fn<math::LogOp>(fn<math::AbsFOp>(fn<math::SinOp>(reducedAngle(n.x)))) - result;
  return (x == x.real(HUGE_VAL)).select(x, (n.x < 0).select(reflected, result));
}

Expr digamma(Numbers n) {
  Expr one = n.x.real(1), x = (n.x < 0).select(one - n.x, n.x), steps = one / x;
  for (int k = 1; k < asymptoticFrom; ++k)
    steps = steps + one / (x + k);
  Expr inverse = one / (x + asymptoticFrom), square = inverse * inverse;
  Expr tail = series(square, 8, [](int k) { return bernoulli[k] / (2 * k + 2); });
  Expr result = fn<math::LogOp>(x + asymptoticFrom) - inverse * x.real(0.5) - tail * square - steps;
  result = (n.x < 0).select(result - x.real(pi) / fn<math::TanOp>(reducedAngle(n.x)), result);
  return ((n.x <= 0) & isWhole(n.x)).select(x.real(NAN), result);
}

/// Hurwitz's, by the formula of Euler and Maclaurin.
Expr zeta(Numbers n) {
  Expr s = n.x, q = n.y, minus = s.real(0) - s;
  // The terms are added one by one until they are positive, so a limit keeps that finite.
  Expr isTooLow = q < q.real(-1e7);
  Expr shift =
      ((q < 0) & !isTooLow).select(q.real(0) - fn<math::FloorOp>(q), q.real(0)) + asymptoticFrom;
  Expr a = q + shift,
       count(n.builder, arith::FPToSIOp::create(n.builder, n.builder.getI64Type(), shift.get()));
  auto addTerm = [&](Expr k, ValueRange total) -> arrays::Values {
    return {Expr(n.builder, total[0]) + fn<math::PowFOp>(q + k.cast(q.type()), minus)};
  };
  Expr head(n.builder,
            arrays::fold(n.builder, Expr::index(n.builder, 0), count.cast(n.builder.getIndexType()),
                         s.real(0).get(), addTerm)[0]);
  Expr tail = a / (s - 1) + s.real(0.5), factor = s / (a * 2);
  for (int k = 0; k < int(std::size(bernoulli)); ++k) {
    tail = tail + factor * s.real(bernoulli[k]);
    factor = factor * (s + (2 * k + 1)) * (s + (2 * k + 2)) / (a * a * ((2 * k + 3) * (2 * k + 4)));
  }
  Expr last = fn<math::PowFOp>(a, minus), result = (last == 0).select(head, head + last * tail);
  Expr nan = s.real(NAN), infinity = s.real(HUGE_VAL);
  result =
      ((q <= 0) & isWhole(q)).select(isOdd(s).select(nan, infinity), isTooLow.select(nan, result));
  return (s == 1).select(infinity, ((s < 1) | ((q <= 0) & !isWhole(s))).select(nan, result));
}

Expr polygamma(Numbers n) {
  Expr next = n.x + 1, factorial = fn<math::ExpOp>(logGamma({n.builder, next, next, false}));
  Expr size = factorial * zeta({n.builder, next, n.y, false});
  Expr result =
      (n.x == 0).select(digamma({n.builder, n.y, n.y, false}), isOdd(n.x).select(size, size * -1));
  return ((n.x >= 0) & isWhole(n.x)).select(result, n.x.real(NAN));
}

/// By its power series near zero, and its asymptotic series beyond.
Expr scaledBesselI1(Numbers n) {
  Expr size = fn<math::AbsFOp>(n.x);
  double near = 0.5, far = 1 / std::sqrt(2 * pi);
  Expr small = series(n.x * n.x, 36, [&](int k) { return near /= k ? 4.0 * k * (k + 1) : 1; });
  Expr large = series(n.x.real(1) / size, 22, [&](int k) {
    return far *= k ? ((2 * k - 1) * (2 * k - 1) - 4) / (8.0 * k) : 1;
  });
  return (size < 20).select(n.x * small * fn<math::ExpOp>(size * -1),
                            fn<math::CopySignOp>(large / fn<math::SqrtOp>(size), n.x));
}

/// In f32 it has the coefficients of M. Giles, "Approximating the erfinv function" (2010). In f64,
/// Halley's method refines that.
Expr inverseErf(Numbers n) {
  Expr x = n.x.type().isF64() ? n.x : n.x.cast(n.builder.getF32Type()), one = x.real(1);
  Expr size = fn<math::AbsFOp>(x), w = fn<math::LogOp>((one - x) * (one + x)) * -1;
  Expr central = horner(w - x.real(2.5),
                        {1.50140941, 0.246640727, -0.00417768164, -0.00125372503, 0.00021858087,
                         -4.39150654e-06, -3.5233877e-06, 3.43273939e-07, 2.81022636e-08});
  Expr outer = horner(fn<math::SqrtOp>(w) - 3,
                      {2.83297682, 1.00167406, 0.00943887047, -0.0076224613, 0.00573950773,
                       -0.00367342844, 0.00134934322, 0.000100950558, -0.000200214257});
  Expr y = (w < 5).select(central, outer) * x;
  if (x.type().isF64()) {
    Expr far = w + x.real(std::numbers::ln2);
    y = (w < 16).select(
        y, fn<math::CopySignOp>(
               fn<math::SqrtOp>(far - fn<math::LogOp>(far * x.real(pi)) * x.real(0.5)), x));
    for (int step = 0; step < 3; ++step) {
      Expr inTail =
          (one - size - fn<math::ErfcOp>(fn<math::AbsFOp>(y))) * fn<math::CopySignOp>(one, x);
      Expr error = (size < x.real(0.5)).select(fn<math::ErfOp>(y) - x, inTail);
      y = y - error / (fn<math::ExpOp>(y * y * -1) * x.real(2 / std::sqrt(pi)) + y * error);
    }
  }
  return (size == 1).select(x * x.real(HUGE_VAL), y).cast(n.x.type());
}

Expr nextAfter(Numbers n) {
  Type integer = n.builder.getIntegerType(n.x.type().getIntOrFloatBitWidth());
  Expr bits = n.x.bitcast(integer), one = bits.integer(1);
  Expr moved = ((n.x < n.y) == (n.x > 0)).select(bits + 1, bits - 1).bitcast(n.x.type());
  moved = (n.x == 0).select(fn<math::CopySignOp>(one.bitcast(n.x.type()), n.y), moved);
  return ((n.x < n.y) | (n.x > n.y)).select(moved, (n.x == n.y).select(n.y, n.x + n.y));
}

/// The complex inverses have the formulas of W. Kahan, "Branch cuts for complex elementary
/// functions" (1987).
struct Parts {
  explicit Parts(Numbers n) : Parts(n.builder, n.x) {}
  Parts(Builder &builder, Value z)
      : builder(builder), re(builder, complex::ReOp::create(builder, z)),
        im(builder, complex::ImOp::create(builder, z)) {}
  Expr of(Expr real, Expr imaginary) const {
    return {builder, makeComplex(builder, real, imaginary)};
  }
  /// The square root of `sign * z + shift`.
  Parts root(int sign, int shift) const {
    return {builder, fn<complex::SqrtOp>(of(re * sign + shift, im * sign))};
  }
  Expr timesI(int sign) const { return of(im * -sign, re * sign); }

  Builder &builder;
  Expr re, im;
};

Expr complexAsin(Numbers n) {
  Parts z(n), a = z.root(-1, 1), b = z.root(1, 1);
  return z.of(fn<math::Atan2Op>(z.re, a.re * b.re - a.im * b.im),
              fn<math::AsinhOp>(a.re * b.im - a.im * b.re));
}

Expr complexAcos(Numbers n) {
  Parts z(n), a = z.root(-1, 1), b = z.root(1, 1);
  return z.of(fn<math::Atan2Op>(a.re, b.re) * 2, fn<math::AsinhOp>(b.re * a.im - b.im * a.re));
}

Expr complexAcosh(Numbers n) {
  Parts z(n), a = z.root(1, -1), b = z.root(1, 1);
  return z.of(fn<math::AsinhOp>(a.re * b.re + a.im * b.im), fn<math::Atan2Op>(a.im, b.re) * 2);
}

Expr complexAtanh(Numbers n) {
  Parts up(n.builder, fn<complex::Log1pOp>(n.x)),
      down(n.builder, fn<complex::Log1pOp>(fn<complex::NegOp>(n.x)));
  return up.of((up.re - down.re) / up.re.real(2), (up.im - down.im) / up.re.real(2));
}

/// `-i f(iz)` takes a circular function to its hyperbolic one, or back.
template <Expr (*Function)(Numbers)> Expr rotated(Numbers n) {
  Expr turned = Parts(n).timesI(1);
  return Parts(n.builder, Function({n.builder, turned, turned, false})).timesI(-1);
}

Expr complexSin(Numbers n) { return fn<complex::SinOp>(n.x); }
Expr complexCosh(Numbers n) { return fn<complex::CosOp>(Parts(n).timesI(1)); }

Expr complexExp2(Numbers n) {
  Parts z(n);
  Expr scale = z.re.real(llvm::numbers::ln2);
  return fn<complex::ExpOp>(z.of(z.re * scale, z.im * scale));
}

Expr complexLog2(Numbers n) {
  Parts z(n.builder, fn<complex::LogOp>(n.x));
  Expr scale = z.re.real(llvm::numbers::log2e);
  return z.of(z.re * scale, z.im * scale);
}

template <typename Op, Expr (*OnComplex)(Numbers)> Expr either(Numbers n) {
  return n.is(Complex) ? OnComplex(n) : fn<Op>(n.x);
}

// clang-format off
constexpr ScalarFunction chloFunctions[] = {
    {"chlo.asin",       1, Inexact, either<math::AsinOp, complexAsin>},
    {"chlo.acos",       1, Inexact, either<math::AcosOp, complexAcos>},
    {"chlo.atan",       1, Inexact, either<math::AtanOp, rotated<complexAtanh>>},
    {"chlo.asinh",      1, Inexact, either<math::AsinhOp, rotated<complexAsin>>},
    {"chlo.acosh",      1, Inexact, either<math::AcoshOp, complexAcosh>},
    {"chlo.atanh",      1, Inexact, either<math::AtanhOp, complexAtanh>},
    {"chlo.sinh",       1, Inexact, either<math::SinhOp, rotated<complexSin>>},
    {"chlo.cosh",       1, Inexact, either<math::CoshOp, complexCosh>},
    {"chlo.tan",        1, Inexact, [](Numbers n) { return apply(n.builder, "tan", n.x.get()); }},
    {"chlo.square",     1, Numeric, [](Numbers n) { return apply(n.builder, "multiply", {n.x, n.x}); }},
    {"chlo.conj",       1, Inexact, [](Numbers n) { return n.is(Complex) ? fn<complex::ConjOp>(n.x) : n.x; }},
    {"chlo.erf",        1, Real,    [](Numbers n) { return fn<math::ErfOp>(n.x); }},
    {"chlo.erfc",       1, Real,    [](Numbers n) { return fn<math::ErfcOp>(n.x); }},
    {"chlo.erf_inv",    1, Real,    inverseErf},
    {"chlo.lgamma",     1, Real,    inDouble<logGamma>},
    {"chlo.digamma",    1, Real,    inDouble<digamma>},
    {"chlo.polygamma",  2, Real,    inDouble<polygamma>},
    {"chlo.zeta",       2, Real,    inDouble<zeta>},
    {"chlo.bessel_i1e", 1, Real,    inDouble<scaledBesselI1>},
    {"chlo.next_after", 2, Real,    nextAfter},
    {"chlo.is_inf",     1, Real,    [](Numbers n) { return (n.x == n.x) & !(n.x - n.x == 0); }},
    {"exp2",            1, Inexact, either<math::Exp2Op, complexExp2>},
    {"log2",            1, Inexact, either<math::Log2Op, complexLog2>},
    {"@cpu_lgamma_ffi", 1, Real,    inDouble<logGamma>},
    {"@cpu_digamma_ffi", 1, Real,   inDouble<digamma>},
    {"@mhlo.erf",       1, Real,    [](Numbers n) { return fn<math::ErfOp>(n.x); }},
    {"@mhlo.tan",       1, Inexact, [](Numbers n) { return apply(n.builder, "tan", n.x.get()); }},
};
// clang-format on

} // namespace

ArrayRef<ScalarFunction> specialFunctions() { return chloFunctions; }

} // namespace mlirjit::stablehlo
