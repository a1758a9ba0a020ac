#include "targets/cpu/threads/Threads.h"

#include "abi/mlirjit_abi.h"
#include "analysis/Calls.h"
#include "analysis/CostModel.h"
#include "analysis/Work.h"
#include "support/Explain.h"
#include "support/Marks.h"
#include "support/Names.h"
#include "support/ParallelLoops.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The trip counts of the leading axes, which are collapsed into the parallel index. The last axis
/// stays a plain loop that can be vectorised, unless it is the only parallelism or the loop
/// reduces.
SmallVector<Expr> parallelTripCounts(Builder &builder, scf::ParallelOp loop) {
  bool hasInnerLoop =
      anyOp(loop, [&](Operation *op) { return op != loop && isa<LoopLikeOpInterface>(op); });
  SmallVector<Expr> counts;
  std::optional<int64_t> total = 1;
  for (unsigned axis = 0; axis < loop.getNumLoops(); ++axis) {
    bool isInnermost = axis + 1 == loop.getNumLoops() && !hasInnerLoop;
    if (axis && !loop.getNumResults() &&
        (isInnermost ? total.value_or(2) >= 2
                     : total.value_or(0) >= cost::enoughParallelIterations))
      break;
    counts.push_back(tripCount({builder, loop.getLowerBound()[axis]},
                               {builder, loop.getUpperBound()[axis]},
                               {builder, loop.getStep()[axis]}));
    std::optional<int64_t> count = counts.back().constant();
    total = total && count ? std::optional(*total * *count) : std::nullopt;
  }
  return counts;
}

class Outliner {
public:
  explicit Outliner(ModuleOp module)
      : symbols(module), mayPrint(module, [](Operation *op) {
          StringAttr callee = calleeName(op);
          return isa<vector::PrintOp>(op) || (callee && prints(callee));
        }) {}

  void distribute(scf::ParallelOp loop) {
    Builder builder(loop.getLoc(), loop);
    Expr work = loop->hasAttr(marks::coarse)
                    ? Expr(builder, loop.getUpperBound().front()) * (MLIRJIT_MIN_PARALLEL_WORK / 2)
                    : estimateWork(builder, loop);
    if (work.constant().value_or(INT64_MAX) < MLIRJIT_MIN_PARALLEL_WORK)
      return explain(loop.getLoc(), "not threaded: there is too little work");
    SmallVector<Expr> counts = parallelTripCounts(builder, loop);
    Expr count = Expr::index(builder, 1);
    for (Expr factor : counts)
      count = count * factor;
    if (count.constant().value_or(2) < 2)
      return explain(loop.getLoc(), "not threaded: it has one iteration");
    explain(loop.getLoc(), work.constant() ? "threaded" : "threaded when there is enough work");
    if (loop.getNumResults())
      return replace(loop, emitReduction(builder, loop, counts, count, work));
    emitTask(builder, count, work,
             [&](Expr begin, Expr end) { emitRange(builder, loop, counts, begin, end, {}); });
    loop.erase();
  }

  /// A loop that prints stays sequential, so that its output keeps its order.
  bool canDistribute(scf::ParallelOp loop) const {
    return !mayPrint(loop) && llvm::all_of(loop.getResultTypes(), [](Type type) {
      return type.isIntOrIndexOrFloat() || isa<ComplexType, VectorType>(type);
    });
  }

private:
  /// Whether the value is computed from constants alone. In the task, LLVM can then fold it.
  static bool isRematerializable(Value value, unsigned depth = 0) {
    Operation *op = value.getDefiningOp();
    if (!op || op->hasTrait<OpTrait::ConstantLike>())
      return op;
    return depth < cost::maxRematerializedDepth && isPure(op) && op->getNumResults() == 1 &&
           llvm::is_contained({"arith", "math", "vector"}, op->getName().getDialectNamespace()) &&
           !op->getNumRegions() &&
           llvm::all_of(
               op->getOperands(),
               [&](Value operand) { return isRematerializable(operand, depth + 1); });
  }

  static Value rematerialize(Builder &builder, Value value, IRMapping &copies) {
    if (!copies.contains(value)) {
      for (Value operand : value.getDefiningOp()->getOperands())
        rematerialize(builder, operand, copies);
      builder.clone(*value.getDefiningOp(), copies);
    }
    return copies.lookup(value);
  }

  void emitTask(Builder &builder, Expr count, Expr work, function_ref<void(Expr, Expr)> body) {
    Operation *position = &*builder.getInsertionPoint();
    auto parent = position->getParentOfType<FunctionOpInterface>();
    Type index = builder.getIndexType();
    auto task = func::FuncOp::create(builder.getLoc(),
                                     (parent.getName() + ".parallel" + Twine(tasks++)).str(),
                                     builder.getFunctionType({index, index, index}, {}));
    task.setPrivate();
    task->setAttr(marks::task, builder.getUnitAttr());
    symbols.insert(task, parent->getIterator());
    Block *entry = task.addEntryBlock();
    builder.setInsertionPointToStart(entry);
    body({builder, entry->getArgument(0)}, {builder, entry->getArgument(1)});
    func::ReturnOp::create(builder);

    SetVector<Value> captures;
    task.walk([&](Operation *op) {
      for (Value operand : op->getOperands())
        if (!task.getBody().isAncestor(operand.getParentRegion()))
          captures.insert(operand);
    });
    builder.setInsertionPoint(position);
    Values arguments = {count.integer(0), count, work};
    builder.setInsertionPointToStart(entry);
    IRMapping copies;
    for (Value outside : captures) {
      Value inside;
      if (isRematerializable(outside)) {
        inside = rematerialize(builder, outside, copies);
      } else {
        inside = entry->addArgument(outside.getType(), outside.getLoc());
        arguments.push_back(outside);
      }
      replaceAllUsesInRegionWith(outside, inside, task.getBody());
    }
    task.setFunctionType(builder.getFunctionType(entry->getArgumentTypes(), {}));
    builder.setInsertionPoint(position);
    func::CallOp::create(builder, task, arguments);
  }

  /// Each chunk peels its first iteration, so that a reduction needs no identity element.
  Values emitReduction(Builder &builder, scf::ParallelOp loop, ArrayRef<Expr> counts, Expr count,
                       Expr work) {
    Expr zero = count.integer(0), one = count.integer(1);
    Expr length = count.ceilDiv(count.integer(cost::parallelReductionChunks)).max(count.integer(1));
    Expr chunks = count.ceilDiv(length);
    Values partials;
    for (Type type : loop.getResultTypes())
      partials.push_back(
          memref::AllocaOp::create(builder, MemRefType::get(cost::parallelReductionChunks, type)));

    emitTask(builder, chunks, work, [&](Expr begin, Expr end) {
      scf::ForOp::create(builder, begin.get(), end.get(), one.get(), ValueRange(),
                         [&](OpBuilder &, Location, Value chunk, ValueRange) {
                           Expr first = Expr(builder, chunk) * length;
                           auto peeled = cast<scf::ParallelOp>(builder.clone(*loop));
                           Values sums = moveBody(builder, peeled, counts, first, {});
                           peeled.erase();
                           sums = emitRange(builder, loop, counts, first + 1,
                                            (first + length).min(count), sums);
                           for (auto [sum, buffer] : llvm::zip(sums, partials))
                             memref::StoreOp::create(builder, sum, buffer, chunk);
                           scf::YieldOp::create(builder);
                         });
    });

    auto gather = scf::ForOp::create(
        builder, zero.get(), chunks.get(), one.get(), loop.getInitVals(),
        [&](OpBuilder &, Location, Value chunk, ValueRange carried) {
          Values sums;
          for (Value buffer : partials)
            sums.push_back(memref::LoadOp::create(builder, buffer, chunk));
          scf::YieldOp::create(builder, applyReductions(builder, loop, carried, sums));
        });
    return gather.getResults();
  }

  SymbolTable symbols;
  Reaches mayPrint;
  unsigned tasks = 0;
};

} // namespace

void lowerParallelLoops(ModuleOp module, bool useThreads) {
  if (useThreads) {
    Outliner outliner(module);
    SmallVector<scf::ParallelOp> outermost;
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      auto loop = dyn_cast<scf::ParallelOp>(op);
      if (loop && outliner.canDistribute(loop)) {
        outermost.push_back(loop);
        loop.getBody()->walk([](scf::ParallelOp inner) {
          explain(inner.getLoc(), "not threaded: it is inside a parallel loop");
        });
        return WalkResult::skip();
      }
      if (loop)
        explain(loop.getLoc(), "not threaded: it prints, or reduces values that are not numbers");
      // OpenMP has threads of its own.
      return op->getName().getDialectNamespace() == "omp" ? WalkResult::skip()
                                                          : WalkResult::advance();
    });
    for (scf::ParallelOp loop : outermost)
      outliner.distribute(loop);
  }
  for (auto loop : collect<scf::ParallelOp>(module)) {
    if (!useThreads)
      explain(loop.getLoc(), "not threaded: the options forbid it");
    serialize(loop);
  }
}

} // namespace mlirjit
