// Prepares the reverse of a loop over data for batching. See autodiff/Maps.h.
#pragma once

#include "transforms/batching/Variance.h"

namespace mlirjit::batching {

/// Makes each addition to memory from outside the loop one op, an `isAccumulation`, and turns the
/// branches that only compute into selects.
void prepareRerun(mlir::scf::ForOp loop);

/// Gives the accesses of each iteration's own row a form that suits vectors.
void arrangeRows(mlir::scf::ForOp loop, const Variance &variance);

} // namespace mlirjit::batching
