#include "analysis/ValueFlow.h"

#include "dialect/Dialect.h"
#include "mlir/Analysis/SliceWalk.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "support/Marks.h"

using namespace mlir;

namespace mlirjit {

bool isFunctionArgument(Value value) {
  return isa<BlockArgument>(value) && value.getParentBlock()->isEntryBlock() &&
         isa<FunctionOpInterface>(value.getParentBlock()->getParentOp());
}

bool isView(Operation *op) { return isa_and_nonnull<ViewLikeOpInterface, memref::TransposeOp>(op); }

Value underlyingBuffer(Value buffer) {
  while (isView(buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

SmallVector<OpOperand *> usesThroughViews(Value buffer) {
  SmallVector<OpOperand *> uses;
  for (SmallVector<Value> pending = {buffer}; !pending.empty();) {
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      if (use.getOperandNumber() == 0 && isView(use.getOwner()))
        pending.push_back(use.getOwner()->getResult(0));
      else
        uses.push_back(&use);
    }
  }
  return uses;
}

void forEachForwardedValue(Operation *op, function_ref<void(Value, Value)> visit) {
  if (auto regions = dyn_cast<RegionBranchOpInterface>(op)) {
    RegionBranchSuccessorMapping targets;
    regions.getSuccessorOperandInputMapping(targets);
    for (auto &[operand, inputs] : targets)
      for (Value input : inputs)
        visit(operand->get(), input);
  } else if (auto branch = dyn_cast<BranchOpInterface>(op)) {
    for (OpOperand &operand : op->getOpOperands())
      if (auto argument = branch.getSuccessorBlockArgument(operand.getOperandNumber()))
        visit(operand.get(), *argument);
  }
}

SmallVector<Value> incomingValues(Value value) {
  Operation *owner = value.getDefiningOp();
  if (!owner && value.getParentBlock()->isEntryBlock())
    owner = value.getParentBlock()->getParentOp();
  // Upstream's function would take a loop's induction variable for a loop-carried value.
  if (!isa_and_nonnull<RegionBranchOpInterface>(owner))
    return getControlFlowPredecessors(value).value_or(SmallVector<Value>());
  SmallVector<Value> incoming;
  forEachForwardedValue(owner, [&](Value from, Value to) { incoming.append(to == value, from); });
  return incoming;
}

bool isLostOnFault(Value buffer) {
  return buffer.getDefiningOp<memref::AllocOp>() &&
         llvm::none_of(usesThroughViews(buffer), [](OpOperand *use) {
           auto routine = dyn_cast<RoutineOp>(use->getOwner());
           return (routine && routine.getCallee() == "_setjmp") ||
                  use->getOwner()->hasAttr(marks::collected) ||
                  (isa<memref::StoreOp>(use->getOwner()) && use->getOperandNumber() == 0);
         });
}

SmallVector<Value> sourcesOf(Value buffer) {
  Operation *definition = buffer.getDefiningOp();
  if (isView(definition))
    return {definition->getOperand(0)};
  if (isa_and_nonnull<CallOpInterface>(definition))
    return llvm::filter_to_vector(definition->getOperands(), isMemRef);
  return incomingValues(buffer);
}

} // namespace mlirjit
