// Upstream's gpu dialect, on the CPU. docs/architecture.md says how barriers are compiled away.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Normalises every kernel to a gpu.launch with no attributions, tokens or memory spaces. A
/// gpu.func kernel becomes a function that launches it, and gpu's host ops become memref's.
mlir::LogicalResult importKernels(mlir::ModuleOp module);

/// Turns each gpu.launch into a parallel loop over blocks, with a loop over the threads for each
/// region between barriers.
mlir::LogicalResult lowerKernels(mlir::ModuleOp module, bool checksRaces);

/// Makes a long spin-wait for another thread's write a fault, since it would never end.
void limitSpins(mlir::Operation *launch);

/// Makes each fault in a thread loop report its block and thread. It must run after all checks are
/// in.
void placeFaults(mlir::ModuleOp module);

} // namespace mlirjit
