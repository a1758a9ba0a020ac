#pragma once

#include "compiler/Interface.h"

namespace mlirjit {

/// Makes a translated module fit to be called from Python: verifies it, adds the entries, hides all
/// else, and withdraws the promises that upstream's lowering makes and an array may not keep.
bool prepare(llvm::Module &module, const llvm::TargetMachine &machine, const Options &options,
             Interface &interface, Diagnostics &diagnostics);

} // namespace mlirjit
