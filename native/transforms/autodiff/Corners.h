// Singular points. A function may be smooth where one of its ops is not, as `sqrt(x * x) ** 2` is
// at zero, and the chain rule then gives a wrong slope or a NaN. These patterns are recognised and
// marked for the rules.
#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// On an abs: its slope at zero, 1 or -1. On a maximum or a minimum: the operand that wins a tie.
constexpr llvm::StringLiteral side = marks::side;
/// On an abs that is used non-linearly: its slope at zero is 0, but second derivatives pass
/// through.
constexpr llvm::StringLiteral curved = marks::curved;
/// On the root of a sum of squares, which has no slope at zero.
constexpr llvm::StringLiteral norm = marks::norm;
/// On a saturating op, such as tanh or a division, whose operand or divisor may have overflowed.
constexpr llvm::StringLiteral saturates = marks::saturates;
/// On any op: a derivative of zero stays zero, even beside an infinity or a NaN.
constexpr llvm::StringLiteral strongZero = marks::strongZero;

/// Adds those marks. It changes no value that the function computes.
void markCorners(mlir::func::FuncOp function);

/// Call this after each differentiation, so that the next takes each curved abs from the right.
void chooseSideOfCurvedAbs(mlir::Operation *root);

void dropCornerMarks(mlir::Operation *root);

} // namespace mlirjit::autodiff
