#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Removes every scf.parallel. With `useThreads`, an outermost one that may be worth it becomes a
/// task function; the rest become scf.for. Reductions give the same bits on any number of threads.
void lowerParallelLoops(mlir::ModuleOp module, bool useThreads);

/// Sends the calls of task functions, by now in the LLVM dialect, through the thread pool.
void launchTasks(mlir::ModuleOp module);

/// Roughly how many simple operations all of `loop` takes, computed at the builder's position.
Expr estimateWork(Builder &builder, mlir::scf::ParallelOp loop);

} // namespace mlirjit
