// Scalars that may be complex.
#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/Complex/IR/Complex.h"

namespace mlirjit {

inline bool isComplexNumber(mlir::Value value) {
  return llvm::isa<mlir::ComplexType>(value.getType());
}

/// Whether an operand or a result of `op` is a complex number.
inline bool touchesComplex(mlir::Operation *op) {
  return llvm::any_of(op->getOperands(), isComplexNumber) ||
         llvm::any_of(op->getResults(), isComplexNumber);
}

/// The real and the imaginary part of a complex number. Any other value is its own one part.
inline Values numberParts(Builder &builder, mlir::Value value) {
  if (!isComplexNumber(value))
    return {value};
  return {mlir::complex::ReOp::create(builder, value), mlir::complex::ImOp::create(builder, value)};
}

} // namespace mlirjit
