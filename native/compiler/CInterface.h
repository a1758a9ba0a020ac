#pragma once

#include "compiler/FixedLayout.h"
#include "compiler/Interface.h"

namespace mlirjit {

/// Of the memrefs of the functions that have a C interface. It needs their flags for overflow.
FixedLayouts findFixedLayouts(llvm::Module &module);

/// For a program that another tool has lowered, in which a memref is a run of pointers and
/// integers. A function `_mlir_ciface_NAME` shows which parameters of NAME those are, and the code
/// shows something of their types. This records both in the functions' signatures.
void recoverMemRefs(llvm::Module &module, Interface &interface, const FixedLayouts &layouts);

} // namespace mlirjit
