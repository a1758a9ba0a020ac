// Unroll-and-jam: several iterations of a loop run their inner loops as one. Their sums then
// overlap in time, and what they all load is loaded once. The ops between two such inner loops form
// a segment, which runs whole for each iteration in turn. With a lag, each iteration runs its inner
// loop that far behind the one before, which lets it read ahead in the row above.
#include "transforms/nests/Rewrites.h"

#include "analysis/ValueFlow.h"
#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

class Jammer {
public:
  Jammer(scf::ForOp loop, int64_t factor, int64_t lag) : loop(loop), factor(factor), lag(lag) {
    findShared(*loop.getBody());
  }

  bool isLegal(const References &references) const {
    if (shared.empty())
      return false;
    if (auto inner = cast<scf::ForOp>(*shared.begin());
        lag && (shared.size() > 1 || getConstantIntValue(inner.getStep()) != 1 ||
                !isSameInCopies(inner.getLowerBound()) || !isSameInCopies(inner.getUpperBound())))
      return false;
    // What the loop carries must be used only after the inner loops, where iterations take turns.
    for (Value carried : loop.getRegionIterArgs())
      for (Operation *user : carried.getUsers())
        if (segmentOf(loop.getBody()->findAncestorOpInBlock(*user)) !=
            segmentOf(loop.getBody()->getTerminator()))
          return false;
    if (!findCarriedConflict(references, loop))
      return true;
    for (const Reference &first : references.in(loop))
      for (const Reference &second : references.in(loop))
        if (!isDefinedIn(first.buffer, loop) && mayOvertake(first, second))
          return false;
    return true;
  }

  scf::ForOp emit() {
    Builder builder(loop.getLoc(), loop);
    Expr lower(builder, loop.getLowerBound()), upper(builder, loop.getUpperBound());
    Expr split = lower.max(lower + (upper.max(lower) - lower).quotient(factor) * factor);
    auto body = [&](OpBuilder &, Location, Value first, ValueRange initial) {
      copies.resize(factor);
      for (auto [i, copy] : llvm::enumerate(copies))
        copy.map(loop.getInductionVar(), (Expr(builder, first) + int64_t(i)).get());
      SmallVector<Value> carried(initial);
      emitBlock(builder, *loop.getBody(), [&](IRMapping &copy, function_ref<void()> emitSegment) {
        copy.map(loop.getRegionIterArgs(), carried);
        emitSegment();
        carried = mapped(copy, loop.getYieldedValues());
      });
      scf::YieldOp::create(builder, carried);
    };
    auto main = scf::ForOp::create(builder, lower.get(), (upper.max(lower) - (factor - 1)).get(),
                                   lower.integer(factor).get(), loop.getInitArgs(), body);
    main->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
    loop.getInitArgsMutable().assign(main.getResults());
    loop.setLowerBound(split);
    return main;
  }

private:
  using Finish = function_ref<void(IRMapping &, function_ref<void()> emitSegment)>;

  static SmallVector<Value> mapped(IRMapping &copy, ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return copy.lookupOrDefault(value); });
  }

  int64_t lagOf(const IRMapping &copy) const { return lag * (&copy - copies.data()); }

  bool isSameInCopies(Value value, int depth = 0) const {
    if (!isDefinedIn(value, loop))
      return true;
    if (CountedLoop inner = countedLoopOf(value))
      return shared.contains(inner.op);
    Operation *op = value.getDefiningOp();
    return op && depth < 8 && canSpeculate(op) &&
           llvm::all_of(op->getOperands(), [&](Value v) { return isSameInCopies(v, depth + 1); });
  }

  /// An innermost loop with triangular bounds is shared too, over the range that all copies have.
  bool isTriangular(scf::ForOp inner) const {
    return inner->getParentOp() == loop && isInnermost(inner) &&
           getConstantIntValue(inner.getStep()) == 1 &&
           llvm::all_of(inner->getOperands().take_front(2), [&](Value bound) {
             auto [slope, rest] = Polynomial::of(bound).split(loop.getInductionVar());
             return std::abs(slope.constant().value_or(2)) <= 1 &&
                    llvm::all_of(rest.atoms(), [&](Value atom) { return isSameInCopies(atom); });
           });
  }

  void findShared(Block &block) {
    for (auto inner : block.getOps<scf::ForOp>()) {
      if (isCold(inner) || !asCountedLoop(inner))
        continue;
      if (llvm::all_of(inner->getOperands().take_front(3),
                       [&](Value bound) { return isSameInCopies(bound); }) ||
          isTriangular(inner)) {
        shared.insert(inner);
        findShared(*inner.getBody());
      }
    }
  }

  /// Even for a segment, and odd for the shared loop after it.
  size_t segmentOf(Operation *op) const {
    size_t position = shared.contains(op);
    while ((op = op->getPrevNode()))
      position += 2 * shared.contains(op);
    return position;
  }

  /// Whether `second`, of a later iteration, would now touch an element before `first` does.
  bool mayOvertake(const Reference &first, const Reference &second) const {
    Polynomial variable = Polynomial::atom(loop.getInductionVar());
    SmallVector<Ordering> orderings = {isEarlierIn(loop), {variable + (factor - 1), variable * -1}};
    for (Block *block = loop.getBody();;) {
      Operation *a = block->findAncestorOpInBlock(*first.op),
                *b = block->findAncestorOpInBlock(*second.op);
      auto inner = shared.contains(b) ? cast<scf::ForOp>(b) : nullptr;
      if (!inner || a != b) {
        // The part of a growing loop that is not shared runs in its turn, with the next segment.
        if (inner && segmentOf(a) == segmentOf(b) + 1 && isSameInCopies(inner.getLowerBound()) &&
            !isSameInCopies(inner.getUpperBound()) &&
            Polynomial::of(inner.getUpperBound()).split(loop.getInductionVar()).first == 1)
          orderings.push_back({Polynomial::of(inner.getUpperBound()) - 1,
                               Polynomial::atom(inner.getInductionVar()) * -1});
        return segmentOf(b) < segmentOf(a) && mayConflict(first, second, loop, orderings);
      }
      Polynomial time = Polynomial::atom(inner.getInductionVar()) + variable * lag;
      orderings.push_back(lag ? Ordering{time - 1, time * -1} : isLaterIn(inner));
      if (mayConflict(first, second, loop, orderings))
        return true;
      orderings.pop_back();
      // A lag comes with an innermost loop, whose body is one segment.
      if (lag)
        return false;
      orderings.append(isSameIn(inner));
      block = inner.getBody();
    }
  }

  /// Runs one copy's iterations from `from` to `to`, and maps the loop's results.
  void emitPart(Builder &builder, scf::ForOp inner, IRMapping &copy, Value from, Value to,
                ValueRange initial) {
    IRMapping own = copy;
    // An argument that is mapped would be left out of the clone.
    for (Value argument : inner.getBody()->getArguments())
      own.erase(argument);
    auto part = cast<scf::ForOp>(builder.clone(*inner, own));
    part.setLowerBound(from);
    part.setUpperBound(to);
    part.getInitArgsMutable().assign(initial);
    markCold(part);
    copy.map(inner.getResults(), part.getResults());
  }

  /// A bound of `inner` for the copy in which it is least, or greatest.
  Expr extreme(Builder &builder, Value bound, bool isGreatest) {
    auto [slope, rest] = Polynomial::of(bound).split(loop.getInductionVar());
    IRMapping &copy =
        (slope.constant().value_or(0) > 0) == isGreatest ? copies.back() : copies.front();
    return {builder, copy.lookupOrDefault(bound)};
  }

  void emitBlock(Builder &builder, Block &block, Finish finish) {
    SmallVector<Operation *> segment;
    scf::ForOp previous;
    Value end;
    auto emitSegment = [&](IRMapping &copy) {
      if (previous)
        emitPart(builder, previous, copy, Expr(builder, end) - lagOf(copy),
                 copy.lookupOrDefault(previous.getUpperBound()),
                 mapped(copy, previous.getResults()));
      for (Operation *op : segment)
        builder.clone(*op, copy);
    };
    for (Operation &op : block.without_terminator()) {
      if (!shared.contains(&op)) {
        segment.push_back(&op);
        continue;
      }
      llvm::for_each(copies, emitSegment);
      segment.clear();
      auto inner = cast<scf::ForOp>(op);
      Expr from = extreme(builder, inner.getLowerBound(), true),
           to = extreme(builder, inner.getUpperBound(), false);
      from = from + lagOf(copies.back());
      SmallVector<Value> initial;
      for (IRMapping &copy : copies) {
        copy.map(inner.getResults(), mapped(copy, inner.getInitArgs()));
        if (lag || !isSameInCopies(inner.getLowerBound()))
          emitPart(builder, inner, copy, copy.lookupOrDefault(inner.getLowerBound()),
                   (from - lagOf(copy)).min({builder, copy.lookupOrDefault(inner.getUpperBound())}),
                   mapped(copy, inner.getResults()));
        llvm::append_range(initial, mapped(copy, inner.getResults()));
      }
      emitShared(builder, inner, from, to, initial);
      previous = !lag && isSameInCopies(inner.getUpperBound()) ? nullptr : inner;
      end = previous ? from.max(to).get() : Value();
    }
    for (IRMapping &copy : copies)
      finish(copy, [&] { emitSegment(copy); });
  }

  void emitShared(Builder &builder, scf::ForOp inner, Expr from, Expr to, ValueRange initial) {
    size_t count = inner.getNumResults();
    auto body = [&](OpBuilder &, Location, Value variable, ValueRange carried) {
      for (auto [i, copy] : llvm::enumerate(copies)) {
        copy.map(inner.getInductionVar(), (Expr(builder, variable) - lagOf(copy)).get());
        copy.map(inner.getRegionIterArgs(), carried.slice(i * count, count));
      }
      SmallVector<Value> yielded;
      emitBlock(builder, *inner.getBody(), [&](IRMapping &copy, function_ref<void()> emitSegment) {
        emitSegment();
        llvm::append_range(yielded, mapped(copy, inner.getYieldedValues()));
      });
      scf::YieldOp::create(builder, yielded);
    };
    auto made = scf::ForOp::create(builder, from.get(), to.get(),
                                   copies[0].lookupOrDefault(inner.getStep()), initial, body);
    made->setDiscardableAttrs(inner->getDiscardableAttrDictionary());
    made->setLoc(inner.getLoc());
    for (auto [i, copy] : llvm::enumerate(copies))
      copy.map(inner.getResults(), made.getResults().slice(i * count, count));
  }

  mutable scf::ForOp loop;
  int64_t factor, lag;
  DenseSet<Operation *> shared;
  SmallVector<IRMapping, 0> copies;
};

} // namespace

std::optional<int64_t> lagForJam(const References &references, scf::ForOp loop, int64_t factor,
                                 int64_t most) {
  for (int64_t lag = 0; lag <= most; ++lag)
    if (Jammer(loop, factor, lag).isLegal(references))
      return lag;
  return std::nullopt;
}

scf::ForOp jam(scf::ForOp loop, int64_t factor, int64_t lag) {
  return Jammer(loop, factor, lag).emit();
}

} // namespace mlirjit
