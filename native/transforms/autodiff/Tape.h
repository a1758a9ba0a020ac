// A block's reverse is first emitted with direct uses of the forward block's values. These
// functions then make that valid: each such value is taped, or recomputed from values that are.
#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// On a load: its memory may be overwritten before the reverse sweep. On a linalg op: an array that
/// says so of each operand.
constexpr llvm::StringLiteral overwritten = marks::overwritten;

/// Tapes the given values, and returns them reloaded at the builder, in the reverse block.
using TapeWriter = llvm::function_ref<Values(llvm::ArrayRef<mlir::Value>, Builder &)>;

/// Replaces `reverse`'s uses of `forward`'s values. For a loop, `index` emits the induction
/// variable, which is the forward block's first argument.
void restoreValues(mlir::Block &forward, mlir::Block &reverse, TapeWriter keep,
                   llvm::function_ref<mlir::Value(Builder &)> index = nullptr);

/// Tapes values in arrays with an element for each of `trips` iterations, allocated before the
/// loop.
Values tapeByIteration(mlir::Operation *loop, mlir::Value trips, mlir::Value forwardTrip,
                       mlir::Value reverseTrip, llvm::ArrayRef<mlir::Value> values,
                       Builder &reverse);

/// Sinks the fill of each new shadow to its first use, or folds it into that use.
void sinkClearing(mlir::Block &reverse);

/// Whether only `reverse` accesses the shadow, so that it can be allocated there.
bool isOnlyUsedInReverse(mlir::Value shadow, mlir::Block &reverse);

} // namespace mlirjit::autodiff
