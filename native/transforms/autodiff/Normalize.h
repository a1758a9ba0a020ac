// Rewrites that leave few enough forms for the two modes to know.
#pragma once

#include "transforms/autodiff/Activity.h"

namespace mlirjit::autodiff {

/// For every op: no blocks but one, no frees, and linalg as generics and fills.
mlir::LogicalResult structure(mlir::func::FuncOp function);

/// Rewrites active ops that have no rule in terms of those that do. Returns whether there were any;
/// the analysis is then out of date.
bool expandActiveOps(mlir::func::FuncOp function, const Activity &activity, bool isReverse);

/// Reports an active op that has no rule.
mlir::LogicalResult requireRules(mlir::func::FuncOp function, const Activity &activity);

/// Takes each global once, at the start, so that a loop's state is all outside it.
void hoistGlobals(mlir::func::FuncOp function);

/// Where a loop or a branch hands on the very memref that it was given, uses that instead.
void dropUnchangedBuffers(mlir::func::FuncOp function);

/// Gives a loop that passes arrays from one iteration to the next fixed buffers to copy them to,
/// where nothing can tell. Their shadows then need not be kept. Returns whether it changed one.
/// A loop that only swaps its arrays is quicker as it is, but cannot be checkpointed.
bool fixCarriedBuffers(mlir::func::FuncOp function, const Activity &activity, bool evenSwaps);

/// Makes each active while loop test only its arguments, and count its iterations in the first.
void countIterations(mlir::func::FuncOp function, const Activity &activity);

/// Cuts each outermost active loop into as many runs as each has iterations.
mlir::LogicalResult placeCheckpoints(mlir::func::FuncOp function, const Activity &activity);

} // namespace mlirjit::autodiff
