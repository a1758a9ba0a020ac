#pragma once

#include "compiler/Trace.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Runs a textual pipeline, with or without `builtin.module(...)` around it. The callbacks run
/// around each of its top-level steps.
bool runUserPipeline(mlir::ModuleOp module, llvm::StringRef pipeline, Trace &trace,
                     llvm::function_ref<void(llvm::StringRef step)> before,
                     llvm::function_ref<void()> after);

} // namespace mlirjit
