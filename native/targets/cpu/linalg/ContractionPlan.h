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
  /// Vectors run along the loop `n`. The loop `k` is the long reduction, which is blocked into
  /// passes.
  unsigned n, k;
  /// The parallel loops that only A has, the other reductions, and the other parallel loops.
  Loops rows, window, outer;
};

/// Nothing unless the op is a contraction that is large enough for the register-tiled kernel.
std::optional<Plan> makePlan(const Nest &nest);
bool isContraction(mlir::linalg::LinalgOp op);

} // namespace mlirjit
