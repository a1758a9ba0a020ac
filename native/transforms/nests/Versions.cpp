#include "transforms/nests/Nests.h"

#include "analysis/CostModel.h"
#include "analysis/Polynomial.h"
#include "analysis/ValueFlow.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Polynomials that must all be non-negative.
using Conditions = SmallVector<Polynomial>;

struct Loop {
  Operation *op = nullptr;
  Value variable, lower, upper, step;

  explicit operator bool() const { return op; }
  bool holds(Value value) const { return isDefinedIn(value, op); }
};

Loop asLoop(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && !loop.getUnsignedCmp())
    return {op, loop.getInductionVar(), loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  if (auto loop = dyn_cast<scf::ParallelOp>(op); loop && loop.getNumLoops() == 1)
    return {op, loop.getInductionVars()[0], loop.getLowerBound()[0], loop.getUpperBound()[0],
            loop.getStep()[0]};
  return {};
}

SmallVector<Operation *> indicesIn(Operation *root) {
  SmallVector<Operation *> found = collect<Operation *>(root);
  llvm::erase_if(found, [](Operation *op) { return !isNamed(op, marks::indexOp); });
  return found;
}

bool dependsOnInductionVar(Value value, int depth = 0) {
  if (Loop loop = asLoop(value.getParentRegion()->getParentOp()); loop && loop.variable == value)
    return true;
  Operation *op = value.getDefiningOp();
  return op && depth < 8 &&
         (isa<scf::IfOp>(op) || op->getName().getDialectNamespace() == "arith") &&
         llvm::any_of(
             op->getOperands(), [&](Value v) { return dependsOnInductionVar(v, depth + 1); });
}

/// Whether a branch on an induction variable guards the index, as in `if i > 0: x[i - 1]`. A test
/// over the whole loop would then always fail.
bool mayBeGuarded(Operation *index, Loop root) {
  if (Polynomial::of(index->getOperand(0)).asAtom())
    return false;
  for (Operation *op = index; op != root.op; op = op->getParentOp())
    if (isa<scf::IfOp>(op) && dependsOnInductionVar(op->getOperand(0)))
      return true;
  return false;
}

class Versioner {
public:
  void visit(Operation *op) {
    // A kernel is left alone, since its vectoriser checks a vector of indices at a time.
    if (anyOp(op, [](Operation *inner) { return inner->hasAttr(marks::lanes); }) &&
        isa<scf::ParallelOp>(op))
      return;
    if (Loop loop = asLoop(op); loop && isWorthVersioning(loop))
      return version(loop);
    for (Region &region : op->getRegions())
      for (Operation &inner : llvm::make_early_inc_range(region.getOps()))
        visit(&inner);
  }

  /// Removes the index check if it can be proved to pass, with no run-time test.
  void removeIfProved(Operation *index) {
    for (Operation *op = index; op; op = op->getParentOp()) {
      Loop loop = asLoop(op);
      if (auto left = loop ? prove(index, loop, false) : std::nullopt; left && left->empty())
        return removeCheck(index);
    }
  }

private:
  /// The conditions, invariant in `root`, under which the index is in bounds in every iteration.
  std::optional<Conditions> prove(Operation *index, Loop root, bool mayEmit = true) {
    Polynomial at = Polynomial::of(index->getOperand(0));
    Conditions needed = {at, Polynomial::of(index->getOperand(1)) - at - 1};
    for (Operation *op = index; op != root.op->getParentOp(); op = op->getParentOp()) {
      Loop loop = asLoop(op);
      for (size_t i = 0; loop && i < needed.size(); ++i) {
        auto [slope, rest] = needed[i].split(loop.variable);
        if (slope == 0)
          continue;
        bool falls = slope.constant().value_or(0) < 0 || (slope * -1).isNeverNegative() ||
                     (i == 1 && !slope.constant() && !slope.isNeverNegative());
        Polynomial end = falls ? lastValue(loop, root, mayEmit) : Polynomial::of(loop.lower);
        needed[i] = slope * end + rest;
        if (!needed[i].isSmall() || llvm::is_contained(slope.atoms(), loop.variable))
          return std::nullopt;
        if (!slope.constant())
          needed.push_back(falls ? slope * -1 : slope);
      }
    }
    llvm::erase_if(needed, [](const Polynomial &p) { return p.isNeverNegative(); });
    for (const Polynomial &condition : needed)
      if (condition.constant() ||
          llvm::any_of(condition.atoms(), [&](Value atom) { return root.holds(atom); }))
        return std::nullopt;
    return needed;
  }

  Polynomial lastValue(Loop loop, Loop root, bool mayEmit) {
    if (!mayEmit || getConstantIntValue(loop.step).value_or(1) == 1 || root.holds(loop.lower) ||
        root.holds(loop.upper))
      return Polynomial::of(loop.upper) - 1;
    Value &last = lastValues[{loop.op, root.op}];
    if (!last) {
      Builder builder(loop.op->getLoc(), root.op);
      Expr lower(builder, loop.lower), step = lower.integer(*getConstantIntValue(loop.step));
      last = lower + (tripCount(lower, {builder, loop.upper}, step) - 1) * step;
    }
    return Polynomial::of(last);
  }

  std::optional<Conditions> proveIfUnguarded(Operation *index, Loop root) {
    return mayBeGuarded(index, root) ? std::nullopt : prove(index, root);
  }

  /// No code is versioned twice, so this is false if versioning an inner loop would remove a check
  /// that versioning `root` cannot.
  bool isWorthVersioning(Loop root) {
    size_t size = 0;
    if (anyOp(root.op, [&](Operation *op) {
          return ++size > cost::maxVersionedLoopOps || isa<linalg::LinalgOp, memref::CopyOp>(op);
        }))
      return false;
    bool gains = false;
    for (Operation *index : indicesIn(root.op)) {
      if (proveIfUnguarded(index, root)) {
        gains = true;
        continue;
      }
      Operation *nearest = index;
      while (!asLoop(nearest))
        nearest = nearest->getParentOp();
      Loop inner = asLoop(nearest);
      if (inner.op != root.op && proveIfUnguarded(index, inner) &&
          llvm::is_contained(Polynomial::of(index->getOperand(0)).atoms(), inner.variable))
        return false;
    }
    return gains;
  }

  void version(Loop root) {
    Conditions all;
    SmallVector<Operation *> proved;
    for (Operation *index : indicesIn(root.op)) {
      if (std::optional<Conditions> needed = proveIfUnguarded(index, root)) {
        proved.push_back(index);
        for (const Polynomial &condition : *needed)
          addStrictest(all, condition);
      }
    }
    Builder builder(root.op->getLoc(), root.op);
    Value holds = test(builder, all);
    auto choice = scf::IfOp::create(builder, root.op->getResultTypes(), holds, true, true);
    root.op->replaceAllUsesWith(choice);
    builder.setInsertionPointToEnd(choice.elseBlock());
    Operation *written = builder.clone(*root.op);
    scf::YieldOp::create(builder, written->getResults());
    written->walk([&](LoopLikeOpInterface loop) {
      for (StringRef mark : {marks::rolled, marks::scalar})
        loop->setAttr(mark, builder.getUnitAttr());
    });
    root.op->moveBefore(choice.thenBlock(), choice.thenBlock()->end());
    builder.setInsertionPointToEnd(choice.thenBlock());
    scf::YieldOp::create(builder, root.op->getResults());
    llvm::for_each(proved, removeCheck);
  }

  static void addStrictest(Conditions &all, const Polynomial &condition) {
    for (Polynomial &other : all) {
      if (std::optional<int64_t> margin = (condition - other).constant()) {
        other = *margin < 0 ? condition : other;
        return;
      }
    }
    all.push_back(condition);
  }

  /// Emits the test. It also requires each atom to fit in 33 bits, so that the test cannot
  /// overflow.
  static Value test(Builder &builder, const Conditions &all) {
    Expr holds = Expr::boolean(builder, true);
    SetVector<Value> atoms;
    for (const Polynomial &condition : all) {
      bool isLinear = condition.degree() == 1;
      holds = holds & (condition.emit(builder, builder.getIntegerType(isLinear ? 64 : 128)) >= 0);
      for (Value atom : condition.atoms())
        if (!isLinear || !atom.getDefiningOp<memref::DimOp>())
          atoms.insert(atom);
    }
    Expr spread = Expr::index(builder, 0);
    for (Value atom : atoms)
      spread = spread | (Expr(builder, atom).cast(builder.getIndexType()) + (int64_t(1) << 32));
    return holds & spread.below(spread.integer(int64_t(1) << 33));
  }

  /// Replaces a checked index by plain arithmetic with no overflow checks. Where it can, that is an
  /// induction variable plus an offset, which outer-loop vectorisation recognises.
  static void removeCheck(Operation *index) {
    Builder builder(index->getLoc(), index);
    Polynomial at = Polynomial::of(index->getOperand(0));
    for (Operation *op = index; op; op = op->getParentOp()) {
      Loop loop = asLoop(op);
      if (!loop || !loop.variable.getType().isIndex() || at.split(loop.variable).first != 1)
        continue;
      Expr offset = at.split(loop.variable).second.emit(builder, builder.getIndexType());
      return replace(index, (Expr(builder, loop.variable) + offset).get());
    }
    replace(index, at.emit(builder, builder.getIndexType()).get());
  }

  DenseMap<std::pair<Operation *, Operation *>, Value> lastValues;
};

/// Hoists invariant integer arithmetic. Whatever may fault stays, since the loop may never run.
void hoistInvariantIntegers(Loop loop) {
  loop.op->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<linalg::LinalgOp>(op))
      return WalkResult::skip();
    if (op->getName().getDialectNamespace() != "arith" || !isPure(op) ||
        isa<arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp>(op) || op->hasAttr(marks::exact) ||
        !op->getResult(0).getType().isIntOrIndex() ||
        llvm::any_of(op->getOperands(), [&](Value value) { return loop.holds(value); }))
      return WalkResult::advance();
    op->moveBefore(loop.op);
    return WalkResult::skip();
  });
}

} // namespace

void versionLoops(ModuleOp module) {
  for (Operation *op : collect<Operation *>(module))
    if (Loop loop = asLoop(op))
      hoistInvariantIntegers(loop);
  Versioner versioner;
  for (Operation *index : indicesIn(module))
    versioner.removeIfProved(index);
  versioner.visit(module);
  SmallVector<Operation *> all = collect<Operation *>(module);
  for (Operation *op : llvm::reverse(all))
    if (op->getName().getDialectNamespace() == "arith" && op->use_empty() && isOpTriviallyDead(op))
      op->erase();
}

} // namespace mlirjit
