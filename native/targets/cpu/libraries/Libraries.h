// The ops whose work a library does: NumPy for sorts and FFTs, and LAPACK for factorisations.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Lowers the ops of dialect/ArrayOps.td to loops and `mlirjit.routine`s. Without `inPython`, the
/// loader finds no library: each op that has inline code uses it at every size, and LAPACK's
/// functions go by their Fortran names, for a linker to find.
void lowerArrayOps(mlir::ModuleOp module, bool inPython);

/// Lowers `mlirjit.routine` to a call. It runs once the buffers have their places, since it turns
/// them into addresses.
mlir::LogicalResult callRoutines(mlir::ModuleOp module);

} // namespace mlirjit
