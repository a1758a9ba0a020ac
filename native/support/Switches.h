#pragma once

#include "mlir/IR/Operation.h"

namespace mlirjit {

/// Turns each scf.index_switch into a chain of scf.if. Upstream compares only 32 bits of the index,
/// and lets a write to a tensor result reach whatever the case yielded. LLVM makes a switch again.
void expandSwitches(mlir::Operation *root);

} // namespace mlirjit
