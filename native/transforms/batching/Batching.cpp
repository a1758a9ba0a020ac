// Which loops are batched, and how long a batch is.
#include "transforms/batching/Batching.h"

#include "analysis/CostModel.h"
#include "analysis/Dependence.h"
#include "analysis/Invariance.h"
#include "analysis/Polynomial.h"
#include "analysis/ValueFlow.h"
#include "dialect/ArrayOps.h"
#include "support/Explain.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/ParallelLoops.h"
#include "support/Walk.h"
#include "transforms/autodiff/Autodiff.h"
#include "transforms/autodiff/Buffers.h"
#include "transforms/autodiff/SmallArrays.h"
#include "transforms/batching/Reruns.h"
#include "transforms/batching/Widener.h"
#include "transforms/nests/Rewrites.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {
namespace batching {
namespace {

/// Whether the op sums products of two operands, of which one is a large matrix that `isShared`.
bool multipliesByMatrix(Operation *op, function_ref<bool(Value)> isShared) {
  auto product = dyn_cast<linalg::LinalgOp>(op);
  if (!product || op->hasAttr(marks::scalar) || product.getNumDpsInputs() != 2 ||
      !product.getNumReductionLoops() || !product.getNumParallelLoops() ||
      product.getBlock()->getOperations().size() != 3 || !contains<arith::MulFOp>(op))
    return false;
  return llvm::any_of(product.getDpsInputOperands(), [&](OpOperand *input) {
    auto type = dyn_cast<MemRefType>(input->get().getType());
    AffineMap map = product.getMatchingIndexingMap(input);
    return type && isShared(input->get()) && map.getNumResults() - map.getNumOfZeroResults() > 1 &&
           (!type.hasStaticShape() || type.getNumElements() > cost::maxSmallPoints);
  });
}

std::optional<int64_t> tripsOf(LoopLikeOpInterface loop) {
  return (Polynomial::of(*loop.getSingleUpperBound()) - Polynomial::of(*loop.getSingleLowerBound()))
      .constant();
}

bool mayFail(Operation *op) {
  if (auto index = dyn_cast<WrapIndexOp>(op))
    return index.getAxis().has_value();
  return isa<RequireOp>(op) || op->hasAttr(marks::exact) ||
         (!op->hasAttr(marks::safe) &&
          (isa<memref::LoadOp, memref::StoreOp>(op) || isIntegerDivision(op)));
}

/// One try at batching a loop. It works on a sequential copy.
class Batch {
public:
  Batch(Operation *original, unsigned vectorBits, bool willBeDifferentiated)
      : original(original), vectorBits(vectorBits), builder(original->getLoc(), original),
        isDirections(original->hasAttr(marks::directions)),
        isRerun(original->hasAttr(marks::rerun)), willBeDifferentiated(willBeDifferentiated) {
    scope = scf::ExecuteRegionOp::create(builder, TypeRange());
    OpBuilder inside = OpBuilder::atBlockEnd(&scope.getRegion().emplaceBlock());
    Operation *copy = inside.clone(*original);
    scf::YieldOp::create(inside, original->getLoc());
    for (auto parallel : collect<scf::ParallelOp>(copy))
      if (parallel == copy || parallel.getNumResults())
        serialize(parallel);
    loop = *scope.getOps<scf::ForOp>().begin();
  }
  ~Batch() { scope.erase(); }

  bool run() {
    if (isRerun)
      prepareRerun(loop);
    if (!sinkRecurrences())
      return false;
    variance.emplace(loop);
    if (isRerun ? !suitsVectors()
                : !isDirections && !(pays() && hasOnlyKnownEffects() &&
                                     (isa<scf::ParallelOp>(original) || canReorder())))
      return false;
    isRerun ? arrangeRows(loop, *variance) : splitUniformWork(loop, *variance);
    variance.emplace(loop);
    bool unrolls = isDirections && isBetterUnrolled();
    int64_t width = (isDirections && !unrolls) || isRerun ? chooseWidth() : 0;
    if (isDirections && width && !variance->findObstacle(/*usesVectors=*/true).empty())
      width = 0;
    if (std::string obstacle = variance->findObstacle(width); !obstacle.empty())
      return explain(loop.getLoc(), "not batched: " + obstacle), false;
    explain(loop.getLoc(), width ? "batched, with " + Twine(width) + " iterations on each vector"
                                 : "batched, so that its iterations are an axis of each array");
    emit(width, unrolls);
    return true;
  }

  /// Whether the lanes' arrays are so short that they are better as scalars.
  bool isUnrolled = false;

private:
  /// Moves all that depends on the carried values to the end of the body. False if that has
  /// effects.
  bool sinkRecurrences() {
    Block &body = *loop.getBody();
    SetVector<Operation *> dependent;
    auto addUsers = [&](ValueRange values) {
      for (Value value : values)
        for (Operation *user : value.getUsers())
          dependent.insert(body.findAncestorOpInBlock(*user));
    };
    addUsers(loop.getRegionIterArgs());
    for (size_t i = 0; i < dependent.size(); ++i)
      addUsers(dependent[i]->getResults());
    auto usesMemory = [](Operation *op) { return llvm::any_of(op->getOperands(), isMemory); };
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(body.without_terminator()))) {
      if (!dependent.contains(op))
        continue;
      if (!isMemoryEffectFree(op) || anyOp(op, usesMemory))
        return false;
      op->moveBefore(body.getTerminator());
    }
    return llvm::none_of(loop.getResults(), isMemory);
  }

  /// A loop of scalar accesses is better left to the optimiser of nests.
  bool pays() const {
    auto isShared = [&](Value value) { return !variance->varies(value); };
    return anyOp(loop,
                 [&](Operation *op) {
                   return variance->varies(op) && multipliesByMatrix(op, isShared);
                 }) &&
           !anyOp(loop, [&](Operation *op) {
             return op != loop && isa<LoopLikeOpInterface>(op) && variance->varies(op) &&
                    !contains<linalg::LinalgOp>(op);
           });
  }

  /// For a rerun. A uniform op runs once for the batch, which a write to a shadow must not.
  bool suitsVectors() const {
    return !anyOp(loop, [&](Operation *op) {
      return (op != loop && isa<LoopLikeOpInterface>(op) && variance->diverges(op)) ||
             (!isAccumulation(op) && llvm::any_of(writtenBy(op), [&](Value buffer) {
               return variance->mayBeShared(buffer) && !variance->varies(buffer) &&
                      !(isa<memref::StoreOp>(op) && matchPattern(op->getOperand(0), m_Constant()));
             }));
    });
  }

  /// A few directions are kept apart where a loop over data needs the vectors for its own maths.
  bool isBetterUnrolled() const {
    return tripsOf(loop).value_or(INT64_MAX) <= cost::maxUnrolledTrips &&
           llvm::any_of(loop.getOps<scf::ForOp>(), [&](scf::ForOp inner) {
             return !inner.getNumResults() && !tripsOf(inner) &&
                    !contains<linalg::LinalgOp>(inner) && anyOp(inner, cost::isCostlyToRecompute);
           });
  }

  /// A uniform op runs once for the batch, which a call or a print must not.
  bool hasOnlyKnownEffects() const {
    return !anyOp(loop, [](Operation *op) {
      return !isMemoryEffectFree(op) && !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
             !isArrayOp(op) &&
             !isa<linalg::LinalgOp, memref::LoadOp, memref::StoreOp, memref::CopyOp,
                  memref::AllocOp, memref::AllocaOp, memref::DeallocOp, RequireOp, WarnOp,
                  WrapIndexOp>(op);
    });
  }

  /// For a sequential loop: whether no iteration sees another's writes, and a check that fails is
  /// the one that would have, with the same memory to be seen.
  bool canReorder() const {
    SetVector<Value> captured, written;
    getUsedValuesDefinedAbove(loop->getRegions(), captured);
    captured.remove_if([](Value value) { return !isMemRef(value); });
    bool hasHandlers = contains<RoutineOp>(loop->getParentOfType<func::FuncOp>()), isSeen = false;
    auto isObstacle = [&](Operation *op) {
      bool isTestedAhead = isa<WrapIndexOp>(op) && variance->of(op->getResult(0)) == Kind::Affine;
      if (mayFail(op) && !isTestedAhead && (isSeen || variance->varies(op)))
        return true;
      for (Value buffer : writtenBy(op)) {
        if (!variance->mayBeShared(buffer))
          continue;
        while (!captured.contains(buffer) && isView(buffer.getDefiningOp()))
          buffer = buffer.getDefiningOp()->getOperand(0);
        if (buffer.getDefiningOp<memref::AllocOp>() && !captured.contains(buffer))
          continue;
        if (!captured.contains(buffer) || (op->getParentOp() != loop && anyOp(loop, mayFail) &&
                                           op->getParentOfType<LoopLikeOpInterface>() != loop))
          return true;
        written.insert(buffer);
        isSeen |= hasHandlers || !underlyingBuffer(buffer).getDefiningOp<memref::AllocOp>();
      }
      return false;
    };
    return !anyOp(loop, isObstacle) && llvm::all_of(written, [&](Value buffer) {
      auto accesses = llvm::filter_to_vector(buffer.getUsers(), [&](Operation *user) {
        return loop->isAncestor(user) && !isa<memref::DimOp>(user);
      });
      return cast<MemRefType>(buffer.getType()).getLayout().isIdentity() &&
             iterationsAreDisjoint(loop, buffer, accesses) &&
             llvm::all_of(captured, [&](Value other) {
               return other == buffer || aliasOf(other, buffer) == Alias::No;
             });
    });
  }

  int64_t chooseWidth() {
    unsigned bits = 32;
    bool hasProducts = false;
    loop.getBody()->walk([&](Operation *op) {
      for (Value result : op->getResults())
        if (variance->varies(result) && getElementTypeOrSelf(result).isF64())
          bits = 64;
      hasProducts |= variance->varies(op) && multipliesByMatrix(op, [&](Value matrix) {
                       return !variance->varies(matrix) &&
                              cast<MemRefType>(matrix.getType()).getNumDynamicDims() > 1;
                     });
    });
    if (isRerun)
      return std::min(cost::rerunLanes(vectorBits / bits, countOps(loop)), cost::maxRerunLanes);
    int64_t width = cost::directionsPerBatch(vectorBits / bits, hasProducts);
    std::optional<int64_t> trips = tripsOf(loop);
    return trips ? std::clamp<int64_t>(llvm::PowerOf2Ceil(*trips), 2, width) : width;
  }

  /// As many iterations as keep their arrays within a budget.
  Expr chooseLength() {
    Expr elements = Expr::index(builder, 1);
    for (auto alloc : collect<memref::AllocOp>(loop)) {
      Expr own = elements.integer(variance->varies(alloc.getResult()));
      for (OpFoldResult size : alloc.getMixedSizes()) {
        Value ahead = isa<Value>(size) ? cloneBeforeLoop(cast<Value>(size), loop)
                                       : Expr::index(builder, size).get();
        own = (own * (ahead ? Expr(builder, ahead).max(0).min(cost::maxBatchElements)
                            : own.integer(cost::typicalLength)))
                  .min(cost::maxBatchElements);
      }
      elements = elements + own;
    }
    auto within = [&](int64_t budget) { return elements.integer(budget).quotient(elements); };
    return within(cost::batchElements)
        .max(within(cost::maxBatchElements).min(cost::minBatchLength))
        .max(1);
  }

  /// An i1: whether each index that was taken for affine is within its axis, and does not wrap.
  Expr indicesAreInBounds(Expr lower, Expr trips) {
    Expr holds = Expr::boolean(builder, true);
    for (auto index : collect<WrapIndexOp>(loop)) {
      if (variance->of(index) != Kind::Affine)
        continue;
      holds = holds & (trips < (int64_t(1) << 40));
      for (Expr end : {lower, lower + trips - 1}) {
        Expr position =
            Polynomial::of(index.getPosition()).emit(builder, lower.type(), [&](Value atom) {
              return atom == loop.getInductionVar() ? end.get() : cloneBeforeLoop(atom, loop);
            });
        holds = holds & position.below({builder, cloneBeforeLoop(index.getSize(), loop)});
      }
    }
    return holds;
  }

  void emit(int64_t width, bool unrolls) {
    builder.setInsertionPoint(loop);
    Expr lower(builder, loop.getLowerBound()), zero = lower.integer(0), one = lower.integer(1);
    Expr trips = (Expr(builder, loop.getUpperBound()) - lower).max(0);
    Expr length = width ? lower.integer(width) : unrolls ? trips : chooseLength();
    // Batches of nearly one length leave no short one at the end.
    if (!width)
      length = trips.ceilDiv(trips.ceilDiv(length).max(1)).max(1);
    Expr isInBounds = indicesAreInBounds(lower, trips);
    scf::IfOp choice;
    if (isRerun) {
      choice = scf::IfOp::create(builder, loop.getResultTypes(),
                                 (isInBounds & (trips * 2 >= length)).get(), true, true);
      builder.setInsertionPointToStart(choice.elseBlock());
      Operation *plain = builder.clone(*original);
      plain->removeAttr(marks::rerun);
      scf::YieldOp::create(builder, plain->getResults());
      builder.setInsertionPointToStart(choice.thenBlock());
    } else {
      length = isInBounds.select(length, one);
    }
    Expr batches = trips.ceilDiv(length);
    auto body = [&](Value batch, ValueRange carried) {
      Expr done = batches.constant() == 1 ? zero : Expr(builder, batch) * length;
      return Widener(builder, *variance, width, (trips - done).min(length))
          .emitBody(loop, lower + done, carried);
    };

    // Long batches get their threads from the ops in them.
    Operation *made;
    if (isa<scf::ParallelOp>(original) && width && batches.constant() != 1)
      made =
          scf::ParallelOp::create(builder, zero.get(), batches.get(), one.get(),
                                  [&](OpBuilder &, Location, ValueRange at) { body(at[0], {}); });
    else
      made = scf::ForOp::create(builder, zero.get(), batches.get(), one.get(), loop.getInitArgs(),
                                [&](OpBuilder &, Location, Value batch, ValueRange carried) {
                                  scf::YieldOp::create(builder, body(batch, carried));
                                });
    if (willBeDifferentiated)
      made->walk(allowOverlappingRows);
    autodiff::eraseUnused(made->getRegion(0).front());
    if (choice) {
      scf::YieldOp::create(builder, made->getResults());
      made = choice;
    }
    Block &block = scope.getRegion().front();
    scope->getBlock()->getOperations().splice(scope->getIterator(), block.getOperations(),
                                              block.begin(), loop->getIterator());
    replace(original, made->getResults());
    if (auto only = dyn_cast<scf::ForOp>(made)) {
      IRRewriter rewriter(made);
      (void)only.promoteIfSingleIteration(rewriter);
    }
    isUnrolled = unrolls;
  }

  /// The lanes' views may overlap, as sliding windows do. An adjoint adds to them, so it must test.
  static void allowOverlappingRows(linalg::GenericOp op) {
    for (Value input : op.getInputs()) {
      auto view = input.getDefiningOp<memref::ReinterpretCastOp>();
      if (!view)
        continue;
      Polynomial length = 1;
      SmallVector<OpFoldResult> sizes = view.getMixedSizes(), strides = view.getMixedStrides();
      for (auto [size, stride] : llvm::zip(llvm::reverse(sizes), llvm::reverse(strides))) {
        if (Polynomial::of(stride) != length && !isOneInteger(size) && view->hasAttr(marks::safe) &&
            op->getParentRegion()->isAncestor(view->getParentRegion()))
          op->removeAttr(marks::apart);
        length = length * Polynomial::of(size);
      }
    }
  }

  Operation *original;
  unsigned vectorBits;
  Builder builder;
  bool isDirections, isRerun, willBeDifferentiated;
  scf::ExecuteRegionOp scope;
  mutable scf::ForOp loop;
  std::optional<Variance> variance;
};

bool isCandidate(Operation *op, bool willBeDifferentiated) {
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  if (!isa<scf::ForOp, scf::ParallelOp>(op) || !loop.getSingleInductionVar() ||
      !loop.getSingleInductionVar()->getType().isIndex() || !isOneInteger(*loop.getSingleStep()))
    return false;
  int64_t trips = tripsOf(loop).value_or(INT64_MAX);
  if (op->hasAttr(marks::directions) || op->hasAttr(marks::rerun))
    return !willBeDifferentiated && trips > 1;
  return trips > cost::maxUnrolledTrips && anyOp(op, [&](Operation *inner) {
           return multipliesByMatrix(inner, [](Value) { return true; });
         });
}

/// Returns whether it has left arrays for `scalarizeSmallArrays`.
bool visit(Operation *parent, unsigned vectorBits, bool willBeDifferentiated) {
  bool hasUnrolled = false;
  for (Region &region : parent->getRegions())
    for (Block &block : region)
      for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
        Operation *before = op->getPrevNode(), *after = op->getNextNode();
        if (isCandidate(op, willBeDifferentiated)) {
          op->getContext()->loadDialect<ub::UBDialect, vector::VectorDialect>();
          Batch batch(op, vectorBits, willBeDifferentiated);
          batch.run();
          hasUnrolled |= batch.isUnrolled;
        }
        // A loop in what has replaced it may be worth batching too, as in a nested vmap.
        for (op = before ? before->getNextNode() : &block.front(); op != after;
             op = op->getNextNode())
          if (op->getName().getDialectNamespace() == "scf")
            hasUnrolled |= visit(op, vectorBits, willBeDifferentiated);
      }
  return hasUnrolled;
}

} // namespace
} // namespace batching

void batchLoops(ModuleOp module, unsigned vectorBits) {
  bool willBeDifferentiated = hasDeclaredDerivatives(module);
  for (auto function : module.getOps<func::FuncOp>())
    if (batching::visit(function, vectorBits, willBeDifferentiated) &&
        function.getBody().hasOneBlock())
      autodiff::scalarizeSmallArrays(function, /*isEntry=*/false);
}

} // namespace mlirjit
