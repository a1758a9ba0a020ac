// Lowers the checks and warnings of our dialect to branches and calls of the runtime.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Lowers each `mlirjit.index` to arithmetic and an `mlirjit.require`, and adds an overflow check
/// to each op that is marked `mlirjit.exact`.
void lowerIndicesAndOverflows(mlir::ModuleOp module);

/// Lowers each `mlirjit.warn`. With `deferred`, it only sets a flag, so that its loop can still be
/// vectorised, and the function warns when it returns. Parallel loops must then be outlined
/// already.
void lowerWarnings(mlir::ModuleOp module, bool deferred);

/// Lowers each `mlirjit.require` to a conditional call of mlirjit_fault.
void lowerRequirements(mlir::ModuleOp module);

/// Does the same for `cf.assert`, and for one that the user's passes have lowered to `abort`.
void lowerAsserts(mlir::ModuleOp module);

} // namespace mlirjit
