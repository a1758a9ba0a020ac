#pragma once

#include "support/Cpu.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Turns linalg ops on memrefs, and strided copies, into scf loops. With `optimize`, neighbours are
/// fused, and the loops are tiled for the cache, vectorised, and parallel where that pays; ops
/// whose operands turn out to overlap run in the order written instead.
mlir::LogicalResult lowerLinalgToLoops(mlir::ModuleOp module, const Cpu &cpu, bool optimize,
                                       bool useThreads);

/// Lets an op that the frontend has given a temporary write to the copy's target, whenever that
/// turns out not to overlap what it reads.
void forwardCopies(mlir::ModuleOp module);

/// Vectorises the hand-written loops that hold other loops and run along memory. Every element sees
/// the same operations in the same order. Checks must have been placed, since it adds none.
void vectorizeOuterLoops(mlir::ModuleOp module, const Cpu &cpu);

/// Makes the threads of a kernel the lanes of vectors. It places the checks that those need.
void vectorizeThreads(mlir::ModuleOp module, const Cpu &cpu, bool checks);

} // namespace mlirjit
