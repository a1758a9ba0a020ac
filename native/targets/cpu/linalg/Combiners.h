// A combiner is the associative, commutative op that joins a reduction's accumulator and a term.
#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlirjit {

/// The combiner of each output, or nothing if any has none. It clears their nnan and ninf flags.
std::optional<llvm::SmallVector<mlir::Operation *>> findCombiners(mlir::linalg::LinalgOp op);

mlir::Value combine(Builder &builder, mlir::Operation *combiner, mlir::Value a, mlir::Value b);

/// The combiner's identity element.
mlir::Value identityOf(Builder &builder, mlir::Operation *combiner);

/// Combines the halves of a vector until it has `width` lanes.
mlir::Value foldLanes(Builder &builder, mlir::Operation *combiner, mlir::Value vector,
                      int64_t width);

} // namespace mlirjit
