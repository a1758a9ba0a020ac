#pragma once

#include "compiler/Interface.h"

namespace mlirjit {

/// Makes a translated module callable from Python. It verifies the module, adds the entry
/// functions, internalises the other symbols, and drops the assumptions of upstream's lowering that
/// a NumPy array may break: aligned vectors, positive strides, and copies that do not overlap.
bool prepare(llvm::Module &module, const llvm::TargetMachine &machine, const Options &options,
             Interface &interface, Diagnostics &diagnostics);

} // namespace mlirjit
