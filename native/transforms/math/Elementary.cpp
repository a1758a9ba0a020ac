#include "transforms/math/Math.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace mlirjit {
namespace {

struct Format {
  int width, fractionBits, bias;
  /// Enough terms of each Taylor series to leave a fraction of an ULP.
  int expDegree, logTerms;
  /// Past these, exp is zero or infinite and tanh is one.
  double expLow, expHigh, tanhHigh;
  /// ln 2 in two parts. The first ends in enough zeros to be multiplied by any exponent exactly.
  double ln2High, ln2Low;
};

constexpr Format singleFormat{32, 23, 127, 7, 4, -104, 89, 10, 0x1.62e4p-1, 0x1.7f7d1cf79abcap-20};
constexpr Format doubleFormat{
    64, 52, 1023, 13, 9, -746, 710, 20, 0x1.62e42fefa0000p-1, 0x1.cf79abc9e3b3ap-40};

class Expander {
public:
  Expander(Builder &builder, Value argument, const Cpu &cpu)
      : x(builder, argument), floatType(getElementTypeOrSelf(argument)),
        format(floatType.isF32() ? singleFormat : doubleFormat),
        integerType(builder.getIntegerType(format.width)), i32(builder.getI32Type()),
        hasFma(cpu.hasFma) {}

  Expr exp() {
    auto [exponent, tail] = reduce(clamp(x, format.expLow, format.expHigh));
    // In two steps, so that results near overflow and subnormal ones come out right.
    Expr biased = exponent + 2 * format.bias;
    Expr half = shift<arith::ShRUIOp>(biased, 1);
    return (tail + 1) * powerOfTwo(half) * powerOfTwo(biased - half);
  }

  /// tanh |x| is e / (e + 2), with e = expm1(2 |x|).
  Expr tanh() {
    Expr size = x.apply<math::AbsFOp>(x.get());
    auto [exponent, tail] = reduce(atMost(size, format.tanhHigh) * 2);
    Expr scale = powerOfTwo(exponent + format.bias);
    Expr e = fma(scale, tail, scale - 1);
    return x.apply<math::CopySignOp>((e / (e + 2)).get(), x.get());
  }

  /// With x = 2^k (1 + f) and s = f / (2 + f), ln(1 + f) is 2 atanh s.
  Expr log() {
    Expr isSubnormal = x < real(std::ldexp(1, 1 - format.bias));
    Expr bits =
        isSubnormal.select(x * real(std::ldexp(1, format.fractionBits)), x).bitcast(integerType);
    Expr fromRootHalf = bits - real(std::numbers::sqrt2 / 2).bitcast(integerType);
    Expr exponentBits = fromRootHalf & bits.integer(-(int64_t(1) << format.fractionBits));
    Expr f = (bits - exponentBits).bitcast(floatType) - 1;
    // Vector units lack arithmetic on the upper half of 64-bit lanes, so move to 32 bits first.
    Expr upper = shift<arith::ShRUIOp>(exponentBits, format.width - 32).cast(i32);
    Expr k =
        shift<arith::ShRSIOp>(upper, format.fractionBits - (format.width - 32)).cast(floatType) -
        isSubnormal.select(real(format.fractionBits), real(0));

    Expr s = f / (f + 2), z = s * s;
    Expr series = real(2.0 / (2 * format.logTerms + 1));
    for (int term = format.logTerms - 1; term > 0; --term)
      series = fma(series, z, real(2.0 / (2 * term + 1)));
    Expr small = fma(s, z * series - f, k * real(format.ln2Low));
    Expr result = fma(k, real(format.ln2High), f + small);

    Expr special = (x == 0).select(real(-INFINITY), (x < real(0)).select(real(NAN), x));
    return ((x > 0) & (x < real(INFINITY))).select(result, special);
  }

private:
  Expr real(double number) const { return x.real(number); }

  Expr fma(Expr a, Expr b, Expr c) const {
    return hasFma ? a.apply<math::FmaOp>(a.get(), b.get(), c.get()) : a * b + c;
  }

  template <typename Op> static Expr shift(Expr value, int places) {
    return value.apply<Op>(value.get(), value.integer(places).get());
  }

  // Both keep a NaN.
  Expr atMost(Expr value, double high) const {
    return (real(high) < value).select(real(high), value);
  }
  Expr clamp(Expr value, double low, double high) const {
    return atMost((value < real(low)).select(real(low), value), high);
  }

  Expr powerOfTwo(Expr biasedExponent) const {
    return shift<arith::ShLIOp>(biasedExponent, format.fractionBits).bitcast(floatType);
  }

  /// The integer n and the small t for which exp(y) is 2^n (1 + t).
  std::pair<Expr, Expr> reduce(Expr y) const {
    // Adding this leaves the nearest integer in the low bits.
    Expr rounder = real(std::ldexp(1.5, format.fractionBits));
    Expr shifted = fma(y, real(std::numbers::log2e), rounder), n = shifted - rounder;
    Expr r = fma(n, real(-format.ln2Low), fma(n, real(-format.ln2High), y));
    Expr series = real(1 / std::tgamma(format.expDegree + 1));
    for (int power = format.expDegree - 1; power >= 2; --power)
      series = fma(series, r, real(1 / std::tgamma(power + 1)));
    return {shifted.bitcast(integerType) - rounder.bitcast(integerType), fma(r * r, series, r)};
  }

  Expr x;
  Type floatType;
  const Format &format;
  Type integerType, i32;
  bool hasFma;
};

/// Each expansion is some forty ops; past this many, compile time matters more.
constexpr size_t mostExpansions = 256;

} // namespace

void inlineElementaryFunctions(ModuleOp module, const Cpu &cpu) {
  SmallVector<Operation *> chosen;
  module.walk([&](Operation *op) {
    if (!isa<math::ExpOp, math::LogOp, math::TanhOp>(op))
      return;
    Type type = op->getResultTypes().front();
    if (isa<Float32Type, Float64Type>(getElementTypeOrSelf(type)) &&
        (isa<VectorType>(type) || op->getParentOfType<LoopLikeOpInterface>()))
      chosen.push_back(op);
  });
  if (chosen.size() > mostExpansions)
    return;
  for (Operation *op : chosen) {
    Builder builder(op->getLoc(), op);
    Expander expander(builder, op->getOperand(0), cpu);
    replace(op, (isa<math::ExpOp>(op)   ? expander.exp()
                 : isa<math::LogOp>(op) ? expander.log()
                                        : expander.tanh())
                    .get());
  }
}

} // namespace mlirjit
