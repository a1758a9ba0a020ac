#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Fuses elementwise linalg ops on tensors into their consumers, where that repeats no real work.
void fuseElementwise(mlir::ModuleOp module);

/// Gives each op an empty or filled tensor of its own to write to. If several shared one, they
/// would share a buffer, which could then neither shrink to a tile nor lie in a padded one.
void separateOutputs(mlir::ModuleOp module);

} // namespace mlirjit
