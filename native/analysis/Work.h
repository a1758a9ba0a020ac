#pragma once

#include "analysis/CostModel.h"
#include "support/Expr.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlirjit {

/// Emits an estimate of how many simple operations the whole of `loop` takes, from the cost model
/// and the loop bounds. The builder's position must be before the loop.
Expr estimateWork(Builder &builder, mlir::LoopLikeOpInterface loop,
                  int64_t unknownTrips = cost::assumedTripCount);

} // namespace mlirjit
