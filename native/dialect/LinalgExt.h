#pragma once

#include "mlir/IR/DialectRegistry.h"

namespace mlirjit {

/// torch-mlir's `tm_tensor`, and IREE's `iree_linalg_ext` and `util`.
void registerLinalgExtDialects(mlir::DialectRegistry &registry);

} // namespace mlirjit
