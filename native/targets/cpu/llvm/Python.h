// What the frontend writes where upstream's ops cannot say what Python means. Saved executables and
// pickles hold such text, so these names and meanings stay as they are.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// `"mlirjit.require"(%holds, %details...) {status, message}` faults unless the i1 holds. Of more
/// than two i64 details, the fault carries the address.
void lowerRequirements(mlir::ModuleOp module);

/// Whether it is that, `marks::indexOp`, `marks::warnOp` or an op for a rule, and well formed.
bool isPythonOp(mlir::Operation *op);

/// Gives a loop a version with neither step for the indices that move steadily, and a test ahead
/// of it. The loop as written runs if that fails, so a fault comes just where Python's would.
void versionLoops(mlir::ModuleOp module);

/// With `atExits`, each `marks::warnOp` only sets a flag, which does not keep its loop from being
/// vectorised, and the function warns as it returns. Each thread must be in a function of its own.
void lowerWarnings(mlir::ModuleOp module, bool atExits);

/// Expands what is left of `mlirjit.index`, and makes a signed overflow a fault in each addi, subi
/// and muli that is marked `mlirjit.exact`.
void lowerIndicesAndOverflows(mlir::ModuleOp module);

} // namespace mlirjit
