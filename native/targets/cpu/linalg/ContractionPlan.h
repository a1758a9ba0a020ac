// Recognising C[m, n] += A[m, k] * B[k, n], with any further loops and any linear maps, so that
// batched and transposed products and convolutions all fit.
#pragma once

#include "targets/cpu/linalg/Nest.h"

namespace mlirjit {

/// One side of the product: an operand, perhaps converted to the accumulator's type.
struct Factor {
  unsigned operand;
  mlir::Operation *conversion;
};

struct Plan {
  Factor a, b;
  unsigned c;
  /// Vectors run along `n`. `k` is a long reduction, which is cut into passes.
  unsigned n, k;
  Loops rows, window, outer;
};

/// Nothing unless the op multiplies matrices, in whatever guise, and is large enough for a kernel.
std::optional<Plan> makePlan(const Nest &nest);
bool isContraction(mlir::linalg::LinalgOp op);

} // namespace mlirjit
