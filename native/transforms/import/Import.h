// Rewrites that bring a user's module into the forms that upstream's passes handle rightly.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Gives each symbol its link name.
void renameReservedSymbols(mlir::ModuleOp module);

/// Marks the tensor arguments of public functions as not writable, and drops promises about
/// alignment that a caller's array may not keep.
void protectArguments(mlir::ModuleOp module);

void eraseTransformScripts(mlir::ModuleOp module);

/// Moves the contents of nested modules to the top, where their names do not clash.
mlir::LogicalResult flattenModules(mlir::ModuleOp module);

/// Turns ml_program's globals and functions into memref's and func's.
mlir::LogicalResult lowerMLProgram(mlir::ModuleOp module);

/// Rewrites the tensor ops that one-shot bufferization refuses or gets wrong.
mlir::LogicalResult prepareForBufferization(mlir::ModuleOp module);

/// Works around two faults of one-shot bufferization. Nothing may simplify the module in between.
void guardBufferization(mlir::ModuleOp module);

/// Inlines private functions on tensors, so that their ops can fuse with the caller's.
void inlineTensorFunctions(mlir::ModuleOp module);

/// The dense tensor type that stands for a vector or a sparse tensor in a call from Python, or
/// else the type itself.
mlir::Type boundaryType(mlir::Type type);

/// Adds a function with boundary types that calls `function`.
mlir::func::FuncOp addBoundaryWrapper(mlir::func::FuncOp function);

} // namespace mlirjit
