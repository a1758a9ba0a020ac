#pragma once

#include "analysis/CostModel.h"

#include "mlir/IR/Block.h"
#include "llvm/ADT/SetVector.h"

namespace mlirjit::autodiff {

/// How the reverse sweep can get a value of the forward sweep: it has it already, it can recompute
/// it from its operands, or it cannot without a tape.
struct Availability {
  enum How { Given, Recomputed, Lost } how;
  /// The cost of putting it on the tape.
  int weight = cost::tapedScalarWeight;
};
constexpr int neverTaped = 1 << 20;

/// Chooses the cheapest set of values to tape, from which all that are `needed` can be recomputed.
/// That is a minimum cut between those and the lost ones. Of equal cuts, it recomputes the least.
llvm::SmallVector<mlir::Value> chooseTaped(mlir::Block &block, llvm::ArrayRef<mlir::Value> needed,
                                           llvm::function_ref<Availability(mlir::Value)> classify);

/// The values that `block` itself defines, and that ops in `users` read.
llvm::SmallVector<mlir::Value> valuesUsed(mlir::Block &block, mlir::Block &users);

} // namespace mlirjit::autodiff
