// The names of our attributes and ops. dialect/Attributes.td and dialect/Dialect.td describe them.
#pragma once

#include "dialect/Dialect.h"

namespace mlirjit {

struct marks : MlirjitDialect::Marks {
  static constexpr llvm::StringLiteral indexOp = WrapIndexOp::getOperationName(),
                                       warnOp = WarnOp::getOperationName(),
                                       placeOp = PlaceOp::getOperationName(),
                                       constantOp = StopGradientOp::getOperationName(),
                                       slopeOp = SlopeOp::getOperationName();

  // Attributes of functions in LLVM IR, as `task` also is. Saved bitcode holds them.

  /// The function is an mlirjit_entry.
  static constexpr llvm::StringLiteral entry = "mlirjit.entry";
  /// The source position at which to report a stack overflow, as in an mlirjit_site.
  static constexpr llvm::StringLiteral position = "mlirjit.position";
};

/// Gives `op` the unit attribute `mark`, and returns it.
template <typename Op> Op marked(Op op, llvm::StringRef mark) {
  op->setAttr(mark, mlir::UnitAttr::get(op->getContext()));
  return op;
}

/// Keeps a loop from being unrolled or vectorised, and returns it.
template <typename Op> Op leftAsWritten(Op loop) {
  return marked(marked(loop, marks::rolled), marks::scalar);
}

} // namespace mlirjit
