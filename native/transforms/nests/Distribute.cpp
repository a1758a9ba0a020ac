// Loop distribution. In `total += f(x[i])` only the addition must keep its order, so the terms of a
// strip of iterations can be worked out first, on vectors or threads.
#include "transforms/nests/Rewrites.h"

#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "transforms/nests/Speculation.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Whether the second loop can as well compute the value again: it is an index, or a plain load.
bool isCheapToRepeat(Value value, scf::ForOp loop, const DenseSet<Value> &written, int depth = 0) {
  Operation *op = value.getDefiningOp();
  if (!op || !isDefinedIn(value, loop))
    return true;
  bool isCheap = isa<memref::LoadOp>(op) ? !written.contains(baseOf(accessedMemRef(op)))
                                         : canSpeculate(op) && cost::workOf(op) <= 1 &&
                                               !isa<FloatType>(value.getType());
  return isCheap && depth < 6 &&
         llvm::all_of(
             op->getOperands(),
             [&](Value operand) { return isCheapToRepeat(operand, loop, written, depth + 1); });
}

} // namespace

SequentialPart sequentialPart(const References &references, scf::ForOp loop) {
  SequentialPart part;
  SmallVector<Operation *> pending;
  auto add = [&](Operation *op) {
    if (part.ops.insert(op).second)
      pending.push_back(op);
  };
  // A branch can be in both parts, each with its own results. An inner loop is in one alone.
  std::function<void(Value)> addValue = [&](Value value) {
    if (!part.values.insert(value).second)
      return;
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner(), *parent = user->getParentOp();
      if (isa<scf::YieldOp>(user) && isa<scf::IfOp>(parent))
        addValue(parent->getResult(use.getOperandNumber()));
      else if (user != loop.getBody()->getTerminator())
        add(user);
    }
  };
  auto addBuffer = [&](Value buffer) {
    for (const Reference &each : references.in(loop))
      if (each.buffer == buffer && references.isWritten(buffer))
        add(each.op);
  };
  llvm::for_each(loop.getRegionIterArgs(), addValue);
  llvm::MapVector<Value, SmallVector<Reference, 0>> byBuffer;
  for (const Reference &each : references.in(loop))
    byBuffer[each.buffer].push_back(each);
  for (auto &[buffer, group] : byBuffer)
    if (isDefinedIn(buffer, loop) || findConflict(group, loop, isEarlierIn(loop)))
      addBuffer(buffer);
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    llvm::for_each(op->getResults(), addValue);
    if (isa<memref::LoadOp, memref::StoreOp>(op))
      addBuffer(references.of(op).buffer);
    for (Operation *around = op->getParentOp(); around != loop; around = around->getParentOp())
      if (!isa<scf::IfOp>(around))
        add(around);
    op->walk(add);
  }
  return part;
}

scf::ForOp distribute(scf::ForOp loop, const SequentialPart &sequential, int64_t strip) {
  DenseSet<Value> written;
  loop.walk([&](memref::StoreOp store) { written.insert(baseOf(store.getMemRef())); });
  // The values that the first loop hands to the second.
  SetVector<Value> passed;
  std::function<void(Value)> pass = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || sequential.values.contains(value) || isCheapToRepeat(value, loop, written))
      return;
    // A view is made again, from numbers that the first loop may have overwritten by then.
    if (isMemRef(value))
      llvm::for_each(op->getOperands(), pass);
    else
      passed.insert(value);
  };
  loop.getBody()->walk([&](Operation *op) {
    auto choice = dyn_cast<scf::IfOp>(op->getParentOp());
    bool isSequential = sequential.ops.contains(op) || op == loop.getBody()->getTerminator();
    for (OpOperand &use : op->getOpOperands()) {
      if (!isSequential && !(choice && isa<scf::YieldOp>(op) &&
                             sequential.values.contains(choice.getResult(use.getOperandNumber()))))
        continue;
      pass(use.get());
      for (Operation *around = op->getParentOp(); around != loop; around = around->getParentOp())
        if (isa<scf::IfOp>(around))
          pass(around->getOperand(0));
    }
  });

  Builder builder(loop.getLoc(), loop);
  auto storedType = [&](Value value) {
    return value.getType().isInteger(1) ? builder.getI8Type() : value.getType();
  };
  auto buffers = llvm::map_to_vector(passed, [&](Value value) -> Value {
    return memref::AllocaOp::create(builder, MemRefType::get(strip, storedType(value)),
                                    builder.getI64IntegerAttr(64));
  });
  // Strips are counted from zero, since a step past the loop's own end might overflow.
  Expr lower(builder, loop.getLowerBound()), upper(builder, loop.getUpperBound());
  Expr length = upper.max(lower) - lower;
  auto strips =
      scf::ForOp::create(builder, upper.integer(0).get(), length.get(), upper.integer(strip).get(),
                         loop.getInitArgs(), [](OpBuilder &, Location, Value, ValueRange) {});
  marked(marked(strips, marks::rolled), marks::safe);
  loop->replaceAllUsesWith(strips);
  builder.setInsertionPointToStart(strips.getBody());
  Expr done(builder, strips.getInductionVar()), start = (lower + done).max(lower);
  loop.setLowerBound(start);
  loop.setUpperBound((start + (length - done).min(strip)).min(upper));
  loop.getInitArgsMutable().assign(strips.getRegionIterArgs());
  loop->moveBefore(strips.getBody(), strips.getBody()->end());
  builder.setInsertionPointToEnd(strips.getBody());
  scf::YieldOp::create(builder, loop.getResults());

  builder.setInsertionPoint(loop);
  IRMapping ahead;
  auto first = cast<scf::ForOp>(builder.clone(*loop, ahead));
  for (auto [value, buffer] : llvm::zip(passed, buffers)) {
    auto placeIn = [&](scf::ForOp each) {
      return (Expr(builder, each.getInductionVar()) - start).cast(builder.getIndexType()).get();
    };
    Value computed = ahead.lookup(value);
    builder.setInsertionPointAfterValue(computed);
    bool isFlag = value.getType().isInteger(1);
    if (isFlag)
      computed = arith::ExtUIOp::create(builder, storedType(value), computed);
    marked(memref::StoreOp::create(builder, computed, buffer, placeIn(first)), marks::safe);
    builder.setInsertionPointAfterValue(value);
    Expr loaded(builder,
                marked(memref::LoadOp::create(builder, buffer, placeIn(loop)), marks::safe));
    Value(value).replaceAllUsesWith(isFlag ? loaded != 0 : loaded);
  }
  // Each effect stays in one of the two loops.
  for (Operation *op : collect<Operation *>(loop))
    if (isa<memref::StoreOp, RequireOp, WarnOp>(op) && ahead.contains(op))
      (sequential.ops.contains(op) ? ahead.lookup(op) : op)->erase();
  keepOnly(strips, llvm::IsaPred<memref::StoreOp, RequireOp, WarnOp>);
  return strips;
}

} // namespace mlirjit
