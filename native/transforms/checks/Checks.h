// Passes that insert run-time checks. A check is an `mlirjit.require` at the location of the op
// that it guards. Ops that are marked `mlirjit.safe` are skipped.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Checks sizes, slices, casts and loop steps. It must run before canonicalisation, which assumes
/// that they are valid.
void checkShapes(mlir::ModuleOp module);

/// The part of `checkShapes` for an op of dialect/ArrayOps.td.
void checkArrayOp(mlir::Operation *op);

/// Checks the shapes that the lowering of tosa assumes to agree.
void checkTosaShapes(mlir::ModuleOp module);

/// Checks that no write goes to a constant global. It adds nothing unless such a global can reach a
/// write.
void checkWritesToConstants(mlir::ModuleOp module);

/// Checks the indices of loads and stores. For an index that is monotonic in a loop, it checks only
/// the first and last iterations, before the loop, which can then be vectorised.
void checkAccesses(mlir::ModuleOp module);

/// Checks for integer division by zero, and of the lowest value by -1.
void checkDivisions(mlir::ModuleOp module);

/// Checks the steps of omp loops, and gives them a static schedule: libomp cannot recover once a
/// fault has taken a thread out of a dynamic one.
void checkOpenMP(mlir::ModuleOp module);

/// Erases each `mlirjit.require` whose condition is the constant true.
void foldChecks(mlir::ModuleOp module);

/// Faults where `ub.unreachable` is reached.
void checkUnreachable(mlir::ModuleOp module);

} // namespace mlirjit
