#include "targets/cpu/schedule/Nests.h"

#include "analysis/Dependence.h"
#include "analysis/NestCosts.h"
#include "analysis/ValueFlow.h"
#include "support/Explain.h"
#include "support/Marks.h"
#include "support/ParallelLoops.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "targets/cpu/schedule/Estimates.h"
#include "targets/cpu/schedule/Schedule.h"
#include "transforms/nests/Speculation.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isSlice(Operation *op) { return isa<linalg::LinalgOp, memref::CopyOp>(op); }

/// Why the analyses cannot follow what the loop does. Empty if they can.
std::string findNestObstacle(Operation *loop) {
  std::string obstacle;
  size_t size = 0, accesses = 0;
  auto isPlain = [](Type type) {
    auto memref = dyn_cast<MemRefType>(type);
    type = memref ? memref.getElementType() : type;
    return (!memref || (memref.isStrided() && !memref.getMemorySpace())) &&
           (type.isIntOrIndexOrFloat() || isa<ComplexType>(type));
  };
  anyOp(loop, [&](Operation *op) {
    size_t depth = 0;
    for (Operation *around = op; around != loop && isa<LoopLikeOpInterface>(op);
         around = around->getParentOp())
      depth += isa<LoopLikeOpInterface>(around);
    bool isKnown =
        llvm::is_contained({"arith", "math", "complex"}, op->getName().getDialectNamespace()) ||
        keepsBasePointer(op) || isSlice(op) || op == loop ||
        isa<memref::LoadOp, memref::StoreOp, memref::DimOp, memref::AllocOp, memref::AllocaOp,
            memref::GetGlobalOp, scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp,
            scf::ConditionOp, scf::ReduceOp, linalg::YieldOp, linalg::IndexOp, RequireOp, WarnOp,
            WrapIndexOp>(op);
    accesses += isa<memref::LoadOp, memref::StoreOp>(op);
    if (++size > cost::maxNestOps || accesses > cost::maxNestAccesses ||
        depth >= cost::maxNestDepth)
      obstacle = "it is too large";
    else if (isa<CallOpInterface>(op))
      obstacle = "it calls a function or prints, at " + describePlace(op->getLoc());
    else if (!isKnown || !llvm::all_of(op->getOperandTypes(), isPlain) ||
             !llvm::all_of(op->getResultTypes(), isPlain) ||
             (isa<math::IPowIOp>(op) && !op->hasAttr(marks::safe)))
      obstacle =
          ("it has " + op->getName().getStringRef() + ", at " + describePlace(op->getLoc())).str();
    else if (isa<arith::SelectOp, scf::YieldOp, scf::ConditionOp>(op) &&
             llvm::any_of(op->getOperands(), isMemRef))
      obstacle = "a variable changes from one array to another in it";
    return !obstacle.empty();
  });
  return obstacle;
}

/// How many of a slice operation's axes may be long.
size_t longAxesOf(Operation *op) {
  auto generic = dyn_cast<linalg::LinalgOp>(op);
  SmallVector<int64_t> sizes =
      generic ? generic.getStaticLoopRanges()
              : to_vector(cast<MemRefType>(op->getOperand(0).getType()).getShape());
  return llvm::count_if(sizes, [](int64_t size) {
    return ShapedType::isDynamic(size) || size > cost::maxUnrolledTrips;
  });
}

/// The frontend's second version of a slice operation, for an axis that turns out to be broadcast,
/// is left to the original nest.
void assumeNoBroadcast(Operation *scope) {
  for (auto choice : collect<scf::IfOp>(scope)) {
    if (choice.getNumResults() || !choice.elseBlock() ||
        llvm::none_of(*choice.elseBlock(),
                      [](Operation &op) { return isSlice(&op) && op.hasAttr(marks::scalar); }))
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

/// One try at optimising some loops. Unless it is adopted, it leaves the IR as it was.
class NestVersion {
public:
  NestVersion(ArrayRef<Operation *> originals, const Cpu &cpu, SymbolTable &symbols, bool mayThread,
              bool checks)
      : main{copyIntoScope(originals), originals}, cpu(cpu), symbols(symbols), mayThread(mayThread),
        checks(checks) {}

  ~NestVersion() {
    for (Operation *scope : {dry.scope, main.scope})
      if (scope)
        scope->erase();
  }

  /// Turns any slice operations into loops.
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
    if (main.originals.size() > 1 && !isFused)
      return false;
    bool isReordered = interchangeLoops(main) | isFused, isPeeled = peelEdges(main);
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
    narrowIntegers(main.scope);
    bool hasChecks = anyOp(main.scope, isCheck);
    if (hasChecks && !prepareAttempt())
      return false;
    carryRecurrences(main);
    Schedule done = schedule(main, cpu, mayThread);
    needsFastFallback |= done.assumesSmallArrays;
    if (isPromised && (!done.threadsRoot || dry.scope || !(done.hasLanes || done.hasJam)))
      return false;
    // Along memory, a slice operation has good code of its own.
    if (hasLongSlices && !isReordered && !done.hasJam &&
        !(done.hasLanes && done.cycles < 0.5 * before) && !(isPrivatized && done.threadsRoot))
      return false;
    if (dry.scope)
      return (done.cycles + schedule(dry, cpu, mayThread).cycles < cost::worthwhileShare * before ||
              (isReordered && !contains<memref::LoadOp>(dry.scope))) ||
             fail("its checks would have to be made in a pass of their own, which costs more than "
                  "it gains");
    return done.isChanged() || isReordered ||
           (!hasChecks && (isPeeled || isPredicated || done.hasBranchedWarnings || hadShortSlices ||
                           (movedStore && testsAliases)));
  }

  /// Keeps the slice operations, and runs the outermost loop on threads.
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
      return main.preconditions.add(dry.preconditions), std::exchange(dry.scope, nullptr)->erase(),
             true;
    if (std::optional<SmallVector<Value>> buffers = buffersToSave(dry);
        buffers && readsMemory(dry)) {
      saved = *buffers;
      isAttempt = true;
      return main.preconditions.add(dry.preconditions), std::exchange(dry.scope, nullptr)->erase(),
             true;
    }
    if (!allowsDryRun(dry) || readsMemory(dry))
      return fail("a check in it may fail after stores that the caller would see");
    splitOffChecks();
    return true;
  }

  void adopt() {
    Operation *first = main.originals.front();
    Builder builder(first->getLoc(), first);
    main.preconditions.add(dry.preconditions);
    Expr holds = main.preconditions.emit(builder);
    // Only a fault, or an index that counts from the end, is left to the original.
    if (!testsAliases && !needsFastFallback)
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

  /// The first reason why the outermost loop was not improved.
  void explainFailure() const {
    for (auto &[location, text] : llvm::reverse(main.remarks))
      if (location == main.originals[0]->getLoc() && StringRef(text).starts_with("not "))
        return explain(location, text);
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

  bool fail(const Twine &reason) {
    main.remark(main.originals[0], "not reordered: " + reason);
    return false;
  }

  void prepare() {
    for (auto loop : collect<scf::ParallelOp>(main.scope))
      serialize(loop);
    assumeNoBroadcast(main.scope);
    assumeUnitStrides(main);
    needsFastFallback = !main.preconditions.empty();
    hasLongSlices = anyOp(main.scope, [](Operation *op) { return isSlice(op) && longAxesOf(op); });
  }

  void simplify(Candidate &candidate) {
    tidy(candidate.scope);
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
      builder.getContext()->loadDialect<ub::UBDialect>();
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
    }
    if (flag || testsAliases)
      outline(scope->getRegion(0).front(), symbols, flag, /*isApart=*/true);
  }

  Candidate main, dry{nullptr, {}};
  const Cpu &cpu;
  SymbolTable &symbols;
  bool mayThread, checks;
  bool hasLongSlices = false, testsAliases = false, needsFastFallback = false, isAttempt = false;
  SmallVector<Value> saved;
};

class NestOptimizer {
public:
  NestOptimizer(ModuleOp module, const Cpu &cpu, bool checks)
      : symbols(module), cpu(cpu), checks(checks) {}

  void visit(Operation *parent, bool mayThread) {
    // OpenMP has threads of its own, and a kernel has a vectoriser of its own.
    if (parent->getName().getDialectNamespace() == "omp" || isSlice(parent) || isCold(parent) ||
        (isa<scf::ParallelOp>(parent) &&
         anyOp(parent, [](Operation *op) { return op->hasAttr(marks::lanes); })))
      return;
    mayThread &= !isa<scf::ParallelOp, scf::ForallOp>(parent);
    for (Region &region : parent->getRegions()) {
      for (Block &block : region) {
        SmallVector<Operation *> ops = llvm::filter_to_vector(
            llvm::make_pointer_range(block), [](Operation *op) { return op->getNumRegions(); });
        for (size_t i = 0; i < ops.size(); ++i) {
          if (i + 1 < ops.size() && optimizePair(ops[i], ops[i + 1], mayThread))
            ++i;
          else if (!optimize(ops[i], mayThread))
            visit(ops[i], mayThread);
        }
      }
    }
  }

private:
  bool isCandidate(Operation *loop) {
    if (!asCountedLoop(loop) || isCold(loop) || loop->hasAttr(marks::rolled) || budget <= 0)
      return false;
    if (isa<scf::ParallelOp>(loop) && (loop->getNumResults() || isInnermost(loop)))
      return false;
    // A short loop is left to LLVM, or its inner loops are nests of their own.
    Polynomial length =
        Polynomial::of(asCountedLoop(loop).upper) - Polynomial::of(asCountedLoop(loop).lower);
    return length.constant().value_or(INT64_MAX) > cost::maxUnrolledTrips;
  }

  bool tryVersion(ArrayRef<Operation *> loops, bool mayThread, bool (NestVersion::*optimize)(),
                  bool explains) {
    for (Operation *loop : loops)
      budget -= countOps(loop);
    NestVersion version(loops, cpu, symbols, mayThread, checks);
    if ((version.*optimize)())
      return version.adopt(), true;
    if (explains)
      version.explainFailure();
    return false;
  }

  bool optimize(Operation *loop, bool mayThread) {
    if (!isCandidate(loop))
      return false;
    if (std::string obstacle = findNestObstacle(loop); !obstacle.empty())
      return isa<scf::ForOp>(loop) ? explain(loop->getLoc(), "not reordered: " + obstacle) : void(),
             false;
    // An operation on whole matrices has threads and tiles of its own. But beside scalar loops, an
    // elementwise one probably just fills a small work array.
    bool hasMatrices = anyOp(loop, [](Operation *op) { return isSlice(op) && longAxesOf(op) > 1; });
    if (hasMatrices && (isInnermost(loop) || anyOp(loop, [](Operation *op) {
                          return isa<linalg::LinalgOp>(op) && longAxesOf(op) > 1 &&
                                 !isElementwise(cast<linalg::LinalgOp>(op));
                        })))
      return false;
    bool hasSlices = anyOp(loop, isSlice), isFor = isa<scf::ForOp>(loop);
    return tryVersion(loop, mayThread, &NestVersion::optimizeLoops, isFor) ||
           (hasSlices && !hasMatrices && mayThread && isFor &&
            tryVersion(loop, mayThread, &NestVersion::threadSlices, true));
  }

  /// For two neighbours that may be fused.
  bool optimizePair(Operation *first, Operation *second, bool mayThread) {
    for (Operation *loop : {first, second})
      if (!isa<scf::ForOp>(loop) || !isCandidate(loop) || anyOp(loop, isSlice) ||
          !findNestObstacle(loop).empty())
        return false;
    for (int i = 0; i < 3; ++i)
      if (Polynomial::of(first->getOperand(i)) != Polynomial::of(second->getOperand(i)))
        return false;
    SmallVector<Operation *> between = llvm::to_vector(llvm::make_pointer_range(
        llvm::make_range(std::next(first->getIterator()), second->getIterator())));
    if (!llvm::all_of(between, canSpeculate) ||
        llvm::any_of(first->getUsers(), [&](Operation *user) {
          return second->isAncestor(user) || llvm::is_contained(between, user);
        }))
      return false;
    for (Operation *op : between)
      op->moveBefore(first);
    return tryVersion({first, second}, mayThread, &NestVersion::optimizeLoops, false);
  }

  SymbolTable symbols;
  const Cpu &cpu;
  bool checks;
  int64_t budget = cost::maxNestOpsInAll;
};

} // namespace

void optimizeNests(ModuleOp module, const Cpu &cpu, bool useThreads, bool checks) {
  NestOptimizer optimizer(module, cpu, checks);
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    if (!contains<scf::ForOp>(function))
      continue;
    nameSizesAndStrides(function);
    foldArithmetic(function);
    optimizer.visit(function, useThreads);
  }
  eraseUnusedArithmetic(module);
}

} // namespace mlirjit
