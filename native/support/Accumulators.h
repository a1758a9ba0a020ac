// The outputs that a linalg op sums into.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlirjit {

/// Whether the body only adds floats or complex numbers to this output, or takes them away, and
/// nothing else depends on what it holds. Its terms can then be summed in any grouping.
bool isSum(mlir::linalg::LinalgOp op, unsigned output);

/// Whether an op sums or multiplies several terms in floats narrower than `wide`.
bool accumulatesNarrowly(mlir::linalg::LinalgOp op, mlir::FloatType wide);

/// Has such an op accumulate in buffers of `wide`, and round once. Its outputs must not overlap its
/// inputs. Returns the op that takes its place.
mlir::linalg::GenericOp widenAccumulators(mlir::linalg::LinalgOp op, mlir::FloatType wide);

} // namespace mlirjit
