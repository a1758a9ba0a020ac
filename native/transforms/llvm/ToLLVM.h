#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Turns our marks on loops into annotations that survive the lowering to LLVM.
void annotateLoops(mlir::ModuleOp module);

/// Converts what is left after scf is gone. An op that stays is an error that names it.
mlir::LogicalResult convertToLLVM(mlir::ModuleOp module);

} // namespace mlirjit
