// Collective ops, lowered to shared memory and barriers.
#include "targets/cpu/kernels/Launch.h"

#include "analysis/ValueFlow.h"
#include "support/Structure.h"
#include "support/Walk.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/VectorDistribution.h"

using namespace mlir;

namespace mlirjit::kernels {
namespace {

Value sharedArray(gpu::LaunchOp launch, Location location, int64_t size, Type element) {
  Builder builder = Builder::atBlockBegin(location, &launch.getBody().front());
  return marked(
      marked(memref::AllocaOp::create(builder, MemRefType::get(size, element)), marks::shared),
      marks::internal);
}

Value get(Builder &builder, Value array, Value index) {
  return marked(memref::LoadOp::create(builder, array, index), marks::safe);
}

void set(Builder &builder, Value array, Value index, Value value) {
  marked(memref::StoreOp::create(builder, value, array, index), marks::safe);
}

/// The threads add to their group's total in order, and the first sets it, so no identity is
/// needed.
void reduce(Builder &builder, Operation *op, gpu::LaunchOp launch, Value group, int64_t groups,
            function_ref<Value(Value, Value)> combine) {
  Value term = op->getOperand(0),
        totals = sharedArray(launch, op->getLoc(), groups, term.getType());
  Value started = sharedArray(launch, op->getLoc(), groups, builder.getI8Type());
  auto byte = [&](int number) -> Value { return arith::ConstantIntOp::create(builder, number, 8); };
  inTurn(builder, {}, [&] {
    auto later = [&] { return Values{combine(get(builder, totals, group), term)}; };
    set(builder, totals, group,
        choose(
            builder, Expr(builder, get(builder, started, group)) == 0, [&] { return Values{term}; },
            later)[0]);
    set(builder, started, group, byte(1));
    return Values();
  });
  auto barrier = gpu::BarrierOp::create(builder);
  if (!isa<gpu::AllReduceOp>(op))
    marked(barrier, marks::lenient);
  marked(barrier, marks::internal);
  set(builder, started, group, byte(0));
  replace(op, get(builder, totals, group));
}

Value combineBy(Builder &builder, gpu::AllReduceOperation kind, Value a, Value b) {
  return vector::makeArithReduction(builder, builder.getLoc(), gpu::convertReductionKind(kind), a,
                                    b);
}

void reduceBlock(Builder &builder, gpu::AllReduceOp op, gpu::LaunchOp launch) {
  reduce(builder, op, launch, Expr::index(builder, 0), 1, [&](Value a, Value b) {
    if (op.getOp())
      return combineBy(builder, *op.getOp(), a, b);
    return cloneBody(builder, op.getBody().front(), {a, b})[0];
  });
}

void reduceSubgroup(Builder &builder, gpu::SubgroupReduceOp op, gpu::LaunchOp launch) {
  int64_t size = op.getClusterSize().value_or(subgroupSize), stride = op.getClusterStride();
  Expr thread = threadNumber(builder, launch);
  Expr group =
      thread.quotient(std::min(size * stride, subgroupSize)) * std::min(stride, subgroupSize) +
      (thread & thread.integer(std::min(stride, subgroupSize) - 1));
  reduce(builder, op, launch, group, maxThreads,
         [&](Value a, Value b) { return combineBy(builder, op.getOp(), a, b); });
}

/// Returns the operand of the lane that `sourceOf` picks, and whether that lane is below `width`.
/// If it is not, the thread gets its own.
Values exchange(Builder &builder, Operation *op, gpu::LaunchOp launch, Expr width,
                function_ref<Expr(Expr lane)> sourceOf) {
  Value values = sharedArray(launch, op->getLoc(), maxThreads, op->getOperand(0).getType());
  Expr thread = threadNumber(builder, launch), lane = thread & thread.integer(subgroupSize - 1);
  set(builder, values, thread, op->getOperand(0));
  subgroupBarrier(builder);
  Expr source = sourceOf(lane), other = thread - lane + source;
  Expr isValid =
      source.below(width.min(subgroupSize).max(0)) & (other < threadCount(builder, launch));
  return {get(builder, values, isValid.select(other, thread)), isValid};
}

void shuffle(Builder &builder, gpu::ShuffleOp op, gpu::LaunchOp launch) {
  Expr offset = Expr(builder, op.getOffset()).cast(builder.getIndexType()),
       width = Expr(builder, op.getWidth()).cast(builder.getIndexType());
  replace(op, exchange(builder, op, launch, width, [&](Expr lane) {
            using enum gpu::ShuffleMode;
            return op.getMode() == XOR    ? lane ^ offset
                   : op.getMode() == UP   ? lane - offset
                   : op.getMode() == DOWN ? lane + offset
                                          : offset;
          }));
}

void rotate(Builder &builder, gpu::RotateOp op, gpu::LaunchOp launch) {
  Expr width = Expr::index(builder, op.getWidth());
  replace(op, exchange(builder, op, launch, width, [&](Expr lane) {
            return lane - (lane & (width - 1)) + ((lane + op.getOffset()) & (width - 1));
          }));
}

void broadcast(Builder &builder, gpu::SubgroupBroadcastOp op, gpu::LaunchOp launch) {
  if (!op.getLane())
    return reduce(builder, op, launch, threadNumber(builder, launch).quotient(subgroupSize),
                  maxThreads / subgroupSize, [](Value first, Value) { return first; });
  Expr source = Expr(builder, op.getLane()).cast(builder.getIndexType());
  replace(op, exchange(builder, op, launch, source.integer(subgroupSize),
                       [&](Expr) { return source; })[0]);
}

/// Upstream's pattern passes values to and from lane 0 in memory, of which each warp has a row.
void runOnLaneZero(gpu::WarpExecuteOnLane0Op op, gpu::LaunchOp launch) {
  int64_t warpSize = std::max<int64_t>(op.getWarpSize(), 1);
  vector::WarpExecuteOnLane0LoweringOptions options;
  options.warpAllocationFn = [&](Location location, OpBuilder &at, auto, Type type) -> Value {
    Builder builder(location, at);
    auto vector = dyn_cast<VectorType>(type);
    auto row = vector ? MemRefType::get(vector.getShape(), vector.getElementType())
                      : MemRefType::get(1, type);
    int64_t size = row.getNumElements();
    Value rows = sharedArray(launch, location, llvm::divideCeil(maxThreads, warpSize) * size,
                             row.getElementType());
    Value offset = threadNumber(builder, launch).quotient(warpSize) * size;
    MLIRContext *context = builder.getContext();
    SmallVector<int64_t> strides = computeStrides(row.getShape());
    return memref::ReinterpretCastOp::create(
        builder,
        MemRefType::Builder(row).setLayout(
            StridedLayoutAttr::get(context, ShapedType::kDynamic, strides)),
        rows, OpFoldResult(offset), getAsIndexOpFoldResult(context, row.getShape()),
        getAsIndexOpFoldResult(context, strides));
  };
  options.warpSyncronizationFn = [](Location location, OpBuilder &at, auto) {
    Builder builder(location, at);
    subgroupBarrier(builder);
  };
  op.getContext()->loadDialect<affine::AffineDialect>();
  RewritePatternSet patterns(op.getContext());
  vector::populateWarpExecuteOnLane0OpToScfForPattern(patterns, options);
  PatternRewriter rewriter(op.getContext());
  (void)patterns.getNativePatterns().front()->matchAndRewrite(op, rewriter);
}

} // namespace

void subgroupBarrier(Builder &builder) {
  marked(marked(gpu::BarrierOp::create(builder), marks::lenient), marks::internal);
}

Values inTurn(Builder &builder, TypeRange results, function_ref<Values()> body) {
  auto turn = marked(scf::ExecuteRegionOp::create(builder, results), marks::inTurn);
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&turn.getRegion());
  scf::YieldOp::create(builder, body());
  return turn.getResults();
}

void expandCollectives(gpu::LaunchOp launch) {
  for (Operation *op : collect<Operation *>(launch)) {
    Builder builder(op->getLoc(), op);
    if (auto whole = dyn_cast<gpu::AllReduceOp>(op))
      reduceBlock(builder, whole, launch);
    else if (auto part = dyn_cast<gpu::SubgroupReduceOp>(op))
      reduceSubgroup(builder, part, launch);
    else if (auto shuffled = dyn_cast<gpu::ShuffleOp>(op))
      shuffle(builder, shuffled, launch);
    else if (auto rotated = dyn_cast<gpu::RotateOp>(op))
      rotate(builder, rotated, launch);
    else if (auto spread = dyn_cast<gpu::SubgroupBroadcastOp>(op);
             spread && MemRefType::isValidElementType(spread.getType()))
      broadcast(builder, spread, launch);
    else if (auto warp = dyn_cast<gpu::WarpExecuteOnLane0Op>(op))
      runOnLaneZero(warp, launch);
  }
}

void relaxAtomics(gpu::LaunchOp launch) {
  for (auto atomic : collect<memref::AtomicRMWOp>(launch)) {
    Operation *definition = underlyingBuffer(atomic.getMemref()).getDefiningOp();
    if (!definition || !definition->hasAttr(marks::shared))
      continue;
    Builder builder(atomic.getLoc(), atomic);
    replace(atomic, inTurn(builder, atomic.getType(), [&] {
              auto old = memref::LoadOp::create(builder, atomic.getMemref(), atomic.getIndices());
              old->setDiscardableAttrs(atomic->getDiscardableAttrDictionary());
              Value next = atomic.getKind() == arith::AtomicRMWKind::assign
                               ? atomic.getValue()
                               : arith::getReductionOp(atomic.getKind(), builder, atomic.getLoc(),
                                                       old, atomic.getValue());
              marked(
                  memref::StoreOp::create(builder, next, atomic.getMemref(), atomic.getIndices()),
                  marks::safe);
              return Values{old};
            }));
  }
}

} // namespace mlirjit::kernels
