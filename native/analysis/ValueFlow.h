// How values pass through views and control flow. The alias analyses are built on this.
#pragma once

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace mlirjit {

inline bool isMemRef(mlir::Value value) { return llvm::isa<mlir::BaseMemRefType>(value.getType()); }

/// Whether `value` is defined in one of `op`'s regions, at any depth.
inline bool isDefinedIn(mlir::Value value, mlir::Operation *op) {
  return op->isAncestor(value.getParentBlock()->getParentOp());
}

bool isFunctionArgument(mlir::Value value);

/// Whether the op's first result is a view of its first operand. `op` may be null.
bool isView(mlir::Operation *op);

/// Strips every view from a memref.
mlir::Value underlyingBuffer(mlir::Value buffer);

/// Whether nothing can read the buffer after a fault: this function allocates it, and neither a
/// handler nor a container has it.
bool isLostOnFault(mlir::Value buffer);

/// The uses of a memref and of all its views, except those that only make another view.
llvm::SmallVector<mlir::OpOperand *> usesThroughViews(mlir::Value buffer);

/// Visits each operand that a branch or a loop forwards to a block argument or a result. That
/// includes the operands of the terminators in `op`'s regions. The order is not defined.
void forEachForwardedValue(mlir::Operation *op,
                           llvm::function_ref<void(mlir::Value from, mlir::Value to)> visit);

/// The values that a select, a branch or a loop may forward to `value`.
llvm::SmallVector<mlir::Value> incomingValues(mlir::Value value);

/// The memrefs that `buffer` is a view of, or may be equal to, one step back. Empty for an
/// allocation or a function's argument.
llvm::SmallVector<mlir::Value> sourcesOf(mlir::Value buffer);

} // namespace mlirjit
