#pragma once

#include "llvm/IR/Module.h"

namespace mlirjit {

/// Keeps selects as conditional moves. The x86 code generator would turn some back into branches,
/// on the guess that those are right three times in four, which a test of data seldom is.
void keepConditionalMoves(llvm::Module &module);

} // namespace mlirjit
