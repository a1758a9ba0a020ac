// Loop-invariant integers, such as sizes, that are computed inside their loop.
#pragma once

#include "mlir/IR/Operation.h"

namespace mlirjit {

/// Whether `value` is defined outside `loop`, or computed from such values by arithmetic that is
/// safe to speculate.
bool isInvariant(mlir::Value value, mlir::Operation *loop);

/// Computes an invariant value again just before `loop`. Null if it is not invariant.
mlir::Value cloneBeforeLoop(mlir::Value value, mlir::Operation *loop);

} // namespace mlirjit
