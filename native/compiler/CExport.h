#pragma once

#include "compiler/Interface.h"

namespace llvm {
class TargetMachine;
}

namespace mlirjit {

/// Makes an optimised module into one for a C program. All that it then exports is PREFIX_error,
/// and PREFIX_NAME for each function and public global, whose names it notes in `interface`.
void exportToC(llvm::Module &module, const llvm::TargetMachine &machine, llvm::StringRef prefix,
               Interface &interface);

} // namespace mlirjit
