// Index-set splitting. A test such as `i + k < n` has one outcome in all but a few iterations.
#include "transforms/nests/Rewrites.h"

#include "analysis/ValueFlow.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

class Peeler {
public:
  Peeler(scf::ForOp loop, const TypicalValues &typical) : loop(loop), typical(typical) {}

  /// Folds what it can in the loop, which is then right only where `limits` hold.
  bool foldMiddle() {
    bool changed = false;
    for (Operation *op : collect<Operation *>(loop)) {
      if (auto select = dyn_cast<arith::SelectOp>(op))
        if (std::optional<int64_t> known = getConstantIntValue(select.getCondition()))
          select.replaceAllUsesWith(op->getOperand(*known ? 1 : 2));
      if (op->getNumOperands() != 2 || op->getNumResults() != 1 ||
          !isWideInteger(op->getOperand(0)))
        continue;
      Builder builder(op->getLoc(), op);
      if (Value value = valueInMiddle(builder, op)) {
        op->getResult(0).replaceAllUsesWith(value);
        changed = true;
      }
    }
    return changed;
  }

  /// Has copies of `whole` run the iterations outside the limits.
  void addEdges(scf::ForOp whole) {
    Builder builder(loop.getLoc(), loop);
    Expr lower(builder, loop.getLowerBound()), upper(builder, loop.getUpperBound());
    Expr first = lower, end = upper;
    Preconditions others;
    for (const Polynomial &limit : limits) {
      auto [slope, rest] = limit.split(loop.getInductionVar());
      int64_t factor = *slope.constant();
      Expr bound = rest.emit(builder, lower.type());
      if (std::abs(factor) > 1)
        bound =
            bound.apply<arith::FloorDivSIOp>(bound.get(), bound.integer(std::abs(factor)).get());
      first = factor > 0 ? first.max(bound.integer(0) - bound) : first;
      end = factor < 0 ? end.min(bound + 1) : end;
      if (factor)
        others.requireSmall(rest);
      else
        others.add(rest);
    }
    end = end.min(others.emit(builder).select(end, lower));
    auto addEdge = [&](Expr from, Expr to, ValueRange initial) {
      auto edge = cast<scf::ForOp>(builder.clone(*whole));
      edge.setLowerBound(from);
      edge.setUpperBound(to);
      edge.getInitArgsMutable().assign(initial);
      markCold(edge);
      return edge;
    };
    if (first.get() != lower.get())
      loop.getInitArgsMutable().assign(
          addEdge(lower, first.min(upper), loop.getInitArgs()).getResults());
    loop.setLowerBound(first);
    loop.setUpperBound(end);
    if (end.get() == upper.get())
      return;
    builder.setInsertionPointAfter(loop);
    scf::ForOp last = addEdge(first.max(end), upper, loop.getResults());
    for (auto [before, after] : llvm::zip(loop.getResults(), last.getResults()))
      before.replaceAllUsesExcept(after, last);
  }

private:
  /// Whether `number` is negative in the middle of the loop, or is not. Nothing if that changes
  /// there.
  std::optional<bool> isTypicallyNegative(const Polynomial &number) const {
    Value variable = loop.getInductionVar();
    bool early = typical.of(number, variable, 0.25) < 0,
         late = typical.of(number, variable, 0.75) < 0;
    return early == late ? std::optional(early) : std::nullopt;
  }

  bool mentionsVariable(const Polynomial &number) const {
    return llvm::any_of(number.atoms(), [&](Value atom) {
      CountedLoop inner = countedLoopOf(atom);
      return inner && loop->isAncestor(inner.op) &&
             (inner.op == loop || mentionsVariable(Polynomial::of(inner.lower)));
    });
  }

  /// Narrows the middle so that the claims hold at `op`, if it can.
  bool assume(ArrayRef<Polynomial> claims, Operation *op) {
    Facts needed;
    for (const Polynomial &claim : claims) {
      std::optional<Facts> proof = proveForIteration(claim, op, asCountedLoop(loop));
      if (!proof || isTypicallyNegative(claim) != false)
        return false;
      llvm::append_range(needed, *proof);
    }
    for (const Polynomial &limit : needed)
      if (limit.degree() > 1 || isTypicallyNegative(limit) != false)
        return false;
    llvm::append_range(limits, needed);
    return true;
  }

  Value valueInMiddle(Builder &builder, Operation *op) {
    using namespace arith;
    Value left = op->getOperand(0), right = op->getOperand(1);
    if (!isa<CmpIOp, MinSIOp, MaxSIOp, RemSIOp, RemUIOp>(op) || !equalsItsPolynomial(left) ||
        !equalsItsPolynomial(right))
      return nullptr;
    Polynomial a = Polynomial::of(left), b = Polynomial::of(right);
    if (!mentionsVariable(a - b))
      return nullptr;
    if (isa<MinSIOp, MaxSIOp>(op))
      return assume(b - a, op)   ? op->getOperand(isa<MaxSIOp>(op))
             : assume(a - b, op) ? op->getOperand(isa<MinSIOp>(op))
                                 : Value();
    if (!isa<CmpIOp>(op)) {
      Expr shifted = Expr(builder, left) - Expr(builder, right);
      return assume({a, b - a - 1}, op)           ? left
             : assume({a - b, b * 2 - a - 1}, op) ? shifted.get()
                                                  : Value();
    }
    using enum CmpIPredicate;
    CmpIPredicate predicate = cast<CmpIOp>(op).getPredicate();
    if (predicate == eq || predicate == ne)
      return assume(a - b - 1, op) || assume(b - a - 1, op)
                 ? Expr::boolean(builder, predicate == ne).get()
                 : Value();
    for (bool truth : {true, false})
      if (Facts claims; addFacts(op->getResult(0), truth, claims) && assume(claims, op))
        return Expr::boolean(builder, truth);
    return nullptr;
  }

  mutable scf::ForOp loop;
  const TypicalValues &typical;
  Facts limits;
};

} // namespace

bool peelEdges(Candidate &candidate) {
  TypicalValues typical(candidate.scope);
  SmallVector<scf::ForOp> loops = collect<scf::ForOp>(candidate.scope);
  // Only the loop that will run on vectors gains, which is the innermost but for windows.
  llvm::erase_if(loops, [&](scf::ForOp loop) {
    return !asCountedLoop(loop) || getConstantIntValue(loop.getStep()) != 1 ||
           typical.isWindow(loop) || anyOp(loop, [&](Operation *op) {
             return op != loop && isa<scf::ForOp>(op) && !typical.isWindow(op);
           });
  });
  bool changed = false;
  for (scf::ForOp loop : loops) {
    if (!anyOp(loop, llvm::IsaPred<arith::CmpIOp, arith::MinSIOp, arith::MaxSIOp, arith::RemSIOp,
                                   arith::RemUIOp>))
      continue;
    OwningOpRef<scf::ForOp> whole = loop.clone();
    Peeler peeler(loop, typical);
    if (!peeler.foldMiddle())
      continue;
    peeler.addEdges(*whole);
    candidate.remark(loop, "its edges are peeled off, so that the rest needs no tests for them");
    changed = true;
  }
  if (changed)
    tidy(candidate.scope, candidate.originals);
  // A window that slides is to start at zero, so that neighbouring iterations run it in step.
  for (auto loop : collect<scf::ForOp>(candidate.scope)) {
    auto outer = loop->getParentOfType<scf::ForOp>();
    if (!outer || !candidate.scope->isAncestor(outer) || !asCountedLoop(loop) || isCold(loop) ||
        getConstantIntValue(loop.getStep()) != 1 ||
        !isDefinedIn(loop.getLowerBound(), candidate.scope))
      continue;
    Polynomial length = asCountedLoop(loop).length();
    if (length.isDefinedOutside(candidate.scope))
      normalize(loop);
  }
  return changed;
}

} // namespace mlirjit
