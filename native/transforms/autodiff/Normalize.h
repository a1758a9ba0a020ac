// Normalisation: rewrites that reduce a function to the ops that have derivative rules.
#pragma once

#include "transforms/autodiff/Activity.h"

namespace mlirjit::autodiff {

/// Lifts control flow to scf, drops deallocations, and turns linalg ops into generics and fills.
mlir::LogicalResult structure(mlir::func::FuncOp function);

/// Rewrites active ops that have no rule in terms of those that do. Returns whether there were any;
/// the analysis is then out of date.
bool expandActiveOps(mlir::func::FuncOp function, const Activity &activity, bool isReverse);

/// Rewrites active accesses and arithmetic of complex numbers as those of their parts. Returns
/// whether there were any.
bool splitActiveComplex(mlir::func::FuncOp function, const Activity &activity);

/// Replaces a `vector.mask`, a scatter, an expanding load or a compressing store. False if it
/// cannot.
bool expandMaskedOp(mlir::Operation *op);

/// Reports an active op that has no rule.
mlir::LogicalResult requireRules(mlir::func::FuncOp function, const Activity &activity,
                                 bool isReverse);

/// Hoists and merges the `memref.get_global` ops, so that all of a loop's state is defined outside
/// it.
void hoistGlobals(mlir::func::FuncOp function);

/// Where a loop or a branch yields the same memref on every path, uses that memref directly.
void dropUnchangedBuffers(mlir::func::FuncOp function);

/// Replaces a loop's carried arrays by fixed buffers that each iteration copies into, where that
/// cannot be observed. Their shadows then need no tape. Returns whether it changed a loop. One that
/// only swaps its arrays is faster as it is, so that takes `evenSwaps`, which checkpoints need.
bool pinCarriedBuffers(mlir::func::FuncOp function, const Activity &activity, bool evenSwaps);

/// Where a loop keeps one of the values that it computes, makes the loop inactive, and computes
/// that value again after it. Returns whether it changed a loop.
bool recomputeWinners(mlir::func::FuncOp function, const Activity &activity);

/// Has an elementwise op write straight to where its result is copied. Returns whether any did.
bool avoidCopies(mlir::func::FuncOp function, const Activity &activity);

/// Makes each active while loop test only its arguments, and count its iterations in the first.
void countIterations(mlir::func::FuncOp function, const Activity &activity);

/// Splits each outermost active loop of n iterations into about sqrt(n) checkpointed segments.
mlir::LogicalResult placeCheckpoints(mlir::func::FuncOp function, const Activity &activity);

} // namespace mlirjit::autodiff
