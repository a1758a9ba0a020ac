#pragma once

#include "api/Api.h"

namespace llvm {
class GlobalValue;
class Module;
} // namespace llvm

namespace mlirjit {

/// Gives a symbol the user's name back. A declaration may merge with another, and be erased.
void restoreName(llvm::GlobalValue &value);

/// Prepares a module for the system linker: restores the user's names, and links in a minimal
/// runtime.
void prepareForLinker(llvm::Module &module, const Options &options);

} // namespace mlirjit
