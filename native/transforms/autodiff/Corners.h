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

/// Call this after each differentiation, so that the next takes each curved abs from the right.
void chooseSideOfCurvedAbs(mlir::Operation *root);

void dropCornerMarks(mlir::Operation *root);

} // namespace mlirjit::autodiff
