#include "analysis/Conflicts.h"

#include "analysis/ValueFlow.h"

#include "mlir/Analysis/Presburger/Simplex.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Past these, a system has fewer constraints or is taken to have a solution, which is safe.
constexpr size_t maxSystemVariables = 64;
constexpr int maxSystemCases = 96;

/// Linear constraints on the atoms of two iterations. A product of atoms is a variable of its own.
class System {
public:
  /// A constant, and then a factor for each variable.
  using Row = SmallVector<int64_t, 16>;

  explicit System(Operation *varying) : varying(varying) {}

  Row rowOf(const Polynomial &number, bool isSecond, Row row = {0}) {
    for (const Polynomial::Term &term : number.getTerms()) {
      size_t column = term.atoms.empty() ? 0 : 1 + variableOf(term.atoms, isSecond);
      row.resize(std::max(row.size(), column + 1));
      row[column] += term.factor;
    }
    return row;
  }

  void add(Row row) { rows.push_back(std::move(row)); }

  /// False if no integers can satisfy it.
  bool addEquality(const Polynomial &first, const Polynomial &second) {
    Row row = rowOf(second * -1, true, rowOf(first, false));
    int64_t divisor = 0;
    for (int64_t factor : llvm::drop_begin(row))
      divisor = std::gcd(divisor, factor);
    add(row);
    add(rowOf(second, true, rowOf(first * -1, false)));
    return divisor ? row[0] % divisor == 0 : row[0] == 0;
  }

  bool maySolve() {
    for (size_t i = 0; i < std::min(variables.size(), maxSystemVariables); ++i)
      define(variables[i]);
    presburger::Simplex simplex(variables.size());
    addTo(simplex, rows);
    return search(simplex, choices);
  }

private:
  struct Variable {
    Polynomial::Atoms atoms;
    bool isSecond;
  };
  /// One of the sets of rows holds.
  using Choice = SmallVector<SmallVector<Row, 0>, 2>;

  size_t variableOf(const Polynomial::Atoms &atoms, bool isSecond) {
    isSecond = isSecond && varying &&
               llvm::any_of(atoms, [&](Value atom) { return isDefinedIn(atom, varying); });
    size_t position =
        llvm::find_if(variables,
                      [&](const Variable &other) {
                        return other.isSecond == isSecond &&
                               std::is_permutation(atoms.begin(), atoms.end(), other.atoms.begin(),
                                                   other.atoms.end());
                      }) -
        variables.begin();
    if (position == variables.size())
      variables.push_back({atoms, isSecond});
    return position;
  }

  void define(Variable variable) {
    if (variable.atoms.size() != 1)
      return;
    Polynomial self = Polynomial::atom(variable.atoms[0]);
    for (const Polynomial &fact : factsOf(variable.atoms[0]))
      add(rowOf(fact, variable.isSecond));
    Choice choice;
    for (Case &each : casesOf(variable.atoms[0])) {
      each.facts.append({self - each.value, each.value - self});
      choice.push_back(llvm::map_to_vector<0>(
          each.facts, [&](const Polynomial &fact) { return rowOf(fact, variable.isSecond); }));
    }
    if (!choice.empty())
      choices.push_back(std::move(choice));
  }

  void addTo(presburger::Simplex &simplex, ArrayRef<Row> all) const {
    for (const Row &row : all) {
      if (simplex.isEmpty() || (row.size() == 1 && row[0] >= 0))
        continue;
      SmallVector<llvm::DynamicAPInt> factors(variables.size() + 1);
      for (auto [column, factor] : llvm::enumerate(row))
        factors[column ? column - 1 : variables.size()] = llvm::DynamicAPInt(factor);
      simplex.addInequality(factors);
    }
  }

  bool search(presburger::Simplex &simplex, ArrayRef<Choice> left) {
    if (simplex.isEmpty())
      return false;
    return left.empty() || --budget < 0 ||
           llvm::any_of(
               left.front(),
               [&](ArrayRef<Row> each) {
                 presburger::SimplexRollbackScopeExit undo(simplex);
                 addTo(simplex, each);
                 return search(simplex, left.drop_front());
               });
  }

  Operation *varying;
  SmallVector<Variable> variables;
  SmallVector<Row, 0> rows;
  SmallVector<Choice, 0> choices;
  int budget = maxSystemCases;
};

/// The test that settles most questions: one subscript fixes the distance between two iterations.
bool isRuledOutByDistance(const Reference &first, const Reference &second, Operation *varying,
                          ArrayRef<Ordering> orderings) {
  for (auto [a, b] : llvm::zip(first.subscripts, second.subscripts)) {
    std::optional<int64_t> distance = (a - b).constant();
    if (!distance)
      continue;
    auto moving = llvm::filter_to_vector(
        a.atoms(), [&](Value v) { return varying && isDefinedIn(v, varying); });
    if (moving.empty() && *distance)
      return true;
    if (moving.size() != 1 || *distance || !a.split(moving[0]).first.constant())
      continue;
    for (const Ordering &ordering : orderings)
      if (ordering.inSecond.atoms() == moving &&
          (ordering.inFirst + ordering.inSecond).constant().value_or(0) < 0)
        return true;
  }
  return false;
}

bool isTextuallyBefore(Operation *a, Operation *b) {
  while (!a->getBlock()->findAncestorOpInBlock(*b)) {
    // The regions of one op may run in any order.
    if (a->getParentOp()->isAncestor(b))
      return true;
    a = a->getParentOp();
  }
  return a->isBeforeInBlock(a->getBlock()->findAncestorOpInBlock(*b));
}

} // namespace

Ordering isEarlierIn(scf::ForOp loop) {
  Polynomial variable = Polynomial::atom(loop.getInductionVar());
  return {variable * -1 - Polynomial::of(loop.getStep()), variable};
}

Ordering isLaterIn(scf::ForOp loop) {
  Ordering earlier = isEarlierIn(loop);
  return {earlier.inSecond, earlier.inFirst};
}

SmallVector<Ordering, 2> isSameIn(scf::ForOp loop) {
  Polynomial variable = Polynomial::atom(loop.getInductionVar());
  return {{variable, variable * -1}, {variable * -1, variable}};
}

bool mayConflict(const Reference &first, const Reference &second, Operation *varying,
                 ArrayRef<Ordering> orderings) {
  if (first.buffer != second.buffer || !(first.writes || second.writes) ||
      isRuledOutByDistance(first, second, varying, orderings))
    return false;
  System system(varying);
  for (auto [a, b] : llvm::zip(first.subscripts, second.subscripts))
    if (!system.addEquality(a, b))
      return false;
  for (const Ordering &ordering : orderings)
    system.add(system.rowOf(ordering.inSecond, true, system.rowOf(ordering.inFirst, false)));
  for (bool isSecond : {false, true}) {
    const Reference &reference = isSecond ? second : first;
    Facts facts = factsAt(reference.op);
    llvm::append_range(facts, reference.bounds);
    for (Operation *op = reference.op; (op = op->getParentOp());)
      if (CountedLoop loop = asCountedLoop(op); loop && !getConstantIntValue(loop.step))
        facts.push_back(Polynomial::of(loop.step) - 1);
    for (const Polynomial &fact : facts)
      system.add(system.rowOf(fact, isSecond));
  }
  return system.maySolve();
}

const Reference *findConflict(ArrayRef<Reference> references, Operation *varying,
                              ArrayRef<Ordering> orderings) {
  SmallVector<const Reference *> distinct;
  for (const Reference &each : references) {
    // Each iteration has a buffer of its own.
    if (isDefinedIn(each.buffer, varying))
      continue;
    const Reference **like = llvm::find_if(distinct, [&](const Reference *other) {
      return other->buffer == each.buffer && other->op->getBlock() == each.op->getBlock() &&
             other->subscripts == each.subscripts;
    });
    if (like == distinct.end())
      distinct.push_back(&each);
    else if (each.writes)
      *like = &each;
  }
  for (const Reference *first : distinct)
    for (const Reference *second : distinct)
      if (mayConflict(*first, *second, varying, orderings))
        return first->writes ? first : second;
  return nullptr;
}

const Reference *findCarriedConflict(const References &references, scf::ForOp loop) {
  return findConflict(references.in(loop), loop, isEarlierIn(loop));
}

SmallVector<Operation *> commonLoops(Operation *a, Operation *b, Operation *root) {
  SmallVector<Operation *> loops;
  for (Operation *op = a->getParentOp(); op != root; op = op->getParentOp())
    if (isa<LoopLikeOpInterface>(op) && op->isAncestor(b))
      loops.insert(loops.begin(), op);
  return loops;
}

bool mayFollow(const Reference &first, const Reference &second, Operation *root) {
  if (first.buffer != second.buffer)
    return false;
  for (Operation *op : commonLoops(first.op, second.op, root)) {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!isDefinedIn(first.buffer, op) &&
        (loop ? mayConflict(first, second, op, isEarlierIn(loop)) : mayConflict(first, second, op)))
      return true;
  }
  return first.op != second.op && isTextuallyBefore(first.op, second.op) &&
         mayConflict(first, second, nullptr);
}

} // namespace mlirjit
