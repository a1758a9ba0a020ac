// Structured control flow, which is scf.if, scf.for and scf.while, and the inlining of blocks.
#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Operation.h"

namespace mlirjit {

/// Whether `op` is one of those three.
bool isIfForOrWhile(mlir::Operation *op);

/// Turns each scf.index_switch into a chain of scf.if. Upstream compares only 32 bits of the index,
/// and lets a write to a tensor result reach whatever the case yielded. LLVM makes a switch again.
void expandSwitches(mlir::Operation *root);

/// Lifts the unstructured control flow under `root` to scf, or reports where it cannot.
mlir::LogicalResult liftBlocks(mlir::Operation *root);

/// Emits a copy of a block on `arguments`, and returns the operands of its terminator.
Values cloneBody(mlir::OpBuilder &builder, mlir::Block &body, mlir::ValueRange arguments);

/// Replaces an op that runs its one block once by that block.
void inlineRegion(mlir::Operation *op);

/// Replaces a call by a copy of the callee's one block.
void inlineCall(mlir::func::CallOp call, mlir::func::FuncOp callee);

} // namespace mlirjit
