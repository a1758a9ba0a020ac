// The derivative of each op that works element by element. Both modes read this one table.
#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// How a result changes with one operand.
struct Partial {
  /// Null for one.
  mlir::Value factor = nullptr;
  /// Where this i1 is false, the operand has no part in the result. Null if it always has.
  mlir::Value gate = nullptr;

  /// A second factor, where the product of the two could underflow though the derivative does not.
  /// It is the nearer of them to the operand.
  mlir::Value inner = nullptr;
  /// Where this i1 is true, the derivative is zero, but its own derivatives are not.
  mlir::Value isFlat = nullptr;
  /// Whether a derivative of zero stays zero, even if the factor is not finite.
  bool keepsZero = false;

  /// Leaves the gate aside.
  Expr times(Builder &builder, mlir::Value derivative, bool isReverse) const;
};

/// Whether its slope may be infinite where its operands are finite.
bool mayBeSteep(mlir::Operation *op);
bool hasRule(mlir::Operation *op);
Partial partialOf(Builder &builder, mlir::Operation *op, unsigned operand);

/// For a call of a function that the user has given a rule: one for each operand.
llvm::SmallVector<Partial> partialsOf(Builder &builder, mlir::func::CallOp call);
mlir::func::FuncOp userRuleFor(mlir::func::CallOp call);

/// Whether it only moves lanes of vectors about.
bool movesLanes(mlir::Operation *op);

/// An i1 of the shape of `like`.
mlir::Value spread(Builder &builder, mlir::Value condition, mlir::Value like);

} // namespace mlirjit::autodiff
