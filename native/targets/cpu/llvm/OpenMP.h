#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Rewrites the omp constructs that upstream leaves to Flang's passes, or translates wrongly, as
/// ones that it translates.
void rewriteOpenMPOps(mlir::ModuleOp module);

} // namespace mlirjit
