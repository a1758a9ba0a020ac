#include "analysis/Ranges.h"

#include "analysis/Facts.h"
#include "analysis/Sizes.h"
#include "support/Expr.h"
#include "support/Marks.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using llvm::ConstantRange;

namespace mlirjit {
namespace {

/// Sums over loops are worked out in this many bits, in which they cannot wrap.
constexpr unsigned exactBits = 256;
constexpr unsigned maxRangeDepth = 48, maxChangeSteps = 256;

unsigned widthOf(Value value) { return bitWidthOf(value.getType()); }

ConstantRange between(const APInt &low, const APInt &high) {
  return ConstantRange::getNonEmpty(low, high + 1);
}

ConstantRange between(int64_t low, int64_t high, unsigned bits) {
  return between(APInt(bits, low, true), APInt(bits, high, true));
}

ConstantRange hull(const ConstantRange &a, const ConstantRange &b) {
  return a.unionWith(b, ConstantRange::Signed);
}

ConstantRange truthOf(bool always, bool never) {
  return always || never ? ConstantRange(APInt(1, always)) : ConstantRange::getFull(1);
}

llvm::CmpInst::Predicate predicateOf(arith::CmpIOp comparison) {
  using P = llvm::CmpInst;
  constexpr P::Predicate all[] = {P::ICMP_EQ,  P::ICMP_NE,  P::ICMP_SLT, P::ICMP_SLE, P::ICMP_SGT,
                                  P::ICMP_SGE, P::ICMP_ULT, P::ICMP_ULE, P::ICMP_UGT, P::ICMP_UGE};
  return all[unsigned(comparison.getPredicate())];
}

/// The values that a select or a branch may give.
SmallVector<Value, 2> alternativesOf(Value value) {
  if (auto select = value.getDefiningOp<arith::SelectOp>())
    return {select.getTrueValue(), select.getFalseValue()};
  auto choice = value.getDefiningOp<scf::IfOp>();
  if (!choice)
    return {};
  unsigned position = cast<OpResult>(value).getResultNumber();
  return {choice.thenYield().getOperand(position), choice.elseYield().getOperand(position)};
}

/// The argument of an scf.for that `value` is, or that it is the last value of.
BlockArgument carriedBehind(Value value) {
  if (auto loop = value.getDefiningOp<scf::ForOp>())
    return loop.getRegionIterArg(cast<OpResult>(value).getResultNumber());
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && argument.getArgNumber() && isa<scf::ForOp>(argument.getOwner()->getParentOp())
             ? argument
             : BlockArgument();
}

scf::ForOp carrierOf(BlockArgument carried) {
  return cast<scf::ForOp>(carried.getOwner()->getParentOp());
}

bool isBounded(const FloatRange &range) {
  return std::isfinite(range.low) && std::isfinite(range.high);
}

FloatRange cornersOf(const FloatRange &a, const FloatRange &b, double (*combine)(double, double)) {
  std::array corners = {combine(a.low, b.low), combine(a.low, b.high), combine(a.high, b.low),
                        combine(a.high, b.high)};
  if (llvm::any_of(corners, [](double x) { return std::isnan(x); }))
    return {a.low >= 0 && b.low >= 0 ? 0 : -HUGE_VAL};
  return {*llvm::min_element(corners), *llvm::max_element(corners),
          a.mayBeNaN || b.mayBeNaN || !isBounded(a) || !isBounded(b)};
}

} // namespace

ConstantRange Ranges::of(Value value) {
  ConstantRange full = ConstantRange::getFull(widthOf(value));
  if (depth == maxRangeDepth)
    return full;
  // A cycle through a loop finds the full range here.
  if (auto [known, isNew] = integers.try_emplace(value, full); !isNew)
    return known->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  size_t before = recent.size();
  ConstantRange range = compute(value);
  if (carriedBehind(value) != value) {
    recent.push_back(value);
  } else {
    // These were worked out while nothing was known of what the loop carries.
    for (Value stale : llvm::drop_begin(recent, before))
      integers.erase(stale);
    recent.truncate(before);
  }
  if (int64_t most = assumption && isWideInteger(value) ? assumption(value) : 0)
    range = range.intersectWith(between(-most, most - 1, 64), ConstantRange::Signed);
  return integers.find(value)->second = range.isEmptySet() ? full : range;
}

ConstantRange Ranges::compute(Value value) {
  unsigned bits = widthOf(value);
  ConstantRange full = ConstantRange::getFull(bits);
  if (APInt number; matchPattern(value, m_ConstantInt(&number)))
    return number.sextOrTrunc(bits);
  if (CountedLoop loop = countedLoopOf(value)) {
    APInt first = of(loop.lower).getSignedMin(), end = of(loop.upper).getSignedMax();
    return first.slt(end) ? ConstantRange(first, end) : full;
  }
  if (auto options = alternativesOf(value); !options.empty())
    return hull(ofArm(value, options[0], true), ofArm(value, options[1], false));
  if (BlockArgument carried = carriedBehind(value)) {
    if (carried != value)
      return of(carried);
    steps = 0;
    ConstantRange first = of(carrierOf(carried).getTiedLoopInit(carried)->get());
    ConstantRange all =
        afterLoop(carried, {ConstantRange::getEmpty(exactBits), first.signExtend(exactBits)})
            .replaced;
    return all.getMinSignedBits() <= bits
               ? between(all.getSignedMin().trunc(bits), all.getSignedMax().trunc(bits))
               : full;
  }
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<memref::DimOp>(op))
    return between(0, boundlessSize, 64);
  if (auto index = dyn_cast_or_null<WrapIndexOp>(op))
    return index.getAxis() ? between(APInt(64, 0), of(index.getSize()).getSignedMax()) : full;
  if (isa_and_nonnull<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
    return of(op->getOperand(0)).sextOrTrunc(bits);
  if (isa_and_nonnull<arith::IndexCastUIOp, arith::ExtUIOp>(op))
    return of(op->getOperand(0)).zextOrTrunc(bits);
  if (isa_and_nonnull<arith::CmpFOp>(op))
    return compareFloats(op);
  if (isa_and_nonnull<arith::FPToSIOp>(op)) {
    // A NaN would give poison, which may be taken for any number.
    FloatRange real = ofFloat(op->getOperand(0));
    return bits == 64 && real.low > -0x1p62 && real.high < 0x1p62
               ? between(int64_t(real.low), int64_t(real.high), 64)
               : full;
  }
  return op && op->getNumOperands() == 2 && op->getNumResults() == 1 &&
                 op->getName().getDialectNamespace() == "arith"
             ? computeBinary(op)
             : full;
}

/// As in `0 if x < 0 else min(x, 255)`, the condition may bound what its arm is made of.
ConstantRange Ranges::ofArm(Value choice, Value arm, bool truth) {
  auto test = choice.getDefiningOp()->getOperand(0).getDefiningOp<arith::CmpIOp>();
  auto narrowed = [&](Value value) {
    if (!test || !llvm::is_contained(test->getOperands(), value))
      return of(value);
    auto predicate =
        truth ? predicateOf(test) : llvm::CmpInst::getInversePredicate(predicateOf(test));
    bool isLeft = value == test.getLhs();
    return of(value).intersectWith(
        ConstantRange::makeAllowedICmpRegion(isLeft ? predicate
                                                    : llvm::CmpInst::getSwappedPredicate(predicate),
                                             of(test->getOperand(isLeft))),
        ConstantRange::Signed);
  };
  Operation *op = arm.getDefiningOp();
  if (!isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp>(op))
    return narrowed(arm);
  ConstantRange a = narrowed(op->getOperand(0)), b = narrowed(op->getOperand(1));
  return (isa<arith::MinSIOp>(op) ? a.smin(b) : a.smax(b))
      .intersectWith(narrowed(arm), ConstantRange::Signed);
}

ConstantRange Ranges::computeBinary(Operation *op) {
  using namespace arith;
  using Binary = ConstantRange (ConstantRange::*)(const ConstantRange &) const;
  ConstantRange a = of(op->getOperand(0)), b = of(op->getOperand(1));
  if (auto comparison = dyn_cast<CmpIOp>(op)) {
    llvm::CmpInst::Predicate predicate = predicateOf(comparison);
    return truthOf(a.icmp(predicate, b), a.icmp(llvm::CmpInst::getInversePredicate(predicate), b));
  }
  if (op->hasAttr(marks::exact))
    return isa<AddIOp>(op) ? a.sadd_sat(b) : isa<SubIOp>(op) ? a.ssub_sat(b) : a.smul_sat(b);
  Binary rule = llvm::TypeSwitch<Operation *, Binary>(op)
                    .Case([](AddIOp) { return &ConstantRange::add; })
                    .Case([](SubIOp) { return &ConstantRange::sub; })
                    .Case([](MulIOp) { return &ConstantRange::multiply; })
                    .Case([](DivSIOp) { return &ConstantRange::sdiv; })
                    .Case([](DivUIOp) { return &ConstantRange::udiv; })
                    .Case([](RemSIOp) { return &ConstantRange::srem; })
                    .Case([](RemUIOp) { return &ConstantRange::urem; })
                    .Case([](AndIOp) { return &ConstantRange::binaryAnd; })
                    .Case([](OrIOp) { return &ConstantRange::binaryOr; })
                    .Case([](XOrIOp) { return &ConstantRange::binaryXor; })
                    .Case([](ShLIOp) { return &ConstantRange::shl; })
                    .Case([](ShRSIOp) { return &ConstantRange::ashr; })
                    .Case([](ShRUIOp) { return &ConstantRange::lshr; })
                    .Case([](MinSIOp) { return &ConstantRange::smin; })
                    .Case([](MaxSIOp) { return &ConstantRange::smax; })
                    .Case([](MinUIOp) { return &ConstantRange::umin; })
                    .Case([](MaxUIOp) { return &ConstantRange::umax; })
                    .Default(nullptr);
  return rule ? (a.*rule)(b) : ConstantRange::getFull(widthOf(op->getResult(0)));
}

bool Ranges::mayOverflow(Operation *op) {
  ConstantRange a = of(op->getOperand(0)).signExtend(exactBits);
  ConstantRange b = of(op->getOperand(1)).signExtend(exactBits);
  ConstantRange exact = isa<arith::AddIOp>(op)   ? a.add(b)
                        : isa<arith::SubIOp>(op) ? a.sub(b)
                                                 : a.smul_sat(b);
  return exact.getMinSignedBits() > widthOf(op->getResult(0));
}

ConstantRange Ranges::tripsOf(Operation *op) {
  CountedLoop loop = asCountedLoop(op);
  if (!loop)
    return between(APInt(exactBits, 0), APInt::getOneBitSet(exactBits, 64));
  // In `range(i - 2, i + 3)`, the ends are far less certain than their distance.
  Polynomial length = Polynomial::of(loop.upper) - Polynomial::of(loop.lower);
  ConstantRange distance(APInt(exactBits, 0));
  for (const Polynomial::Term &term : length.getTerms()) {
    ConstantRange product(APInt(exactBits, term.factor, true));
    for (Value atom : term.atoms)
      product = product.smul_sat(of(atom).signExtend(exactBits));
    distance = distance.add(product);
  }
  return between(APInt(exactBits, 0),
                 llvm::APIntOps::smax(distance.getSignedMax(), APInt(exactBits, 0)));
}

Ranges::Change Ranges::afterLoop(BlockArgument carried, Change before) {
  scf::ForOp loop = carrierOf(carried);
  Change each = changeOf(loop.getTiedLoopYieldedValue(carried)->get(), carried);
  ConstantRange total = hull(each.added, APInt(exactBits, 0)).smul_sat(tripsOf(loop));
  return {before.added.sadd_sat(total), hull(before.replaced, each.replaced).sadd_sat(total)};
}

Ranges::Change Ranges::changeOf(Value value, Value carried) {
  ConstantRange none = ConstantRange::getEmpty(exactBits);
  if (value == carried)
    return {APInt(exactBits, 0), none};
  Operation *op = value.getDefiningOp();
  bool isInside = op && carried.getParentRegion()->isAncestor(op->getParentRegion());
  SmallVector<Value, 2> options = alternativesOf(value);
  if (isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp>(op))
    options = op->getOperands();
  if (isInside && ++steps < maxChangeSteps) {
    if (!options.empty()) {
      Change a = changeOf(options[0], carried), b = changeOf(options[1], carried);
      if (!a.added.isEmptySet() || !b.added.isEmptySet())
        return {hull(a.added, b.added), hull(a.replaced, b.replaced)};
    } else if (BlockArgument inner = carriedBehind(value)) {
      Change first = changeOf(carrierOf(inner).getTiedLoopInit(inner)->get(), carried);
      if (!first.added.isEmptySet())
        return afterLoop(inner, first);
    } else if (isa<arith::AddIOp, arith::SubIOp>(op)) {
      for (unsigned side = 0; side <= isa<arith::AddIOp>(op); ++side) {
        Change change = changeOf(op->getOperand(side), carried);
        if (change.added.isEmptySet())
          continue;
        ConstantRange term = of(op->getOperand(1 - side)).signExtend(exactBits);
        if (isa<arith::SubIOp>(op))
          term = ConstantRange(APInt(exactBits, 0)).sub(term);
        return {change.added.sadd_sat(term), change.replaced.sadd_sat(term)};
      }
    }
  }
  return {none, of(value).signExtend(exactBits)};
}

ConstantRange Ranges::compareFloats(Operation *op) {
  using enum arith::CmpFPredicate;
  FloatRange a = ofFloat(op->getOperand(0)), b = ofFloat(op->getOperand(1));
  bool isOrdered = !a.mayBeNaN && !b.mayBeNaN, isApart = a.high < b.low || b.high < a.low;
  switch (cast<arith::CmpFOp>(op).getPredicate()) {
  case OGT:
    std::swap(a, b);
    [[fallthrough]];
  case OLT:
    return truthOf(isOrdered && a.high < b.low, a.low >= b.high);
  case OGE:
    std::swap(a, b);
    [[fallthrough]];
  case OLE:
    return truthOf(isOrdered && a.high <= b.low, a.low > b.high);
  case OEQ:
    return truthOf(false, isApart);
  case UNE:
    return truthOf(isApart, false);
  default:
    return truthOf(false, false);
  }
}

FloatRange Ranges::ofFloat(Value value) {
  if (depth == maxRangeDepth || !(value.getType().isF32() || value.getType().isF64()))
    return {};
  if (auto [known, isNew] = floats.try_emplace(value); !isNew)
    return known->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  FloatRange range = computeFloat(value);
  // The ends move out by more than any rounding, contraction or maths function can be off.
  if (!matchPattern(value, m_Constant()) &&
      !isa_and_nonnull<arith::SelectOp, arith::ExtFOp>(value.getDefiningOp())) {
    double most = value.getType().isF32() ? 1e38 : 1e308,
           least = value.getType().isF32() ? 1e-37 : 1e-307;
    auto above = [&](double x) {
      return x > most     ? HUGE_VAL
             : x < -most  ? -most
             : x > 0      ? std::max(x * 1.00001, least)
             : x < -least ? x * 0.99999
                          : 0;
    };
    range = {-above(-range.low), above(range.high), range.mayBeNaN};
  }
  return floats[value] = range;
}

FloatRange Ranges::computeFloat(Value value) {
  using namespace arith;
  if (APFloat number(0.0); matchPattern(value, m_ConstantFloat(&number)))
    return number.isNaN() ? FloatRange()
                          : FloatRange{number.convertToDouble(), number.convertToDouble(), false};
  if (auto options = alternativesOf(value); !options.empty()) {
    FloatRange a = ofFloat(options[0]), b = ofFloat(options[1]);
    FloatRange both{std::min(a.low, b.low), std::max(a.high, b.high), a.mayBeNaN || b.mayBeNaN};
    // Python's min and max, and the clamps that are written with `if`.
    auto test = value.getDefiningOp()->getOperand(0).getDefiningOp<CmpFOp>();
    using enum CmpFPredicate;
    if (!test || !llvm::is_contained({OLT, OLE, OGT, OGE}, test.getPredicate()) || a.mayBeNaN ||
        !std::is_permutation(options.begin(), options.end(), test->operand_begin()))
      return both;
    bool takesLess =
        llvm::is_contained({OLT, OLE}, test.getPredicate()) == (test.getLhs() == options[0]);
    (takesLess ? both.high : both.low) =
        takesLess ? std::min(a.high, b.high) : std::max(a.low, b.low);
    return both;
  }
  if (BlockArgument carried = carriedBehind(value)) {
    // A sum of terms that are not negative only grows.
    scf::ForOp loop = carrierOf(carried);
    Value sum = loop.getTiedLoopYieldedValue(carried)->get();
    for (auto add = sum.getDefiningOp<AddFOp>(); add && ofFloat(add.getRhs()).low >= 0;
         add = sum.getDefiningOp<AddFOp>())
      sum = add.getLhs();
    return sum == carried ? FloatRange{ofFloat(loop.getTiedLoopInit(carried)->get()).low}
                          : FloatRange();
  }
  Operation *op = value.getDefiningOp();
  if (!op || !op->getNumOperands())
    return {};
  if (isa<SIToFPOp, UIToFPOp>(op)) {
    ConstantRange whole = of(op->getOperand(0));
    if (whole.getBitWidth() > 64)
      return {};
    if (isa<UIToFPOp>(op))
      return {double(whole.getUnsignedMin().getZExtValue()),
              double(whole.getUnsignedMax().getZExtValue()), false};
    return {double(whole.getSignedMin().getSExtValue()),
            double(whole.getSignedMax().getSExtValue()), false};
  }
  FloatRange a = ofFloat(op->getOperand(0)), b = ofFloat(op->getOperands().back());
  FloatRange size{std::max({a.low, -a.high, 0.0}), std::max(-a.low, a.high), a.mayBeNaN};
  if ((isa<MulFOp>(op) && op->getOperand(0) == op->getOperand(1)) ||
      (isa<math::PowFOp>(op) && b.low == 2 && b.high == 2))
    return {size.low * size.low, size.high * size.high, a.mayBeNaN};
  if (isa<AddFOp>(op))
    return cornersOf(a, b, [](double x, double y) { return x + y; });
  if (isa<SubFOp>(op))
    return cornersOf(a, {-b.high, -b.low, b.mayBeNaN}, [](double x, double y) { return x + y; });
  if (isa<MulFOp>(op))
    return cornersOf(a, b, [](double x, double y) { return x * y; });
  if (isa<DivFOp>(op) && b.low > 0)
    return cornersOf(a, b, [](double x, double y) { return x / y; });
  if (isa<ExtFOp, TruncFOp>(op))
    return a;
  if (isa<NegFOp>(op))
    return {-a.high, -a.low, a.mayBeNaN};
  if (isa<math::AbsFOp>(op))
    return size;
  if (isa<math::SqrtOp>(op))
    return {std::sqrt(std::max(a.low, 0.0)), std::sqrt(std::max(a.high, 0.0)),
            a.mayBeNaN || a.low < 0};
  if (isa<math::ExpOp>(op))
    return {std::exp(a.low), std::exp(std::max(a.high, -700.0)), a.mayBeNaN};
  if (isa<math::FloorOp, math::CeilOp, math::TruncOp, math::RoundEvenOp>(op))
    return {std::floor(a.low), std::ceil(a.high), a.mayBeNaN};
  if (isa<math::SinOp, math::CosOp, math::TanhOp, math::ErfOp>(op))
    return {-1, 1, a.mayBeNaN || !isBounded(a)};
  return {};
}

} // namespace mlirjit
