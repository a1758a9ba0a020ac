// Removes the checks of a nest that its loop bounds prove, or that a test ahead of it can.
#include "transforms/nests/Rewrites.h"

#include "analysis/CostModel.h"
#include "analysis/Ranges.h"
#include "analysis/ValueFlow.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Whether a branch or a `while` loop may skip `op`.
bool isGuarded(Operation *op, Operation *scope) {
  for (Operation *around = op->getParentOp(); around != scope; around = around->getParentOp())
    if (isa<scf::IfOp, scf::WhileOp>(around))
      return true;
  return false;
}

/// Whether an option, as in `if weighted:`, may skip `op` in all iterations.
bool isOptional(Operation *op, Operation *scope) {
  for (Operation *around = op->getParentOp(); around != scope; around = around->getParentOp())
    if (isa<scf::IfOp>(around) && !isDefinedIn(around->getOperand(0), scope))
      return true;
  return false;
}

/// Whether it is an argument that the nest only indexes with, which may well count from the end.
bool isGivenIndex(Value position, Operation *scope) {
  Value argument = Polynomial::of(position).asAtom();
  return argument && isFunctionArgument(argument) && !isDefinedIn(position, scope) &&
         !anyOp(scope, [&](Operation *op) {
           return !isa<WrapIndexOp>(op) && llvm::any_of(op->getOperands(), [&](Value operand) {
             return isWideInteger(operand) &&
                    llvm::is_contained(Polynomial::of(operand).atoms(), argument);
           });
         });
}

class CheckRemover {
public:
  CheckRemover(Operation *scope, Preconditions &preconditions)
      : scope(scope), preconditions(preconditions) {}

  void removeOverflowChecks() {
    SmallVector<Operation *> checked = collect<Operation *>(scope);
    llvm::erase_if(checked, [](Operation *op) { return !op->hasAttr(marks::exact); });
    if (checked.empty())
      return;
    TypicalValues typical(scope);
    for (Operation *op : checked) {
      if (!fitsForModestSizes(op, typical) && !fitsAsPolynomial(op, typical))
        continue;
      op->removeAttr(marks::exact);
      ++removed;
    }
  }

  void removeIndexCheck(WrapIndexOp op) {
    Polynomial at = Polynomial::of(op.getPosition()), size = Polynomial::of(op.getSize());
    Builder builder(op.getLoc(), op);
    if (op.getAxis() && !isDefinedIn(op.getSize(), scope) &&
        isGivenIndex(op.getPosition(), scope)) {
      builder.setInsertionPoint(scope);
      Expr given(builder, op.getPosition()), length(builder, op.getSize());
      Expr wrapped = (given < 0).select(given + length, given);
      preconditions.add(wrapped.below(length).get());
      preconditions.mayFailWithoutFault |= isGuarded(op, scope);
      ++removed;
      return replace(op, wrapped.get());
    }
    if (accept(proveInRange(at, size, op, scope), op))
      return replace(op, op.getPosition());
    if (proveNonNegative(at * -1 - 1, op, nullptr) &&
        accept(proveNonNegative(at + size, op, scope), op))
      return replace(op, (Expr(builder, op.getPosition()) + Expr(builder, op.getSize())).get());
    // It may count from the end, but is in bounds either way.
    if (op.getAxis() && accept(proveInRange(at + size, size * 2, op, scope), op))
      op.removeAxisAttr();
  }

  void removeAccessCheck(Operation *access) {
    Facts all;
    for (auto [axis, index] : llvm::enumerate(accessedIndices(access))) {
      auto proof = proveInRange(Polynomial::of(index), sizeOfAxis(accessedMemRef(access), axis),
                                access, scope);
      if (!proof)
        return;
      llvm::append_range(all, *proof);
    }
    if (accept(all, access))
      marked(access, marks::safe);
  }

  /// For an mlirjit.require, or a branch that raises.
  void removeFault(Operation *fault) {
    Value condition = fault->getOperand(0);
    bool truth = isa<RequireOp>(fault);
    if (matchPattern(condition, m_Constant()))
      return;
    if (!isDefinedIn(condition, scope)) {
      Builder builder(fault->getLoc(), scope);
      preconditions.add(truth ? condition : (!Expr(builder, condition)).get());
      preconditions.mayFailWithoutFault |= isGuarded(fault, scope);
      ++removed;
      return fault->erase();
    }
    Facts claims, all;
    if (!addFacts(condition, truth, claims))
      return;
    for (const Polynomial &claim : claims) {
      std::optional<Facts> proof = proveNonNegative(claim, fault, scope);
      if (!proof || llvm::any_of(*proof, [&](const Polynomial &each) { return isUnlikely(each); }))
        return;
      llvm::append_range(all, *proof);
    }
    if (accept(all, fault))
      fault->erase();
  }

  size_t removed = 0;

private:
  /// Where an op always runs, a test that fails means a fault. Otherwise it may mean only that the
  /// nest is slow, so the test must be likely to pass.
  bool accept(const std::optional<Facts> &proof, Operation *op) {
    if (!proof || (isGuarded(op, scope) && llvm::any_of(*proof, isDoubtful)))
      return false;
    preconditions.add(*proof);
    preconditions.mayFailWithoutFault |= !proof->empty() && isOptional(op, scope);
    ++removed;
    return true;
  }

  bool isUnlikely(const Polynomial &condition) const {
    return isDoubtful(condition) || TypicalValues(scope).of(condition) < -cost::typicalLength / 4;
  }

  bool fitsForModestSizes(Operation *op, const TypicalValues &typical) {
    // Each round assumes more: of the numbers that are passed in, of sizes too, and of windows.
    for (int round = 0; round < 3; ++round) {
      Facts assumed;
      Ranges ranges([&](Value value) -> int64_t {
        bool isAxis = value.getDefiningOp<memref::DimOp>();
        if (!typical.isSize(value) || (isAxis && round == 0))
          return 0;
        int64_t most =
            round == 2 && typical.isWindowSize(value) ? cost::modestWindow : cost::modestSize;
        assumed.push_back(Polynomial(most - 1) - Polynomial::atom(value));
        if (!isAxis)
          assumed.push_back(Polynomial::atom(value) + most);
        return most;
      });
      if (!ranges.mayOverflow(op))
        return preconditions.add(assumed), true;
    }
    return false;
  }

  /// For an index such as `(i * n + j) * m`, whose sizes may each be modest and its value not.
  bool fitsAsPolynomial(Operation *op, const TypicalValues &typical) {
    Polynomial value = Polynomial::of(op->getResult(0));
    auto isIndexing = [&](Value atom) { return typical.isSize(atom) || countedLoopOf(atom); };
    if (value.degree() < 3 || !llvm::all_of(value.atoms(), isIndexing))
      return false;
    std::optional<Facts> low = proveNonNegative(value, op, scope);
    // A polynomial cannot hold 2^62 as a number, so it is the square of an atom.
    Builder builder(op->getLoc(), scope);
    Polynomial unit = Polynomial::atom(Expr::index(builder, int64_t(1) << 31));
    std::optional<Facts> high =
        low ? proveNonNegative(unit * unit - value, op, scope) : std::nullopt;
    if (!high || llvm::any_of(*low, isDoubtful))
      return false;
    preconditions.add(*low);
    preconditions.add(*high);
    return true;
  }

  Operation *scope;
  Preconditions &preconditions;
};

} // namespace

size_t removeChecks(Operation *scope, Preconditions &preconditions, bool provesAccesses) {
  CheckRemover remover(scope, preconditions);
  remover.removeOverflowChecks();
  if (remover.removed)
    tidy(scope);
  for (Operation *op : collect<Operation *>(scope)) {
    if (auto index = dyn_cast<WrapIndexOp>(op))
      remover.removeIndexCheck(index);
    else if (provesAccesses && isa<memref::LoadOp, memref::StoreOp>(op) &&
             !op->hasAttr(marks::safe))
      remover.removeAccessCheck(op);
    else if (isFault(op))
      remover.removeFault(op);
  }
  return remover.removed;
}

} // namespace mlirjit
