#include "analysis/Invariance.h"

#include "analysis/ValueFlow.h"
#include "support/Marks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {

static bool isInvariant(Value value, Operation *loop, int &budget) {
  if (!isDefinedIn(value, loop))
    return true;
  Operation *op = value.getDefiningOp();
  // Upstream calls these divisions pure, though a zero divisor traps. Unlike `mayTrapThoughPure`,
  // this refuses them even with a constant divisor.
  return op && --budget > 0 &&
         (isa<memref::DimOp>(op) ||
          (op->getName().getDialectNamespace() == "arith" && isPure(op) &&
           !isa<arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp>(op))) &&
         llvm::all_of(op->getOperands(), [&](Value v) { return isInvariant(v, loop, budget); });
}

static Value cloneSlice(Value value, Operation *loop, IRMapping &mapping) {
  if (isDefinedIn(value, loop) && !mapping.contains(value)) {
    for (Value operand : value.getDefiningOp()->getOperands())
      cloneSlice(operand, loop, mapping);
    // The loop may never run, so the copy must not check for overflow.
    OpBuilder(loop).clone(*value.getDefiningOp(), mapping)->removeAttr(marks::exact);
  }
  return mapping.lookupOrDefault(value);
}

bool isInvariant(Value value, Operation *loop) {
  int budget = 400;
  return isInvariant(value, loop, budget);
}

Value cloneBeforeLoop(Value value, Operation *loop) {
  IRMapping mapping;
  return isInvariant(value, loop) ? cloneSlice(value, loop, mapping) : nullptr;
}

} // namespace mlirjit
