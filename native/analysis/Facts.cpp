#include "analysis/Facts.h"

#include "analysis/Ranges.h"
#include "analysis/ValueFlow.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// `a != b` is an inequality where `b` is the first or the last value of the loop that `a` counts.
void addFactsOfUnequal(const Polynomial &a, const Polynomial &b, Facts &facts) {
  if (CountedLoop loop = a.asAtom() ? countedLoopOf(a.asAtom()) : CountedLoop()) {
    if (b == exactPolynomialOf(loop.lower))
      facts.push_back(a - b - 1);
    if (b == exactPolynomialOf(loop.upper) - 1)
      facts.push_back(b - a - 1);
  }
}

bool addFactsOfComparison(arith::CmpIOp comparison, bool truth, Facts &facts) {
  using enum arith::CmpIPredicate;
  if (!isWideInteger(comparison.getLhs()) || !equalsItsPolynomial(comparison.getLhs()) ||
      !equalsItsPolynomial(comparison.getRhs()))
    return false;
  Polynomial a = Polynomial::of(comparison.getLhs()), b = Polynomial::of(comparison.getRhs());
  switch (truth ? comparison.getPredicate() : arith::invertPredicate(comparison.getPredicate())) {
  case slt:
    return facts.push_back(b - a - 1), true;
  case sle:
    return facts.push_back(b - a), true;
  case sgt:
    return facts.push_back(a - b - 1), true;
  case sge:
    return facts.push_back(a - b), true;
  case eq:
    return facts.append({a - b, b - a}), true;
  case ult:
    return b.isNeverNegative() && (facts.append({a, b - a - 1}), true);
  case ne:
    addFactsOfUnequal(a, b, facts);
    addFactsOfUnequal(b, a, facts);
    return false;
  default:
    return false;
  }
}

bool addFactsOfCondition(Value condition, bool truth, Facts &facts, int &budget) {
  Operation *op = condition.getDefiningOp();
  if (!op || --budget < 0)
    return false;
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return addFactsOfComparison(comparison, truth, facts);
  if (isa<arith::XOrIOp>(op) && matchPattern(op->getOperand(1), m_One()))
    return addFactsOfCondition(op->getOperand(0), !truth, facts, budget);
  Value first, second;
  if (truth ? isa<arith::AndIOp>(op) : isa<arith::OrIOp>(op)) {
    first = op->getOperand(0);
    second = op->getOperand(1);
  } else if (auto select = dyn_cast<arith::SelectOp>(op)) {
    // Python's `and` and `or`, which do not look at their second operand unless they must.
    Value other = truth ? select.getFalseValue() : select.getTrueValue();
    if (!(truth ? matchPattern(other, m_Zero()) : matchPattern(other, m_One())))
      return false;
    first = select.getCondition();
    second = truth ? select.getTrueValue() : select.getFalseValue();
  } else {
    return false;
  }
  bool isWhole = addFactsOfCondition(first, truth, facts, budget);
  return addFactsOfCondition(second, truth, facts, budget) && isWhole;
}

/// What each iteration adds to an argument of the loop's first region.
std::optional<int64_t> stepOf(BlockArgument argument, scf::WhileOp loop) {
  Polynomial next = Polynomial::of(loop.getYieldOp().getOperand(argument.getArgNumber()));
  for (auto [passed, inBody] : llvm::zip(loop.getConditionOp().getArgs(), loop.getAfterArguments()))
    if (auto step = (next - Polynomial::atom(inBody)).constant(); passed == argument && step)
      return step;
  return std::nullopt;
}

/// For a counter of an scf.while, which is how a `for` loop with a `break` is written.
Facts factsOfWhileArgument(BlockArgument argument, scf::WhileOp loop) {
  Polynomial self = Polynomial::atom(argument);
  if (argument.getOwner() == loop.getAfterBody()) {
    Polynomial passed = Polynomial::of(loop.getConditionOp().getArgs()[argument.getArgNumber()]);
    return passed.asAtom() ? Facts{self - passed, passed - self} : Facts();
  }
  Value initial = loop.getInits()[argument.getArgNumber()];
  std::optional<int64_t> step = stepOf(argument, loop);
  if (!step || std::abs(*step) > 16 || !isModest(initial))
    return {};
  return {*step < 0 ? Polynomial::of(initial) - self : self - Polynomial::of(initial)};
}

unsigned depthOf(Value value) {
  unsigned depth = 0;
  for (Operation *op = value.getParentBlock()->getParentOp(); op; op = op->getParentOp())
    ++depth;
  return depth;
}

} // namespace

Polynomial CountedLoop::length() const {
  return exactPolynomialOf(upper) - exactPolynomialOf(lower);
}

CountedLoop asCountedLoop(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op);
      loop && !loop.getUnsignedCmp() && isWideInteger(loop.getInductionVar()))
    return {op, loop.getInductionVar(), loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  if (auto loop = dyn_cast<scf::ParallelOp>(op); loop && loop.getNumLoops() == 1)
    return {op, loop.getInductionVars()[0], loop.getLowerBound()[0], loop.getUpperBound()[0],
            loop.getStep()[0]};
  return {};
}

CountedLoop countedLoopOf(Value value) {
  CountedLoop loop = isa<BlockArgument>(value)
                         ? asCountedLoop(value.getParentBlock()->getParentOp())
                         : CountedLoop();
  return loop && loop.variable == value ? loop : CountedLoop();
}

bool addFacts(Value condition, bool truth, Facts &facts) {
  int budget = 32;
  return addFactsOfCondition(condition, truth, facts, budget);
}

Facts factsAt(Operation *op) {
  Facts facts;
  for (Operation *parent; (parent = op->getParentOp()); op = parent) {
    if (auto choice = dyn_cast<scf::IfOp>(parent))
      addFacts(choice.getCondition(), op->getBlock() == choice.thenBlock(), facts);
    else if (auto loop = dyn_cast<scf::WhileOp>(parent);
             loop && op->getBlock() == loop.getAfterBody())
      addFacts(loop.getConditionOp().getCondition(), true, facts);
    else if (CountedLoop counted = asCountedLoop(parent))
      facts.push_back(counted.length() - 1);
  }
  return facts;
}

Facts factsOf(Value atom) {
  Polynomial self = Polynomial::atom(atom);
  if (CountedLoop loop = countedLoopOf(atom))
    return {self - exactPolynomialOf(loop.lower), exactPolynomialOf(loop.upper) - self - 1};
  Operation *op = atom.getDefiningOp();
  if (!op) {
    auto loop = dyn_cast<scf::WhileOp>(atom.getParentBlock()->getParentOp());
    return loop ? factsOfWhileArgument(cast<BlockArgument>(atom), loop) : Facts();
  }
  if (isa<memref::DimOp>(op))
    return {self};
  if (op->getNumOperands() != 2 ||
      !isa<WrapIndexOp, arith::RemUIOp, arith::RemSIOp, arith::MinSIOp, arith::MaxSIOp,
           arith::ShRSIOp, arith::DivUIOp>(op) ||
      !isWideInteger(op->getOperand(0)))
    return {};
  Polynomial a = exactPolynomialOf(op->getOperand(0)), b = exactPolynomialOf(op->getOperand(1));
  int64_t divisor = b.constant().value_or(0);
  auto hasNoSign = [&](unsigned i) { return Ranges().of(op->getOperand(i)).isAllNonNegative(); };
  if (auto index = dyn_cast<WrapIndexOp>(op))
    return index.getAxis() ? Facts{self, b - self - 1} : Facts();
  if (isa<arith::RemUIOp>(op) && hasNoSign(1))
    return {self, b - self - 1};
  if (isa<arith::RemSIOp>(op) && hasNoSign(1))
    return {b + self - 1, b - self - 1};
  if (isa<arith::MinSIOp>(op))
    return {b - self, a - self};
  if (isa<arith::MaxSIOp>(op))
    return {self - b, self - a};
  if (isa<arith::ShRSIOp>(op) && divisor > 0 && divisor < 16)
    return {a - self * (1 << divisor), (self + 1) * (1 << divisor) - a - 1};
  if (isa<arith::DivUIOp>(op) && divisor > 0 && hasNoSign(0))
    return {a - self * divisor, (self + 1) * divisor - a - 1};
  return {};
}

std::optional<Polynomial> mostTripsOf(scf::WhileOp loop) {
  Facts claims;
  addFacts(loop.getConditionOp().getCondition(), true, claims);
  for (const Polynomial &claim : claims) {
    auto moving =
        llvm::filter_to_vector(claim.atoms(), [&](Value atom) { return isDefinedIn(atom, loop); });
    auto counter = moving.size() == 1 ? dyn_cast<BlockArgument>(moving[0]) : BlockArgument();
    if (!counter)
      continue;
    auto [slope, rest] = claim.split(counter);
    if (stepOf(counter, loop).value_or(0) * slope.constant().value_or(0) < 0)
      return slope * exactPolynomialOf(loop.getInits()[counter.getArgNumber()]) + rest + 1;
  }
  return std::nullopt;
}

SmallVector<Case, 2> casesOf(Value atom) {
  Operation *op = atom.getDefiningOp();
  if (!isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp, arith::SelectOp, WrapIndexOp>(op) ||
      !llvm::all_of(op->getOperands().take_back(2), [](Value v) { return equalsItsPolynomial(v); }))
    return {};
  Polynomial a = Polynomial::of(op->getOperands().take_back(2)[0]);
  Polynomial b = Polynomial::of(op->getOperands().back());
  if (isa<arith::MinSIOp>(op))
    return {{{b - a}, a}, {{a - b - 1}, b}};
  if (isa<arith::MaxSIOp>(op))
    return {{{a - b}, a}, {{b - a - 1}, b}};
  if (isa<WrapIndexOp>(op))
    return {{{a}, a}, {{a * -1 - 1}, a + b}};
  SmallVector<Case, 2> cases = {{{}, a}, {{}, b}};
  addFacts(op->getOperand(0), true, cases[0].facts);
  addFacts(op->getOperand(0), false, cases[1].facts);
  return cases;
}

bool isDefinedAfter(Value a, Value b) {
  if (a.getParentBlock() != b.getParentBlock())
    return std::pair(depthOf(a), a.getParentRegion()->getRegionNumber()) >
           std::pair(depthOf(b), b.getParentRegion()->getRegionNumber());
  Operation *first = b.getDefiningOp(), *second = a.getDefiningOp();
  if (first && second)
    return first == second
               ? cast<OpResult>(a).getResultNumber() > cast<OpResult>(b).getResultNumber()
               : first->isBeforeInBlock(second);
  if (first || second)
    return second;
  return cast<BlockArgument>(a).getArgNumber() > cast<BlockArgument>(b).getArgNumber();
}

} // namespace mlirjit
