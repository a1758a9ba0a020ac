// The adjoints of branches and loops.
#include "transforms/autodiff/Reverse.h"

#include "analysis/CostModel.h"
#include "analysis/Work.h"
#include "support/Names.h"
#include "support/Walk.h"
#include "transforms/autodiff/Maps.h"
#include "transforms/autodiff/Tape.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

struct Counter {
  Value lower, step;

  Expr indexAt(Builder &builder, Value trip) const {
    return Expr(builder, lower) + Expr(builder, trip).cast(lower.getType()) * Expr(builder, step);
  }

  Expr tripAt(Builder &builder, Value index) const {
    return widened(builder,
                   (Expr(builder, index) - Expr(builder, lower)).quotient({builder, step}));
  }

  Expr trips(Builder &builder, Value upper, bool isUnsigned = false) const {
    Expr first(builder, lower), last(builder, upper);
    Expr runs = isUnsigned ? first.below(last) : first < last;
    if (getConstantIntValue(step) == 1 && first.type().isIndex() && !isUnsigned)
      return (last - first).max(0);
    return runs.select(tripAt(builder, last - 1) + 1, Expr::index(builder, 0));
  }

  static Expr widened(Builder &builder, Expr number) {
    return number.type().isIndex()
               ? number
               : number.apply<arith::IndexCastUIOp>(builder.getIndexType(), number.get());
  }
};

/// The order of a gradient's terms is unspecified, so LLVM may vectorise their sum.
Adjoint accumulated(Builder &builder, const Adjoint &sum, const Adjoint &term) {
  auto added = arith::AddFOp::create(builder, sum.raw, term.cleaned(builder).get(),
                                     arith::FastMathFlags::reassoc);
  return {added, sum.liveness(builder) | term.liveness(builder), true};
}

scf::ForOp emptyLoop(Builder &builder, Value lower, Value upper, ValueRange initial) {
  return scf::ForOp::create(builder, lower, upper, Expr::index(builder, 1).get(), initial,
                            [](OpBuilder &, Location, Value, ValueRange) {});
}

Value rowOf(Builder &builder, Value matrix, Expr row) {
  Expr length = Expr::dim(builder, matrix, 1);
  auto type = MemRefType::get(ShapedType::kDynamic, getElementTypeOrSelf(matrix),
                              builder.getAttr<StridedLayoutAttr>(ShapedType::kDynamic, 1));
  OpFoldResult size = length.get(), one = builder.getIndexAttr(1);
  return memref::ReinterpretCastOp::create(
      builder, type, matrix, OpFoldResult((row * length).get()), ArrayRef(size), ArrayRef(one));
}

void addRows(Builder &builder, Value matrix, Value total) {
  AffineMap both = builder.getMultiDimIdentityMap(2);
  marked(linalg::GenericOp::create(
             builder, matrix, total, ArrayRef{both, both.dropResult(0)},
             ArrayRef{utils::IteratorType::reduction, utils::IteratorType::parallel},
             [&](OpBuilder &, Location, ValueRange at) {
               linalg::YieldOp::create(builder,
                                       (Expr(builder, at[1]) + Expr(builder, at[0])).get());
             }),
         marks::apart);
}

/// Whether `value` is `source`, perhaps after inner loops have passed it on.
bool isForwarded(Value value, Value source) {
  auto inner = value.getDefiningOp<scf::ForOp>();
  if (!inner)
    return value == source;
  unsigned position = cast<OpResult>(value).getResultNumber();
  return inner.getYieldedValues()[position] == inner.getInitArgs()[position] &&
         isForwarded(inner.getInitArgs()[position], source);
}

bool isInside(OpOperand &use, Block &block) { return block.findAncestorOpInBlock(*use.getOwner()); }

} // namespace

Reverse::StackKind Reverse::stackKindOf(Value value) const {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size() && isMemRef(value); ++i)
    sources.insert_range(sourcesOf(sources[i]));
  return {value.getType(), isMemRef(value) && llvm::any_of(shadows.tangents, [&](auto both) {
                             return sources.contains(both.second);
                           })};
}

Value Reverse::stackFor(Operation *user, StackKind kind) {
  Block *scope = user->getBlock();
  while (!isa<func::FuncOp, scf::ParallelOp>(scope->getParentOp()) && !checkpoints.contains(scope))
    scope = scope->getParentOp()->getBlock();
  Value &stack = stacks[{scope, kind}];
  if (!stack) {
    Builder builder = Builder::atBlockBegin(user->getLoc(), scope);
    // A called function gets its stacks as arguments, once it is known which there are.
    bool isCalled = isa<func::FuncOp>(scope->getParentOp()) && scope->getParentOp() != entry;
    stack = isCalled ? Value(StackOp::create(builder, Stack::typeFor(kind.first)))
                     : Stack::create(builder, kind.first).handle;
  }
  return stack;
}

Values Reverse::tapeOnStacks(Block &forward, ArrayRef<Value> values, Builder &reverse) {
  Operation *end = forward.getTerminator(), *reader = &*reverse.getInsertionPoint();
  Builder builder(reverse.getLoc(), end);
  bool isCalled = end->getParentOfType<func::FuncOp>() != reader->getParentOfType<func::FuncOp>();
  llvm::MapVector<StackKind, Values> groups;
  for (Value value : values)
    groups[stackKindOf(value)].push_back(value);
  IRMapping restored;
  for (auto &[kind, group] : groups) {
    Stack{stackFor(end, kind)}.push(builder, group);
    restored.map(group, Stack{stackFor(isCalled ? reader : end, kind)}.pop(reverse, group.size()));
  }
  return llvm::map_to_vector(values, [&](Value value) { return restored.lookup(value); });
}

void Reverse::refillStacks(Block &forward, Block &reverse) {
  for (auto [key, handle] : stacks) {
    if (!isRepeatable || key.first != &forward)
      continue;
    Builder first = Builder::atBlockBegin(handle.getLoc(), &reverse),
            last(handle.getLoc(), reverse.getTerminator());
    Stack{handle}.resize(last, {last, Stack{handle}.size(first)});
  }
}

void Reverse::visitIf(scf::IfOp choice, Adjoints &adjoints, Builder &builder) {
  Values captured = capturedBy(choice), model;
  SmallVector<std::pair<unsigned, Adjoint>> seeds;
  for (unsigned i : activeNumbers(choice.getResults()))
    if (std::optional<Adjoint> seed = adjoints.of(choice.getResult(i)))
      seeds.emplace_back(i, *seed);
  for (Value value : captured)
    pack(builder, Adjoint::none(builder, value.getType()), model);
  auto back =
      scf::IfOp::create(builder, ValueRange(model).getTypes(), choice.getCondition(), true, true);
  if (choice.getElseRegion().empty()) {
    Builder at(choice.getLoc(), choice);
    at.createBlock(&choice.getElseRegion());
    scf::YieldOp::create(at);
  }
  for (unsigned side : {0, 1}) {
    Block &forward = choice->getRegion(side).front(), &reverse = back->getRegion(side).front();
    Builder inner = Builder::atBlockEnd(choice.getLoc(), &reverse);
    Adjoints local;
    for (auto &[i, seed] : seeds)
      if (Value yielded = forward.getTerminator()->getOperand(i); isActiveNumber(yielded))
        local.add(inner, yielded, seed);
    sweep(forward, forward.getTerminator(), local, inner);
    Values results;
    for (Value value : captured)
      pack(inner, local.orNone(inner, value), results);
    scf::YieldOp::create(inner, results);
    // A taped value becomes another result of the branch, which the enclosing block then tapes.
    restoreValues(forward, reverse, [&](ArrayRef<Value> values, Builder &) {
      for (Region &region : choice->getRegions()) {
        Operation *end = region.front().getTerminator();
        Builder at(end->getLoc(), end);
        for (Value value : values)
          end->insertOperands(end->getNumOperands(), &region.front() == &forward
                                                         ? value
                                                         : placeholder(at, value.getType()));
      }
      choice = cast<scf::IfOp>(shadows.addResults(choice, ValueRange(values).getTypes()));
      return Values(choice.getResults().take_back(values.size()));
    });
  }
  for (auto [i, value] : llvm::enumerate(captured))
    adjoints.add(builder, value, unpack(back.getResults(), i));
}

/// After normalisation, a while loop's first region only tests its arguments, and the first of
/// those counts the iterations.
void Reverse::visitLoop(Operation *op, Adjoints &adjoints, Builder &builder) {
  auto loop = dyn_cast<scf::ForOp>(op);
  Block &forward = op->getRegions().back().front();
  ValueRange carried = forward.getArguments().drop_front(bool(loop));
  Values initial(loop ? loop.getInitArgs() : op->getOperands()), captured = capturedBy(op), start;
  Counter counter = loop ? Counter{loop.getLowerBound(), loop.getStep()} : Counter();
  Builder ahead(op->getLoc(), op);
  Value trips = loop ? counter.trips(ahead, loop.getUpperBound(), loop.getUnsignedCmp()).get()
                     : op->getResult(0);

  SmallVector<unsigned> positions = activeNumbers(carried);
  for (unsigned i : positions)
    pack(builder, adjoints.orNone(builder, op->getResult(i)), start);
  for (Value value : captured)
    pack(builder, Adjoint::none(builder, value.getType()), start);
  Values finalState;
  if (checkpoints.contains(&forward))
    finalState = llvm::map_to_vector(checkpoints[&forward].state,
                                     [&](Value buffer) { return copyOf(builder, buffer); });
  scf::ForOp back = emptyLoop(builder, Expr::index(builder, 0), trips, start);
  Block &reverse = *back.getBody();
  Builder inner = Builder::atBlockEnd(op->getLoc(), &reverse);
  Adjoints local;
  for (auto [k, i] : llvm::enumerate(positions))
    if (Value yielded = forward.getTerminator()->getOperand(i); isActiveNumber(yielded))
      local.add(inner, yielded, unpack(back.getRegionIterArgs(), k));
  sweep(forward, forward.getTerminator(), local, inner);
  Values next;
  for (unsigned i : positions)
    pack(inner, local.orNone(inner, carried[i]), next);
  for (auto [k, value] : llvm::enumerate(captured)) {
    Adjoint sum = unpack(back.getRegionIterArgs(), positions.size() + k);
    pack(inner, local.of(value) ? accumulated(inner, sum, *local.of(value)) : sum, next);
  }
  Operation *end = scf::YieldOp::create(inner, next);
  // The adjoint of a sum that the loop carries is the same in every iteration.
  bool carriesOnlySums = true;
  for (size_t k = 0; k < 2 * positions.size(); ++k) {
    Value own = back.getRegionIterArg(k), after = end->getOperand(k);
    if (isForwarded(after, own))
      own.replaceAllUsesWith(back.getInitArgs()[k]);
    else
      carriesOnlySums = false;
  }
  // The adjoint of an atomic sum reads a shadow that the loop's other sums may add to.
  bool commutes = loop && carriesOnlySums && !contains<memref::AtomicRMWOp>(op);
  if (commutes)
    marked(back, marks::splittable);
  bool ascends = commutes && !checkpoints.contains(&forward) && onlyAccumulates(reverse);

  if (checkpoints.contains(&forward)) {
    rerunInReverse(loop, reverse);
    for (auto [saved, buffer] : llvm::zip(finalState, checkpoints[&forward].state))
      copy(builder, saved, buffer);
  }
  Value trip;
  auto index = [&](BlockArgument argument, Builder &at) -> Value {
    if (!loop || argument.getArgNumber())
      return nullptr;
    trip = back.getInductionVar();
    trip = ascends ? trip : Expr(at, trips) - 1 - Expr(at, trip);
    return counter.indexAt(at, trip);
  };
  // Around a recursive call, an array for each run of the loop would be an allocation for each
  // call.
  bool usesStacks = !loop || (!checkpoints.contains(&forward) && anyOp(op, [&](Operation *inner) {
    auto call = dyn_cast<func::CallOp>(inner);
    return call && activity.calleeOf(call) && op->getParentOfType<func::FuncOp>() != entry;
  }));
  auto keep = [&](ArrayRef<Value> values, Builder &at) {
    if (usesStacks)
      return tapeOnStacks(forward, values, at);
    Builder first = Builder::atBlockBegin(op->getLoc(), &forward);
    return tapeByIteration(op, trips, counter.tripAt(first, loop.getInductionVar()), trip, values,
                           at);
  };
  restoreValues(forward, reverse, keep, index);
  for (auto [k, i] : llvm::enumerate(positions))
    if (isActiveNumber(initial[i]))
      adjoints.add(builder, initial[i], unpack(back.getResults(), k));
  for (auto [k, value] : llvm::enumerate(captured))
    adjoints.add(builder, value, unpack(back.getResults(), positions.size() + k));
}

/// Checkpointing: the body that fills the tape moves into the reverse loop, and the original body
/// takes its place in the forward one.
void Reverse::rerunInReverse(scf::ForOp loop, Block &reverse) {
  Block &forward = *loop.getBody();
  Checkpoint &checkpoint = checkpoints[&forward];
  Operation *first = &forward.front(), *end = forward.getTerminator();
  reverse.getOperations().splice(reverse.begin(), forward.getOperations(), forward.begin(),
                                 end->getIterator());
  Builder saving(loop.getLoc(), end), restoring(loop.getLoc(), first);
  for (Value buffer : checkpoint.state)
    copy(restoring, copyOf(saving, buffer), buffer);
  for (Operation *op : collect<Operation *>(reverse.getParentOp()))
    if (auto call = dyn_cast<func::CallOp>(op);
        isa<vector::PrintOp>(op) || (call && prints(call.getCallee()) && op->use_empty()))
      op->erase();
  Block &plain = checkpoint.original.get()->getRegion(0).front();
  IRMapping mapping;
  mapping.map(plain.getArguments(), forward.getArguments());
  for (Operation &op : plain)
    saving.clone(op, mapping);
  end->erase();
  checkpoint.original = nullptr;
}

/// After normalisation, the loop has one induction variable, and its active reductions are sums.
void Reverse::visitParallel(LoopLikeOpInterface loop, Adjoints &adjoints, Builder &builder) {
  Block &forward = loop->getRegion(0).front();
  bool isMap = maps.contains(&forward);
  Counter counter{loop->getOperand(0), loop->getOperand(2)};
  Builder ahead(loop.getLoc(), loop);
  Value trips = counter.trips(ahead, loop->getOperand(1));
  Values captured = capturedBy(loop), start, shared;
  for (Value value : captured)
    pack(builder, Adjoint::none(builder, value.getType()), start);
  for (Value buffer : sharedReads.lookup(&forward))
    shared.push_back(shadow(buffer));

  Expr count(builder, trips), zero = count.integer(0), one = count.integer(1), chunks = count,
                              length = one;
  Values privates;
  // Each chunk of iterations adds into private shadows, so that the sums neither race nor depend on
  // the number of threads.
  if (!shared.empty() || isMap) {
    Expr elements = one;
    for (Value buffer : shared)
      elements = elements + Expr::dim(builder, spanOf(builder, buffer), 0);
    Expr work(builder, estimateWork(ahead, loop,
                                    isMap ? cost::typicalUnknownTrips : cost::assumedTripCount));
    chunks = count.integer(cost::privateShadowElements)
                 .quotient(elements)
                 .max(cost::minShadowChunks)
                 .min(cost::maxShadowChunks)
                 .min(work.quotient(elements * (isMap ? cost::workPerShadowElement : 1) +
                                    cost::minCyclesPerThread))
                 .max(1);
    length = count.ceilDiv(chunks).max(1).roundUp(isMap ? cost::maxRerunLanes : 1);
    chunks = count.ceilDiv(length);
    for (Value buffer : shared) {
      Expr size = Expr::dim(builder, spanOf(builder, buffer), 0);
      privates.push_back(
          memref::AllocOp::create(builder,
                                  MemRefType::get({ShapedType::kDynamic, ShapedType::kDynamic},
                                                  getElementTypeOrSelf(buffer)),
                                  ValueRange{(chunks - 1).max(0).get(), size.get()}));
    }
  }
  auto back = scf::ParallelOp::create(builder, zero.get(), chunks.get(), one.get(), start);
  if (!back.getBody()->empty())
    back.getBody()->back().erase();
  Builder outer = Builder::atBlockEnd(loop.getLoc(), back.getBody());
  Expr chunk(outer, back.getInductionVars()[0]), first = chunk * Expr(outer, length);
  // The first chunk takes the shadows themselves.
  Values own = llvm::map_to_vector(shared, [&](Value buffer) {
    auto fresh = [&] { return Values{shadows.newShadow(outer, buffer, noAdjoint)}; };
    return choose(outer, chunk > 0, fresh, [&] { return Values{buffer}; }).front();
  });
  scf::ForOp steps =
      shared.empty() && !isMap
          ? nullptr
          : emptyLoop(outer, first, (first + Expr(outer, length)).min({outer, trips}), start);
  Block &reverse = steps ? *steps.getBody() : *back.getBody();
  Builder inner = Builder::atBlockEnd(loop.getLoc(), &reverse);

  Adjoints local;
  for (unsigned i : activeNumbers(loop->getResults())) {
    if (std::optional<Adjoint> seed = adjoints.of(loop->getResult(i))) {
      if (Value term = forward.getTerminator()->getOperand(i); isActiveNumber(term))
        local.add(inner, term, *seed);
      if (Value initial = loop->getOperand(3 + i); isActiveNumber(initial))
        adjoints.add(builder, initial, *seed);
    }
  }
  sweep(forward, forward.getTerminator(), local, inner);
  Values terms;
  for (auto [k, value] : llvm::enumerate(captured)) {
    Adjoint term = local.orNone(inner, value);
    pack(inner, steps ? accumulated(inner, unpack(steps.getRegionIterArgs(), k), term) : term,
         terms);
  }
  if (steps) {
    scf::YieldOp::create(inner, terms);
    terms = steps.getResults();
  }
  for (auto [mine, all] : llvm::zip(own, privates))
    branch(outer, chunk > 0,
           [&] { copy(outer, spanOf(outer, mine), rowOf(outer, all, chunk - 1)); });
  auto reduce = scf::ReduceOp::create(outer, terms);
  for (auto [k, region] : llvm::enumerate(reduce.getReductions())) {
    Builder at = Builder::atBlockEnd(loop.getLoc(), &region.front());
    Expr a(at, region.getArgument(0)), b(at, region.getArgument(1));
    scf::ReduceReturnOp::create(at, (k % 2 ? a | b : a + b).get());
  }

  if (isMap) {
    stripForRerun(cast<scf::ForOp>(loop));
    rerunInReverse(cast<scf::ForOp>(loop), reverse);
    marked(steps, marks::rerun);
  } else {
    refillStacks(forward, reverse);
  }
  Value trip = reverse.getArgument(0);
  restoreValues(
      forward, reverse,
      [&](ArrayRef<Value> values, Builder &at) {
        Builder top = Builder::atBlockBegin(loop.getLoc(), &forward);
        return tapeByIteration(loop, trips, counter.tripAt(top, forward.getArgument(0)), trip,
                               values, at);
      },
      [&](BlockArgument argument, Builder &at) {
        // Nothing but the next sum depends on a sum that the loop carries.
        return argument.getArgNumber() ? placeholder(at, argument.getType())
                                       : counter.indexAt(at, trip).get();
      });
  for (auto [buffer, mine, all] : llvm::zip(shared, own, privates)) {
    buffer.replaceUsesWithIf(mine, [&](OpOperand &use) { return isInside(use, reverse); });
    addRows(builder, all, spanOf(builder, buffer));
  }
  for (auto [k, value] : llvm::enumerate(captured))
    adjoints.add(builder, value, unpack(back.getResults(), k));
}

} // namespace mlirjit::autodiff
