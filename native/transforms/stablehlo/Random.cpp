// Counter-based random bits, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3"
// (2011). The specification leaves the stream open; this one is XLA's.
#include "transforms/stablehlo/Op.h"

#include "support/Marks.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numbers>

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

using Words = SmallVector<Expr, 4>;

struct Bits {
  Expr widened(Expr word) const {
    return word.apply<arith::ExtUIOp>(builder.getI64Type(), word.get());
  }
  Expr low(Expr x) const { return x.cast(builder.getI32Type()); }
  Expr high(Expr x) const { return low(x.lshr(32)); }
  Expr whole(Expr low, Expr high) const { return widened(low) | widened(high).shl(32); }

  Words threefry(Expr key, Expr counter) const {
    constexpr int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
    Words keys{low(key), high(key)};
    keys.push_back(keys[0] ^ keys[1] ^ keys[0].integer(0x1BD11BDA));
    Expr x = low(counter) + keys[0], y = high(counter) + keys[1];
    for (int round = 0; round < 20; ++round) {
      x = x + y;
      y = x ^ (y.shl(rotations[round % 8]) | y.lshr(32 - rotations[round % 8]));
      if (int done = round / 4 + 1; round % 4 == 3)
        x = x + keys[done % 3], y = y + keys[(done + 1) % 3] + done;
    }
    return {x, y};
  }

  /// The counter has 128 bits, to which `offset` is added.
  Words philox(Expr key, Expr lower, Expr upper, Expr offset) const {
    Expr sum = lower + offset, carried = sum.below(lower).select(upper + 1, upper);
    Words x{low(sum), high(sum), low(carried), high(carried)};
    Expr first = low(key), second = high(key);
    for (int round = 0; round < 10; ++round) {
      Expr a = widened(x[0]) * 0xD2511F53, b = widened(x[2]) * 0xCD9E8D57;
      x = {high(b) ^ x[1] ^ first, low(b), high(a) ^ x[3] ^ second, low(a)};
      first = first + 0x9E3779B9, second = second + 0xBB67AE85;
    }
    return x;
  }

  /// In the body of a generic. `halved` is an axis whose neighbours share a number.
  Expr flatIndex(ValueRange sizes, int64_t halved = -1) const {
    Expr flat = Expr::index(builder, 0);
    for (auto [axis, size] : llvm::enumerate(sizes)) {
      Expr index = loopIndex(builder, axis);
      flat = flat * Expr(builder, size) + (int64_t(axis) == halved ? index.quotient(2) : index);
    }
    return flat.cast(builder.getI64Type());
  }

  Builder &builder;
};

Values lowerBitGenerator(Op &op) {
  Builder &builder = op.builder;
  Bits bits{builder};
  ShapedType type = typeOf(op.operands[0]);
  bool isThreefry = op.word("rng_algorithm") == "THREE_FRY";
  Type element = op.resultElement(1);
  bool isDynamic = op.operands.size() > 1 && rankOf(op.operands[1]) == 1 &&
                   typeOf(op.operands[1]).hasStaticShape();
  Values sizes =
      isDynamic ? op.indicesIn(1, std::min<int64_t>(typeOf(op.operands[1]).getNumElements(), 64))
                : op.resultSizes(1);
  for (Value size : sizes)
    op.needs(Expr(builder, size) >= 0, "sizes that are not negative");
  if (!op.needs(type.getRank() == 1 && type.getElementType().isInteger(64) &&
                    element.isIntOrFloat() && (type.getDimSize(0) == 2 || type.getDimSize(0) == 3),
                "a state of two or three 64-bit integers, and real numbers for a result"))
    return {};
  Values state = elementsOf(builder, op.operands[0]);
  Expr key(builder, state[0]), counter(builder, state[1]),
      upper(builder, state[state.size() == 3 ? 2 : 0]);
  unsigned width = element.getIntOrFloatBitWidth();
  auto fitted = [&](Expr x) { return x.cast(builder.getIntegerType(width)).bitcast(element); };
  Expr used = countOf(builder, sizes);
  Value output;
  if (isThreefry) {
    // A counter gives two words, for neighbours on the first even axis, or else on the longest.
    Values counts = sizes;
    int64_t halved = -1;
    if (width <= 32 && !sizes.empty()) {
      auto known = getConstantIntValues(getAsOpFoldResult(sizes));
      if (!op.needs(known.has_value(), "a static shape for Threefry's 32-bit numbers"))
        return {};
      auto even = llvm::find_if(*known, [](int64_t size) { return size % 2 == 0; });
      halved = (even == known->end() ? llvm::max_element(*known) : even) - known->begin();
      counts[halved] = Expr(builder, sizes[halved]).ceilDiv(2);
      used = countOf(builder, counts);
    }
    output = compute(builder, sizes, element, {}, [&](ValueRange) {
      Words x = bits.threefry(key, counter + bits.flatIndex(counts, halved));
      if (halved < 0)
        return fitted(bits.whole(x[0], x[1]));
      return fitted(((loopIndex(builder, halved) & used.integer(1)) == 0).select(x[0], x[1]));
    });
  } else {
    int64_t each = width <= 32 ? 4 : 2;
    used = used.ceilDiv(each);
    output = compute(builder, sizes, element, {}, [&](ValueRange) {
      Expr flat = bits.flatIndex(sizes), place = flat & flat.integer(each - 1);
      Words x = bits.philox(key, counter, upper, flat.quotient(each));
      if (each == 2)
        return fitted((place == 0).select(bits.whole(x[0], x[1]), bits.whole(x[2], x[3])));
      return fitted(
          (place < 2).select((place == 0).select(x[0], x[1]), (place == 2).select(x[2], x[3])));
    });
  }
  Expr next = counter + used.cast(counter.type());
  state[1] = next;
  if (state.size() == 3 && !isThreefry)
    state[2] = next.below(counter).select(upper + 1, upper);
  return {tensorOf(builder, type.getShape(), state), output};
}

/// A new number on each run of any op that draws without a state of its own.
Expr nextStream(Op &op) {
  Builder &builder = op.builder;
  auto type = MemRefType::get({}, builder.getI64Type());
  OpBuilder outside(builder.getContext());
  auto zero =
      DenseIntElementsAttr::get(RankedTensorType::get({}, type.getElementType()), int64_t(0));
  auto count =
      memref::GlobalOp::create(outside, builder.getLoc(), "rng_draws",
                               builder.getStringAttr("private"), type, zero, false, nullptr);
  StringAttr name = op.lowering.symbols.insert(count);
  Expr one(builder, constant(builder, type.getElementType(), 1));
  Expr before(builder, memref::AtomicRMWOp::create(builder, arith::AtomicRMWKind::addi, one.get(),
                                                   memref::GetGlobalOp::create(builder, type, name),
                                                   ValueRange()));
  return before + (int64_t(op.lowering.module.getBody()->getOperations().size()) << 40);
}

Values lowerRng(Op &op) {
  Builder &builder = op.builder;
  Bits bits{builder};
  Type element = elementOf(op.operands[0]), f64 = builder.getF64Type();
  bool isNormal = op.word("rng_distribution") == "NORMAL";
  if (!op.needsOneElementType(ValueRange(op.operands).take_front(2)) ||
      !op.needs(!rankOf(op.operands[0]) && !rankOf(op.operands[1]) && rankOf(op.operands[2]) == 1 &&
                    typeOf(op.operands[2]).hasStaticShape() &&
                    (kindOf(element) & (isNormal ? Real : Real | Integer)),
                "two real numbers and a shape"))
    return {};
  Values sizes = op.indicesIn(2, std::min<int64_t>(typeOf(op.operands[2]).getNumElements(), 64));
  for (Value size : sizes)
    if (!op.needs(Expr(builder, size) >= 0, "sizes that are not negative"))
      return {};
  Expr a(builder, elementAt(builder, op.operands[0])),
      b(builder, elementAt(builder, op.operands[1])), key = nextStream(op);
  return {compute(builder, sizes, element, {}, [&](ValueRange) -> Value {
    Words x = bits.philox(key, key.integer(0), key.integer(0), bits.flatIndex(sizes));
    if (kindOf(element) == Integer) {
      Value span = convert(builder, b - a, true, key.type(), true);
      return a + apply(builder, "remainder", {bits.whole(x[0], x[1]), span}, true).cast(element);
    }
    auto uniform = [&](int i) {
      Expr count = bits.whole(x[i], x[i + 1]).lshr(11).cast(f64);
      return count * count.real(0x1p-53);
    };
    Expr u = uniform(0), from = a.cast(f64), to = b.cast(f64);
    if (!isNormal) {
      Expr drawn = (from + (to - from) * u).cast(element);
      return (drawn < b).select(drawn, a);
    }
    Expr radius = u.apply<math::SqrtOp>((u.apply<math::Log1pOp>((u * -1).get()) * -2).get());
    return (from +
            to * radius * u.apply<math::CosOp>((uniform(2) * u.real(2 * std::numbers::pi)).get()))
        .cast(element);
  })};
}

} // namespace

ArrayRef<Rule> randomRules() {
  static constexpr Rule rules[] = {{"rng_bit_generator", lowerBitGenerator, 1},
                                   {"@stablehlo.dynamic_rng_bit_generator", lowerBitGenerator, 2},
                                   {"rng", lowerRng, 3}};
  return rules;
}

} // namespace mlirjit::stablehlo
