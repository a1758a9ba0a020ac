#pragma once

#include "mlir/IR/DialectRegistry.h"

namespace mlirjit {

/// `stablehlo`, `chlo`, and what JAX writes of `sdy`.
void registerStablehloDialects(mlir::DialectRegistry &registry);

} // namespace mlirjit
