// A block's reverse is first emitted with direct uses of the forward block's values. These
// functions then make that valid: each such value is taped, or recomputed from values that are.
#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// Tapes the given values, and returns them reloaded at the builder, in the reverse block.
using TapeWriter = llvm::function_ref<Values(llvm::ArrayRef<mlir::Value>, Builder &)>;

/// Emits, or looks up, the reverse block's own value for an argument of the forward block. Null if
/// it has none. A loop's induction variable is such an argument.
using ArgumentSource = llvm::function_ref<mlir::Value(mlir::BlockArgument, Builder &)>;

/// Replaces `reverse`'s uses of `forward`'s values.
void restoreValues(mlir::Block &forward, mlir::Block &reverse, TapeWriter keep,
                   ArgumentSource given = nullptr);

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
