#pragma once

#include "api/Api.h"
#include "compiler/Interface.h"

namespace llvm {
class Function;
class GlobalValue;
class Module;
} // namespace llvm

namespace mlirjit {

/// Gives a symbol the user's name back. A declaration may merge with another, and be erased.
void restoreName(llvm::GlobalValue &value);

/// Puts a function in this one's place for callers outside the object, which holds the module's one
/// lock during the call.
void addLockingWrapper(llvm::Function &function);

/// Prepares a module for the system linker: restores the user's names, and links in a minimal
/// runtime.
void prepareForLinker(llvm::Module &module, const Options &options, const Interface &interface);

} // namespace mlirjit
