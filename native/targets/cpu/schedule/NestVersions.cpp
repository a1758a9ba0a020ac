#include "targets/cpu/schedule/NestVersions.h"

#include "abi/mlirjit_abi.h"
#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "analysis/Work.h"
#include "support/Explain.h"
#include "support/Marks.h"
#include "support/ParallelLoops.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "targets/cpu/schedule/Estimates.h"
#include "targets/cpu/schedule/NestKinds.h"
#include "targets/cpu/schedule/Schedule.h"
#include "transforms/nests/Speculation.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The frontend's second version of a slice operation, for an axis that turns out to be broadcast,
/// is left to the original nest.
void assumeNoBroadcast(Operation *scope) {
  for (auto choice : collect<scf::IfOp>(scope)) {
    if (choice.getNumResults() || !choice.elseBlock() ||
        llvm::none_of(*choice.elseBlock(), [](Operation &op) {
          return isSlice(&op) && op.hasAttr(marks::scalar) && !op.hasAttr(marks::serial);
        }))
      continue;
    Builder builder(choice.getLoc(), choice);
    emitAssumption(builder, choice.getCondition());
    choice.getElseRegion().getBlocks().clear();
    inlineRegion(choice);
  }
}

/// A last stride that is not in an argument's type is usually one.
void assumeUnitStrides(Candidate &candidate) {
  SetVector<Value> strided;
  candidate.scope->walk([&](Operation *op) {
    for (Value memref : llvm::make_filter_range(op->getOperands(), isMemRef)) {
      auto strides = cast<MemRefType>(memref.getType()).getStridesAndOffset().first;
      if (isa<memref::LoadOp, memref::StoreOp>(op) && !op->hasAttr(marks::safe) &&
          !isDefinedIn(memref, candidate.scope) && !strides.empty() &&
          llvm::all_of(strides, ShapedType::isDynamic))
        strided.insert(memref);
    }
  });
  for (Value memref : strided) {
    Builder builder(memref.getLoc(), candidate.scope);
    auto type = cast<MemRefType>(memref.getType());
    auto [strides, offset] = type.getStridesAndOffset();
    auto layout = memref::ExtractStridedMetadataOp::create(builder, memref);
    candidate.preconditions.add((Expr(builder, layout.getStrides().back()) == 1).get());
    strides.back() = 1;
    type = MemRefType::Builder(type).setLayout(builder.getAttr<StridedLayoutAttr>(offset, strides));
    memref.replaceUsesWithIf(memref::CastOp::create(builder, type, memref), [&](OpOperand &use) {
      return candidate.scope->isAncestor(use.getOwner()) &&
             isa<memref::LoadOp, memref::StoreOp>(use.getOwner());
    });
  }
}

/// Whether the loop also reaches, by a fixed name, one of the arrays that change places in it.
bool namesSwappedArray(scf::ForOp time) {
  return anyOp(time, [&](Operation *op) {
    return op != time && !isa<memref::DimOp>(op) && llvm::any_of(op->getOperands(), [&](Value x) {
             return isMemRef(x) && llvm::any_of(time.getInitArgs(), [&](Value swapped) {
                      return underlyingBuffer(x) == underlyingBuffer(swapped);
                    });
           });
  });
}

/// One try at optimising some loops. Unless it is adopted, it leaves the IR as it was.
class NestVersion {
public:
  NestVersion(ArrayRef<Operation *> originals, const NestContext &context, bool mayThread)
      : main{copyIntoScope(originals), originals}, cpu(context.cpu), symbols(context.symbols),
        isModest(context.hasModestArguments), mayThread(mayThread), checks(context.checks) {}

  ~NestVersion() {
    for (Operation *scope : {dry.scope, main.scope})
      if (scope)
        scope->erase();
  }

  bool optimizeLoops() {
    bool hadSlices = anyOp(main.scope, isSlice),
         isPromised = isa<scf::ParallelOp>(main.originals[0]);
    prepare();
    if (hadSlices && !expandSlices(main).value_or(false))
      return fail("a slice operation in it must read all before it writes, or sums narrow floats");
    simplify(main);
    if (!testAliases(main))
      return false;
    double before = Estimates(main, main.scope, cpu, /*asWritten=*/true).cyclesIn(main.scope);
    bool hadShortSlices = hadSlices && !hasLongSlices;
    bool isFused = fuseLoops(main);
    if (isa<scf::ForOp>(main.originals[0]) ? main.originals.size() > 1 && !isFused
                                           : !isPromised && !main.dropsTemporary)
      return false;
    bool isReordered = interchangeLoops(main) | isFused | main.dropsTemporary,
         isPeeled = peelEdges(main) | splitAtPivots(main);
    if (unrollShortLoops(main.scope) || isPeeled || isFused)
      tidy(main.scope, main.originals);
    bool movedStore = replaceScalars(main, main.scope);
    tidy(main.scope, main.originals);
    bool isPredicated = predicateBranches(main);
    if (isPredicated) {
      tidy(main.scope, main.originals);
      replaceScalars(main, main.scope);
    }
    if (hasLongSlices && contains<memref::AllocOp>(main.scope))
      return fail("it makes arrays of its own");
    bool isPrivatized = privatizeScratch(main);
    if (anyOp(main.scope, [](Operation *op) { return op->hasAttr(marks::exact); })) {
      boundSums(main.scope);
      tidy(main.scope, main.originals);
    }
    assumeNoTies(main);
    narrowIntegers(main.scope);
    bool hasChecks = anyOp(main.scope, isCheck);
    if (hasChecks && !prepareAttempt())
      return false;
    if (hasChecks)
      limitAttempt(isAttempt ? main : dry);
    carryRecurrences(main);
    Schedule done = schedule(main, cpu, mayThread);
    if (isPromised && (!done.threadsRoot || !(done.hasLanes || done.hasJam)))
      return false;
    // Along memory, a slice operation has good code of its own.
    if (hasLongSlices && !isReordered && !done.hasJam &&
        !(done.hasLanes && done.cycles < 0.5 * before) && !(isPrivatized && done.threadsRoot))
      return false;
    if (dry.scope) {
      Schedule checking = schedule(dry, cpu, mayThread);
      // The estimates leave out threads, which a parallel loop has as it stands.
      if (isPromised && !checking.threadsRoot)
        return false;
      return (done.cycles + checking.cycles < cost::worthwhileShare * before ||
              (isReordered && !contains<memref::LoadOp>(dry.scope))) ||
             fail("its checks would have to be made in a pass of their own, which costs more than "
                  "it gains");
    }
    return done.isChanged() || isReordered ||
           (!hasChecks && (isPeeled || isPredicated || done.tunesScalarCode || hadShortSlices ||
                           (movedStore && testsAliases)));
  }

  bool tileStencil() {
    prepare();
    auto timeLoopOf = [](Candidate &each) {
      return *each.scope->getRegion(0).getOps<scf::ForOp>().begin();
    };
    if (namesSwappedArray(timeLoopOf(main)))
      return false;
    std::optional<int64_t> reach;
    // The dry run is only a model here, in which arrays that change places have fixed names.
    dry.scope = copyWithoutResults(main.scope);
    for (Candidate *each : {&dry, &main}) {
      if (timeLoopOf(*each).getNumResults())
        removeSwaps(timeLoopOf(*each), /*unrolls=*/each == &dry);
      if (!expandSlices(*each).value_or(false))
        return false;
      simplify(*each);
      if (anyOp(each->scope, isCheck) || childLoops(each->scope).size() != 1 ||
          timeLoopOf(*each).getLoc() != main.originals[0]->getLoc())
        return false;
      if (each == &dry && (!(reach = stencilReach(dry.referencesOf(dry.scope), timeLoopOf(dry))) ||
                           !testAliases(dry)))
        return false;
    }
    scf::ForOp time = timeLoopOf(main);
    // The model's bounds are fixed even if they are the sizes of arrays that change places.
    for (scf::ForOp sweep : childLoops(time))
      if (llvm::any_of(sweep->getOperands(), [&](Value bound) { return isDefinedIn(bound, time); }))
        return false;
    main.preconditions.requireSmall(Polynomial::of(time.getUpperBound()));
    Builder builder(time.getLoc(), main.scope);
    Expr work = Expr::index(builder, 0);
    for (scf::ForOp sweep : childLoops(time))
      work =
          work +
          estimateWork(builder, sweep, cost::typicalUnknownTrips).quotient(cost::vectorWorkDivisor);
    if (work.constant().value_or(INT64_MAX) < MLIRJIT_MIN_PARALLEL_WORK)
      return false;
    tileInTime(main.referencesOf(time), time, *reach, work);
    main.remark(time, "tiled in time where its arrays exceed the cache");
    peelEdges(main);
    scheduleSweeps(main, childLoops(childLoops(timeLoopOf(main))[0])[0], cpu);
    dropDryRun();
    return true;
  }

  bool threadSlices() {
    prepare();
    tidy(main.scope);
    removeChecks(main.scope, main.preconditions, checks);
    makeChecksExplicit(main.scope, checks);
    boundSums(main.scope);
    tidy(main.scope);
    // The dry run starts as the same nest in loops, which also shows its dependences.
    dry.scope = copyWithoutResults(main.scope);
    if (!expandSlices(dry))
      return false;
    expandOverflowChecks(dry.scope);
    if (!testAliases(dry) || !scheduleSlices(main, dry, cpu).hasThreads)
      return false;
    if (!anyOp(dry.scope, isCheck))
      return dropDryRun(), true;
    if (std::optional<SmallVector<Value>> buffers = buffersToSave(dry);
        buffers && readsMemory(dry)) {
      saved = *buffers;
      isAttempt = true;
      limitAttempt(main);
      return dropDryRun(), true;
    }
    if (!allowsDryRun(dry) || readsMemory(dry))
      return fail("a check in it may fail after stores that the caller would see");
    splitOffChecks();
    limitAttempt(dry);
    return true;
  }

  void adopt() {
    Operation *first = main.originals.front();
    Builder builder(first->getLoc(), first);
    main.preconditions.add(dry.preconditions);
    Expr holds = main.preconditions.emit(builder) & Expr(builder, isModest);
    // Only a fault, or an index that counts from the end, is left to the original.
    if (!testsAliases && !main.preconditions.mayFailWithoutFault)
      for (Operation *original : main.originals)
        markFallback(original);
    Operation *fast = main.scope;
    if (isAttempt || dry.scope) {
      Operation *attempt = dry.scope ? dry.scope : main.scope;
      SmallVector<Value> results = emitAttempt(builder, holds, attempt);
      holds = {builder, results.pop_back_val()};
      if (isAttempt) {
        fast = scf::ExecuteRegionOp::create(builder, ValueRange(results).getTypes());
        OpBuilder::InsertionGuard guard(builder);
        builder.createBlock(&fast->getRegion(0));
        scf::YieldOp::create(builder, results);
      }
    }
    if (!isAttempt)
      finish(fast, nullptr);
    chooseVersion(builder, holds, fast, main.originals);
    inlineRegion(fast);
    main.scope = dry.scope = nullptr;
    if (testsAliases)
      explain(builder.getLoc(), "has a version for arrays that do not overlap");
    for (auto &[location, text] : main.remarks)
      explain(location, text);
  }

  /// Says why the outermost loop was not improved.
  void explainFailure() const {
    for (auto &[location, text] : main.remarks)
      if (location == main.originals[0]->getLoc() && StringRef(text).starts_with("not "))
        explain(location, text);
  }

private:
  static Operation *copyWithoutResults(Operation *scope) {
    Builder builder(scope->getLoc(), scope);
    auto copy = scf::ExecuteRegionOp::create(builder, TypeRange());
    IRMapping mapping;
    scope->getRegion(0).cloneInto(&copy.getRegion(), mapping);
    copy.getRegion().front().getTerminator()->setOperands({});
    return copy;
  }

  static void markFallback(Operation *original) {
    markCold(original);
    original->walk([](Operation *op) {
      if (isSlice(op))
        marked(op, marks::scalar);
    });
  }

  static bool readsMemory(Candidate &candidate) {
    return llvm::any_of(backwardSlice(candidate.scope, isCheck), llvm::IsaPred<memref::LoadOp>);
  }

  void dropDryRun() {
    main.preconditions.add(dry.preconditions);
    std::exchange(dry.scope, nullptr)->erase();
  }

  bool fail(const Twine &reason) {
    main.remark(main.originals[0], "not reordered: " + reason);
    return false;
  }

  void prepare() {
    for (auto loop : collect<scf::ParallelOp>(main.scope))
      serialize(loop);
    assumeNoBroadcast(main.scope);
    assumeUnitStrides(main);
    main.preconditions.mayFailWithoutFault = !main.preconditions.empty();
    hasLongSlices = anyOp(main.scope, [](Operation *op) { return isSlice(op) && longAxesOf(op); });
  }

  void simplify(Candidate &candidate) {
    splitComplexNumbers(candidate.scope);
    tidy(candidate.scope);
    assumeLoopsRun(candidate);
    if (unrollShortLoops(candidate.scope))
      tidy(candidate.scope);
    removeChecks(candidate.scope, candidate.preconditions, checks);
    // What only an inner loop's bounds prove is tested before that loop, as part of the attempt.
    for (auto inner : collect<scf::ForOp>(candidate.scope)) {
      if (inner->getParentOp() == candidate.scope || !isInnermost(inner) ||
          !anyOp(inner, [&](Operation *op) {
            return isa<WrapIndexOp>(op) ? cast<WrapIndexOp>(op).getAxis().has_value()
                                        : checks && isa<memref::LoadOp, memref::StoreOp>(op) &&
                                              !op->hasAttr(marks::safe);
          }))
        continue;
      Preconditions local;
      removeChecks(inner, local, checks);
      Builder builder(inner.getLoc(), inner);
      candidate.preconditions.mayFailWithoutFault |= local.mayFailWithoutFault;
      if (!local.empty())
        emitAssumption(builder, local.emit(builder) | (Expr(builder, inner.getUpperBound()) <=
                                                       Expr(builder, inner.getLowerBound())));
    }
    makeChecksExplicit(candidate.scope, checks);
    tidy(candidate.scope);
  }

  bool testAliases(Candidate &candidate) {
    Builder builder(candidate.scope->getLoc(), candidate.scope);
    std::optional<Expr> apart =
        candidate.referencesOf(candidate.scope).checkBuffersAreApart(builder);
    if (!apart || apart->constant() == 0)
      return fail("its arrays may overlap");
    if (!apart->constant())
      main.preconditions.add(apart->get());
    testsAliases = !apart->constant();
    return true;
  }

  bool prepareAttempt() {
    if (std::optional<SmallVector<Value>> buffers = buffersToSave(main)) {
      saved = *buffers;
      return isAttempt = true;
    }
    dry.scope = copyWithoutResults(main.scope);
    if (!allowsDryRun(dry))
      return fail("a check in it may fail after stores that the caller would see");
    splitOffChecks();
    return true;
  }

  /// Leaves the dry run with the checks alone, and the nest itself with none.
  void splitOffChecks() {
    expandOverflowChecks(dry.scope);
    keepOnly(dry.scope, isCheck);
    for (Operation *op : collect<Operation *>(main.scope))
      if (isa<RequireOp>(op))
        op->erase();
      else
        op->removeAttr(marks::exact);
    eraseDeadCode(main.scope);
  }

  /// Returns the scope's results, and then whether it ran to its end.
  SmallVector<Value> emitAttempt(Builder &builder, Expr holds, Operation *scope) {
    Builder ahead(builder.getLoc(), scope);
    Value flag = memref::AllocaOp::create(ahead, MemRefType::get({}, builder.getI8Type()));
    finish(scope, flag);
    auto attempt = [&] {
      Expr zero(builder, arith::ConstantIntOp::create(builder, 0, 8));
      marked(memref::StoreOp::create(builder, zero.get(), flag), marks::safe);
      SmallVector<Value> copies;
      for (Value buffer : saved) {
        copies.push_back(builder.clone(*buffer.getDefiningOp())->getResult(0));
        marked(marked(memref::CopyOp::create(builder, buffer, copies.back()), marks::safe),
               marks::apart);
      }
      scope->moveBefore(builder.getBlock(), builder.getInsertionPoint());
      SmallVector<Value> results = scope->getRegion(0).front().getTerminator()->getOperands();
      inlineRegion(scope);
      Expr passed =
          Expr(builder, marked(memref::LoadOp::create(builder, flag), marks::safe)) == zero;
      for (auto [buffer, copy] : llvm::zip(saved, copies))
        branch(builder, !passed, [&] {
          marked(marked(memref::CopyOp::create(builder, copy, buffer), marks::safe), marks::apart);
        });
      results.push_back(passed);
      return results;
    };
    SmallVector<Type> types(scope->getResultTypes());
    return choose(builder, holds, attempt, [&] {
      auto unused = llvm::map_to_vector(
          types, [&](Type type) -> Value { return ub::PoisonOp::create(builder, type); });
      unused.push_back(Expr::boolean(builder, false));
      return unused;
    });
  }

  /// Outlines each strip, and then the whole, so that LLVM knows that their buffers are apart.
  void finish(Operation *scope, Value flag) {
    eraseDeadCode(scope);
    for (auto strips : collect<scf::ParallelOp>(scope)) {
      func::CallOp call = outline(*strips.getBody(), symbols, flag, /*isApart=*/true);
      symbols.lookup<func::FuncOp>(call.getCallee()).setNoInline(true);
      // One strip needs no pool.
      Builder builder(strips.getLoc(), strips->getNextNode());
      auto choice = scf::IfOp::create(
          builder, (Expr(builder, strips.getUpperBound()[0]) == 1).get(), /*withElseRegion=*/true);
      if (flag)
        emitAssumption(builder, Expr(builder, marked(memref::LoadOp::create(builder, flag),
                                                     marks::safe)) == 0);
      strips->moveBefore(choice.elseYield());
      builder.setInsertionPoint(choice.thenYield());
      IRMapping only;
      only.map(strips.getInductionVars()[0], strips.getLowerBound()[0]);
      builder.clone(*call, only);
      if (!flag)
        continue;
      // Once a strip has failed, the rest need not start.
      builder.setInsertionPoint(call);
      Expr isUnfailed =
          Expr(builder, marked(memref::LoadOp::create(builder, flag), marks::safe)) == 0;
      call->moveBefore(
          scf::IfOp::create(builder, isUnfailed.get(), /*withElseRegion=*/false).thenYield());
    }
    if (flag || testsAliases)
      outline(scope->getRegion(0).front(), symbols, flag, /*isApart=*/true);
  }

  Candidate main, dry{nullptr, {}};
  const Cpu &cpu;
  SymbolTable &symbols;
  Value isModest;
  bool mayThread, checks;
  bool hasLongSlices = false, testsAliases = false, isAttempt = false;
  SmallVector<Value> saved;
};

} // namespace

bool tryNestVersion(ArrayRef<Operation *> ops, NestStrategy strategy, const NestContext &context,
                    bool mayThread, bool explains) {
  NestVersion version(ops, context, mayThread);
  if (strategy == NestStrategy::Loops       ? version.optimizeLoops()
      : strategy == NestStrategy::TimeTiles ? version.tileStencil()
                                            : version.threadSlices())
    return version.adopt(), true;
  if (explains)
    version.explainFailure();
  return false;
}

} // namespace mlirjit
