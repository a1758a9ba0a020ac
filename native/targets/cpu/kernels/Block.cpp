// Lowers one thread block by loop fission at barriers. Each region between two barriers becomes a
// loop over the threads. A branch or a loop that contains a barrier stays outside those thread
// loops, with a mask if it is divergent.
#include "targets/cpu/kernels/Launch.h"

#include "analysis/Uniformity.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "targets/cpu/kernels/Threads.h"

using namespace mlir;

namespace mlirjit::kernels {
namespace {

bool hasStrictBarrier(Region &region) {
  return region
      .walk([](gpu::BarrierOp barrier) {
        return barrier->hasAttr(marks::lenient) ? WalkResult::advance() : WalkResult::interrupt();
      })
      .wasInterrupted();
}

/// Rewrites a divergent scf.for as scf.while, in which each thread carries its own index.
void rewriteAsWhile(scf::ForOp loop) {
  Builder builder(loop.getLoc(), loop);
  Values initial = {loop.getLowerBound()};
  llvm::append_range(initial, loop.getInitArgs());
  auto test = [&](OpBuilder &, Location, ValueRange carried) {
    Expr index(builder, carried.front()), end(builder, loop.getUpperBound());
    scf::ConditionOp::create(
        builder, (loop.getUnsignedCmp() ? index.below(end) : index < end).get(), carried);
  };
  auto made = scf::WhileOp::create(builder, ValueRange(initial).getTypes(), initial, test, nullptr);
  made.getAfter().takeBody(loop.getRegion());
  builder.setInsertionPoint(made.getYieldOp());
  made.getYieldOp()->insertOperands(
      0, (Expr(builder, made.getAfterArguments().front()) + Expr(builder, loop.getStep())).get());
  replace(loop, made.getResults().drop_front());
}

class BarrierSplitter {
public:
  BarrierSplitter(Builder &builder, gpu::LaunchOp launch, ValueRange blockIds,
                  RaceDetector *detector)
      : builder(builder), detector(detector), uniformity(launch, axesOf(launch.getThreadIds())),
        threads(builder, launch, blockIds, uniformity) {}

  LogicalResult run(gpu::LaunchOp launch) {
    for (Operation *op : collect<Operation *>(launch)) {
      if (!op->hasAttr(marks::shared))
        continue;
      if (llvm::any_of(op->getOperands(), [&](Value size) { return uniformity.varies(size); }))
        return emitError(op->getLoc())
               << "the size of shared memory must be the same for the whole block";
      if (op->getNumOperands())
        continue;
      // Shared memory of static size is allocated once for the block, wherever it is declared.
      if (op != &launch.getBody().front().front())
        op->moveBefore(&launch.getBody().front().front());
      allocateShared(op);
    }
    emit(launch.getBody().front(), nullptr, [] {});
    return threads.finish();
  }

private:
  void allocateShared(Operation *allocation) {
    Value buffer = threads.allocateShared(allocation);
    if (detector && !allocation->hasAttr(marks::internal))
      detector->add(builder, buffer);
  }

  /// Emits `block` for the threads in `mask`. `last` emits code at the end of the last thread loop.
  void emit(Block &block, Value mask, function_ref<void()> last) {
    SmallVector<Operation *> pending;
    auto flush = [&](function_ref<void()> then) {
      threads.forEach(mask, [&] {
        for (Operation *op : std::exchange(pending, {}))
          guardEffects(threads.run(op));
        then();
      });
    };
    for (Operation &op : block.without_terminator()) {
      if (op.hasAttr(marks::shared)) {
        if (op.getNumOperands())
          allocateShared(&op);
        continue;
      }
      if (!contains<gpu::BarrierOp>(&op)) {
        pending.push_back(&op);
        continue;
      }
      builder.setLoc(op.getLoc());
      if (isa<gpu::BarrierOp>(op))
        emitBarrier(&op, mask, flush);
      else if (auto choice = dyn_cast<scf::IfOp>(op))
        emitIf(choice, mask, flush);
      else if (auto loop = dyn_cast<scf::ForOp>(op))
        emitFor(loop, mask, flush);
      else
        emitWhile(cast<scf::WhileOp>(op), mask, flush);
    }
    flush(last);
  }

  using Flush = function_ref<void(function_ref<void()>)>;

  /// A thread may miss a barrier only by returning, so it is a fault if such a thread does more.
  void requireNoneMissed() {
    for (auto [i, barrier] :
         llvm::enumerate(mayHaveMissed ? ArrayRef(partial) : ArrayRef<Operation *>())) {
      Builder at(barrier->getLoc(), builder);
      Expr which(at, threads.load(missed));
      emitRequire(at, which != int64_t(i + 1), MLIRJIT_FAULT_KERNEL,
                  "only some of the block's running threads reach this barrier, and this "
                  "thread goes on without it");
    }
  }

  void guardEffects(Operation *root) {
    for (Operation *op : mayHaveMissed ? collect<Operation *>(root) : SmallVector<Operation *>()) {
      bool acts = isa<CallOpInterface>(op) ||
                  (isa<MemoryEffectOpInterface>(op) && hasEffect<MemoryEffects::Write>(op) &&
                   !isa<RequireOp, WrapIndexOp, WarnOp, PlaceOp>(op));
      if (acts) {
        OpBuilder::InsertionGuard guard(builder);
        builder.setInsertionPoint(op);
        requireNoneMissed();
      }
    }
  }

  void emitBarrier(Operation *barrier, Value mask, Flush flush) {
    if (barrier->hasAttr(marks::lenient))
      return flush([] {});
    flush([&] { requireNoneMissed(); });
    mayHaveMissed = false;
    if (detector && !barrier->hasAttr(marks::internal))
      detector->barrier(builder);
    if (!mask)
      return;
    int64_t number = llvm::find(partial, barrier) - partial.begin() + 1;
    auto noteIfAbsent = [&] {
      Expr before(builder, threads.load(missed));
      threads.store(missed, ((before == 0) & !Expr(builder, threads.loadFlag(mask)))
                                .select(before.integer(number), before));
    };
    branch(builder, !threads.all(mask), [&] { threads.forEach(nullptr, noteIfAbsent); });
  }

  /// Records the barriers in a divergent branch or loop, which only some threads may reach.
  void prepareToDiverge(Operation *op) {
    missed = missed ? missed : threads.zeroedAtStart(builder.getI32Type());
    op->walk([&](gpu::BarrierOp barrier) {
      if (!barrier->hasAttr(marks::lenient) && !llvm::is_contained(partial, barrier))
        partial.push_back(barrier);
    });
  }

  /// A thread that misses a barrier in one iteration may go on to the next, so the whole loop is
  /// checked.
  void prepareForLoop(Operation *loop) {
    loop->walk([&](Operation *op) {
      if (op != loop && isIfForOrWhile(op) && uniformity.diverges(op) &&
          llvm::any_of(op->getRegions(), hasStrictBarrier)) {
        prepareToDiverge(op);
        mayHaveMissed = true;
      }
    });
  }

  void emitIf(scf::IfOp choice, Value mask, Flush flush) {
    Threads::Slots results = threads.slotsFor(choice.getResults());
    bool before = mayHaveMissed, after = before;
    auto emitSide = [&](Region &region, Value active) {
      if (region.empty())
        return Values();
      ValueRange yielded = region.front().getTerminator()->getOperands();
      emit(region.front(), active, [&] { threads.store(results, yielded); });
      after |= mayHaveMissed;
      return threads.uniformOf(results, yielded);
    };
    if (!uniformity.diverges(choice)) {
      flush([] {});
      auto side = [&](Region &region) { return mayHaveMissed = before, emitSide(region, mask); };
      threads.bind(choice.getResults(), results,
                   choose(
                       builder, {builder, threads.uniform(choice.getCondition())},
                       [&] { return side(choice.getThenRegion()); },
                       [&] { return side(choice.getElseRegion()); }));
      mayHaveMissed = after;
      return;
    }
    prepareToDiverge(choice);
    Value masks[] = {threads.emptyMask(),
                     choice.getElseRegion().empty() ? Value() : threads.emptyMask()};
    flush([&] {
      Expr holds(builder, threads.get(choice.getCondition()));
      threads.store(masks[0], holds);
      if (masks[1])
        threads.store(masks[1], !holds);
    });
    // The side with no barrier runs first, so that threads which return do so before the others
    // wait.
    unsigned first = masks[1] && hasStrictBarrier(choice.getThenRegion());
    for (unsigned side : {first, 1 - first}) {
      mayHaveMissed = after;
      if (masks[side])
        branch(builder, threads.any(masks[side]),
               [&] { emitSide(choice->getRegion(side), masks[side]); });
      after |= hasStrictBarrier(choice->getRegion(side));
    }
    mayHaveMissed = after;
    threads.bind(choice.getResults(), results, {});
  }

  void emitFor(scf::ForOp loop, Value mask, Flush flush) {
    Threads::Slots carried = threads.slotsFor(loop.getResults());
    flush([&] { threads.store(carried, loop.getInitArgs()); });
    prepareForLoop(loop);
    bool before = mayHaveMissed;
    Values bounds = llvm::map_to_vector(loop->getOperands().take_front(3),
                                        [&](Value bound) { return threads.uniform(bound); });
    auto body = [&](OpBuilder &, Location, Value index, ValueRange uniform) {
      threads.bind(loop.getInductionVar(), {nullptr}, index);
      threads.bind(loop.getRegionIterArgs(), carried, uniform);
      emit(*loop.getBody(), mask, [&] { threads.store(carried, loop.getYieldedValues()); });
      scf::YieldOp::create(builder, threads.uniformOf(carried, loop.getYieldedValues()));
    };
    auto made = scf::ForOp::create(builder, bounds[0], bounds[1], bounds[2],
                                   threads.uniformOf(carried, loop.getInitArgs()), body,
                                   loop.getUnsignedCmp());
    threads.bind(loop.getResults(), carried, leftAsWritten(made).getResults());
    mayHaveMissed |= before;
  }

  void emitWhile(scf::WhileOp loop, Value mask, Flush flush) {
    Threads::Slots carried = threads.slotsFor(loop.getBeforeArguments()),
                   passed = threads.slotsFor(loop.getResults());
    bool diverges = uniformity.diverges(loop);
    if (diverges)
      prepareToDiverge(loop);
    Value active = diverges ? threads.emptyMask() : mask;
    flush([&] {
      threads.store(carried, loop.getInits());
      if (diverges)
        threads.store(active, Expr::boolean(builder, true));
    });
    prepareForLoop(loop);
    bool leaves = mayHaveMissed;
    scf::ConditionOp test = loop.getConditionOp();
    auto before = [&](OpBuilder &, Location, ValueRange uniform) {
      threads.bind(loop.getBeforeArguments(), carried, uniform);
      emit(*loop.getBeforeBody(), active, [&] {
        Value holds = diverges ? threads.get(test.getCondition()) : Value();
        threads.store(passed, test.getArgs());
        if (diverges)
          threads.store(active, holds);
      });
      scf::ConditionOp::create(
          builder, diverges ? threads.any(active).get() : threads.uniform(test.getCondition()),
          threads.uniformOf(passed, test.getArgs()));
    };
    auto after = [&](OpBuilder &, Location, ValueRange uniform) {
      ValueRange next = loop.getYieldOp().getOperands();
      threads.bind(loop.getAfterArguments(), passed, uniform);
      emit(*loop.getAfterBody(), active, [&] { threads.store(carried, next); });
      scf::YieldOp::create(builder, threads.uniformOf(carried, next));
    };
    SmallVector<Type> types;
    for (auto [result, slot] : llvm::zip(loop.getResults(), passed))
      types.append(!slot, result.getType());
    auto made = scf::WhileOp::create(builder, types, threads.uniformOf(carried, loop.getInits()),
                                     before, after);
    threads.bind(loop.getResults(), passed, made.getResults());
    mayHaveMissed |= leaves || (diverges && llvm::any_of(loop->getRegions(), hasStrictBarrier));
  }

  Builder &builder;
  RaceDetector *detector;
  Uniformity uniformity;
  Threads threads;
  /// The barriers that only some threads may reach, and for each thread the first that it missed.
  SmallVector<Operation *> partial;
  Value missed;
  bool mayHaveMissed = false;
};

} // namespace

LogicalResult emitBlock(Builder &builder, gpu::LaunchOp launch, ValueRange blockIds,
                        RaceDetector *detector) {
  for (Operation *op : collect<Operation *>(launch)) {
    if (isa<scf::ExecuteRegionOp, memref::AllocaScopeOp>(op) && !op->hasAttr(marks::inTurn))
      inlineRegion(op);
    else if (isa<memref::DeallocOp>(op))
      op->erase();
  }
  // Shared memory of dynamic size is allocated between two thread loops, once its size is computed
  // and checked. A barrier makes that split.
  for (Operation *op : collect<Operation *>(launch)) {
    Builder at(op->getLoc(), op);
    if (op->hasAttr(marks::shared) && op->getNumOperands())
      marked(gpu::BarrierOp::create(at), marks::lenient);
  }
  Uniformity uniformity(launch, axesOf(launch.getThreadIds()));
  for (Operation *op : collect<Operation *>(launch)) {
    if (op == launch || !op->getNumRegions() || !contains<gpu::BarrierOp>(op))
      continue;
    if (!isIfForOrWhile(op))
      return emitError(op->getLoc())
             << "a barrier cannot be inside '" << op->getName() << "'; use a plain loop";
  }
  SmallVector<scf::ForOp> divergent = collect<scf::ForOp>(launch);
  llvm::erase_if(divergent, [&](scf::ForOp loop) {
    return !uniformity.diverges(loop) || !contains<gpu::BarrierOp>(loop);
  });
  llvm::for_each(divergent, rewriteAsWhile);
  if (detector)
    detector->start(builder, blockIds);
  if (failed(BarrierSplitter(builder, launch, blockIds, detector).run(launch)))
    return failure();
  if (detector)
    detector->end(builder);
  return success();
}

} // namespace mlirjit::kernels
