#pragma once

#include "support/Cpu.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Vectorises a kernel across its threads, and places the checks that the vector code needs.
void vectorizeThreads(mlir::ModuleOp module, const Cpu &cpu, bool checks);

} // namespace mlirjit
