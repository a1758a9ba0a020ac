// Predicates for the IR on which several of upstream's folds and patterns go wrong.
#pragma once

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Operation.h"

namespace mlirjit {

/// Whether a slice or a subview drops some axes of size one and keeps others. Upstream then drops
/// the leftmost, whatever the op's type says.
bool hasAmbiguousAxes(mlir::Operation *slice);

/// Whether a transfer on a tensor has a mask or a permutation, or follows one that has. Upstream's
/// store-to-load forwarding and dead-store removal ignore both.
bool isPartialTransfer(mlir::Operation *transfer);

/// Whether the innermost stride of `base` may be other than one.
bool mayBeStrided(mlir::Value base);

/// Whether a map multiplies two variables or divides by one, which the simplifier gets wrong.
bool isSemiAffine(mlir::AffineMap map);

} // namespace mlirjit
