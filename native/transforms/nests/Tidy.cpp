// The clean-up between the rewrites of a nest. Upstream's canonicaliser is far slower, knows no
// ranges, and would drop or hoist an overflow check with its `mlirjit.exact`.
#include "transforms/nests/Rewrites.h"

#include "analysis/CostModel.h"
#include "analysis/Ranges.h"
#include "analysis/ValueFlow.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "transforms/nests/Speculation.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isArithmetic(Operation *op) { return isa_and_nonnull<arith::ArithDialect>(op->getDialect()); }

/// `a if a < b else b`, and its kin.
Value asMinOrMax(Builder &builder, arith::SelectOp select) {
  using enum arith::CmpIPredicate;
  auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || llvm::is_contained({eq, ne}, test.getPredicate()))
    return nullptr;
  auto isSame = [](Value a, Value b) {
    return a.getType() == b.getType() && isEqualConstantIntOrValue(a, b);
  };
  Value a = select.getTrueValue(), b = select.getFalseValue();
  bool isInOrder = isSame(test.getLhs(), a) && isSame(test.getRhs(), b);
  if (!isInOrder && !(isSame(test.getLhs(), b) && isSame(test.getRhs(), a)))
    return nullptr;
  bool takesLess = llvm::is_contained({slt, sle, ult, ule}, test.getPredicate()) == isInOrder;
  if (llvm::is_contained({slt, sle, sgt, sge}, test.getPredicate()))
    return takesLess ? Expr(builder, a).min({builder, b}) : Expr(builder, a).max({builder, b});
  return takesLess ? Value(arith::MinUIOp::create(builder, a, b))
                   : arith::MaxUIOp::create(builder, a, b);
}

/// The frontend notes a `continue` or a `break` in a variable, and compares that with a constant.
Value compareChoices(Builder &builder, arith::CmpIOp test, Value chosen, int depth = 0) {
  if (matchPattern(chosen, m_Constant()))
    return builder.createOrFold<arith::CmpIOp>(test.getPredicate(), chosen, test.getRhs());
  auto select = chosen.getDefiningOp<arith::SelectOp>();
  Value a = select && depth < 4 ? compareChoices(builder, test, select.getTrueValue(), depth + 1)
                                : Value();
  Value b = a ? compareChoices(builder, test, select.getFalseValue(), depth + 1) : Value();
  if (!b)
    return nullptr;
  Expr condition(builder, select.getCondition());
  return matchPattern(a, m_Zero()) ? (!condition).select({builder, b}, {builder, a})
                                   : condition.select({builder, a}, {builder, b});
}

/// Floor division tests for a remainder that is negative and not zero.
bool isNegativeAndNonZero(Operation *op) {
  using enum arith::CmpIPredicate;
  auto sign = op->getOperand(0).getDefiningOp<arith::CmpIOp>();
  auto zero = op->getOperand(1).getDefiningOp<arith::CmpIOp>();
  return sign && zero && sign.getPredicate() == slt && zero.getPredicate() == ne &&
         sign.getLhs() == zero.getLhs() && matchPattern(sign.getRhs(), m_Zero()) &&
         matchPattern(zero.getRhs(), m_Zero());
}

Value simplified(Builder &builder, Operation *op, Ranges &ranges) {
  using namespace arith;
  Value result = op->getResult(0);
  if (!result.getType().isIntOrIndex())
    return nullptr;
  if (auto test = dyn_cast<CmpIOp>(op); test && matchPattern(test.getRhs(), m_Constant()))
    if (Value direct = compareChoices(builder, test, test.getLhs()))
      return direct;
  if (isa<CmpIOp, CmpFOp>(op)) {
    llvm::ConstantRange truth = ranges.of(result);
    return truth.isSingleElement() ? Expr::boolean(builder, truth.getLower().isOne()).get()
                                   : Value();
  }
  if (auto select = dyn_cast<SelectOp>(op))
    return asMinOrMax(builder, select);
  if (isa<AndIOp>(op))
    return isNegativeAndNonZero(op) ? op->getOperand(0) : Value();
  if (!isa<MinSIOp, MaxSIOp, DivSIOp, RemSIOp>(op))
    return nullptr;
  llvm::ConstantRange a = ranges.of(op->getOperand(0)), b = ranges.of(op->getOperand(1));
  if (isa<MinSIOp, MaxSIOp>(op)) {
    bool rises = a.getSignedMax().sle(b.getSignedMin());
    return rises || b.getSignedMax().sle(a.getSignedMin())
               ? op->getOperand(rises == isa<MaxSIOp>(op))
               : Value();
  }
  if (!a.isAllNonNegative() || !b.isAllNonNegative() || !op->hasAttr(marks::safe))
    return nullptr;
  StringRef name = isa<DivSIOp>(op) ? DivUIOp::getOperationName() : RemUIOp::getOperationName();
  return marked(builder.create(op->getLoc(), builder.getStringAttr(name), op->getOperands(),
                               result.getType()),
                marks::safe)
      ->getResult(0);
}

void inlineArm(scf::IfOp choice, Block *arm) {
  choice->getBlock()->getOperations().splice(choice->getIterator(), arm->getOperations(),
                                             arm->begin(), arm->getTerminator()->getIterator());
}

/// After `if c: ...; continue`, the rest of the body is in a branch on `not c`, and the variables
/// that it sees are selects on `c`.
void resolveSelects(scf::IfOp choice) {
  Value condition = choice.getCondition();
  auto negation = condition.getDefiningOp<arith::XOrIOp>();
  bool isNegated = negation && matchPattern(negation.getRhs(), m_One());
  for (Operation *user : (isNegated ? negation.getLhs() : condition).getUsers()) {
    auto select = dyn_cast<arith::SelectOp>(user);
    if (!select || select.getCondition() != (isNegated ? negation.getLhs() : condition))
      continue;
    for (OpOperand &use : llvm::make_early_inc_range(select->getUses()))
      if (choice->isProperAncestor(use.getOwner()) &&
          select.getTrueValue() != select.getCondition() &&
          select.getFalseValue() != select.getCondition())
        use.set(select->getOperand(
            choice.getThenRegion().isAncestor(use.getOwner()->getParentRegion()) != isNegated ? 1
                                                                                              : 2));
  }
}

void simplifyBranch(scf::IfOp choice) {
  Builder builder(choice.getLoc(), choice);
  Value condition = choice.getCondition();
  if (std::optional<int64_t> known = getConstantIntValue(condition)) {
    Block *taken = *known ? choice.thenBlock() : choice.elseBlock();
    if (taken)
      inlineArm(choice, taken);
    return replace(choice,
                   taken ? ValueRange(taken->getTerminator()->getOperands()) : ValueRange());
  }
  resolveSelects(choice);
  size_t size = 0;
  bool isCheap = true;
  for (Region &arm : choice->getRegions()) {
    for (Operation &op : arm.getOps()) {
      for (OpOperand &use : op.getOpOperands())
        if (use.get() == condition)
          use.set(Expr::boolean(builder, &arm == &choice.getThenRegion()));
      if (isa<scf::YieldOp>(op))
        continue;
      size += !op.hasTrait<OpTrait::ConstantLike>() && !isa<CastOpInterface>(op);
      isCheap &= isArithmetic(&op) && canSpeculate(&op) && cost::workOf(&op) <= 1;
    }
  }
  bool joinsConditions =
      llvm::all_of(choice.getResultTypes(), [](Type type) { return type.isInteger(1); });
  if (!isCheap || !choice.getNumResults() ||
      size > (joinsConditions ? cost::maxSpeculatedConditionOps : cost::maxSpeculatedOps) ||
      !llvm::all_of(choice.getResultTypes(), [](Type type) { return type.isIntOrIndexOrFloat(); }))
    return;
  inlineArm(choice, choice.thenBlock());
  inlineArm(choice, choice.elseBlock());
  replace(choice, selectEach(builder, {builder, condition}, choice.thenYield().getOperands(),
                             choice.elseYield().getOperands()));
}

void hoist(Operation *op, Operation *scope) {
  Operation *outermost = nullptr;
  for (Operation *around = op; around != scope;) {
    around = around->getParentOp();
    if (!isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::ParallelOp>(around) && around != scope)
      break;
    if (llvm::any_of(op->getOperands(), [&](Value value) { return isDefinedIn(value, around); }))
      break;
    outermost = isa<scf::IfOp>(around) ? outermost : around;
  }
  if (outermost)
    op->moveBefore(outermost);
}

} // namespace

bool canSpeculate(Operation *op) {
  // Other maths functions are left in their loops, where they are worked out with other roundings.
  return (isArithmetic(op) || keepsBasePointer(op) ||
          isa<memref::DimOp, WrapIndexOp, math::SqrtOp, math::AbsFOp>(op)) &&
         isPure(op) && !mayTrapThoughPure(op) && !op->hasAttr(marks::exact);
}

void foldArithmetic(Operation *root) {
  Ranges ranges;
  for (Operation *op : collect<Operation *>(root)) {
    if (!isArithmetic(op) || op->getNumResults() != 1 || op->use_empty() || !op->getNumOperands() ||
        !llvm::all_of(op->getOperandTypes(), [](Type type) { return type.isIntOrIndexOrFloat(); }))
      continue;
    if (op->hasAttr(marks::exact) && !ranges.mayOverflow(op))
      op->removeAttr(marks::exact);
    Builder builder(op->getLoc(), op);
    // Folding would lose an overflow, or a division by zero, that must be reported.
    bool mayFault = op->hasAttr(marks::exact) || (!canSpeculate(op) && !op->hasAttr(marks::safe));
    SmallVector<Value> folded;
    if (!mayFault && op->getResult(0).getType().isIntOrIndex() &&
        succeeded(builder.tryFold(op, folded)) && !folded.empty())
      op->replaceAllUsesWith(folded);
    else if (Value simpler = simplified(builder, op, ranges))
      op->getResult(0).replaceAllUsesWith(simpler);
  }
}

void simplifyBranches(Operation *root) {
  // Each round of selects shows the conditions of further branches for what they are.
  for (size_t before = 0, round = 0; round < 3; ++round) {
    SmallVector<scf::IfOp> branches = collect<scf::IfOp>(root);
    if (std::exchange(before, branches.size()) == branches.size())
      return;
    llvm::for_each(branches, simplifyBranch);
    foldArithmetic(root);
    eraseUnusedArithmetic(root, /*keepsNames=*/true);
  }
}

void tidy(Operation *scope, ArrayRef<Operation *> originals) {
  foldArithmetic(scope);
  eraseDeadCode(scope, originals);
  simplifyBranches(scope);
  for (Operation *op : collect<Operation *>(scope)) {
    if (auto check = dyn_cast<RequireOp>(op); check && matchPattern(check.getCondition(), m_One()))
      op->erase();
    else if (op != scope && canSpeculate(op))
      hoist(op, scope);
  }
  // Equal constants and invariants must be one value, though they now lie outside.
  Operation *first = scope;
  while (first->getPrevNode() && canSpeculate(first->getPrevNode()))
    first = first->getPrevNode();
  DenseMap<llvm::hash_code, Operation *> seen;
  for (Operation &op : llvm::make_range(first->getIterator(), scope->getIterator())) {
    using Same = OperationEquivalence;
    auto [earlier, isNew] = seen.try_emplace(
        Same::computeHash(&op, Same::directHashValue, Same::ignoreHashValue, Same::IgnoreLocations),
        &op);
    if (!isNew && Same::isEquivalentTo(earlier->second, &op, Same::exactValueMatch, nullptr,
                                       Same::IgnoreLocations))
      op.replaceAllUsesWith(earlier->second);
  }
  IRRewriter rewriter(scope->getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, scope);
  eraseDeadCode(scope, originals);
}

} // namespace mlirjit
