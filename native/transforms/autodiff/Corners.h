// Singular points. A function may be smooth where one of its ops is not, as `sqrt(x * x) ** 2` is
// at zero, and the chain rule then gives a wrong slope or a NaN. These patterns are recognised and
// marked for the rules.
#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// Adds those marks. It changes no value that the function computes.
void markCorners(mlir::func::FuncOp function);

/// Whether it is the root of a plain sum of squares. Any other op with the `norm` mark is a product
/// under the root of a weighted one.
bool isNorm(mlir::Operation *op);

/// Whether it is the square root of a plain or a weighted sum of squares, and may be used
/// non-linearly.
bool isCurvedNorm(mlir::Operation *op);

/// Whether it is a sum of odd powers or of weighted squares: flat where they are all zero, though
/// that need not be its minimum.
bool isSumOfPowers(mlir::Value value);

/// The values that `value` may be a copy of, one step back through memory, control flow or a cast.
/// For a memref, these are its contents. Empty if it is computed, or if some are unknown.
Values originsOf(mlir::Value value);

/// Whether the two are computed alike, from memory that is not written between their loads.
bool areEqual(mlir::Value a, mlir::Value b);

/// Call this after each differentiation, so that the next takes each curved abs from the right.
/// Forward mode calls it beforehand too, if there is a next.
void chooseSideOfCurvedAbs(mlir::Operation *root);

void dropCornerMarks(mlir::Operation *root);

} // namespace mlirjit::autodiff
