#include "transforms/stablehlo/Numbers.h"

#include "support/Marks.h"
#include "transforms/arrays/Matrices.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

unsigned widthOf(Type type) { return type.isIndex() ? 64 : type.getIntOrFloatBitWidth(); }

Expr realOf(Numbers n, Expr z) { return n.is(Complex) ? z.apply<complex::ReOp>(z.get()) : z; }
Expr imaginaryOf(Numbers n, Expr z) {
  return n.is(Complex) ? z.apply<complex::ImOp>(z.get()) : z.real(0);
}
Expr like(Numbers n, double number) { return {n.builder, constant(n.builder, n.x.type(), number)}; }

template <typename OnReals, typename OnComplex> Expr unary(Numbers n) {
  return n.is(Complex) ? n.of<OnComplex>(n.x) : n.of<OnReals>(n.x);
}

template <typename Op> Expr plain(Numbers n) { return n.of<Op>(n.x); }

Expr sum(Numbers n) {
  return n.is(Complex) ? n.of<complex::AddOp>(n.x, n.y) : n.is(Bool) ? n.x | n.y : n.x + n.y;
}

Expr difference(Numbers n) { return n.is(Complex) ? n.of<complex::SubOp>(n.x, n.y) : n.x - n.y; }

Expr product(Numbers n) {
  return n.is(Complex) ? n.of<complex::MulOp>(n.x, n.y) : n.is(Bool) ? n.x & n.y : n.x * n.y;
}

Expr negated(Numbers n) {
  return n.is(Inexact) ? unary<arith::NegFOp, complex::NegOp>(n) : n.x.integer(0) - n.x;
}

/// Division by zero gives all ones, with the dividend for its remainder. An overflow wraps.
template <typename Signed, typename Unsigned>
Expr divided(Numbers n, Expr byZero, Expr byMinusOne) {
  Expr isZero = n.y == 0, isMinusOne = n.isUnsigned ? Expr::boolean(n.builder, false) : n.y == -1;
  Expr divisor = (isZero | isMinusOne).select(n.y.integer(1), n.y);
  Expr result = n.isUnsigned ? n.of<Unsigned>(n.x, divisor) : n.of<Signed>(n.x, divisor);
  marked(result.get().getDefiningOp(), marks::safe);
  return isZero.select(byZero, isMinusOne.select(byMinusOne, result));
}

Expr ratio(Numbers n) {
  if (n.is(Inexact))
    return n.is(Complex) ? n.of<complex::DivOp>(n.x, n.y) : n.x / n.y;
  return divided<arith::DivSIOp, arith::DivUIOp>(n, n.x.integer(-1), negated(n));
}

Expr remainder(Numbers n) {
  return n.is(Real) ? n.of<arith::RemFOp>(n.x, n.y)
                    : divided<arith::RemSIOp, arith::RemUIOp>(n, n.x, n.x.integer(0));
}

Expr power(Numbers n) {
  if (n.is(Real))
    return n.of<math::PowFOp>(n.x, n.y);
  if (n.is(Complex))
    return compare({n.builder, n.y, like(n, 0), false}, "EQ")
        .select(like(n, 1), n.of<complex::PowOp>(n.x, n.y));
  Expr one = n.x.integer(1);
  auto step = [&](Expr, ValueRange state) -> arrays::Values {
    Expr result(n.builder, state[0]), base(n.builder, state[1]), rest(n.builder, state[2]);
    return {((rest & one) == 0).select(result, result * base), base * base,
            n.of<arith::ShRUIOp>(rest, one)};
  };
  Expr result(n.builder,
              arrays::fold(n.builder, Expr::index(n.builder, 0),
                           Expr::index(n.builder, widthOf(n.x.type())), {one, n.x, n.y}, step)[0]);
  return n.isUnsigned ? result
                      : ((n.y < 0) & (n.x != 1) & (n.x != -1)).select(n.x.integer(0), result);
}

template <bool IsMaximum> Expr extreme(Numbers n) {
  if (n.is(Complex))
    return compare(n, IsMaximum ? "GT" : "LT").select(n.x, n.y);
  if (n.is(Real))
    return IsMaximum ? n.of<arith::MaximumFOp>(n.x, n.y) : n.of<arith::MinimumFOp>(n.x, n.y);
  if (n.isUnsigned || n.is(Bool))
    return IsMaximum ? n.of<arith::MaxUIOp>(n.x, n.y) : n.of<arith::MinUIOp>(n.x, n.y);
  return IsMaximum ? n.x.max(n.y) : n.x.min(n.y);
}

/// A shift by the width or more moves every bit out.
template <typename Op> Expr shifted(Numbers n) {
  Expr last = n.y.integer(widthOf(n.x.type()) - 1), isTooFar = last.below(n.y);
  Expr result = n.x.apply<Op>(n.x.get(), isTooFar.select(last, n.y).get());
  return std::is_same_v<Op, arith::ShRSIOp> ? result : isTooFar.select(n.x.integer(0), result);
}

Expr magnitude(Numbers n) {
  return n.is(Inexact)  ? unary<math::AbsFOp, complex::AbsOp>(n)
         : n.isUnsigned ? n.x
                        : n.of<math::AbsIOp>(n.x);
}

Expr signOf(Numbers n) {
  if (n.is(Complex))
    return n.of<complex::SignOp>(n.x);
  Expr one = n.x.integer(1);
  if (n.isUnsigned)
    return n.of<arith::MinUIOp>(n.x, one);
  // A zero or a NaN is its own sign, and has no slope.
  Expr rest = n.is(Real) ? (n.x == 0).select(n.of<math::CopySignOp>(n.x.real(0), n.x), n.x) : n.x;
  return (n.x > 0).select(one, (n.x < 0).select(n.x.integer(-1), rest));
}

Expr logistic(Numbers n) {
  if (n.is(Real) && widthOf(n.x.type()) < 32) {
    Expr wide = n.x.cast(n.builder.getF32Type());
    return logistic({n.builder, wide, wide, false}).cast(n.x.type());
  }
  Expr decay = apply(n.builder, "exponential", negated(n).get());
  return ratio({n.builder, like(n, 1), sum({n.builder, like(n, 1), decay, false}), false});
}

Expr cubeRoot(Numbers n) {
  return n.is(Real) ? n.of<math::CbrtOp>(n.x) : n.of<complex::PowOp>(n.x, like(n, 1.0 / 3));
}

// clang-format off
constexpr ScalarFunction scalarFunctions[] = {
    {"add",                    2, Any,     sum},
    {"subtract",               2, Numeric, difference},
    {"multiply",               2, Any,     product},
    {"divide",                 2, Numeric, ratio},
    {"remainder",              2, Integer | Real, remainder},
    {"power",                  2, Numeric, power},
    {"maximum",                2, Any,     extreme<true>},
    {"minimum",                2, Any,     extreme<false>},
    {"negate",                 1, Numeric, negated},
    {"abs",                    1, Numeric, magnitude},
    {"sign",                   1, Numeric, signOf},
    {"and",                    2, Bool | Integer, [](Numbers n) { return n.x & n.y; }},
    {"or",                     2, Bool | Integer, [](Numbers n) { return n.x | n.y; }},
    {"xor",                    2, Bool | Integer, [](Numbers n) { return n.of<arith::XOrIOp>(n.x, n.y); }},
    {"not",                    1, Bool | Integer, [](Numbers n) { return !n.x; }},
    {"shift_left",             2, Integer, shifted<arith::ShLIOp>},
    {"shift_right_logical",    2, Integer, shifted<arith::ShRUIOp>},
    {"shift_right_arithmetic", 2, Integer, shifted<arith::ShRSIOp>},
    {"popcnt",                 1, Integer, plain<math::CtPopOp>},
    {"count_leading_zeros",    1, Integer, plain<math::CountLeadingZerosOp>},
    {"floor",                  1, Real,    plain<math::FloorOp>},
    {"ceil",                   1, Real,    plain<math::CeilOp>},
    {"round_nearest_afz",      1, Real,    plain<math::RoundOp>},
    {"round_nearest_even",     1, Real,    plain<math::RoundEvenOp>},
    {"is_finite",              1, Real,    [](Numbers n) { return n.x - n.x == 0; }},
    {"exponential",            1, Inexact, unary<math::ExpOp, complex::ExpOp>},
    {"exponential_minus_one",  1, Inexact, unary<math::ExpM1Op, complex::Expm1Op>},
    {"log",                    1, Inexact, unary<math::LogOp, complex::LogOp>},
    {"log_plus_one",           1, Inexact, unary<math::Log1pOp, complex::Log1pOp>},
    {"logistic",               1, Inexact, logistic},
    {"sqrt",                   1, Inexact, unary<math::SqrtOp, complex::SqrtOp>},
    {"rsqrt",                  1, Inexact, unary<math::RsqrtOp, complex::RsqrtOp>},
    {"cbrt",                   1, Inexact, cubeRoot},
    {"sine",                   1, Inexact, unary<math::SinOp, complex::SinOp>},
    {"cosine",                 1, Inexact, unary<math::CosOp, complex::CosOp>},
    {"tan",                    1, Inexact, unary<math::TanOp, complex::TanOp>},
    {"tanh",                   1, Inexact, unary<math::TanhOp, complex::TanhOp>},
    {"atan2",                  2, Inexact, [](Numbers n) { return n.is(Real) ? n.of<math::Atan2Op>(n.x, n.y) : n.of<complex::Atan2Op>(n.x, n.y); }},
    {"real",                   1, Inexact, [](Numbers n) { return realOf(n, n.x); }},
    {"imag",                   1, Inexact, [](Numbers n) { return imaginaryOf(n, n.x); }},
};
// clang-format on

/// An integer with the float's place in IEEE's total order.
Expr totalOrderOf(Builder &builder, Expr x) {
  unsigned width = widthOf(x.type());
  Expr bits = x.bitcast(builder.getIntegerType(width));
  Expr flips = bits.integer(APInt::getSignedMaxValue(width).getSExtValue());
  return (bits < 0).select(bits.apply<arith::XOrIOp>(bits.get(), flips.get()), bits);
}

Value toInteger(Builder &builder, Expr x, Type to, bool toUnsigned) {
  unsigned width = widthOf(to);
  Type integer = builder.getIntegerType(width);
  if (widthOf(x.type()) < 32)
    x = x.cast(builder.getF32Type());
  auto bound = [&](APInt n) {
    return Expr(builder, arith::ConstantOp::create(builder, IntegerAttr::get(integer, n)));
  };
  Expr least = bound(toUnsigned ? APInt::getMinValue(width) : APInt::getSignedMinValue(width));
  Expr most = bound(toUnsigned ? APInt::getMaxValue(width) : APInt::getSignedMaxValue(width));
  double limit = std::ldexp(1.0, width - !toUnsigned);
  Expr isHigh = x >= x.real(limit), isLow = x <= x.real(toUnsigned ? 0 : -limit);
  Value inside = ((x < x.real(limit)) & !isLow).select(x, x.real(0));
  Expr whole = toUnsigned ? x.apply<arith::FPToUIOp>(integer, inside)
                          : x.apply<arith::FPToSIOp>(integer, inside);
  return isHigh.select(most, isLow.select(least, whole)).cast(to);
}

} // namespace

Kinds kindOf(Type type) {
  return isa<ComplexType>(type) ? Complex
         : isa<FloatType>(type) ? Real
         : type.isInteger(1)    ? Bool
                                : Integer;
}

ArrayRef<ScalarFunction> basicFunctions() { return scalarFunctions; }

const ScalarFunction *findScalarFunction(StringRef name) {
  for (ArrayRef<ScalarFunction> group : {basicFunctions(), specialFunctions()})
    for (const ScalarFunction &function : group)
      if (function.name == name)
        return &function;
  return nullptr;
}

Expr apply(Builder &builder, StringRef name, ValueRange operands, bool isUnsigned) {
  return findScalarFunction(name)->emit(
      {builder, {builder, operands.front()}, {builder, operands.back()}, isUnsigned});
}

Value constant(Builder &builder, Type type, double number) {
  return kindOf(type) & Inexact ? arrays::scalar(builder, type, number)
                                : Expr::index(builder, int64_t(number)).cast(type).get();
}

Value makeComplex(Builder &builder, Value real, Value imaginary) {
  return complex::CreateOp::create(builder, ComplexType::get(real.getType()), real, imaginary);
}

Value convert(Builder &builder, Value number, bool isUnsigned, Type to, bool toUnsigned) {
  Expr x(builder, number);
  Numbers n{builder, x, x, isUnsigned};
  if (x.type() == to)
    return number;
  if (kindOf(to) == Bool)
    return compare({builder, x, like(n, 0), isUnsigned}, "NE");
  if (auto complex = dyn_cast<ComplexType>(to)) {
    Type part = complex.getElementType();
    return makeComplex(builder, convert(builder, realOf(n, x), isUnsigned, part, false),
                       n.is(Complex) ? imaginaryOf(n, x).cast(part).get()
                                     : constant(builder, part, 0));
  }
  if (n.is(Complex))
    return convert(builder, realOf(n, x), false, to, toUnsigned);
  if (n.is(Real) && kindOf(to) == Integer)
    return toInteger(builder, x, to, toUnsigned);
  if (n.is(Real))
    return (widthOf(x.type()) == widthOf(to) ? x.cast(builder.getF32Type()) : x).cast(to);
  if (x.type().isIndex() || !(isUnsigned || n.is(Bool)))
    return x.cast(to);
  if (kindOf(to) == Real)
    return x.apply<arith::UIToFPOp>(to, number);
  if (to.isIndex())
    return x.apply<arith::IndexCastUIOp>(to, number);
  return widthOf(to) > widthOf(x.type()) ? x.apply<arith::ExtUIOp>(to, number) : x.cast(to);
}

Expr asIndex(Builder &builder, Value number, bool isUnsigned) {
  Expr index(builder, convert(builder, number, isUnsigned, builder.getIndexType(), false));
  return isUnsigned && widthOf(number.getType()) == 64
             ? (index < 0).select(index.integer(INT64_MAX), index)
             : index;
}

Expr compare(Numbers n, StringRef direction, bool isTotalOrder) {
  if (n.is(Real) && isTotalOrder)
    return compare({n.builder, totalOrderOf(n.builder, n.x), totalOrderOf(n.builder, n.y), false},
                   direction);
  if (n.is(Complex)) {
    Numbers reals{n.builder, realOf(n, n.x), realOf(n, n.y), false},
        imaginaries{n.builder, imaginaryOf(n, n.x), imaginaryOf(n, n.y), false};
    return compare(reals, "EQ").select(compare(imaginaries, direction), compare(reals, direction));
  }
  std::string name = direction.lower();
  if (n.is(Real))
    return n.x.apply<arith::CmpFOp>(
        *arith::symbolizeCmpFPredicate((name == "ne" ? "u" : "o") + name), n.x.get(), n.y.get());
  if (name != "eq" && name != "ne")
    name = (n.isUnsigned || n.is(Bool) ? "u" : "s") + name;
  return n.x.apply<arith::CmpIOp>(*arith::symbolizeCmpIPredicate(name), n.x.get(), n.y.get());
}

} // namespace mlirjit::stablehlo
