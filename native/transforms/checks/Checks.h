// Run-time checks. Each one that fails reports a fault at the location of the op it guards.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Sizes, slices, casts and loop steps. This runs before simplification, which takes all of them
/// on trust.
void checkShapes(mlir::ModuleOp module);

/// The same for the tosa ops whose lowering takes the shapes of its operands to agree.
void checkTosaShapes(mlir::ModuleOp module);

/// Only a module in which a constant global can reach a write pays for this.
void checkWritesToConstants(mlir::ModuleOp module);

/// The indices of loads and stores. Where an index moves steadily with its loop, only the first and
/// last iterations are checked, ahead of the loop, which can then be vectorised.
void checkAccesses(mlir::ModuleOp module);

/// Integer division by zero, and of the lowest value by -1.
void checkDivisions(mlir::ModuleOp module);

/// Checks the steps of omp loops, and gives them a static schedule: libomp cannot recover once a
/// fault has taken a thread out of a dynamic one.
void checkOpenMP(mlir::ModuleOp module);

/// Erases each `mlirjit.require` whose condition is the constant true.
void foldChecks(mlir::ModuleOp module);

} // namespace mlirjit
