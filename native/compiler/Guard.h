#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

#include <string>

namespace mlirjit {

/// Runs `work` on a stack large enough for MLIR's recursion. Where it would crash or end the
/// process, abandons `work` without running any destructor, and returns the reason. Otherwise
/// returns "".
std::string runGuarded(llvm::function_ref<void()> work);

} // namespace mlirjit
