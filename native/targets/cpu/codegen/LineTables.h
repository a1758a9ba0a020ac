#pragma once

#include "llvm/ADT/StringRef.h"

namespace llvm {
class AsmParserContext;
class Module;
} // namespace llvm

namespace mlirjit {

/// Gives LLVM IR that has no debug information the lines of its own text, so that a debugger can
/// step through the listing.
void addLineTables(llvm::Module &module, const llvm::AsmParserContext &positions,
                   llvm::StringRef file);

} // namespace mlirjit
