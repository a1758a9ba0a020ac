#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Runs a textual pipeline, with or without `builtin.module(...)` around it. `afterEachPass` runs
/// after each pass at the top level.
bool runUserPipeline(mlir::ModuleOp module, llvm::StringRef pipeline,
                     llvm::function_ref<void()> afterEachPass);

} // namespace mlirjit
