#pragma once

#include "mlir/IR/Value.h"

namespace mlirjit {

/// Whether two values are computed in the same way from the same values. Two loads of one place
/// count, whatever is written between them.
bool areEquivalent(mlir::Value a, mlir::Value b);

/// Also true of the elements that two linalg ops take from one buffer, wherever in it they lie.
bool areEquivalentElements(mlir::Value a, mlir::Value b);

} // namespace mlirjit
