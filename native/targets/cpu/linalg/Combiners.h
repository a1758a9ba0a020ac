// The ops of a reduction that join two values, where the order of its terms does not matter.
#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlirjit {

/// One for each output, or nothing if any has none. They lose any promise to be finite.
std::optional<llvm::SmallVector<mlir::Operation *>> findCombiners(mlir::linalg::LinalgOp op);

mlir::Value combine(Builder &builder, mlir::Operation *combiner, mlir::Value a, mlir::Value b);

/// The scalar that changes nothing when it is combined.
mlir::Value neutral(Builder &builder, mlir::Operation *combiner);

/// Joins the halves of a vector until it has `width` lanes.
mlir::Value foldLanes(Builder &builder, mlir::Operation *combiner, mlir::Value vector,
                      int64_t width);

} // namespace mlirjit
