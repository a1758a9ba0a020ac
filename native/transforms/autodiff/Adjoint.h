#pragma once

#include "transforms/autodiff/Rules.h"

#include "llvm/ADT/MapVector.h"

namespace mlirjit::autodiff {

/// The derivative of the result by some value, and whether any branch that was taken leads from
/// that value to the result. If none does, `raw` means nothing, and may be a NaN.
struct Adjoint {
  mlir::Value raw;
  /// An i1 of the same shape; null for true.
  mlir::Value isLive = nullptr;
  /// Whether `raw` is zero where it is not live.
  bool isClean = false;
  /// The same in memory's form, if it came from there.
  mlir::Value stored = nullptr;

  /// In memory, what is not live is `absent`.
  static Adjoint fromStored(Builder &builder, mlir::Value value);
  mlir::Value toStored(Builder &builder) const;
  static Adjoint none(Builder &builder, mlir::Type type);

  Expr cleaned(Builder &builder) const;
  Expr liveness(Builder &builder) const;
  Adjoint plus(Builder &builder, const Adjoint &other) const;
  /// What it contributes to an operand of this type.
  Adjoint through(Builder &builder, const Partial &partial, mlir::Type operand) const;
};

/// Those of the values that one block uses, as far as the sweep has come.
class Adjoints {
public:
  std::optional<Adjoint> of(mlir::Value value) const;
  Adjoint orNone(Builder &builder, mlir::Value value) const;
  void add(Builder &builder, mlir::Value value, const Adjoint &term);

private:
  llvm::DenseMap<mlir::Value, Adjoint> known;
};

/// Across a region's edge, an adjoint is two values.
void pack(Builder &builder, const Adjoint &adjoint, Values &into);
Adjoint unpack(mlir::ValueRange all, size_t position);

} // namespace mlirjit::autodiff
