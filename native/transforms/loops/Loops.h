#pragma once

#include "support/Cpu.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Turns linalg ops on memrefs, and strided copies, into scf loops. With `optimize`, the loops are
/// ordered for the cache, tiled if they are a contraction, and parallel where they can be; an op
/// whose operands turn out to overlap runs in the order written instead.
mlir::LogicalResult lowerLinalgToLoops(mlir::ModuleOp module, const Cpu &cpu, bool optimize);

} // namespace mlirjit
