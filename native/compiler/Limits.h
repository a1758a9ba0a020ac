// Input past these limits would overflow the stack, or take time or memory out of all proportion.
#pragma once

#include "compiler/Parse.h"

namespace mlirjit {

/// Nesting, aliases and the length of affine expressions. It takes one pass over the text.
bool checkTextLimits(const Source &source, bool isLlvm, Diagnostics &diagnostics);

/// The sizes of vectors and constants, and the nesting of bytecode.
mlir::LogicalResult checkSizeLimits(mlir::ModuleOp module);

} // namespace mlirjit
