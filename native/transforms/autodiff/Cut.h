#pragma once

#include "analysis/CostModel.h"

#include "mlir/IR/Block.h"
#include "llvm/ADT/SetVector.h"

namespace mlirjit::autodiff {

/// How a value of the forward sweep can be had in the reverse one.
struct Availability {
  enum How { Given, Recomputed, Lost } how;
  /// Of putting it on the tape.
  int weight = cost::tapedScalarWeight;
};
constexpr int neverTaped = 1 << 20;

/// The cheapest values to keep, from which all that are `needed` can be computed again: a minimum
/// cut between those and the lost ones. Of equal cuts, it is the one with the least to recompute.
llvm::SmallVector<mlir::Value> chooseTaped(mlir::Block &block, llvm::ArrayRef<mlir::Value> needed,
                                           llvm::function_ref<Availability(mlir::Value)> classify);

/// The values that `block` itself defines, and that ops in `users` read.
llvm::SmallVector<mlir::Value> valuesUsed(mlir::Block &block, mlir::Block &users);

} // namespace mlirjit::autodiff
