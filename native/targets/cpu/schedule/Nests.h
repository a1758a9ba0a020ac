// The loop-nest optimiser, for scf loops over memrefs and the slice operations in them.
#pragma once

#include "support/Cpu.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Gives each nest that would gain a second version, which is interchanged, peeled, fused, jammed,
/// vectorised and threaded. A test ahead of it chooses the version, and both give the same bits.
void optimizeNests(mlir::ModuleOp module, const Cpu &cpu, bool useThreads, bool checks);

/// Makes each fault in a function that is marked as an attempt set its flag and return. By now the
/// functions are in the LLVM dialect.
void lowerAttempts(mlir::ModuleOp module);

} // namespace mlirjit
