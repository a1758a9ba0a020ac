#include "transforms/autodiff/Corners.h"

#include "analysis/Aliases.h"
#include "analysis/Equivalence.h"
#include "support/Structure.h"
#include "support/Walk.h"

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
bool takeOneSide(math::AbsFOp abs, ArrayRef<std::pair<Operation *, Difference>> choices) {
  Difference own = Difference::of(abs.getOperand(), nullptr);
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

bool isUsedNonlinearly(Value value) {
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (Operation *user : reached[i].getUsers()) {
      using namespace arith;
      bool isLinear =
          isa<AddFOp, SubFOp, NegFOp, ExtFOp, TruncFOp, SelectOp, MulFOp, DivFOp>(user) ||
          isMinMax(user);
      if (isLinear ? isa<MulFOp, DivFOp>(user) && reached.contains(user->getOperand(1)) &&
                         (isa<DivFOp>(user) || reached.contains(user->getOperand(0)))
                   : user->getName().getDialectNamespace() == "math")
        return true;
      if (isLinear)
        reached.insert(user->getResult(0));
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

bool areEqual(Value a, Value b) { return areEquivalent(a, b) && readSameContents(a, b); }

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

/// Whether the value is a sum of squares, whose slope is zero wherever it is zero.
bool isSumOfSquares(Value whole) {
  SetVector<Value> terms;
  terms.insert(whole);
  for (size_t i = 0; i < terms.size(); ++i) {
    Value term = terms[i];
    Operation *op = term.getDefiningOp(), *parent = term.getParentRegion()->getParentOp();
    Values factors;
    addFactors(term, factors);
    if (numberIn(term) == 0 || exponentOf(op) > 1 ||
        repeatedFactor(factors, [](Value) { return true; }))
      continue;
    if (isMemRef(term)) {
      if (!addContents(term, terms))
        return false;
    } else if (auto structured = dyn_cast<linalg::LinalgOp>(parent); structured && !op) {
      terms.insert(structured.getMatchingOpOperand(cast<BlockArgument>(term))->get());
    } else if (isa_and_nonnull<memref::LoadOp, arith::DivFOp, arith::ExtFOp, arith::TruncFOp>(op)) {
      terms.insert(op->getOperand(0));
    } else if (isa_and_nonnull<arith::AddFOp>(op)) {
      terms.insert_range(op->getOperands());
    } else if (isa_and_nonnull<arith::MulFOp>(op)) {
      // A weight times a sum of squares. This guesses which operand is the weight.
      Operation *last = op->getOperand(1).getDefiningOp();
      terms.insert(
          op->getOperand(numberIn(op->getOperand(0)) ||
                         isa_and_nonnull<arith::AddFOp, math::PowFOp, math::FPowIOp>(last)));
    } else if (auto loop = dyn_cast_or_null<scf::ParallelOp>(op)) {
      unsigned position = cast<OpResult>(term).getResultNumber();
      terms.insert(loop.getInitVals()[position]);
      terms.insert(loop.getBody()->getTerminator()->getOperand(position));
    } else if (isa_and_nonnull<arith::SelectOp>(op) || isIfForOrWhile(op ? op : parent)) {
      terms.insert_range(incomingValues(term));
    } else {
      return false;
    }
  }
  return true;
}

/// Whether it is a square root, perhaps scaled.
bool isRoot(Value value, int depth = 4) {
  Operation *op = value.getDefiningOp();
  auto isSo = [&](Value operand) { return depth && isRoot(operand, depth - 1); };
  if (isa_and_nonnull<arith::ExtFOp, arith::NegFOp, arith::DivFOp>(op))
    return isSo(op->getOperand(0));
  if (isa_and_nonnull<arith::SelectOp, arith::MulFOp>(op))
    return llvm::any_of(op->getOperands().take_back(2), isSo);
  return isa_and_nonnull<math::SqrtOp>(op) || exponentOf(op) == 0.5;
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
  return {builder, op->getOperand(0)};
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
  Operation *fixed = builder.create(builder.getLoc(), builder.getStringAttr(marks::constantOp),
                                    op->getResults(), op->getResultTypes());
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

void markCorners(func::FuncOp function) {
  SmallVector<Operation *> ops = collect<Operation *>(function);
  SmallVector<std::pair<Operation *, Difference>> choices;
  for (Operation *op : ops)
    if (isMinMax(op) || isa<arith::CmpFOp>(op))
      choices.emplace_back(op, Difference::of(op->getOperand(0), op->getOperand(1)));
  bool hasGrowth = llvm::any_of(ops, growsFast);
  for (Operation *op : ops) {
    double exponent = isa<math::SqrtOp>(op) ? 0.5 : exponentOf(op).value_or(1);
    if (auto abs = dyn_cast<math::AbsFOp>(op)) {
      if (!op->hasAttr(marks::side) && !takeOneSide(abs, choices) && isUsedNonlinearly(abs))
        marked(op, marks::curved);
    } else if (exponent > 0 && exponent < 1) {
      if (isSumOfSquares(op->getOperand(0)))
        marked(op, marks::norm);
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

void chooseSideOfCurvedAbs(Operation *root) {
  root->walk([](math::AbsFOp abs) {
    if (abs->removeAttr(marks::curved))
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
