#include "analysis/Bounds.h"

#include "analysis/Ranges.h"
#include "analysis/ValueFlow.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// How many eliminations one proof may try.
constexpr int proofSteps = 300;

Value latestAtomOf(const Polynomial &number) {
  Value latest;
  for (Value atom : number.atoms())
    if (!latest || isDefinedAfter(atom, latest))
      latest = atom;
  return latest;
}

class Prover {
public:
  Prover(Operation *at, ArrayRef<Polynomial> given, Value kept = nullptr)
      : known(factsAt(at)), given(given), kept(kept) {}

  std::optional<Facts> prove(const Polynomial &claim, Operation *scope) {
    if (claim.isNeverNegative())
      return Facts();
    if (claim.constant() || !claim.isSmall() || --budget < 0)
      return std::nullopt;
    Value atom = latestAtomOf(claim);
    if (scope && (atom == kept || !isDefinedIn(atom, scope))) {
      // The search for a proof that needs no test must leave steps for the rest.
      int left = budget;
      budget = std::min(budget, 24);
      bool isProved = prove(claim, nullptr).has_value();
      budget = left;
      return isProved ? Facts() : Facts{claim};
    }
    auto [slope, rest] = claim.split(atom);
    if (llvm::is_contained(slope.atoms(), atom))
      return std::nullopt;
    // A symbolic slope is taken to have the sign of its first term, which must then be proved too.
    int64_t sign = slope.getTerms().front().factor < 0 ? -1 : 1;
    std::optional<Facts> signs = prove(slope * sign, scope);
    std::optional<Facts> found = signs ? eliminate(claim, atom, slope, sign, scope) : std::nullopt;
    if (found)
      llvm::append_range(*found, *signs);
    return found;
  }

private:
  /// Replaces `atom` by each of its bounds in turn, and keeps the proof that assumes least.
  std::optional<Facts> eliminate(const Polynomial &claim, Value atom, const Polynomial &slope,
                                 int64_t sign, Operation *scope) {
    std::optional<Facts> best;
    auto isSettledBy = [&](std::optional<Facts> found) {
      auto doubts = [](const Facts &all) {
        return std::pair(llvm::count_if(all, isDoubtful), !all.empty());
      };
      if (found && (!best || doubts(*found) < doubts(*best)))
        best = std::move(found);
      return best && best->empty();
    };
    auto by = [&](const Polynomial &fact, Operation *within) -> std::optional<Facts> {
      int64_t factor = fact.split(atom).first.constant().value_or(0) * sign;
      if (factor <= 0 || latestAtomOf(fact) != atom || !fact.isSmall())
        return std::nullopt;
      return prove((claim + 1) * factor - 1 - fact * slope * sign, within);
    };
    for (const Polynomial &fact : given)
      if (isSettledBy(by(fact, nullptr)))
        return best;
    Facts candidates = known;
    llvm::append_range(candidates, factsOf(atom));
    CountedLoop loop = countedLoopOf(atom);
    bool skips = loop && sign < 0 && getConstantIntValue(loop.step) != 1;
    for (const Polynomial &fact : candidates)
      if (isSettledBy(by(fact, scope)))
        return best;
    if (Value last = skips && scope ? lastValueOf(loop, scope) : Value())
      if (auto found = by(Polynomial::of(last) - Polynomial::atom(atom), scope))
        return found;
    if (isSettledBy(byCases(claim, atom, scope)))
      return best;
    llvm::ConstantRange range = ranges.of(atom);
    Polynomial end = (sign > 0 ? range.getSignedMin() : range.getSignedMax()).getSExtValue();
    // A mask says how large a table is, but the type of an element does not.
    bool isStated = isa_and_nonnull<arith::AndIOp, arith::RemUIOp>(atom.getDefiningOp());
    if (!best && end.isSmall())
      return by((Polynomial::atom(atom) - end) * sign, isStated || end == 0 ? scope : nullptr);
    return best;
  }

  std::optional<Facts> byCases(const Polynomial &claim, Value atom, Operation *scope) {
    SmallVector<Case, 2> cases = casesOf(atom);
    auto [slope, rest] = claim.split(atom);
    Facts all;
    for (const Case &each : cases) {
      size_t before = known.size();
      llvm::append_range(known, each.facts);
      std::optional<Facts> found = prove(slope * each.value + rest, scope);
      known.truncate(before);
      if (!found)
        return std::nullopt;
      llvm::append_range(all, *found);
    }
    return cases.empty() ? std::nullopt : std::optional(all);
  }

  /// Computes it before `scope`. Null if it is not known there.
  static Value lastValueOf(CountedLoop loop, Operation *scope) {
    if (isDefinedIn(loop.lower, scope) || isDefinedIn(loop.upper, scope) ||
        isDefinedIn(loop.step, scope))
      return nullptr;
    Builder builder(loop.op->getLoc(), scope);
    Expr lower(builder, loop.lower), step = Expr(builder, loop.step).max(1);
    return lower + (tripCount(lower, {builder, loop.upper}, step) - 1) * step;
  }

  Facts known;
  /// That an access is in bounds. A test that followed from this would ask for a small array.
  ArrayRef<Polynomial> given;
  /// An atom of the scope that the result may mention.
  Value kept;
  Ranges ranges;
  int budget = proofSteps;
};

} // namespace

bool isDoubtful(const Polynomial &condition) {
  return llvm::none_of(condition.getTerms(), [](const Polynomial::Term &term) {
    return term.factor > 0 && !term.atoms.empty();
  });
}

std::optional<Facts> proveNonNegative(const Polynomial &claim, Operation *at, Operation *scope,
                                      ArrayRef<Polynomial> given) {
  return claim.isNeverNegative() ? Facts() : Prover(at, given).prove(claim, scope);
}

std::optional<Facts> proveForIteration(const Polynomial &claim, Operation *at, CountedLoop loop) {
  return Prover(at, {}, loop.variable).prove(claim, loop.op);
}

std::optional<Facts> proveInRange(const Polynomial &index, const Polynomial &size, Operation *at,
                                  Operation *scope, ArrayRef<Polynomial> given) {
  std::optional<Facts> low = proveNonNegative(index, at, scope, given);
  if (!low || llvm::any_of(*low, isDoubtful))
    return std::nullopt;
  std::optional<Facts> high = proveNonNegative(size - index - 1, at, scope, given);
  if (high)
    llvm::append_range(*high, *low);
  return high;
}

void Preconditions::add(ArrayRef<Polynomial> conditions) {
  for (const Polynomial &condition : conditions) {
    Polynomial *like = llvm::find_if(inequalities, [&](const Polynomial &other) {
      return (condition - other).constant().has_value();
    });
    if (like == inequalities.end())
      inequalities.push_back(condition);
    else if (*(condition - *like).constant() < 0)
      *like = condition;
  }
}

Expr Preconditions::emit(Builder &builder) const {
  Expr holds = Expr::boolean(builder, true);
  for (Value flag : flags)
    holds = holds & Expr(builder, flag);
  SetVector<Value> atoms = small;
  atoms.remove_if([](Value atom) { return Ranges().of(atom).getMinSignedBits() <= 52; });
  for (const Polynomial &condition : inequalities) {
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

} // namespace mlirjit
