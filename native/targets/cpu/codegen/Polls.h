#pragma once

#include "llvm/IR/PassManager.h"

namespace mlirjit {

/// Makes long-running code call mlirjit_poll, through which the host releases the GIL and delivers
/// Ctrl-C. It runs after optimisation, so that it stands in the way of none.
///
/// With `interruptible`, every loop and recursion burns fuel, and deep or large frames check the
/// stack. Without, nothing is added inside a loop: code polls once if it may be about to take long.
void insertPolls(llvm::Module &module, llvm::FunctionAnalysisManager &analyses, bool interruptible);

} // namespace mlirjit
