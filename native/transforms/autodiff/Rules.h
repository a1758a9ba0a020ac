// The derivative of each elementwise op. Both modes read this one table.
#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// The partial derivative of a result by one operand.
struct Partial {
  /// The derivative, where null stands for 1.
  mlir::Value factor = nullptr;
  /// Where this i1 is false, the operand has no part in the result. Null if it always has.
  mlir::Value gate = nullptr;

  /// A second factor, for when the product of the two could underflow though the whole chain does
  /// not. In the chain, it is the one nearer to the operand.
  mlir::Value inner = nullptr;
  /// Where this i1 is true, the derivative is zero, but its own derivatives are not.
  mlir::Value isFlat = nullptr;
  /// Whether a derivative of zero stays zero, even if the factor is not finite.
  bool keepsZero = false;
  /// Where this i1 is true, it does not after all.
  mlir::Value exceptWhere = nullptr;
  /// Whether a factor of zero gives zero, even if the adjoint is not finite.
  bool stopsInfinity = false;

  /// Multiplies a tangent or an adjoint by the factors. The caller applies the gate.
  Expr times(Builder &builder, mlir::Value derivative, bool isReverse) const;
};

/// Whether its slope may be infinite where its operands are finite.
bool mayHaveInfiniteSlope(mlir::Operation *op);
bool hasRule(mlir::Operation *op);
Partial partialOf(Builder &builder, mlir::Operation *op, unsigned operand);

/// For a call of a function that the user has given a rule: one for each operand.
llvm::SmallVector<Partial> partialsOf(Builder &builder, mlir::func::CallOp call);
mlir::func::FuncOp userRuleFor(mlir::func::CallOp call);

/// Whether it only rearranges the lanes of vectors.
bool movesLanes(mlir::Operation *op);

/// Broadcasts an i1 to the shape of `like`.
mlir::Value broadcastLike(Builder &builder, mlir::Value condition, mlir::Value like);

} // namespace mlirjit::autodiff
