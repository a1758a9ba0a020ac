#pragma once

#include "api/Api.h"

namespace llvm {
class Module;
}

namespace mlirjit {

/// Makes a module fit for a system linker: its symbols get the user's names back, and it brings a
/// minimal runtime of its own.
void prepareForLinker(llvm::Module &module, const Options &options);

} // namespace mlirjit
