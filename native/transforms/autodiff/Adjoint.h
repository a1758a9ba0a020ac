#pragma once

#include "transforms/autodiff/Rules.h"

#include "llvm/ADT/MapVector.h"

namespace mlirjit::autodiff {

/// The derivative of the result by some value, and whether it is live: whether the branches that
/// were taken lead from that value to the result. If it is not live, `raw` is garbage, perhaps a
/// NaN.
struct Adjoint {
  mlir::Value raw;
  /// An i1 of the same shape; null for true.
  mlir::Value isLive = nullptr;
  /// Whether `raw` is zero where it is not live.
  bool isClean = false;
  /// The encoded form, if it was loaded from a shadow.
  mlir::Value stored = nullptr;

  /// A shadow encodes an adjoint that is not live as `noAdjoint`.
  static Adjoint fromStored(Builder &builder, mlir::Value value);
  mlir::Value toStored(Builder &builder) const;
  static Adjoint none(Builder &builder, mlir::Type type);

  Expr cleaned(Builder &builder) const;
  Expr liveness(Builder &builder) const;
  Adjoint plus(Builder &builder, const Adjoint &other) const;
  /// The chain rule: this adjoint's contribution to an operand of the given type.
  Adjoint through(Builder &builder, const Partial &partial, mlir::Type operand) const;
};

/// The adjoints of the values that one block uses, as far as the reverse sweep has come.
class Adjoints {
public:
  std::optional<Adjoint> of(mlir::Value value) const;
  Adjoint orNone(Builder &builder, mlir::Value value) const;
  void add(Builder &builder, mlir::Value value, const Adjoint &term);

private:
  llvm::DenseMap<mlir::Value, Adjoint> known;
};

/// Emits `body` under a test that some element of these real shadows is live. This is for an op
/// that mixes all its elements, and so cannot keep the liveness of each.
void ifAnyIsLive(Builder &builder, mlir::ValueRange shadows, llvm::function_ref<void()> body);

/// An adjoint is passed into or out of a region as two values: the number and its liveness.
void pack(Builder &builder, const Adjoint &adjoint, Values &into);
Adjoint unpack(mlir::ValueRange all, size_t position);

} // namespace mlirjit::autodiff
