#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// On a function that stands for a derivative: its Request.
constexpr llvm::StringLiteral requested = marks::requested;
/// On a function of scalars: the one that gives its partial derivative by each float argument.
constexpr llvm::StringLiteral partialsRule = marks::derivative;

/// One of Enzyme's activities.
struct Role {
  bool isActive, hasShadow, isNeeded;
};

struct Request {
  static mlir::FailureOr<Request> read(mlir::DictionaryAttr attributes, mlir::FunctionType primal,
                                       mlir::Location location);

  /// Of the op or the function that asks for it, given the primal's type.
  mlir::FunctionType type(mlir::FunctionType primal) const;
  /// Takes such a function's arguments apart. A shadow is null where there is none.
  void split(mlir::ValueRange all, Values &primal, Values &shadows, Values &seeds) const;

  bool isReverse = false, checkpoints = false, hasStrongZero = false;
  llvm::SmallVector<Role> arguments, results;
};

} // namespace mlirjit::autodiff
