#pragma once

#include "support/Cpu.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Turns linalg ops on memrefs, and strided copies, into scf loops. With `optimize`, neighbours are
/// fused, and the loops are tiled for the cache, vectorised, and parallel where that pays; ops
/// whose operands turn out to overlap run in the order written instead.
mlir::LogicalResult lowerLinalgToLoops(mlir::ModuleOp module, const Cpu &cpu, bool optimize,
                                       bool useThreads);

/// Turns the linalg ops and copies that are inside loops, and have only a few elements, into
/// straight-line code.
void unrollSmallOps(mlir::ModuleOp module);

/// Rewrites the unchecked integer divisions in linalg ops as arithmetic that vectorises: a
/// multiplication for a divisor that is the same for all elements, or else a division of floats.
void reduceDivisions(mlir::ModuleOp module);

/// Elides the temporary and the copy of an array assignment or a `materialize_in_destination`,
/// whenever the target does not overlap the inputs at run time.
void forwardCopies(mlir::ModuleOp module);

} // namespace mlirjit
