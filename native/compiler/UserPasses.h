// Textual pipelines from the user, which may name upstream's passes and ours.
#pragma once

#include "compiler/Passes.h"

namespace mlirjit {

/// Adds each pass of our table to MLIR's registry.
void registerOwnPasses();

/// Runs `pipeline`, with or without `builtin.module(...)` around it. Our passes take `settings`,
/// except where the pipeline gives an option. The callbacks run around each top-level step.
mlir::LogicalResult runUserPipeline(
    mlir::ModuleOp module, llvm::StringRef pipeline, const PassSettings &settings, Trace &trace,
    llvm::function_ref<void(llvm::StringRef step)> before = [](llvm::StringRef) {},
    llvm::function_ref<void()> after = [] {});

} // namespace mlirjit
