#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Keeps a loop from `prange` parallel only where its updates are disjoint, by a test if need be.
void orderUpdates(mlir::ModuleOp module);

/// Replaces the loop with scf.for.
void serialize(mlir::scf::ParallelOp loop);

/// Removes every scf.parallel. With `useThreads`, an outermost one that may be worth it becomes a
/// task function; the rest become scf.for. Reductions give the same bits on any number of threads.
void lowerParallelLoops(mlir::ModuleOp module, bool useThreads);

/// Sends the calls of task functions, by now in the LLVM dialect, through the thread pool.
void launchTasks(mlir::ModuleOp module);

} // namespace mlirjit
