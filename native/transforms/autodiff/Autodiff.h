// Derivatives, asked for in Enzyme's dialect. docs/architecture.md says how they are made.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Turns each request for a derivative into a call of a stub with the same memory effects, so that
/// the passes before `defineDerivatives` need not know Enzyme's ops.
mlir::LogicalResult declareDerivatives(mlir::ModuleOp module);
bool hasDeclaredDerivatives(mlir::ModuleOp module);

/// Replaces each stub's body by the derivative. The module must be bufferized.
mlir::LogicalResult defineDerivatives(mlir::ModuleOp module);

/// The external functions that `defineDerivatives` took for libm's. The loader must see to that.
std::vector<std::string> differentiatedLibmFunctions(mlir::ModuleOp module);

/// Lowers Enzyme's Cache and Gradient types, and the ops on them, to memrefs.
mlir::LogicalResult convertEnzymeToMemRef(mlir::ModuleOp module);

} // namespace mlirjit
