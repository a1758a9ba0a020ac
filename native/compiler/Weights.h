// The two ends of a weight's way around the compiler.
#pragma once

#include "compiler/Pipeline.h"

namespace mlirjit {

/// Takes the weights out of a module that has just been parsed. With `folds`, it also simplifies a
/// program on tensors, and leaves what follows from constants alone to `split.folding`.
mlir::LogicalResult splitWeights(mlir::ModuleOp module, const Source &source,
                                 llvm::ArrayRef<std::string_view> given, bool folds, Trace &trace,
                                 Split &split);

/// Defines the weights that the module imports, for an object that must stand alone.
bool embedWeights(llvm::Module &module, llvm::ArrayRef<std::string_view> weights,
                  Diagnostics &diagnostics);

} // namespace mlirjit
