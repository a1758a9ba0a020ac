#include "transforms/autodiff/Corners.h"

#include "analysis/Aliases.h"
#include "analysis/Equivalence.h"
#include "support/ComplexNumbers.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "transforms/autodiff/Activity.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

std::optional<double> numberIn(Value value) {
  while (isa_and_nonnull<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  if (APFloat real(0.0); matchPattern(value, m_ConstantFloat(&real)))
    return real.convertToDouble();
  if (APInt whole; matchPattern(value, m_ConstantInt(&whole)))
    return whole.signedRoundToDouble();
  return std::nullopt;
}

std::optional<double> exponentOf(Operation *op) {
  return isa_and_nonnull<math::PowFOp, math::FPowIOp>(op) ? numberIn(op->getOperand(1))
                                                          : std::nullopt;
}

/// `plus - minus`, in which null stands for zero.
struct Difference {
  Value plus, minus;

  static Difference of(Value plus, Value minus) {
    plus = plus && numberIn(plus) == 0 ? nullptr : plus;
    minus = minus && numberIn(minus) == 0 ? nullptr : minus;
    if (!plus && minus) {
      Difference opposite = of(minus, nullptr);
      return {opposite.minus, opposite.plus};
    }
    Operation *op = plus && !minus ? plus.getDefiningOp() : nullptr;
    if (isa_and_nonnull<arith::NegFOp>(op))
      return of(nullptr, op->getOperand(0));
    if (isa_and_nonnull<arith::ExtFOp>(op))
      return of(op->getOperand(0), nullptr);
    return isa_and_nonnull<arith::SubFOp>(op) ? of(op->getOperand(0), op->getOperand(1))
                                              : Difference{plus, minus};
  }

  /// 1 if the other is the same, -1 if it is the opposite, and otherwise 0. This ignores stores,
  /// since a false match only picks one of the two slopes that meet at a kink.
  int signOf(const Difference &other) const {
    auto is = [&](Value a, Value b) {
      return areEquivalentElements(plus, a) && areEquivalentElements(minus, b);
    };
    return is(other.plus, other.minus) ? 1 : is(other.minus, other.plus) ? -1 : 0;
  }
};

/// `copysign(x, y)` is `abs(x)` times a sign.
bool isAbs(Operation *op) { return isa<math::AbsFOp, math::CopySignOp>(op); }
bool isMaximum(Operation *op) { return isa<arith::MaximumFOp, arith::MaxNumFOp>(op); }
bool isMinMax(Operation *op) {
  return isMaximum(op) || isa<arith::MinimumFOp, arith::MinNumFOp>(op);
}

/// How the op breaks a tie: 1 as if its first operand were greater, -1 as if less, or 0 for
/// neither.
int tieBreakOf(Operation *op) {
  if (auto winner = op->getAttrOfType<IntegerAttr>(marks::side))
    return (winner.getInt() == 0) == isMaximum(op) ? 1 : -1;
  auto comparison = dyn_cast<arith::CmpFOp>(op);
  using enum arith::CmpFPredicate;
  if (comparison && llvm::is_contained({OGE, UGE, OLT, ULT}, comparison.getPredicate()))
    return 1;
  return comparison && llvm::is_contained({OGT, UGT, OLE, ULE}, comparison.getPredicate()) ? -1 : 0;
}

/// Makes an abs, and the ops with a kink at the same point, take the same side of it. Then `max(x,
/// 0) + log1p(exp(-abs(x)))` follows one smooth formula, and all its derivatives are right. Returns
/// whether there were such ops.
bool takeOneSide(Operation *abs, ArrayRef<std::pair<Operation *, Difference>> choices) {
  Difference own = Difference::of(abs->getOperand(0), nullptr);
  SmallVector<std::pair<Operation *, int>> undecided;
  int slope = 0;
  for (auto [choice, difference] : choices) {
    int sign = own.signOf(difference), wanted = sign * tieBreakOf(choice);
    // As in sign(x), which takes neither side.
    if (wanted * slope < 0)
      return false;
    slope = wanted ? wanted : slope;
    if (sign && !wanted && isMinMax(choice))
      undecided.emplace_back(choice, sign);
  }
  if (!slope && undecided.empty())
    return false;
  slope = slope ? slope : 1;
  OpBuilder builder(abs);
  abs->setAttr(marks::side, builder.getI64IntegerAttr(slope));
  for (auto [choice, sign] : undecided)
    choice->setAttr(marks::side,
                    builder.getI64IntegerAttr((sign * slope > 0) != isMaximum(choice)));
  return true;
}

/// Makes `abs(x)` follow the sign bit of a zero, as `copysign(..., x)` does. Then an odd function
/// that is written for the positive numbers, as in `copysign(log1p(abs(x)), x)`, has its slope.
void followCopiedSigns(ArrayRef<Operation *> ops) {
  auto copies = llvm::filter_to_vector(ops, llvm::IsaPred<math::CopySignOp>);
  for (Operation *abs : llvm::make_filter_range(ops, isAbs))
    for (Operation *copy : copies)
      if (Difference::of(abs->getOperand(0), nullptr)
              .signOf(Difference::of(copy->getOperand(1), nullptr)) == 1)
        for (Operation *op : {abs, copy})
          op->setAttr(marks::side, OpBuilder(op).getI64IntegerAttr(0));
}

/// Where a use passes its value on unchanged: to memory, from memory, or through control flow.
/// Nothing if it may do anything else with it.
std::optional<Values> destinationsOf(OpOperand &use) {
  Operation *user = use.getOwner(), *parent = user->getParentOp();
  auto storedIn = [](Value buffer) -> std::optional<Values> {
    buffer = underlyingBuffer(buffer);
    return buffer.getDefiningOp<memref::AllocOp>() ? std::optional(Values{buffer}) : std::nullopt;
  };
  if (isPiecewiseConstant(user) || (isa<func::ReturnOp>(user) && parent->hasAttr(marks::requested)))
    return Values();
  if (auto structured = dyn_cast<linalg::LinalgOp>(user))
    return Values{structured.getMatchingBlockArgument(&use)};
  if (auto structured = dyn_cast<linalg::LinalgOp>(parent);
      structured && isa<linalg::YieldOp>(user))
    return storedIn(structured.getDpsInits()[use.getOperandNumber()]);
  if (isa<memref::StoreOp, memref::CopyOp>(user))
    return use.getOperandNumber() ? Values() : storedIn(user->getOperand(1));
  if (isa<memref::LoadOp>(user) || isView(user))
    return Values{user->getResult(0)};
  if (isa<scf::ReduceOp>(user))
    return Values{parent->getResult(use.getOperandNumber())};
  Operation *op = user->hasTrait<OpTrait::IsTerminator>() ? parent : user;
  if (!isIfForOrWhile(op))
    return std::nullopt;
  Values destinations;
  forEachForwardedValue(op, [&](Value from, Value to) {
    if (from == use.get())
      destinations.push_back(to);
  });
  return destinations;
}

bool mayBeUsedNonlinearly(Value value) {
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (OpOperand &use : reached[i].getUses()) {
      using namespace arith;
      Operation *user = use.getOwner();
      if (isa<MulFOp, DivFOp>(user) && reached.contains(user->getOperand(1)) &&
          (isa<DivFOp>(user) || reached.contains(user->getOperand(0))))
        return true;
      if (isa<AddFOp, SubFOp, NegFOp, ExtFOp, TruncFOp, SelectOp, MulFOp, DivFOp>(user) ||
          isMinMax(user))
        reached.insert(user->getResult(0));
      else if (auto destinations = destinationsOf(use))
        reached.insert_range(*destinations);
      else
        return true;
    }
  }
  return false;
}

void addFactors(Value value, Values &factors) {
  Operation *op = value.getDefiningOp();
  if (factors.size() > 16 || !isa_and_nonnull<arith::MulFOp>(op))
    return factors.push_back(value);
  addFactors(op->getOperand(0), factors);
  addFactors(op->getOperand(1), factors);
}

bool mayWriteTo(Operation &op, Value buffer) {
  auto effects = getEffectsRecursively(&op);
  return !effects || llvm::any_of(*effects, [&](MemoryEffects::EffectInstance &effect) {
    Value target = effect.getValue();
    return isa<MemoryEffects::Write>(effect.getEffect()) &&
           isa<SideEffects::DefaultResource>(effect.getResource()) &&
           (!target || !isMemRef(target) || mayAlias(target, buffer));
  });
}

/// For two ops of one function, in either order. A loop or a branch around only one of them counts
/// as a whole.
bool mayBeWrittenBetween(Value buffer, Operation *first, Operation *last) {
  while (!first->getBlock()->findAncestorOpInBlock(*last))
    first = first->getParentOp();
  last = first->getBlock()->findAncestorOpInBlock(*last);
  if (last->isBeforeInBlock(first))
    std::swap(first, last);
  return std::any_of(first->getIterator(), std::next(last->getIterator()),
                     [&](Operation &op) { return mayWriteTo(op, buffer); });
}

/// For two equivalent values: whether each pair of their loads sees the same contents.
bool readSameContents(Value a, Value b) {
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  return a == b || (!(isa<memref::LoadOp>(x) && mayBeWrittenBetween(x->getOperand(0), x, y)) &&
                    llvm::equal(x->getOperands(), y->getOperands(), readSameContents));
}

/// The positions of two equal factors that satisfy `suits`.
std::optional<std::pair<size_t, size_t>> repeatedFactor(ArrayRef<Value> factors,
                                                        function_ref<bool(Value)> suits) {
  for (size_t i = 0; i < factors.size(); ++i)
    for (size_t j = 0; j < i; ++j)
      if (suits(factors[i]) && areEqual(factors[i], factors[j]))
        return std::pair(i, j);
  return std::nullopt;
}

/// Collects the values that are stored in `buffer`'s allocation. False if some are unknown.
bool addContents(Value buffer, SetVector<Value> &contents) {
  buffer = underlyingBuffer(buffer);
  if (!buffer.getDefiningOp<memref::AllocOp>())
    return false;
  for (OpOperand *use : usesThroughViews(buffer)) {
    Operation *user = use->getOwner();
    if (auto structured = dyn_cast<linalg::LinalgOp>(user)) {
      if (structured.isDpsInit(use))
        contents.insert(structured.getMatchingYieldValue(use)->get());
    } else if (isa<memref::StoreOp, memref::CopyOp>(user)) {
      if (use->getOperandNumber() == 1)
        contents.insert(user->getOperand(0));
    } else if (!isa<memref::LoadOp, memref::DimOp>(user)) {
      return false;
    }
  }
  return true;
}

/// Whether it is a positive constant, an absolute value, a root or a square.
bool isMagnitude(Value value, int depth = 4) {
  Operation *op = value.getDefiningOp();
  if (numberIn(value) > 0 || isa_and_nonnull<math::AbsFOp, complex::AbsOp, math::SqrtOp>(op) ||
      (isa_and_nonnull<arith::MulFOp>(op) && op->getOperand(0) == op->getOperand(1)))
    return true;
  Values origins = depth ? originsOf(value) : Values();
  return !origins.empty() &&
         llvm::all_of(origins, [&](Value origin) { return isMagnitude(origin, depth - 1); });
}

/// Recognises a sum of squares, in which each may have a weight.
class SumOfSquares {
public:
  /// Adds a term, and those that it sums. If some are not squares, this adds none.
  bool add(Value term) {
    size_t before = terms.size();
    if (rejected.contains(term) || before > maxTerms)
      return false;
    if (!terms.insert(term) || addParts(term))
      return true;
    while (terms.size() > before)
      terms.pop_back();
    rejected.insert(term);
    return false;
  }

  /// Whether a weight may change its sign. If none does, the sum is zero only at its minimum.
  bool hasWeights() const {
    // A divisor of the whole sum, as in a variance, cannot make its terms cancel.
    auto dividesAll = [](Value term) {
      return term.getDefiningOp<arith::DivFOp>() || originsOf(term).size() == 1;
    };
    return std::any_of(llvm::find_if_not(terms, dividesAll), terms.end(),
                       [&](Value term) { return weighted.contains(term); });
  }

  void markProducts() const {
    for (Value term : terms)
      markProduct(term.getDefiningOp());
  }

private:
  static void markProduct(Operation *op) {
    if ((!isa_and_nonnull<arith::MulFOp, arith::DivFOp>(op) && !(exponentOf(op) > 1)) ||
        op->hasAttr(marks::norm))
      return;
    marked(op, marks::norm);
    for (Value factor : op->getOperands())
      if (isa<arith::MulFOp>(op))
        markProduct(factor.getDefiningOp<arith::MulFOp>());
  }

  bool addParts(Value term) {
    Operation *op = term.getDefiningOp();
    auto addAll = [&](ValueRange parts) {
      return !parts.empty() && llvm::all_of(parts, [&](Value part) { return add(part); });
    };
    if (auto number = numberIn(term))
      return *number == 0 || std::isnan(*number);
    if (auto exponent = exponentOf(op); exponent > 1) {
      if (std::fmod(*exponent, 2) == 0 || isMagnitude(op->getOperand(0)))
        return true;
      // An odd power is a square, weighted by its base.
      weighted.insert(term);
      return exponent > 2;
    }
    if (isa_and_nonnull<arith::MulFOp>(op))
      return addProduct(term);
    if (isa_and_nonnull<arith::DivFOp>(op)) {
      if (!isMagnitude(op->getOperand(1)))
        weighted.insert(term);
      return add(op->getOperand(0));
    }
    if (isa_and_nonnull<arith::AddFOp>(op))
      return addAll(op->getOperands());
    if (auto loop = dyn_cast_or_null<scf::ParallelOp>(op)) {
      unsigned position = cast<OpResult>(term).getResultNumber();
      return add(loop.getInitVals()[position]) &&
             add(loop.getBody()->getTerminator()->getOperand(position));
    }
    return addAll(originsOf(term));
  }

  bool addProduct(Value product) {
    Values factors;
    addFactors(product, factors);
    bool hasSquare = false;
    while (auto pair = repeatedFactor(factors, [](Value) { return true; })) {
      hasSquare |= !numberIn(factors[pair->first]);
      factors.erase(factors.begin() + pair->first);
      factors.erase(factors.begin() + pair->second);
    }
    for (Value factor : factors) {
      if (add(factor))
        hasSquare = true;
      else if (!isMagnitude(factor))
        weighted.insert(product);
    }
    return hasSquare;
  }

  /// This bounds the depth of the recursion.
  static constexpr size_t maxTerms = 2048;
  SetVector<Value> terms;
  DenseSet<Value> rejected, weighted;
};

/// The root of a plain sum of squares has no slope at zero. With weights, that depends on which
/// factor is zero: `sqrt(x * x * y)` has none by `x`, but an infinite one by `y` unless `x` is
/// zero. So that root keeps its infinite slope, and each product stops it where the other factor is
/// zero.
void markRoot(Operation *root, double exponent) {
  SumOfSquares sum;
  if (!sum.add(root->getOperand(0)))
    return;
  if (!sum.hasWeights()) {
    marked(root, marks::norm);
  } else if (exponent >= 0.5) {
    // A higher root may have a slope though every factor is zero, as `(x * x * x) ** (1 / 3)` does.
    sum.markProducts();
  }
}

/// Whether it is a square root or a complex abs, perhaps scaled.
bool isRoot(Value value, int depth = 4) {
  Operation *op = value.getDefiningOp();
  auto isSo = [&](Value operand) { return depth && isRoot(operand, depth - 1); };
  if (isa_and_nonnull<arith::ExtFOp, arith::NegFOp, arith::DivFOp>(op))
    return isSo(op->getOperand(0));
  if (isa_and_nonnull<arith::SelectOp, arith::MulFOp>(op))
    return llvm::any_of(op->getOperands().take_back(2), isSo);
  return isa_and_nonnull<math::SqrtOp, complex::AbsOp>(op) || exponentOf(op) == 0.5;
}

Expr squareOf(Builder &builder, Value value) {
  Operation *op = value.getDefiningOp();
  auto square = [&](unsigned operand) { return squareOf(builder, op->getOperand(operand)); };
  if (!isRoot(value))
    return Expr(builder, value) * Expr(builder, value);
  if (isa<arith::SelectOp>(op))
    return Expr(builder, op->getOperand(0)).select(square(1), square(2));
  if (isa<arith::ExtFOp, arith::NegFOp>(op))
    return square(0).cast(getElementTypeOrSelf(value));
  if (isa<arith::MulFOp>(op))
    return square(0) * square(1);
  if (isa<arith::DivFOp>(op))
    return square(0) / Expr(builder, op->getOperand(1)) / Expr(builder, op->getOperand(1));
  if (isa<complex::AbsOp>(op)) {
    Values parts = numberParts(builder, op->getOperand(0));
    Expr x(builder, parts[0]), y(builder, parts[1]);
    return x * x + y * y;
  }
  Expr radicand(builder, op->getOperand(0));
  return isNorm(op) ? radicand
                    : radicand * (radicand < 0).select(radicand.real(NAN), radicand.real(1));
}

/// `sqrt(s) ** 2` keeps its value, but takes the derivatives of `s`, which are finite at zero.
void cancelRoot(Operation *op) {
  Values factors;
  if (isa<arith::MulFOp>(op))
    addFactors(op->getResult(0), factors);
  else if (exponentOf(op) == 2)
    factors.assign(2, op->getOperand(0));
  auto pair = repeatedFactor(factors, [](Value factor) { return isRoot(factor); });
  if (!pair)
    return;
  Builder builder(op->getLoc(), op->getNextNode());
  Expr product = squareOf(builder, factors[pair->first]);
  for (auto [i, factor] : llvm::enumerate(factors))
    if (i != pair->first && i != pair->second)
      product = product * Expr(builder, factor);
  Operation *fixed = StopGradientOp::create(builder, product.type(), op->getResult(0));
  Value sum = Expr(builder, fixed->getResult(0)) + zeroWithSlopeOf(builder, product);
  op->getResult(0).replaceAllUsesExcept(sum, fixed);
}

bool growsFast(Operation *op) {
  return isa<math::ExpOp, math::Exp2Op, math::ExpM1Op, math::SinhOp, math::CoshOp>(op) ||
         (isa<math::PowFOp>(op) && !exponentOf(op));
}

/// Whether the value may be an exponential that overflowed. With `throughMemory`, any loaded or
/// loop-carried value is assumed to be.
bool mayHaveOverflowed(Value value, bool throughMemory) {
  SetVector<Value> slice;
  slice.insert(value);
  for (size_t i = 0; i < slice.size() && i < 32; ++i) {
    Operation *op = slice[i].getDefiningOp();
    if (op && growsFast(op))
      return true;
    if (op && llvm::is_contained({"arith", "math"}, op->getName().getDialectNamespace()))
      slice.insert_range(llvm::make_filter_range(
          op->getOperands(), [](Value operand) { return isReal(operand.getType()); }));
    else if (throughMemory &&
             (op || !isa<func::FuncOp>(Value(slice[i]).getParentBlock()->getParentOp())))
      return true;
  }
  return false;
}

} // namespace

Values originsOf(Value value) {
  Operation *op = value.getDefiningOp(), *parent = value.getParentRegion()->getParentOp();
  if (SetVector<Value> contents; isMemRef(value))
    return addContents(value, contents) ? Values(contents.getArrayRef()) : Values();
  if (auto structured = dyn_cast_or_null<linalg::LinalgOp>(parent); structured && !op)
    return {structured.getMatchingOpOperand(cast<BlockArgument>(value))->get()};
  if (isa_and_nonnull<memref::LoadOp, arith::ExtFOp, arith::TruncFOp>(op))
    return {op->getOperand(0)};
  if (isa_and_nonnull<arith::SelectOp>(op) || isIfForOrWhile(op ? op : parent))
    return incomingValues(value);
  return {};
}

void markCorners(func::FuncOp function) {
  SmallVector<Operation *> ops = collect<Operation *>(function);
  SmallVector<std::pair<Operation *, Difference>> choices;
  for (Operation *op : ops)
    if (isMinMax(op) || isa<arith::CmpFOp>(op))
      choices.emplace_back(op, Difference::of(op->getOperand(0), op->getOperand(1)));
  followCopiedSigns(ops);
  bool hasGrowth = llvm::any_of(ops, growsFast);
  for (Operation *op : ops) {
    double exponent = isa<math::SqrtOp>(op) ? 0.5 : exponentOf(op).value_or(1);
    if (isAbs(op)) {
      if (!op->hasAttr(marks::side) && !takeOneSide(op, choices) &&
          mayBeUsedNonlinearly(op->getResult(0)))
        marked(op, marks::curved);
    } else if (exponent > 0 && exponent < 1) {
      markRoot(op, exponent);
    } else if (exponent < 0 ||
               isa<arith::DivFOp, math::ExpOp, math::Exp2Op, math::ExpM1Op, math::TanhOp,
                   math::AtanOp, math::ErfOp, math::ErfcOp, math::RsqrtOp>(op)) {
      bool divides = isa<arith::DivFOp>(op);
      if (hasGrowth && mayHaveOverflowed(op->getOperand(divides), !growsFast(op)))
        marked(op, marks::saturates);
    }
  }
  llvm::for_each(ops, cancelRoot);
}

bool isNorm(Operation *op) {
  return op->hasAttr(marks::norm) && (isa<math::SqrtOp>(op) || exponentOf(op).value_or(1) < 1);
}

bool isCurvedNorm(Operation *op) {
  return (isa<math::SqrtOp>(op) || exponentOf(op) == 0.5) &&
         (isNorm(op) || isSumOfPowers(op->getOperand(0))) && mayBeUsedNonlinearly(op->getResult(0));
}

bool isSumOfPowers(Value value) {
  SumOfSquares sum;
  return sum.add(value) && sum.hasWeights();
}

bool areEqual(Value a, Value b) { return areEquivalent(a, b) && readSameContents(a, b); }

void chooseSideOfCurvedAbs(Operation *root) {
  root->walk([](Operation *abs) {
    if (isAbs(abs) && abs->removeAttr(marks::curved))
      abs->setAttr(marks::side, OpBuilder(abs).getI64IntegerAttr(1));
  });
}

void dropCornerMarks(Operation *root) {
  root->walk([](Operation *op) {
    for (StringRef mark :
         {marks::side, marks::curved, marks::norm, marks::saturates, marks::strongZero})
      op->removeDiscardableAttr(mark);
  });
}

} // namespace mlirjit::autodiff
