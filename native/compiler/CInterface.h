#pragma once

#include "compiler/Interface.h"

namespace mlirjit {

/// For a program that another tool has lowered, in which a memref is a run of pointers and
/// integers. A function `_mlir_ciface_NAME` shows which parameters of NAME those are, and the code
/// shows something of their types. This records both in the functions' signatures.
void recoverMemRefs(llvm::Module &module, Interface &interface);

} // namespace mlirjit
