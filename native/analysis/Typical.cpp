#include "analysis/Typical.h"

#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Marks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

constexpr int maxGuessDepth = 6;

bool isSizeArithmetic(Operation *op) {
  using namespace arith;
  return isa_and_nonnull<MinSIOp, MaxSIOp, DivUIOp, DivSIOp, ShRSIOp>(op);
}

bool hasInductionVariable(const Polynomial &number, int depth = 0) {
  return llvm::any_of(number.atoms(), [&](Value atom) {
    Operation *op = atom.getDefiningOp();
    return countedLoopOf(atom) ||
           (depth < 3 && isSizeArithmetic(op) &&
            llvm::any_of(
                op->getOperands(),
                [&](Value v) { return hasInductionVariable(Polynomial::of(v), depth + 1); }));
  });
}

/// Whether it starts where a loop around it has taken a long step to, as in a tiled nest.
bool isStrip(CountedLoop loop) {
  Polynomial lower = Polynomial::of(loop.lower);
  if (auto clamp = lower.asAtom() ? lower.asAtom().getDefiningOp<arith::MaxSIOp>() : nullptr)
    return isStrip({loop.op, loop.variable, clamp.getLhs(), loop.upper, loop.step});
  return llvm::any_of(lower.atoms(), [&](Value atom) {
    CountedLoop outer = countedLoopOf(atom);
    return outer &&
           (isa<scf::ParallelOp>(outer.op)
                ? outer.op->hasAttr(marks::coarse)
                : getConstantIntValue(outer.step).value_or(INT64_MAX) > cost::maxWindowTrips);
  });
}

} // namespace

TypicalValues::TypicalValues(Operation *root) : root(root) {
  SmallVector<CountedLoop> loops;
  root->walk([&](Operation *op) {
    if (CountedLoop loop = asCountedLoop(op))
      loops.push_back(loop);
    bool isIndexing = isa<WrapIndexOp, memref::LoadOp, memref::StoreOp>(op);
    if (!isIndexing &&
        !isa<arith::CmpIOp, arith::MinSIOp, arith::MaxSIOp, arith::RemSIOp, arith::RemUIOp>(op))
      return;
    for (Value operand : op->getOperands().drop_front(isa<memref::StoreOp>(op))) {
      if (!isWideInteger(operand))
        continue;
      findWindows(Polynomial::of(operand));
      if (isIndexing)
        addLeaves(Polynomial::of(operand), sizes);
    }
  });
  for (CountedLoop loop : loops) {
    Polynomial lower = Polynomial::of(loop.lower), upper = Polynomial::of(loop.upper);
    if ((upper - lower).constant().value_or(INT64_MAX) <= cost::maxWindowTrips ||
        (loop.op != root && hasInductionVariable(lower) && hasInductionVariable(upper) &&
         !isStrip(loop)))
      windows.insert(loop.op);
    addLeaves(lower, sizes);
    addLeaves(upper, sizes);
  }
  for (CountedLoop loop : loops)
    if (windows.contains(loop.op))
      addLeaves(Polynomial::of(loop.upper) - Polynomial::of(loop.lower), windowSizes);
  for (CountedLoop loop : loops) {
    Polynomial upper = Polynomial::of(loop.upper);
    for (const Polynomial::Term &term : upper.getTerms())
      if (!windows.contains(loop.op) && term.factor > 0)
        for (Value atom : term.atoms)
          if (!isDefinedIn(atom, root))
            addLeaves(Polynomial::atom(atom), longSizes);
  }
  // The length of `x[i:i + w]` is a difference of clamps.
  for (CountedLoop loop : loops) {
    Polynomial length = Polynomial::of(loop.upper) - Polynomial::of(loop.lower);
    auto clamp = length.asAtom() ? length.asAtom().getDefiningOp<arith::MaxSIOp>() : nullptr;
    if (clamp && loop.op != root && hasInductionVariable(length) &&
        std::abs(of(length)) <= cost::maxWindowTrips && of(length) > 0)
      windows.insert(loop.op);
  }
  // The end of a clipped window, as in `min(i + r, n)`, holds a long size too.
  for (CountedLoop loop : loops)
    if (Value end = Polynomial::of(loop.upper).asAtom(); end && !windows.contains(loop.op))
      windowSizes.erase(end);
}

/// In `x[i + k]`, the inner of the two loops is a window, unless it is triangular.
void TypicalValues::findWindows(const Polynomial &index) {
  CountedLoop inner;
  size_t count = 0;
  for (const Polynomial::Term &term : index.getTerms()) {
    CountedLoop loop = term.atoms.size() == 1 ? countedLoopOf(term.atoms[0]) : CountedLoop();
    if (!loop || std::abs(term.factor) > cost::maxWindowTrips)
      continue;
    ++count;
    if (!inner || inner.op->isAncestor(loop.op))
      inner = loop;
  }
  if (count > 1 && root->isProperAncestor(inner.op) &&
      !hasInductionVariable(Polynomial::of(inner.upper) - Polynomial::of(inner.lower)))
    windows.insert(inner.op);
}

void TypicalValues::addLeaves(const Polynomial &number, DenseSet<Value> &leaves, int depth) const {
  for (Value atom : number.atoms()) {
    Operation *op = atom.getDefiningOp();
    if (isSizeArithmetic(op) && depth < maxGuessDepth)
      for (Value operand : op->getOperands())
        addLeaves(Polynomial::of(operand), leaves, depth + 1);
    if (!isDefinedIn(atom, root))
      leaves.insert(atom);
  }
}

double TypicalValues::evaluate(const Polynomial &number, Value variable, double share,
                               int depth) const {
  auto ofAtom = [&](Value atom) -> double {
    auto of = [&](Value value) {
      return evaluate(Polynomial::of(value), variable, share, depth + 1);
    };
    Operation *op = atom.getDefiningOp();
    if (CountedLoop loop = countedLoopOf(atom); loop && depth < maxGuessDepth)
      return std::lerp(of(loop.lower), of(loop.upper) - 1, atom == variable ? share : 0.5);
    if (isSizeArithmetic(op) && depth < maxGuessDepth) {
      double a = of(op->getOperand(0)), b = of(op->getOperand(1));
      return isa<arith::MinSIOp>(op)   ? std::min(a, b)
             : isa<arith::MaxSIOp>(op) ? std::max(a, b)
             : isa<arith::ShRSIOp>(op) ? a / std::exp2(b)
                                       : a / std::max(b, 1.0);
    }
    if (isa_and_nonnull<arith::SelectOp>(op) && depth < maxGuessDepth)
      return of(op->getOperand(2));
    bool isLong = longSizes.contains(atom) || isa_and_nonnull<memref::DimOp>(op);
    return isLong && !windowSizes.contains(atom) ? cost::typicalLength : cost::typicalWindow;
  };
  double sum = 0;
  for (const Polynomial::Term &term : number.getTerms()) {
    double product = term.factor;
    for (Value atom : term.atoms)
      product *= ofAtom(atom);
    sum += product;
  }
  return sum;
}

int64_t TypicalValues::of(const Polynomial &number, Value variable, double share) const {
  return std::clamp(evaluate(number, variable, share, 0), -1e15, 1e15);
}

int64_t TypicalValues::tripsOf(Operation *op) const {
  CountedLoop loop = asCountedLoop(op);
  if (!loop)
    return cost::typicalUnknownTrips;
  Polynomial length = Polynomial::of(loop.upper) - Polynomial::of(loop.lower);
  int64_t step = std::max<int64_t>(getConstantIntValue(loop.step).value_or(1), 1);
  if (length.constant())
    return std::max<int64_t>(llvm::divideCeilSigned(*length.constant(), step), 1);
  if (isWindow(op) || isStrip(loop))
    return isWindow(op) ? cost::typicalWindow : cost::typicalLength / 8;
  // The bounds of a sparse matrix's row, say, come from memory.
  bool isLoaded = llvm::any_of(length.atoms(), [&](Value atom) {
    return isDefinedIn(atom, root) && !countedLoopOf(atom) &&
           !isSizeArithmetic(atom.getDefiningOp());
  });
  return isLoaded ? cost::typicalUnknownTrips : cost::typicalLength;
}

} // namespace mlirjit
