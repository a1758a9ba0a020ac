// Maths functions in f32 and f64 as arithmetic with no branches, on scalars and vectors alike.
// They are expanded in place, so they fuse with what is around them and exist on every target.
#pragma once

#include "support/Expr.h"

namespace mlirjit {

class Expander {
public:
  /// With `widened`, the type is f64 but only the accuracy of an f32 is wanted.
  Expander(Builder &builder, mlir::Type type, bool hasFma, bool widened = false);

  // Exponentials.cpp
  Expr exp(Expr x) const, exp2(Expr x) const, expm1(Expr x) const;
  Expr sinh(Expr x) const, cosh(Expr x) const, tanh(Expr x) const;
  Expr erf(Expr x) const, erfc(Expr x) const;
  // Logarithms.cpp
  Expr log(Expr x) const, log2(Expr x) const, log10(Expr x) const, log1p(Expr x) const;
  Expr asinh(Expr x) const, acosh(Expr x) const, atanh(Expr x) const;
  Expr pow(Expr x, Expr y) const, wholePower(Expr x, int n) const, cbrt(Expr x) const;
  // Angles.cpp. The first three do branch, to libm, for an angle of over a million.
  Expr sin(Expr x) const, cos(Expr x) const, tan(Expr x) const;
  Expr asin(Expr x) const, acos(Expr x) const, atan(Expr x) const, atan2(Expr y, Expr x) const;
  /// Exact, with FMA. It branches to libm for a quotient that has more bits than the type.
  Expr remainder(Expr x, Expr y) const;

private:
  using Terms = llvm::ArrayRef<double>;
  /// A double-word number: the unevaluated sum `high + low`.
  struct Pair {
    Expr high, low;
  };
  /// A number as 2^exponent (1 + tail). The exponent is in the low bits of an integer.
  struct Scaled {
    Expr exponent, tail;
  };
  struct Quadrant {
    Expr number, sine, cosine;
  };

  Expr real(double number) const { return zero.real(number); }
  double pick(double ifF32, double ifF64) const { return isF32 ? ifF32 : ifF64; }
  Expr fma(Expr a, Expr b, Expr c) const;
  Expr polynomial(Expr x, Terms terms) const;
  Pair exactProduct(Expr a, Expr b) const;
  /// For `a` no smaller than `b` in magnitude, or zero.
  static Pair exactSum(Expr a, Expr b);
  static Expr abs(Expr x), sqrt(Expr x), copySign(Expr size, Expr sign);
  /// Both keep a NaN.
  Expr atMost(Expr x, double high) const, clamp(Expr x, double low, double high) const;
  /// The integer nearest to `x * factor`: as a float, and in the low bits of an integer.
  std::pair<Expr, Expr> nearestInteger(Expr x, double factor) const;
  /// For f32, what `compute` gives in f64.
  Expr inDouble(llvm::function_ref<Expr(const Expander &, mlir::Type)> compute) const;

  Expr expTail(Expr r) const;
  Scaled reduceForExp(Expr x) const;
  Expr powerOfTwo(Expr exponent) const, scale(Expr x, Expr exponent) const;
  Expr expOfPair(Pair x) const;

  /// The k and f for which x is 2^k (1 + f), with 1 + f within a factor of root 2 of one.
  std::pair<Expr, Expr> reduceForLog(Expr x) const;
  Expr logOfOnePlus(Expr f, Expr correction) const, logPlus(Expr x, Expr correction) const;
  Expr orSpecialLog(Expr x, Expr result) const;
  Pair logAsPair(Expr x) const;
  Expr powerOfMagnitude(Expr size, Expr y) const;

  Quadrant reduceAngle(Expr x) const;
  Expr negatedIf(Expr x, Expr quadrant, int bit) const;
  /// `result`, but what `compute` gives where `isHard`. That runs only if some lane needs it.
  Expr orElse(Expr isHard, Expr result, llvm::function_ref<Expr()> compute) const;
  template <typename Op> Expr orLibrary(Expr x, Expr result) const;
  Expr smallAsin(Expr t, Expr square) const, smallAtan(Expr t) const;

  Builder &builder;
  bool hasFma;
  Expr zero;
  bool isF32, isWidened;
  int width, fractionBits, bias;
  mlir::Type floatType, integerType;
  /// ln 2. The first part ends in enough zeros to be multiplied by any exponent exactly.
  double ln2High, ln2Low;
};

} // namespace mlirjit
