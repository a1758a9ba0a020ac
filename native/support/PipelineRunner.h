#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <functional>

namespace mlirjit {

/// Runs a textual pipeline of upstream's passes. A pass of ours that wraps such passes takes one of
/// these, so that they show in the compilation's trace.
using PipelineRunner = std::function<mlir::LogicalResult(mlir::ModuleOp, llvm::StringRef pipeline)>;

} // namespace mlirjit
