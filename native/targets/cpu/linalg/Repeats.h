// A model's layers do the same things to other buffers. Each such thing becomes one function.
#pragma once

#include "targets/cpu/linalg/Groups.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlirjit {

/// Replaces the outermost `scf.forall` ops that are alike by calls.
void shareRepeatedLoops(mlir::func::FuncOp function);

/// The same for groups. It returns those that are left to emit, in the new functions or not.
llvm::SmallVector<Group, 0> shareRepeatedGroups(mlir::Block &block, llvm::ArrayRef<Group> groups);

} // namespace mlirjit
