#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// One of Enzyme's activities, such as enzyme_dup, for an argument or a result.
struct Role {
  bool isActive, hasShadow, isNeeded;
};

struct Request {
  static mlir::FailureOr<Request> read(mlir::DictionaryAttr attributes, mlir::FunctionType primal,
                                       mlir::Location location);

  /// The type of the derivative, given the primal's.
  mlir::FunctionType type(mlir::FunctionType primal, int64_t width = 1) const;
  /// Splits the derivative's arguments. A shadow or a seed is null where there is none.
  void split(mlir::ValueRange all, Values &primal, Values &shadows, Values &seeds) const;

  bool isReverse = false, checkpoints = false, hasStrongZero = false;
  /// Whether a seed of zero counts as none, so that an infinite slope behind it adds no NaN.
  bool skipsZeros = false;
  /// See Phases.h.
  bool hasPhases = false;
  llvm::SmallVector<Role> arguments, results;
};

/// Calls `stub`, a derivative of `primal`, for each of `width` directions. The shadows and seeds
/// among `operands`, and the derivatives among the results, are memrefs with an axis for those.
mlir::FailureOr<Values> callForEachDirection(Builder &builder, const Request &request,
                                             int64_t width, mlir::func::FuncOp stub,
                                             mlir::func::FuncOp primal, mlir::ValueRange operands);

} // namespace mlirjit::autodiff
