#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Lowers every scf.parallel. With `useThreads`, an outermost one that may have enough work is
/// outlined as a task function, and the rest become scf.for. A reduction gives the same bits on any
/// number of threads.
void lowerParallelLoops(mlir::ModuleOp module, bool useThreads);

/// Turns each call of a task function, by now in the LLVM dialect, into a launch on the thread
/// pool.
void launchTasks(mlir::ModuleOp module);

} // namespace mlirjit
