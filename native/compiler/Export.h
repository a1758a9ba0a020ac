#pragma once

#include "api/Api.h"

namespace llvm {
class GlobalValue;
class Module;
} // namespace llvm

namespace mlirjit {

/// Gives a symbol the user's name back. A declaration may merge with another, and be erased.
void restoreName(llvm::GlobalValue &value);

/// Makes a module fit for a system linker: its symbols get the user's names back, and it brings a
/// minimal runtime of its own.
void prepareForLinker(llvm::Module &module, const Options &options);

} // namespace mlirjit
