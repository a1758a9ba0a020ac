// Where a function is smooth but one of its ops is not, the rule for that op alone gives a wrong
// slope or a NaN. These are found from the op's neighbours, and marked for the rules to heed.
#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// On an abs: its slope at zero, 1 or -1. On a maximum or a minimum: the operand that wins a tie.
constexpr llvm::StringLiteral side = marks::side;
/// On an abs whose result is used non-linearly: it has no slope at zero, but passes on curvature.
constexpr llvm::StringLiteral curved = marks::curved;
/// On the root of a sum of squares, which has no slope at zero.
constexpr llvm::StringLiteral norm = marks::norm;
/// On an op that levels off, and whose operand or divisor may have overflowed.
constexpr llvm::StringLiteral saturates = marks::saturates;
/// On any op: a derivative of zero stays zero, even beside an infinity or a NaN.
constexpr llvm::StringLiteral strongZero = marks::strongZero;

/// It changes no value that the function computes.
void markCorners(mlir::func::FuncOp function);

/// To follow each derivative. A derivative of that one takes each curved abs from the right.
void passOnCurvature(mlir::Operation *root);

void dropCornerMarks(mlir::Operation *root);

} // namespace mlirjit::autodiff
