#include "targets/cpu/linalg/Words.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {

static bool isUnsignedFactor(Factor factor) { return isa<arith::ExtUIOp>(factor.conversion); }

int64_t termsPerWord(const Nest &nest, const Plan &plan) {
  Type narrow = nest.element(plan.a.operand), total = nest.element(plan.c);
  if (narrow != nest.element(plan.b.operand))
    return 1;
  return narrow.isBF16() && total.isF32() ? 2 : narrow.isInteger(8) && total.isInteger(32) ? 4 : 1;
}

WordProducts::WordProducts(const Nest &nest, const Plan &plan, const Cpu &cpu)
    : builder(*nest.builder), plan(plan), group(termsPerWord(nest, plan)),
      narrow(nest.element(plan.a.operand)) {
  if (group == 2 && cpu.hasBf16Dots)
    intrinsic = "llvm.x86.avx512bf16.dpbf16ps.512";
  if (group == 4 && cpu.hasByteDots && !(isUnsignedFactor(plan.a) && isUnsignedFactor(plan.b))) {
    intrinsic = "llvm.x86.avx512.vpdpbusd." + std::to_string(cpu.vectorBits);
    shifts = !isUnsignedFactor(plan.a) && !isUnsignedFactor(plan.b);
  }
}

Value WordProducts::asWords(Value terms) const {
  int64_t count = cast<VectorType>(terms.getType()).getNumElements() / group;
  return vector::BitCastOp::create(builder, VectorType::get(count, builder.getI32Type()), terms);
}

Value WordProducts::interleave(ValueRange rows) const {
  auto type = cast<VectorType>(rows[0].getType());
  Type words = type.clone(builder.getI32Type());
  Expr all(builder, Lanes{builder, type.getNumElements()}.zeros(builder.getI32Type()));
  for (auto [place, row] : llvm::enumerate(rows)) {
    Value bits = Expr(builder, row).bitcast(builder.getIntegerType(32 / group));
    all = all | all.apply<arith::ExtUIOp>(words, bits).shl(place * 32 / group);
  }
  return all;
}

Value WordProducts::term(Value words, int64_t place, Factor factor) const {
  Expr all(builder, words);
  Expr first = all.shl(32 - (place + 1) * 32 / group);
  if (group == 2)
    return (first & all.integer(-65536)).bitcast(builder.getF32Type());
  return isUnsignedFactor(factor) ? first.lshr(24) : first.ashr(24);
}

Expr WordProducts::flushThreshold(Value words, Expr offset, Expr count, int64_t width) const {
  // Magnitudes of bf16, as bits, which order as the numbers do.
  constexpr int64_t leastNormal = 0x80, one = 0x3f80, largest = 0x7fff;
  Lanes terms{builder, width * group};
  Value none = terms.zeros(builder.getI16Type());
  Values most = emitLoop(builder, count.ceilDiv(width), none, [&](Expr i, ValueRange before) {
    Value loaded =
        Lanes{builder, width, count - i * width}.load(words, offset + i * width, i.integer(1));
    Expr bits(builder, vector::BitCastOp::create(builder, none.getType(), loaded));
    bits = bits & bits.integer(largest);
    // A subnormal here may meet the largest number in B, and loses as much as the reverse.
    bits = ((bits > 0) & (bits < leastNormal)).select(bits.integer(largest), bits);
    return Values{bits.max(Expr(builder, before[0]))};
  });
  Expr bits(builder, vector::ReductionOp::create(builder, vector::CombiningKind::MAXSI, most[0]));
  bits = bits.cast(builder.getI32Type());
  // Each term loses under 2^-126 of max(1, |a|). This is 2^-90 of it, for 4096 terms and 24 digits.
  Expr threshold = (bits.max(one) - 90 * leastNormal) * (1 << 16);
  return (bits == 0).select(bits, threshold).bitcast(builder.getF32Type());
}

Values WordProducts::add(ValueRange a, ValueRange b, ValueRange sums, bool keepsSubnormals) const {
  bool usesInstruction = isNative() && !keepsSubnormals;
  Lanes lanes{builder, cast<VectorType>(b[0].getType()).getNumElements()};
  Values next(sums);
  auto overTile = [&](function_ref<Value(Value)> ofA, function_ref<Value(Value)> ofB,
                      function_ref<Value(Value, Value, Value)> combine) {
    Values columns = llvm::map_to_vector(b, ofB);
    Value *sum = next.begin();
    for (Value word : a)
      for (Value row = ofA(lanes.broadcast(word)); Value column : columns)
        *sum = combine(row, column, *sum), ++sum;
  };
  for (int64_t place = 0; !usesInstruction && place < group; ++place)
    overTile([&](Value x) { return term(x, place, plan.a); },
             [&](Value x) { return term(x, place, plan.b); },
             [&](Value x, Value y, Value sum) -> Value {
               return group == 2 ? Value(vector::FMAOp::create(builder, x, y, sum))
                                 : (Expr(builder, x) * Expr(builder, y) + Expr(builder, sum)).get();
             });
  if (!usesInstruction)
    return next;
  auto asTerms = [&](Value words) -> Value {
    return vector::BitCastOp::create(builder, VectorType::get(lanes.width * group, narrow), words);
  };
  overTile(
      asTerms,
      [&](Value words) {
        Expr all(builder, words);
        return asTerms(
            shifts ? all.apply<arith::XOrIOp>(words, all.integer(int32_t(0x80808080)).get()) : all);
      },
      [&](Value x, Value y, Value sum) {
        if (group == 4 && !isUnsignedFactor(plan.a))
          std::swap(x, y);
        return LLVM::CallIntrinsicOp::create(
                   builder, sum.getType(), builder.getStringAttr(intrinsic), ValueRange{sum, x, y})
            .getResult(0);
      });
  return next;
}

} // namespace mlirjit
