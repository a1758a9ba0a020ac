#pragma once

#include "compiler/FixedLayout.h"
#include "compiler/Interface.h"

namespace mlirjit {

/// Adds an mlirjit_entry for each public function that can have one, and for the module's
/// constructors and destructors. Notes in the interface what it learns of pointer arguments.
void addEntries(llvm::Module &module, const Options &options, Interface &interface,
                const FixedLayouts &layouts);

} // namespace mlirjit
