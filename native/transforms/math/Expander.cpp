#include "transforms/math/Expander.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;

namespace mlirjit {

Expander::Expander(Builder &builder, Type type, bool hasFma, bool widened)
    : builder(builder), hasFma(hasFma),
      zero(builder, arith::ConstantOp::create(builder, builder.getZeroAttr(type))),
      isF32(getElementTypeOrSelf(type).isF32()), isWidened(widened), width(isF32 ? 32 : 64),
      fractionBits(isF32 ? 23 : 52), bias(isF32 ? 127 : 1023),
      floatType(getElementTypeOrSelf(type)), integerType(builder.getIntegerType(width)),
      ln2High(pick(0x1.62e4p-1, 0x1.62e42fefa0000p-1)),
      ln2Low(pick(0x1.7f7d1cf79abcap-20, 0x1.cf79abc9e3b3ap-40)) {}

Expr Expander::fma(Expr a, Expr b, Expr c) const {
  return hasFma ? a.apply<math::FmaOp>(a.get(), b.get(), c.get()) : a * b + c;
}

Expr Expander::polynomial(Expr x, Terms terms) const {
  Expr sum = real(terms.front());
  for (double term : terms.drop_front())
    sum = fma(sum, x, real(term));
  return sum;
}

Expander::Pair Expander::exactProduct(Expr a, Expr b) const {
  Expr product = a * b;
  if (hasFma)
    return {product, fma(a, b, product.apply<arith::NegFOp>(product.get()))};
  // Halves of 26 bits have exact products.
  auto split = [&](Expr x) -> Pair {
    Expr bits = x.bitcast(integerType);
    Expr high = (bits & bits.integer(-(int64_t(1) << (fractionBits / 2 + 1)))).bitcast(floatType);
    return {high, x - high};
  };
  Pair p = split(a), q = split(b);
  return {product, (p.high * q.high - product) + p.high * q.low + p.low * q.high + p.low * q.low};
}

Expander::Pair Expander::exactSum(Expr a, Expr b) {
  Expr sum = a + b;
  return {sum, (a - sum) + b};
}

Expr Expander::abs(Expr x) { return x.apply<math::AbsFOp>(x.get()); }
Expr Expander::sqrt(Expr x) { return x.apply<math::SqrtOp>(x.get()); }

Expr Expander::copySign(Expr size, Expr sign) {
  return size.apply<math::CopySignOp>(size.get(), sign.get());
}

Expr Expander::atMost(Expr x, double high) const { return (real(high) < x).select(real(high), x); }

Expr Expander::clamp(Expr x, double low, double high) const {
  return atMost((x < real(low)).select(real(low), x), high);
}

std::pair<Expr, Expr> Expander::nearestInteger(Expr x, double factor) const {
  // Adding this leaves the nearest integer in the low bits.
  Expr rounder = real(std::ldexp(1.5, fractionBits));
  Expr shifted = fma(x, real(factor), rounder);
  return {shifted - rounder, shifted.bitcast(integerType)};
}

Expr Expander::inDouble(function_ref<Expr(const Expander &, Type)> compute) const {
  Type f64 = builder.getF64Type();
  return compute(Expander(builder, zero.cast(f64).type(), hasFma, /*widened=*/true), f64)
      .cast(floatType);
}

} // namespace mlirjit
