#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Checks the ops of StableHLO and CHLO, and lowers them to linalg, tensor, scf and our array ops.
mlir::LogicalResult lowerStablehlo(mlir::ModuleOp module);
/// What that takes, by the names that a `Rule` has.
std::vector<std::string> stablehloOps();

} // namespace mlirjit
