#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Fuses elementwise linalg ops on tensors into their consumers, where that repeats no real work.
void fuseElementwise(mlir::ModuleOp module);

} // namespace mlirjit
