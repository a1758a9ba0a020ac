// Loops over data, whose iterations meet only in sums. Their reverse needs no tape: it runs each
// iteration again beside its adjoint, in any order, and so on threads and vectors.
#pragma once

#include "transforms/autodiff/Activity.h"

namespace mlirjit::autodiff {

/// Whether the loop is such a map, and is better run again than taped.
bool isWorthRerunning(mlir::scf::ForOp loop, const Activity &activity);

/// Removes from a map's body what its first run has done for good: its checks, and its stores to
/// memory from outside.
void stripForRerun(mlir::scf::ForOp loop);

/// The statement that writes every element of the buffer before anything else uses it, or null.
mlir::Operation *firstFillingOf(mlir::memref::AllocOp buffer);

/// Moves a work array into the loop whose iterations each fill all of it before they read any.
void sinkWorkArrays(mlir::func::FuncOp function);

/// Where a nest reads all of an array many times, and that changes later, has it read a copy. The
/// tape then holds the copy, and not each element that was read.
bool copyRereadArrays(mlir::func::FuncOp function, const Activity &activity);

} // namespace mlirjit::autodiff
