#pragma once

#include "mlir/IR/Value.h"

namespace mlirjit {

/// Structural equality, as in value numbering. Two loads of one address are equal even if a store
/// lies between them.
bool areEquivalent(mlir::Value a, mlir::Value b);

/// As `areEquivalent`, but elements that two linalg ops read from one buffer are equal too,
/// whatever their indexing maps.
bool areEquivalentElements(mlir::Value a, mlir::Value b);

} // namespace mlirjit
