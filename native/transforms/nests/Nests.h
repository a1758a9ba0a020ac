// Transforms of the loop nests that the frontend writes.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Keeps a loop from `prange` parallel only if its iterations update disjoint memory. Where that
/// cannot be proved, it adds a run-time test or makes the loop sequential.
void orderUpdates(mlir::ModuleOp module);

/// Loop versioning: tests before a loop that its affine indices are in bounds, and if so runs a
/// copy without their `mlirjit.index` ops. Otherwise the original runs, and faults where Python
/// would.
void versionLoops(mlir::ModuleOp module);

/// Simplifies the branches in loops, and turns the small ones that hold overflow checks into
/// selects.
void flattenBranches(mlir::ModuleOp module);

} // namespace mlirjit
