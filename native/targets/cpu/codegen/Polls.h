#pragma once

#include "llvm/IR/PassManager.h"

namespace mlirjit {

/// Makes long-running code call mlirjit_poll, through which the host releases the GIL and delivers
/// Ctrl-C. Code subtracts its estimated cost from a counter, the fuel, and polls when that is
/// negative. This runs after optimisation, so that it hinders none.
///
/// With `interruptible`, every loop and recursion uses fuel, and recursive or large frames check
/// the stack. Without it, nothing is added inside a loop: code polls once before it may run for
/// long.
void insertPolls(llvm::Module &module, llvm::FunctionAnalysisManager &analyses, bool interruptible);

} // namespace mlirjit
