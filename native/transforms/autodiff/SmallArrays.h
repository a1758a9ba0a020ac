// Scalar replacement of small arrays. It runs before differentiation, so that their elements need
// no shadows, and only those that the reverse sweep uses go on the tape.
#pragma once

#include "transforms/autodiff/Buffers.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlirjit::autodiff {

/// `isEntry` says that no other argument writes to the memory of one that is only read.
void scalarizeSmallArrays(mlir::func::FuncOp function, bool isEntry);

/// Whether the memref is dense, and has a few numbers whose count is fixed.
bool isSmallArray(mlir::Value buffer);

/// Where loops and branches pass on small arrays that no longer change, has them copy the elements
/// between buffers of their own instead.
void passSmallArraysByValue(mlir::func::FuncOp function, bool isEntry);

/// Whether the op only reads through this operand, and keeps nothing of it.
bool onlyReads(mlir::OpOperand &use);

} // namespace mlirjit::autodiff
