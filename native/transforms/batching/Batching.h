// Batching: several iterations of a loop run together, as a further axis of each op in it.
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Batches the loops whose iterations are independent, where that pays. What is the same in every
/// iteration then runs once for each batch.
///
/// A loop around a product with a shared matrix gets long batches, so that a matrix-vector product
/// becomes a matrix product. A loop over the directions of a derivative gets one vector's lanes.
/// Any loop that has an op with no batched form is left as it is.
void batchLoops(mlir::ModuleOp module, unsigned vectorBits);

} // namespace mlirjit
