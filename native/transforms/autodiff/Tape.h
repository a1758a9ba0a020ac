// The reverse of a block is first written as if it could see the forward block's values. These
// make that true: each is kept on a tape, or computed again from what is.
#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// On a load: what it read may have changed by the time of the reverse sweep. On a linalg op: the
/// same, for each operand.
constexpr llvm::StringLiteral overwritten = marks::overwritten;

/// Takes the values to keep and a builder at the start of the reverse block; gives them back there.
using Keeper = llvm::function_ref<Values(llvm::ArrayRef<mlir::Value>, Builder &)>;

/// For a loop, `index` gives its variable, which is the forward block's first argument.
void restoreValues(mlir::Block &forward, mlir::Block &reverse, Keeper keep,
                   llvm::function_ref<mlir::Value(Builder &)> index = nullptr);

/// For a loop of `trips` iterations: memory for each, which is allocated once, ahead of it.
Values keepByIteration(mlir::Operation *loop, mlir::Value trips, mlir::Value forwardTrip,
                       mlir::Value reverseTrip, llvm::ArrayRef<mlir::Value> values,
                       Builder &reverse);

/// Moves each new shadow's fill to its first use, or folds it into that.
void delayClearing(mlir::Block &reverse);

/// Whether a shadow is first needed in `reverse`, so that it can be made there.
bool isUnusedGoingForward(mlir::Value shadow, mlir::Block &reverse);

} // namespace mlirjit::autodiff
