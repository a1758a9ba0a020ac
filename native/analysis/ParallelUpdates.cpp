#include "analysis/ParallelUpdates.h"

#include "analysis/Aliases.h"
#include "analysis/Equivalence.h"
#include "analysis/OverlapChecks.h"
#include "analysis/Segments.h"
#include "support/Walk.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool haveSameIndices(const Indices &a, const Indices &b) {
  return areEquivalent(a.start, b.start) && areEquivalent(a.count, b.count) &&
         areEquivalent(a.step, b.step);
}

bool isSameSection(const Footprint &a, const Footprint &b) {
  return areEquivalent(a.base, b.base) && llvm::equal(a.axes, b.axes, haveSameIndices);
}

class UpdateTest {
public:
  UpdateTest(Builder &builder, scf::ParallelOp loop, const BufferUses &uses, bool mayTest)
      : builder(builder), loop(loop), footprints(loop, uses),
        subscripts(
            loop, [this](Value value) { return footprints.needsOf(value) == Footprints::Nothing; }),
        mayTest(mayTest), result{truth(true), nullptr} {
    if (Operation *update = footprints.findHeapUpdate(uses))
      require(truth(false), update);
  }

  Disjointness run() {
    SmallVector<const Footprint *> reads, writes;
    for (const Footprint &footprint : footprints.all()) {
      auto isRepeat = [&](const Footprint *other) { return isSameSection(*other, footprint); };
      if (footprint.reads && llvm::none_of(reads, isRepeat))
        reads.push_back(&footprint);
      if (footprint.writes && llvm::none_of(writes, isRepeat))
        writes.push_back(&footprint);
    }
    // The updates, by their base.
    SmallVector<SmallVector<const Footprint *>> groups;
    for (const Footprint *write : writes) {
      if (!checkAgainst(*write, reads))
        continue;
      auto group = llvm::find_if(
          groups, [&](auto &others) { return areEquivalent(others.front()->base, write->base); });
      (group == groups.end() ? groups.emplace_back() : *group).push_back(write);
    }
    for (auto [position, group] : llvm::enumerate(groups)) {
      require(areDisjoint(group), group.front()->op);
      for (auto &earlier : ArrayRef(groups).take_front(position))
        require(basesAreApart(*earlier.front(), *group.front()), group.front()->op);
    }
    return result;
  }

private:
  Expr truth(bool value) const { return Expr::boolean(builder, value); }
  static bool isTrue(Expr condition) { return condition.constant().value_or(0); }
  static bool isFalse(Expr condition) { return condition.constant() == 0; }

  void require(Expr condition, Operation *op) {
    if (!mayTest && !isTrue(condition))
      condition = truth(false);
    if (!isTrue(condition) && (!result.unproved || (isFalse(condition) && !isFalse(result.holds))))
      result.unproved = op;
    result.holds = result.holds & condition;
  }

  Value hoist(Value value) { return footprints.compute(builder, value, known); }

  Expr emit(const Polynomial &number) {
    return number.emit(builder, builder.getIndexType(), [&](Value atom) { return hoist(atom); });
  }

  Expr checkNonNegative(const Polynomial &number) {
    if (isProvablyNonNegative(number))
      return truth(true);
    return isProvablyNonNegative((number + 1) * -1) ? truth(false) : emit(number) >= 0;
  }

  Expr basesAreApart(const Footprint &a, const Footprint &b) {
    if (aliasOf(a.base, b.base) == Alias::No)
      return truth(true);
    if (!isa<MemRefType>(a.base.getType()) || !isa<MemRefType>(b.base.getType()))
      return truth(false);
    return checkNoOverlap(builder, hoist(a.base), hoist(b.base), /*mayCoincide=*/false);
  }

  /// Returns whether the write is an update. It also requires the conditions that these reads
  /// impose.
  bool checkAgainst(const Footprint &write, ArrayRef<const Footprint *> reads) {
    bool isUpdate = false;
    SmallVector<const Footprint *> unrelated;
    for (const Footprint *read : reads) {
      Alias alias = aliasOf(write.base, read->base);
      if (alias == Alias::May)
        unrelated.push_back(read);
      if (alias != Alias::Shared)
        continue;
      bool isSameBase = areEquivalent(write.base, read->base);
      isUpdate |= !isSameBase || !areOtherElements(write, *read) || isSameInEveryIteration(write);
      if (isSameBase)
        require(hasNoCarriedFlow(write, *read), read->op);
    }
    if (isUpdate || unrelated.empty())
      return isUpdate;
    // A write of one argument and a read of another are an update only if the two overlap.
    Expr alone = areIndependent(write, write), apart = truth(true);
    for (const Footprint *read : isTrue(alone) ? ArrayRef<const Footprint *>() : unrelated)
      apart = apart & basesAreApart(write, *read);
    require(alone | apart, write.op);
    return false;
  }

  /// Whether its atoms are all induction variables or loop invariants.
  bool isAffine(const Polynomial &number) {
    return llvm::all_of(number.atoms(), [&](Value atom) {
      return loopOf(atom) || footprints.needsOf(atom) == Footprints::Nothing;
    });
  }

  /// Whether two accesses name different elements in general, as `d[j, i]` and `d[i, j]` do.
  bool areOtherElements(const Footprint &a, const Footprint &b) {
    return llvm::any_of(llvm::zip(a.axes, b.axes), [&](auto both) {
      auto [x, y] = both;
      if (!x.start || !y.start || x.count || y.count)
        return false;
      Polynomial distance = unwrappedIndex(x.start) - unwrappedIndex(y.start);
      return isAffine(distance) &&
             (distance.constant().value_or(0) || llvm::any_of(distance.atoms(), [&](Value atom) {
                return footprints.needsOf(atom) != Footprints::Nothing;
              }));
    });
  }

  /// Whether every iteration touches the same elements, as those of a scratch array.
  bool isSameInEveryIteration(const Footprint &footprint) {
    return llvm::all_of(footprint.axes, [&](const Indices &axis) {
      std::optional<Subscript> subscript = subscripts.of(footprint.op, axis);
      return !axis.start || (subscript && subscript->slope == 0);
    });
  }

  Expr allNonNegative(ArrayRef<Polynomial> conditions) {
    Expr holds = truth(true);
    for (const Polynomial &condition : conditions)
      holds = holds & checkNonNegative(condition);
    return holds;
  }

  Expr neverWraps(const Subscript &subscript) {
    return allNonNegative(subscripts.signConditions(subscript));
  }

  /// Whether each iteration's indices end before those of the next begin.
  Expr areSeparated(const Subscript &a, const Subscript &b) {
    auto separation = LoopSubscripts::separationConditions(a, b, subscripts.step);
    if (!separation)
      return truth(false);
    Expr holds = allNonNegative(*separation), noWrap = neverWraps(a) & neverWraps(b);
    if (isTrue(noWrap) || !a.wrapsAt || !b.wrapsAt || !a.slope.constant())
      return holds & noWrap;
    // A negative index meets another only if the two differ by the size of the axis.
    Polynomial size = Polynomial::of(a.wrapsAt);
    auto [leastOfA, greatestOfA] = subscripts.rangeOf(a);
    auto [leastOfB, greatestOfB] = subscripts.rangeOf(b);
    return holds & (noWrap | allNonNegative({size - 1 - (greatestOfA - leastOfB),
                                             size - 1 - (greatestOfB - leastOfA)}));
  }

  /// Whether no index of `a`, in any iteration, is one of `b`.
  Expr haveDisjointRanges(const Subscript &a, const Subscript &b) {
    auto [leastOfA, greatestOfA] = subscripts.rangeOf(a);
    auto [leastOfB, greatestOfB] = subscripts.rangeOf(b);
    return neverWraps(a) & neverWraps(b) &
           (checkNonNegative(leastOfB - greatestOfA - 1) |
            checkNonNegative(leastOfA - greatestOfB - 1));
  }

  /// Whether, along some axis, `a` in one iteration cannot meet `b` in another.
  Expr areIndependent(const Footprint &a, const Footprint &b) {
    Expr holds = truth(false);
    for (auto [x, y] : llvm::zip(a.axes, b.axes)) {
      std::optional<Subscript> one = subscripts.of(a.op, x), other = subscripts.of(b.op, y);
      if (one && other)
        holds = holds | areSeparated(*one, *other);
      if (one && other && &a != &b && !isTrue(holds))
        holds = holds | haveDisjointRanges(*one, *other);
      if (isTrue(holds))
        break;
    }
    return holds;
  }

  /// Whether no two iterations meet in any of these updates, which have one base.
  Expr areDisjoint(ArrayRef<const Footprint *> updates) {
    Expr holds = truth(true);
    for (auto [position, update] : llvm::enumerate(updates))
      for (const Footprint *other : updates.take_front(position + 1))
        holds = isFalse(holds) ? holds : holds & areIndependent(*update, *other);
    // An inspector loop pays only if each iteration has an inner loop's worth of work.
    if (!isFalse(holds) || !mayTest || !anyOp(loop, [&](Operation *op) {
          return op != loop && isa<LoopLikeOpInterface, linalg::LinalgOp, CallOpInterface>(op);
        }))
      return holds;
    for (size_t axis = 0; axis < updates.front()->axes.size(); ++axis) {
      auto isLinear = [&](const Footprint *update) {
        return subscripts.of(update->op, update->axes[axis]).has_value();
      };
      auto indices =
          llvm::map_to_vector(updates, [&](const Footprint *update) { return update->axes[axis]; });
      if (!llvm::all_of(updates, isLinear) && areSegments(footprints, indices))
        return segmentsAreInOrder(builder, loop, footprints, indices);
    }
    return holds;
  }

  bool isUnconditional(Operation *op) const {
    for (op = op->getParentOp(); op != loop; op = op->getParentOp())
      if (isa<scf::IfOp, scf::WhileOp>(op))
        return false;
    return true;
  }

  /// False only where there is surely a loop-carried dependence, as in `a[i] = a[i - 1] + x[i]`.
  Expr hasNoCarriedFlow(const Footprint &write, const Footprint &read) {
    std::optional<Polynomial> distance;
    int64_t slope = 0;
    for (auto [x, y] : llvm::zip(write.axes, read.axes)) {
      std::optional<Subscript> one = subscripts.of(write.op, x), other = subscripts.of(read.op, y);
      if (haveSameIndices(x, y) && (!x.start || (one && one->slope == 0)))
        continue;
      if (distance || !one || !other || !(one->slope == other->slope) ||
          !one->slope.constant().value_or(0) || !(one->low == one->high) ||
          !(other->low == other->high))
        return truth(true);
      distance = one->low - other->low;
      slope = std::abs(*one->slope.constant());
    }
    if (!distance || *distance == 0 || !isUnconditional(write.op) || !isUnconditional(read.op))
      return truth(true);
    Polynomial pitch = subscripts.step * slope;
    if (distance->constant() && pitch.constant())
      return truth(*distance->constant() % *pitch.constant());
    Polynomial span = (subscripts.last - subscripts.first) * slope;
    Expr beyond =
        checkNonNegative(*distance - span - 1) | checkNonNegative(*distance * -1 - span - 1);
    if (isTrue(beyond))
      return beyond;
    Expr size = emit(*distance).max(emit(*distance * -1)), period = emit(pitch).max(1);
    return beyond | (size == 0) | (size.quotient(period) * period != size);
  }

  Builder &builder;
  scf::ParallelOp loop;
  Footprints footprints;
  LoopSubscripts subscripts;
  bool mayTest;
  IRMapping known;
  Disjointness result;
};

} // namespace

Disjointness updatesAreDisjoint(Builder &builder, scf::ParallelOp loop, const BufferUses &uses,
                                bool mayTest) {
  return UpdateTest(builder, loop, uses, mayTest).run();
}

} // namespace mlirjit
