// Views of stacked matrices, and plain loops for the factorisations of one small matrix.
#pragma once

#include "transforms/arrays/Elements.h"

namespace mlirjit::arrays {

/// The view of `buffer` with its first axes fixed at `position`.
mlir::Value sliceAt(Builder &builder, mlir::Value buffer, mlir::ValueRange position);

/// The view with its last two axes swapped.
mlir::Value transposed(Builder &builder, mlir::Value buffer);

/// Views of the real and of the imaginary parts of a memref of complex numbers.
std::pair<mlir::Value, mlir::Value> partViews(Builder &builder, mlir::Value buffer);

/// A new memref. A size that is a constant is static.
mlir::Value allocate(Builder &builder, mlir::ValueRange sizes, mlir::Type element);

/// A real or complex constant.
mlir::Value scalar(Builder &builder, mlir::Type type, double number);

/// Sets each element of a matrix, with the rows in the inner loop.
void fillMatrix(Builder &builder, mlir::Value matrix,
                llvm::function_ref<mlir::Value(Expr, Expr)> element);
void copyMatrix(Builder &builder, mlir::Value source, mlir::Value destination);

// The rest work in place, and mean what the ops of the same names do.

void emitLu(Builder &builder, mlir::Value factors, mlir::Value pivots);
void emitSolve(Builder &builder, mlir::Value factors, mlir::Value pivots, mlir::Value solution,
               bool isTransposed);
void emitTriangularSolve(Builder &builder, mlir::Value matrix, mlir::Value solution, bool isUpper,
                         bool hasUnitDiagonal);
/// Reads and writes the lower triangle. Returns the status.
mlir::Value emitCholesky(Builder &builder, mlir::Value factor);

} // namespace mlirjit::arrays
