// Finds and widens the accumulators of linalg reductions.
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlirjit {

/// Whether this output is a sum: the body only adds or subtracts float or complex terms, and
/// nothing else reads the partial sum. The terms may then be reassociated.
bool isSum(mlir::linalg::LinalgOp op, unsigned output);

/// Whether an op sums or multiplies several terms in floats narrower than `wide`.
bool accumulatesNarrowly(mlir::linalg::LinalgOp op, mlir::FloatType wide);

/// Makes such an op accumulate in buffers of `wide`, and round once. Its outputs must not overlap
/// its inputs. Returns the replacement op.
mlir::linalg::GenericOp widenAccumulators(mlir::linalg::LinalgOp op, mlir::FloatType wide);

} // namespace mlirjit
