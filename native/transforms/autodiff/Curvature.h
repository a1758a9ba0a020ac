#pragma once

#include "transforms/autodiff/Activity.h"

namespace mlirjit::autodiff {

/// Gives smooth functions of a norm, such as its square or its cosine, their second derivatives
/// where the norm is zero. Only a derivative that is differentiated again needs this. It changes no
/// value, and returns whether it changed a function; the analysis is then out of date.
bool keepCurvatureOfNorms(llvm::ArrayRef<mlir::func::FuncOp> functions, const Activity &activity,
                          bool argumentsMayAlias);

} // namespace mlirjit::autodiff
