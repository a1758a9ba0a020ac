// The threads of a block run one after another, so one that spin-waits for another would hang.
#include "targets/cpu/kernels/Kernels.h"

#include "analysis/ValueFlow.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Some tenths of a second: long enough for a block on another CPU to get there.
constexpr int64_t maxSpins = int64_t(1) << 27;

bool changesNothing(Operation *op) {
  if (auto atomic = dyn_cast<memref::AtomicRMWOp>(op))
    return atomic.getKind() == arith::AtomicRMWKind::assign ||
           matchPattern(atomic.getValue(), m_Zero()) ||
           matchPattern(atomic.getValue(), m_AnyZeroFloat());
  return isa<memref::LoadOp, memref::GenericAtomicRMWOp>(op) || isFault(op) ||
         op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() || isNamed(op, marks::indexOp) ||
         op->hasTrait<OpTrait::IsTerminator>() || isMemoryEffectFree(op);
}

SmallVector<Value> inputsOf(Value value) {
  Operation *op = value.getDefiningOp();
  SmallVector<Value> inputs = op ? op->getOperands() : ValueRange();
  if (!op || op->getNumRegions())
    inputs.append(incomingValues(value));
  return inputs;
}

SetVector<Value> sliceOf(ArrayRef<Value> values, Operation *loop) {
  SetVector<Value> slice(values.begin(), values.end());
  for (size_t i = 0; i < slice.size(); ++i)
    if (isDefinedIn(slice[i], loop))
      slice.insert_range(inputsOf(slice[i]));
  return slice;
}

/// Whether the loop is a spin-wait: only another thread's write can end it.
bool isSpinWait(scf::WhileOp loop) {
  if (!contains<memref::LoadOp, memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(loop) ||
      anyOp(loop, [](Operation *op) { return !changesNothing(op); }))
    return false;
  return llvm::none_of(sliceOf(loop.getConditionOp().getCondition(), loop), [&](Value value) {
    Operation *op = value.getDefiningOp();
    return op && !op->getNumRegions() && !isa<arith::SelectOp>(op) && loop->isAncestor(op) &&
           sliceOf(inputsOf(value), loop).contains(value);
  });
}

} // namespace

void limitSpins(Operation *launch) {
  for (auto loop : collect<scf::WhileOp>(launch)) {
    if (!isSpinWait(loop))
      continue;
    Builder builder(loop.getLoc(), loop);
    Value turns = memref::AllocaOp::create(builder, MemRefType::get({}, builder.getIndexType()));
    memref::StoreOp::create(builder, Expr::index(builder, 0).get(), turns);
    builder.setInsertionPointToStart(loop.getAfterBody());
    Expr count = Expr(builder, memref::LoadOp::create(builder, turns)) + 1;
    memref::StoreOp::create(builder, count.get(), turns);
    emitRequire(builder, count < maxSpins, MLIRJIT_FAULT_KERNEL,
                "this loop waits for another thread, which cannot run until it ends; wait at a "
                "barrier instead");
  }
}

} // namespace mlirjit
