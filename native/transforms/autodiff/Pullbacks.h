// Rules that the user gives as vector-Jacobian products.
//
// Each `mlirjit.pullback` becomes a call of an empty function, whose attribute names the functions
// that its regions have become. The call's operands are the op's, and then what those capture.
#pragma once

#include "transforms/autodiff/Forward.h"

namespace mlirjit::autodiff {

bool isPullback(mlir::Operation *op);

/// Reports a value that the rule needs, but that is gone by the time it runs in reverse.
mlir::LogicalResult requireIntactCaptures(mlir::func::CallOp call, const Activity &activity,
                                          bool isReverse);

/// Adds the rule's derivatives to the shadows of the outputs, or in reverse to those of the inputs.
void applyPullback(Builder &builder, mlir::func::CallOp call, Forward &shadows, bool isReverse);

} // namespace mlirjit::autodiff
