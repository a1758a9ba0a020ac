#include "analysis/Dependence.h"

#include "analysis/Aliases.h"
#include "analysis/Equivalence.h"
#include "analysis/Polynomial.h"
#include "analysis/Segments.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// In iteration i, the indices lie between `slope * i + low` and `slope * i + high`.
struct Band {
  Polynomial slope, low, high;
  /// The size from which a negative index counts back; null if none can be negative.
  Value wrapsAt;
};

/// The loop that `value` is the only index of, if any.
LoopLikeOpInterface loopOf(Value value) {
  auto loop = dyn_cast<LoopLikeOpInterface>(value.getParentRegion()->getParentOp());
  return loop && loop.getSingleInductionVar() == value ? loop : nullptr;
}

Polynomial lowerOf(LoopLikeOpInterface loop) {
  return Polynomial::of(cast<Value>(*loop.getSingleLowerBound()));
}

Polynomial lastOf(LoopLikeOpInterface loop) {
  return Polynomial::of(cast<Value>(*loop.getSingleUpperBound())) - 1;
}

bool isNatural(Value atom) {
  Operation *op = atom.getDefiningOp();
  if (LoopLikeOpInterface loop = loopOf(atom))
    return lowerOf(loop).isNeverNegative(isNatural);
  if (isa_and_nonnull<arith::MaxSIOp>(op))
    return getConstantIntValue(op->getOperand(1)).value_or(-1) >= 0;
  return isa_and_nonnull<memref::DimOp, arith::ExtUIOp>(op) || isNamed(op, marks::indexOp);
}

/// The index as it was written, before a negative one is counted from the end.
Polynomial writtenIndex(Value index) {
  Operation *op = index.getDefiningOp();
  return Polynomial::of(isNamed(op, marks::indexOp) ? op->getOperand(0) : index);
}

bool haveSameIndices(const Indices &a, const Indices &b) {
  return areEquivalent(a.start, b.start) && areEquivalent(a.count, b.count) &&
         areEquivalent(a.step, b.step);
}

bool isSameBox(const Footprint &a, const Footprint &b) {
  return areEquivalent(a.base, b.base) && llvm::equal(a.axes, b.axes, haveSameIndices);
}

class Prover {
public:
  Prover(Builder &builder, scf::ParallelOp loop, const BufferUses &uses, bool mayTest)
      : builder(builder), loop(loop), footprints(loop, uses), mayTest(mayTest),
        index(loop.getInductionVars().front()), result{truth(true), nullptr} {}

  Disjointness run() {
    SmallVector<const Footprint *> reads, writes;
    for (const Footprint &footprint : footprints.all()) {
      auto isRepeat = [&](const Footprint *other) { return isSameBox(*other, footprint); };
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
    if (!isTrue(condition) && (!result.doubt || (isFalse(condition) && !isFalse(result.holds))))
      result.doubt = op;
    result.holds = result.holds & condition;
  }

  Value ahead(Value value) { return footprints.compute(builder, value, known); }

  Expr emit(const Polynomial &number) {
    return number.emit(builder, builder.getIndexType(), [&](Value atom) { return ahead(atom); });
  }

  Expr isNotNegative(const Polynomial &number) {
    if (number.isNeverNegative(isNatural))
      return truth(true);
    return ((number + 1) * -1).isNeverNegative(isNatural) ? truth(false) : emit(number) >= 0;
  }

  Expr basesAreApart(const Footprint &a, const Footprint &b) {
    if (aliasOf(a.base, b.base) == Alias::No)
      return truth(true);
    if (!isa<MemRefType>(a.base.getType()) || !isa<MemRefType>(b.base.getType()))
      return truth(false);
    return areApart(builder, ahead(a.base), ahead(b.base), /*mayCoincide=*/false);
  }

  /// Returns whether the write is an update, and requires what the reads call for.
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
      isUpdate |= !isSameBase || !areOtherElements(write, *read) || ignoresIndex(write);
      if (isSameBase)
        require(readsNoNeighbour(write, *read), read->op);
    }
    if (isUpdate || unrelated.empty())
      return isUpdate;
    // Two arguments make an update only if they turn out to be one array.
    Expr alone = haveOwnBands(write, write), apart = truth(true);
    for (const Footprint *read : isTrue(alone) ? ArrayRef<const Footprint *>() : unrelated)
      apart = apart & basesAreApart(write, *read);
    require(alone | apart, write.op);
    return false;
  }

  /// Whether it is made of loops' indices and of what is the same in every iteration.
  bool isAffine(const Polynomial &number) {
    return llvm::all_of(number.atoms(), [&](Value atom) {
      return loopOf(atom) || footprints.needsOf(atom) == Footprints::Nothing;
    });
  }

  /// As `d[j, i]` and `d[i, j]` are.
  bool areOtherElements(const Footprint &a, const Footprint &b) {
    return llvm::any_of(llvm::zip(a.axes, b.axes), [&](auto both) {
      auto [x, y] = both;
      if (!x.start || !y.start || x.count || y.count)
        return false;
      Polynomial distance = writtenIndex(x.start) - writtenIndex(y.start);
      return isAffine(distance) &&
             (distance.constant().value_or(0) || llvm::any_of(distance.atoms(), [&](Value atom) {
                return footprints.needsOf(atom) != Footprints::Nothing;
              }));
    });
  }

  /// As the places of a scratch array do.
  bool ignoresIndex(const Footprint &footprint) {
    return llvm::all_of(footprint.axes, [&](const Indices &axis) {
      std::optional<Band> band = bandOf(footprint.op, axis);
      return !axis.start || (band && band->slope == 0);
    });
  }

  std::optional<Band> bandOf(Operation *op, const Indices &axis) {
    if (!axis.start || (axis.count && !isOneInteger(axis.step)))
      return std::nullopt;
    Operation *check = axis.start.getDefiningOp();
    Band band{0, writtenIndex(axis.start), 0,
              isNamed(check, marks::indexOp) ? check->getOperand(1) : Value()};
    band.high = axis.count ? band.low + Polynomial::of(axis.count) - 1 : band.low;
    for (op = op->getParentOp(); op != loop; op = op->getParentOp()) {
      auto inner = dyn_cast<LoopLikeOpInterface>(op);
      if (!inner || !inner.getSingleInductionVar())
        continue;
      for (Polynomial *end : {&band.low, &band.high}) {
        auto [slope, rest] = end->split(*inner.getSingleInductionVar());
        bool rises = slope.isNeverNegative(isNatural);
        if (!rises && !(slope * -1).isNeverNegative(isNatural))
          return std::nullopt;
        *end = slope * (rises == (end == &band.high) ? lastOf(inner) : lowerOf(inner)) + rest;
        if (!end->isModest())
          return std::nullopt;
      }
    }
    Polynomial highSlope;
    std::tie(band.slope, band.low) = band.low.split(index);
    std::tie(highSlope, band.high) = band.high.split(index);
    for (const Polynomial &part : {band.slope, band.low, band.high})
      for (Value atom : part.atoms())
        if (footprints.needsOf(atom) != Footprints::Nothing)
          return std::nullopt;
    if (band.wrapsAt && footprints.needsOf(band.wrapsAt) != Footprints::Nothing)
      return std::nullopt;
    return band.slope == highSlope ? std::optional(band) : std::nullopt;
  }

  /// The least and the greatest index in the whole loop. A slope of unknown sign is taken to rise.
  std::pair<Polynomial, Polynomial> reachOf(const Band &band) {
    bool falls = band.slope.constant().value_or(0) < 0;
    Polynomial first = lowerOf(loop), last = lastOf(loop);
    return {band.slope * (falls ? last : first) + band.low,
            band.slope * (falls ? first : last) + band.high};
  }

  Expr staysNatural(const Band &band) {
    Expr rises = band.slope.constant() ? truth(true) : isNotNegative(band.slope);
    return band.wrapsAt ? rises & isNotNegative(reachOf(band).first) : rises;
  }

  /// Whether each iteration's indices end before those of the next begin.
  Expr alternate(const Band &a, const Band &b) {
    if (!(a.slope == b.slope) || a.slope == 0)
      return truth(false);
    Polynomial pitch = a.slope * Polynomial::of(loop.getStep().front()) *
                       (a.slope.constant().value_or(0) < 0 ? -1 : 1);
    Expr holds = truth(true);
    for (const Polynomial &width : {a.high - b.low, b.high - a.low}) {
      // As in a convolution, where a test could pass only for an inner loop that is trivial.
      if (pitch.constant() && !width.constant())
        return truth(false);
      holds = holds & isNotNegative(pitch - width - 1);
    }
    Expr natural = staysNatural(a) & staysNatural(b);
    if (isTrue(natural) || !a.wrapsAt || !b.wrapsAt || !a.slope.constant())
      return holds & natural;
    // A negative index meets another only if the two are a whole axis apart.
    Polynomial size = Polynomial::of(a.wrapsAt);
    return holds & (natural | (isNotNegative(size - 1 - (reachOf(a).second - reachOf(b).first)) &
                               isNotNegative(size - 1 - (reachOf(b).second - reachOf(a).first))));
  }

  Expr haveOwnBands(const Footprint &a, const Footprint &b) {
    Expr holds = truth(false);
    for (auto [x, y] : llvm::zip(a.axes, b.axes)) {
      std::optional<Band> one = bandOf(a.op, x), other = bandOf(b.op, y);
      if (one && other)
        holds = holds | alternate(*one, *other);
      if (one && other && &a != &b && !isTrue(holds))
        holds = holds | (staysNatural(*one) & staysNatural(*other) &
                         (isNotNegative(reachOf(*other).first - reachOf(*one).second - 1) |
                          isNotNegative(reachOf(*one).first - reachOf(*other).second - 1)));
      if (isTrue(holds))
        break;
    }
    return holds;
  }

  /// Of updates with one base.
  Expr areDisjoint(ArrayRef<const Footprint *> updates) {
    Expr holds = truth(true);
    for (auto [position, update] : llvm::enumerate(updates))
      for (const Footprint *other : updates.take_front(position + 1))
        holds = isFalse(holds) ? holds : holds & haveOwnBands(*update, *other);
    // A pass over the iterations pays only where each has a loop's worth of work.
    if (!isFalse(holds) || !mayTest || !anyOp(loop, [&](Operation *op) {
          return op != loop && isa<LoopLikeOpInterface, linalg::LinalgOp, CallOpInterface>(op);
        }))
      return holds;
    for (size_t axis = 0; axis < updates.front()->axes.size(); ++axis) {
      auto isBand = [&](const Footprint *update) {
        return bandOf(update->op, update->axes[axis]).has_value();
      };
      auto indices =
          llvm::map_to_vector(updates, [&](const Footprint *update) { return update->axes[axis]; });
      if (!llvm::all_of(updates, isBand) && areSegments(footprints, indices))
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

  /// False only where the read is sure to be of what another iteration writes, as in
  /// `a[i] = a[i - 1] + x[i]`.
  Expr readsNoNeighbour(const Footprint &write, const Footprint &read) {
    std::optional<Polynomial> distance;
    int64_t slope = 0;
    for (auto [x, y] : llvm::zip(write.axes, read.axes)) {
      std::optional<Band> one = bandOf(write.op, x), other = bandOf(read.op, y);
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
    Polynomial pitch = Polynomial::of(loop.getStep().front()) * slope;
    if (distance->constant() && pitch.constant())
      return truth(*distance->constant() % *pitch.constant());
    Polynomial span = (lastOf(loop) - lowerOf(loop)) * slope;
    Expr beyond = isNotNegative(*distance - span - 1) | isNotNegative(*distance * -1 - span - 1);
    if (isTrue(beyond))
      return beyond;
    Expr size = emit(*distance).max(emit(*distance * -1)), period = emit(pitch).max(1);
    return beyond | (size == 0) | (size.quotient(period) * period != size);
  }

  Builder &builder;
  scf::ParallelOp loop;
  Footprints footprints;
  bool mayTest;
  Value index;
  IRMapping known;
  Disjointness result;
};

} // namespace

Disjointness updatesAreDisjoint(Builder &builder, scf::ParallelOp loop, const BufferUses &uses,
                                bool mayTest) {
  return Prover(builder, loop, uses, mayTest).run();
}

} // namespace mlirjit
