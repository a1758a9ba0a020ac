// Static dependence tests: whether two iterations of a loop may touch one element.
#pragma once

#include "analysis/Subscripts.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlirjit {

/// Whether no two iterations of `loop` touch one element of `buffer` through `accesses`. Those are
/// the ops in the loop that use it: loads, stores and views. Other memrefs that may alias `buffer`,
/// and strides that make it overlap itself, are the caller's concern.
bool iterationsAreDisjoint(mlir::LoopLikeOpInterface loop, mlir::Value buffer,
                           llvm::ArrayRef<mlir::Operation *> accesses);

/// The same for one loop of a linalg op and one indexing map: some subscript is that loop's index.
bool iterationsAreDisjoint(mlir::AffineMap map, unsigned loop);

/// Whether each iteration of a linalg op's loop writes different elements of every output. The
/// op's iterator types are not trusted, since upstream does not verify them.
bool isParallelLoop(mlir::linalg::LinalgOp op, unsigned loop);

/// Whether all of its loops are parallel.
bool isElementwise(mlir::linalg::LinalgOp op);

} // namespace mlirjit
