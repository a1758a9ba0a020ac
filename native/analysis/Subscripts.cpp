#include "analysis/Subscripts.h"

#include "analysis/Invariance.h"
#include "dialect/Dialect.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool hasSimpleBounds(LoopLikeOpInterface loop) {
  return loop && loop.getSingleInductionVar() && loop.getSingleLowerBound() &&
         loop.getSingleUpperBound();
}

Polynomial firstValueOf(LoopLikeOpInterface loop) {
  return Polynomial::of(*loop.getSingleLowerBound());
}

Polynomial lastValueOf(LoopLikeOpInterface loop) {
  return Polynomial::of(*loop.getSingleUpperBound()) - 1;
}

/// The op that wraps and checks a Python index, if `index` is its result or a cast of that.
Operation *indexOpOf(Value index) {
  Value atom = Polynomial::of(index).asAtom();
  return atom && isNamed(atom.getDefiningOp(), marks::indexOp) ? atom.getDefiningOp() : nullptr;
}

bool isNonNegativeAtom(Value atom) {
  Operation *op = atom.getDefiningOp();
  if (LoopLikeOpInterface loop = loopOf(atom))
    return isProvablyNonNegative(firstValueOf(loop));
  if (isa_and_nonnull<arith::MaxSIOp>(op))
    return getConstantIntValue(op->getOperand(1)).value_or(-1) >= 0;
  // Without an axis, the index is not checked.
  auto index = dyn_cast_or_null<WrapIndexOp>(indexOpOf(atom));
  return isa_and_nonnull<memref::DimOp, arith::ExtUIOp>(op) || (index && index.getAxis());
}

} // namespace

LoopLikeOpInterface loopOf(Value value) {
  auto loop = dyn_cast<LoopLikeOpInterface>(value.getParentRegion()->getParentOp());
  return hasSimpleBounds(loop) && loop.getSingleInductionVar() == value ? loop : nullptr;
}

Polynomial unwrappedIndex(Value index) {
  Operation *op = indexOpOf(index);
  return Polynomial::of(op ? op->getOperand(0) : index);
}

Value wrapSizeOf(Value index) {
  Operation *op = indexOpOf(index);
  return op ? op->getOperand(1) : Value();
}

bool isProvablyNonNegative(const Polynomial &number) {
  return number.isNeverNegative(isNonNegativeAtom);
}

LoopSubscripts::LoopSubscripts(LoopLikeOpInterface loop, Predicate predicate)
    : first(firstValueOf(loop)), last(lastValueOf(loop)),
      step(Polynomial::of(*loop.getSingleStep())), loop(loop), isInvariant(std::move(predicate)) {
  if (!isInvariant)
    isInvariant = [loop](Value value) { return mlirjit::isInvariant(value, loop); };
}

std::optional<Subscript> LoopSubscripts::of(Operation *access, const Indices &indices) const {
  if (!indices.start || (indices.count && !isOneInteger(indices.step)))
    return std::nullopt;
  return of(access, indices.start, indices.count ? Polynomial::of(indices.count) : 1);
}

std::optional<Subscript> LoopSubscripts::of(Operation *access, Value start,
                                            const Polynomial &count) const {
  Subscript subscript{0, unwrappedIndex(start), 0, wrapSizeOf(start)};
  subscript.high = subscript.low + count - 1;
  // Each inner induction variable is replaced by the bound at which the subscript is extreme.
  for (Operation *op = access->getParentOp(); op != loop; op = op->getParentOp()) {
    auto inner = dyn_cast<LoopLikeOpInterface>(op);
    if (!hasSimpleBounds(inner))
      continue;
    for (Polynomial *end : {&subscript.low, &subscript.high}) {
      auto [slope, rest] = end->split(*inner.getSingleInductionVar());
      bool rises = isProvablyNonNegative(slope);
      if (!rises && !isProvablyNonNegative(slope * -1))
        return std::nullopt;
      bool takesLast = rises == (end == &subscript.high);
      *end = slope * (takesLast ? lastValueOf(inner) : firstValueOf(inner)) + rest;
      if (!end->isSmall())
        return std::nullopt;
    }
  }
  Value variable = *loop.getSingleInductionVar();
  Polynomial highSlope;
  std::tie(subscript.slope, subscript.low) = subscript.low.split(variable);
  std::tie(highSlope, subscript.high) = subscript.high.split(variable);
  for (const Polynomial &part : {subscript.slope, subscript.low, subscript.high})
    if (!llvm::all_of(part.atoms(), isInvariant))
      return std::nullopt;
  if (subscript.wrapsAt && !isInvariant(subscript.wrapsAt))
    return std::nullopt;
  return subscript.slope == highSlope ? std::optional(subscript) : std::nullopt;
}

std::pair<Polynomial, Polynomial> LoopSubscripts::rangeOf(const Subscript &subscript) const {
  bool falls = subscript.slope.constant().value_or(0) < 0;
  return {subscript.slope * (falls ? last : first) + subscript.low,
          subscript.slope * (falls ? first : last) + subscript.high};
}

SmallVector<Polynomial, 2> LoopSubscripts::signConditions(const Subscript &subscript) const {
  SmallVector<Polynomial, 2> conditions;
  if (!subscript.slope.constant())
    conditions.push_back(subscript.slope);
  if (subscript.wrapsAt)
    conditions.push_back(rangeOf(subscript).first);
  return conditions;
}

std::optional<SmallVector<Polynomial, 2>>
LoopSubscripts::separationConditions(const Subscript &a, const Subscript &b,
                                     const Polynomial &step) {
  if (a.slope != b.slope || a.slope == 0)
    return std::nullopt;
  Polynomial stride = a.slope * step * (a.slope.constant().value_or(0) < 0 ? -1 : 1);
  SmallVector<Polynomial, 2> conditions;
  for (const Polynomial &width : {a.high - b.low, b.high - a.low}) {
    // As in a convolution, where the condition holds only if the inner loop is trivial.
    if (stride.constant() && !width.constant())
      return std::nullopt;
    conditions.push_back(stride - width - 1);
  }
  return conditions;
}

bool LoopSubscripts::areSeparated(const Subscript &a, const Subscript &b) const {
  auto holds = [](ArrayRef<Polynomial> all) { return llvm::all_of(all, isProvablyNonNegative); };
  auto separation = separationConditions(a, b, step.constant().value_or(1));
  return separation && holds(*separation) && holds(signConditions(a)) && holds(signConditions(b));
}

} // namespace mlirjit
