// Input past these limits would overflow the stack, or take time or memory out of all proportion.
#pragma once

#include "compiler/Parse.h"

namespace mlirjit {

/// In an object, whose code reaches its data by offsets of 32 bits.
constexpr uint64_t mostConstantBytes = uint64_t(3) << 29;

/// Checks nesting, aliases and the length of affine expressions, in one scan before parsing.
bool checkTextLimits(const Source &source, bool isLlvm, Diagnostics &diagnostics);

/// Checks the sizes of vectors and constants, and the nesting of bytecode, after parsing.
mlir::LogicalResult checkSizeLimits(mlir::ModuleOp module, bool splitsWeights);

} // namespace mlirjit
