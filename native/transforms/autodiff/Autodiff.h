// Derivatives, asked for in Enzyme's dialect. docs/architecture.md says how they are made.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Turns each op that asks for a derivative into a call of a function that has the effects on
/// memory that the derivative will have. So the passes in between need not know such ops.
mlir::LogicalResult declareDerivatives(mlir::ModuleOp module);
bool hasDeclaredDerivatives(mlir::ModuleOp module);

/// Gives those functions their bodies. The module must have no tensors left.
mlir::LogicalResult defineDerivatives(mlir::ModuleOp module);

/// Lowers caches and gradients, and the ops on them.
mlir::LogicalResult convertEnzymeToMemRef(mlir::ModuleOp module);

} // namespace mlirjit
