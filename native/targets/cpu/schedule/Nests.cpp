#include "targets/cpu/schedule/Nests.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "targets/cpu/schedule/NestKinds.h"
#include "targets/cpu/schedule/NestVersions.h"
#include "transforms/nests/Speculation.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

class NestOptimizer {
public:
  NestOptimizer(ModuleOp module, const Cpu &cpu, bool checks)
      : symbols(module), context{cpu, symbols, checks} {}

  void run(func::FuncOp function, bool useThreads) {
    function.getContext()->loadDialect<LLVM::LLVMDialect, math::MathDialect, ub::UBDialect>();
    nameSizesAndStrides(function);
    foldArithmetic(function);
    context.hasModestArguments = checkArgumentsAreModest(function);
    visit(function, useThreads);
  }

private:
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
          else if (!optimizeShift(ops[i], mayThread) && !optimize(ops[i], mayThread))
            visit(ops[i], mayThread);
        }
      }
    }
  }

  bool isCandidate(Operation *loop) {
    if (!asCountedLoop(loop) || isCold(loop) || loop->hasAttr(marks::rolled) || budget <= 0)
      return false;
    if (isa<scf::ParallelOp>(loop) && (loop->getNumResults() || isInnermost(loop)))
      return false;
    // A short loop is left to LLVM, unless it is the outermost of a nest.
    Polynomial length =
        Polynomial::of(asCountedLoop(loop).upper) - Polynomial::of(asCountedLoop(loop).lower);
    return length.constant().value_or(INT64_MAX) > cost::maxUnrolledTrips ||
           (!isInnermost(loop) && !loop->getParentOfType<LoopLikeOpInterface>());
  }

  bool tryVersion(ArrayRef<Operation *> loops, bool mayThread, NestStrategy strategy,
                  bool explains) {
    for (Operation *loop : loops)
      budget -= countOps(loop);
    return tryNestVersion(loops, strategy, context, mayThread, explains);
  }

  bool optimize(Operation *loop, bool mayThread) {
    if (!isCandidate(loop))
      return false;
    if (mayThread && mayBeTimeLoop(loop) && findNestObstacle(loop, /*allowsSwaps=*/true).empty() &&
        tryVersion(loop, mayThread, NestStrategy::TimeTiles, false))
      return true;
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
    return tryVersion(loop, mayThread, NestStrategy::Loops, isFor) ||
           (hasSlices && !hasMatrices && mayThread && isFor &&
            tryVersion(loop, mayThread, NestStrategy::ThreadedSlices, true));
  }

  bool optimizeShift(Operation *op, bool mayThread) {
    SmallVector<Operation *> ops = budget > 0 ? shiftAt(op) : SmallVector<Operation *>();
    return !ops.empty() && tryVersion(ops, mayThread, NestStrategy::Loops, false);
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
    return tryVersion({first, second}, mayThread, NestStrategy::Loops, false);
  }

  SymbolTable symbols;
  NestContext context;
  int64_t budget = cost::maxNestOpsInAll;
};

} // namespace

void optimizeNests(ModuleOp module, const Cpu &cpu, bool useThreads, bool checks) {
  NestOptimizer optimizer(module, cpu, checks);
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (contains<scf::ForOp, scf::ParallelOp, memref::CopyOp>(function))
      optimizer.run(function, useThreads);
  eraseUnusedArithmetic(module);
}

} // namespace mlirjit
