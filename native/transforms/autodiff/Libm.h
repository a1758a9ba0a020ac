#pragma once

#include "transforms/autodiff/Activity.h"

namespace mlirjit::autodiff {

/// Rewrites each active call of libm, and each of LLVM's float ops, as ops that have rules. Returns
/// whether it changed anything.
bool expandLibmCalls(mlir::func::FuncOp function, const Activity &activity);

} // namespace mlirjit::autodiff
