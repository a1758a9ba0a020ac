// Passes that choose where a network's intermediate tensors lie.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

bool hasConvolutions(mlir::ModuleOp module);
void chooseLayouts(mlir::ModuleOp module);
void transposeFilters(mlir::ModuleOp module);
void tileAttention(mlir::ModuleOp module);
void foldPadding(mlir::ModuleOp module);

} // namespace mlirjit
