#include "analysis/Reductions.h"

#include "analysis/ValueFlow.h"
#include "support/Marks.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using arith::AtomicRMWKind;

namespace mlirjit {
namespace {

std::optional<AtomicRMWKind> kindOfUpdate(OpOperand &use, bool withFloatSums) {
  using namespace arith;
  if (withFloatSums &&
      (isa<AddFOp>(use.getOwner()) || (isa<SubFOp>(use.getOwner()) && !use.getOperandNumber())))
    return AtomicRMWKind::addf;
  if (isa<SubIOp>(use.getOwner()) && use.getOperandNumber() == 0)
    return AtomicRMWKind::addi;
  return llvm::TypeSwitch<Operation *, std::optional<AtomicRMWKind>>(use.getOwner())
      .Case([](AddIOp) { return AtomicRMWKind::addi; })
      .Case([](AndIOp) { return AtomicRMWKind::andi; })
      .Case([](OrIOp) { return AtomicRMWKind::ori; })
      .Case([](XOrIOp) { return AtomicRMWKind::xori; })
      .Case([](MinSIOp) { return AtomicRMWKind::mins; })
      .Case([](MaxSIOp) { return AtomicRMWKind::maxs; })
      .Case([](MinUIOp) { return AtomicRMWKind::minu; })
      .Case([](MaxUIOp) { return AtomicRMWKind::maxu; })
      .Default(std::nullopt);
}

/// For `term if term > partial else partial`, which passes over a NaN term, and the same with `<`.
std::optional<AtomicRMWKind> kindOfExtreme(arith::CmpFOp test, Value partial) {
  using enum arith::CmpFPredicate;
  auto select = test->hasOneUse() ? dyn_cast<arith::SelectOp>(*test->user_begin()) : nullptr;
  bool isLeft = test.getLhs() == partial;
  if (!select || select.getFalseValue() != partial ||
      select.getTrueValue() != test->getOperand(isLeft) ||
      !llvm::is_contained({OGT, OLT}, test.getPredicate()) ||
      !(partial.getType().isF32() || partial.getType().isF64()))
    return std::nullopt;
  return (test.getPredicate() == OGT) != isLeft ? AtomicRMWKind::maxnumf : AtomicRMWKind::minnumf;
}

bool mayBeNegativeZero(Value value, int depth = 0) {
  Operation *op = value.getDefiningOp();
  if (!op || depth > 4)
    return true;
  if (isa<math::SqrtOp, arith::ExtFOp, arith::AddFOp>(op))
    return llvm::all_of(op->getOperands(),
                        [&](Value operand) { return mayBeNegativeZero(operand, depth + 1); });
  return !isa<math::AbsFOp, math::ExpOp, arith::SIToFPOp, arith::UIToFPOp>(op) &&
         !(isa<arith::MulFOp>(op) && op->getOperand(0) == op->getOperand(1));
}

/// The arguments and results of a branch or a loop that take the operand's value.
SmallVector<Value, 2> forwardedTo(OpOperand &use) {
  Operation *op = use.getOwner(), *parent = op->getParentOp();
  unsigned i = use.getOperandNumber();
  if (auto inner = dyn_cast<scf::ForOp>(op); inner && i >= 3)
    return {inner.getRegionIterArg(i - 3), inner.getResult(i - 3)};
  if (auto inner = dyn_cast<scf::WhileOp>(isa<scf::YieldOp>(op) ? parent : op))
    return {inner.getBeforeArguments()[i]};
  if (isa<scf::ConditionOp>(op) && i)
    return {cast<scf::WhileOp>(parent).getAfterArguments()[i - 1], parent->getResult(i - 1)};
  if (auto inner = dyn_cast<scf::ForOp>(parent); inner && isa<scf::YieldOp>(op))
    return {inner.getRegionIterArg(i), inner.getResult(i)};
  if (isa<scf::YieldOp>(op) && isa<scf::IfOp>(parent))
    return {parent->getResult(i)};
  return {};
}

} // namespace

std::optional<Reduction> reductionOf(scf::ForOp loop, BlockArgument carried, bool withFloatSums) {
  if (!carried.getType().isIntOrIndexOrFloat() || carried.getType().isInteger(1))
    return std::nullopt;
  // The partial results are all that is computed from `carried`.
  SetVector<Value> partials;
  partials.insert(carried);
  Reduction reduction{AtomicRMWKind::addi, {}};
  OpOperand *yielded = loop.getTiedLoopYieldedValue(carried);
  for (size_t i = 0; i < partials.size(); ++i) {
    for (OpOperand &use : partials[i].getUses()) {
      Operation *op = use.getOwner();
      if (auto test = dyn_cast<arith::CmpFOp>(op)) {
        std::optional<AtomicRMWKind> kind = kindOfExtreme(test, use.get());
        if (!kind || (!reduction.updates.empty() && kind != reduction.kind))
          return std::nullopt;
        reduction.kind = *kind;
        reduction.updates[*test->user_begin()] = 1;
      } else if (std::optional<AtomicRMWKind> kind = kindOfUpdate(use, withFloatSums)) {
        if ((!reduction.updates.empty() && kind != reduction.kind) ||
            !partials.insert(op->getResult(0)))
          return std::nullopt;
        reduction.kind = *kind;
        reduction.updates[op] = 1 - use.getOperandNumber();
      } else if (isa<arith::SelectOp>(op)) {
        partials.insert(op->getResult(0));
      } else if (&use != yielded) {
        SmallVector<Value, 2> targets = forwardedTo(use);
        if (targets.empty() || op == loop.getBody()->getTerminator())
          return std::nullopt;
        partials.insert_range(targets);
      }
    }
  }
  // No path may replace it with anything else.
  auto isPartial = [&](Value value) { return partials.contains(value); };
  for (Value value : partials.getArrayRef().drop_front())
    if (!reduction.updates.contains(value.getDefiningOp()) &&
        !llvm::all_of(incomingValues(value), isPartial))
      return std::nullopt;
  for (auto [update, term] : reduction.updates)
    if (isPartial(update->getOperand(term)))
      return std::nullopt;
  bool isIdle = reduction.updates.empty() && isa<FloatType>(carried.getType());
  return isPartial(yielded->get()) && !isIdle ? std::optional(reduction) : std::nullopt;
}

bool Reduction::isChecked() const {
  return llvm::any_of(updates, [](auto update) { return update.first->hasAttr(marks::exact); });
}

bool Reduction::mayTie() const {
  return llvm::any_of(llvm::make_first_range(updates), [](Operation *op) {
    return isa<arith::SelectOp>(op) && !op->hasAttr(marks::safe) &&
           mayBeNegativeZero(op->getOperand(1));
  });
}

Value Reduction::identity(Builder &builder, Type type) const {
  if (isa<FloatType>(type) && kind != AtomicRMWKind::addf)
    return arith::ConstantOp::create(
        builder, builder.getFloatAttr(type, kind == AtomicRMWKind::maxnumf ? -HUGE_VAL : HUGE_VAL));
  Type whole = type.isIndex() ? builder.getI64Type() : type;
  return Expr(builder, arith::getIdentityValue(kind, whole, builder, builder.getLoc())).cast(type);
}

Value Reduction::combine(Builder &builder, Value a, Value b) const {
  if (Expr first(builder, a), second(builder, b);
      isa<FloatType>(a.getType()) && kind != AtomicRMWKind::addf)
    return (kind == AtomicRMWKind::maxnumf ? second > first : second < first).select(second, first);
  return arith::getReductionOp(kind, builder, builder.getLoc(), a, b);
}

void Reduction::allowReordering() const {
  for (Operation *op : llvm::make_first_range(updates))
    if (auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op))
      op->setAttr(flagged.getIntegerOverflowAttrName(),
                  arith::IntegerOverflowFlagsAttr::get(op->getContext(),
                                                       arith::IntegerOverflowFlags::none));
}

std::optional<SmallVector<Reduction, 1>> reductionsOf(scf::ForOp loop) {
  SmallVector<Reduction, 1> all;
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    std::optional<Reduction> one = reductionOf(loop, carried);
    if (!one || one->isChecked() || one->mayTie())
      return std::nullopt;
    all.push_back(*one);
  }
  return all;
}

} // namespace mlirjit
