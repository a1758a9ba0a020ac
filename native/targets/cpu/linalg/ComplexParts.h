// MLIR has no vectors of complex numbers, so an op on them is vectorised on their parts.
#pragma once

#include "targets/cpu/linalg/Nest.h"

namespace mlirjit {

/// A detached op that computes with the real and imaginary parts of the nest's complex values, for
/// `Nest::inParts`. Null if the nest has none, or if its body cannot be expanded.
mlir::OwningOpRef<mlir::linalg::GenericOp> splitComplexParts(const Nest &nest);

} // namespace mlirjit
