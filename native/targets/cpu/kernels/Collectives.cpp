// Collective ops, lowered to shared memory and barriers.
#include "targets/cpu/kernels/Launch.h"

#include "analysis/ValueFlow.h"
#include "support/Walk.h"

#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit::kernels {
namespace {

Value sharedArray(gpu::LaunchOp launch, Location location, int64_t size, Type element) {
  Builder builder = Builder::atBlockBegin(location, &launch.getBody().front());
  return marked(
      marked(memref::AllocaOp::create(builder, MemRefType::get(size, element)), marks::shared),
      internal);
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
    marked(barrier, lenient);
  marked(barrier, internal);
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
    IRMapping mapping;
    mapping.map(op.getBody().getArguments(), ValueRange{a, b});
    for (Operation &inner : op.getBody().front().without_terminator())
      builder.clone(inner, mapping);
    return mapping.lookupOrDefault(op.getBody().front().getTerminator()->getOperand(0));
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

/// A thread whose source lane is out of range gets its own value.
void shuffle(Builder &builder, gpu::ShuffleOp op, gpu::LaunchOp launch) {
  Value values = sharedArray(launch, op.getLoc(), maxThreads, op.getValue().getType());
  Expr thread = threadNumber(builder, launch), lane = thread & thread.integer(subgroupSize - 1);
  Expr offset = Expr(builder, op.getOffset()).cast(lane.type()),
       width = Expr(builder, op.getWidth()).cast(lane.type());
  set(builder, values, thread, op.getValue());
  marked(marked(gpu::BarrierOp::create(builder), lenient), internal);
  using enum gpu::ShuffleMode;
  Expr source = op.getMode() == XOR    ? lane.apply<arith::XOrIOp>(lane.get(), offset.get())
                : op.getMode() == UP   ? lane - offset
                : op.getMode() == DOWN ? lane + offset
                                       : offset;
  Expr other = thread - lane + source;
  Expr isValid =
      source.below(width.min(subgroupSize).max(0)) & (other < threadCount(builder, launch));
  replace(op, {get(builder, values, isValid.select(other, thread)), isValid});
}

} // namespace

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
    else if (auto exchange = dyn_cast<gpu::ShuffleOp>(op))
      shuffle(builder, exchange, launch);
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
