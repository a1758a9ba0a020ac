// Upstream's gpu dialect, on the CPU. docs/architecture.md says how barriers are compiled away.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Leaves one form of kernel: a gpu.launch with no attributions, tokens or memory spaces. A
/// gpu.func kernel becomes a function that launches it, and gpu's host ops become memref's.
mlir::LogicalResult importKernels(mlir::ModuleOp module);

/// Turns each gpu.launch into a parallel loop over blocks, with a loop over the threads for each
/// stretch between barriers.
mlir::LogicalResult lowerKernels(mlir::ModuleOp module, bool checksRaces);

/// Makes it a fault for a thread to wait long, in a loop, for another thread's write.
void limitSpins(mlir::Operation *launch);

/// Has each fault in those loops name its block and thread. It comes after every check.
void placeFaults(mlir::ModuleOp module);

} // namespace mlirjit
