// Rewrites that bring a user's module into forms that upstream's passes compile correctly.
#pragma once

#include "support/Expr.h"
#include "support/PipelineRunner.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

// Symbols.cpp

/// Gives each symbol its `linkName`.
void renameReservedSymbols(mlir::ModuleOp module);

/// Renames symbols and their uses simultaneously, so that two may swap names.
void renameSymbols(mlir::ModuleOp module,
                   const llvm::DenseMap<mlir::StringAttr, mlir::StringAttr> &renamed);

void eraseTransformScripts(mlir::ModuleOp module);

/// Moves the contents of nested modules to the top level. It fails if two names clash.
mlir::LogicalResult flattenModules(mlir::ModuleOp module);

// Unsupported.cpp. Each reports the first such op, which gives a better message than a later pass.

mlir::LogicalResult rejectUnknownOps(mlir::ModuleOp module);
/// For after the sparsifier, which skips the ops that it cannot handle.
mlir::LogicalResult rejectSparseOps(mlir::ModuleOp module);
/// For after the lowering of kernels.
mlir::LogicalResult rejectGpuOps(mlir::ModuleOp module);

// Boundary.cpp

/// Marks the tensor arguments of public functions as not writable, and drops assumptions about
/// alignment that a caller's array may not meet.
void protectArguments(mlir::ModuleOp module);

/// The type that a caller passes for `type`. A vector becomes a dense tensor. So does a sparse
/// tensor with `densifies`, which is for callers in C.
mlir::Type boundaryType(mlir::Type type, bool densifies);

/// Adds a function with boundary types that calls `function`.
mlir::func::FuncOp addBoundaryWrapper(mlir::func::FuncOp function, bool densifies);

// Scalars.cpp, ControlFlow.cpp and SubViews.cpp

/// Replaces the index ops that upstream miscompiles for extreme values, and poison with zero.
void rewriteScalarOps(mlir::ModuleOp module);

/// Runs upstream's lowering of affine, and fixes its ceildiv of the smallest index.
mlir::LogicalResult lowerAffineOps(mlir::ModuleOp module, const PipelineRunner &runPipeline);

/// Loop-invariant code motion. Unlike upstream's, it leaves a remainder that may trap in its loop,
/// since the loop may run no iterations.
void hoistInvariants(mlir::ModuleOp module);

/// Rewrites the switches, selects of tensors and narrow loop counters that upstream miscompiles.
void normalizeControlFlow(mlir::ModuleOp module);

/// Replaces a rank-reducing subview with a `reinterpret_cast`, if upstream would drop other unit
/// axes than its type says.
void lowerAmbiguousSubViews(mlir::ModuleOp module);

// Vectors.cpp and Masks.cpp

/// Rewrites the vector ops that upstream cannot lower, or miscompiles. With `matchUpstream`, an op
/// that upstream can run keeps upstream's result, even a wrong one.
mlir::LogicalResult rewriteVectorOps(mlir::ModuleOp module, bool matchUpstream);

void lowerVectorScans(mlir::ModuleOp module);

/// Turns a `vector.mask` region into an operand of the op inside, where upstream would mishandle
/// it.
void unwrapMasks(mlir::ModuleOp module);

/// Rewrites masked accesses to memory that may be strided, which upstream assumes is contiguous.
void lowerStridedMaskedOps(mlir::ModuleOp module);

// Tosa.cpp and MLProgram.cpp

/// Runs upstream's lowering of tosa, and fixes its results: it treats unsigned integers as signed,
/// and starts a maximum or a minimum from the largest finite number.
mlir::LogicalResult lowerTosa(mlir::ModuleOp module, const PipelineRunner &runPipeline);

/// Lowers ml_program's globals and functions to memref and func.
mlir::LogicalResult lowerMLProgram(mlir::ModuleOp module);

// Tensors.cpp, Inline.cpp, Bufferization.cpp and TensorResults.cpp

/// A `tensor.empty` of `type`, with the dynamic sizes of `shaped`.
mlir::Value emptyLike(Builder &builder, mlir::RankedTensorType type, mlir::Value shaped);

/// Rewrites the tensor ops that one-shot bufferization rejects or miscompiles.
mlir::LogicalResult prepareForBufferization(mlir::ModuleOp module);

/// Inlines functions on tensors, so that their ops can fuse with the caller's.
void inlineTensorFunctions(mlir::ModuleOp module);

/// Upstream assumes that a linalg op that does not read its output overwrites all of it. Where that
/// is false, this adds a fake read, which `bufferizeTensors` removes.
void addFakeOutputReads(mlir::ModuleOp module);

/// Adds the copies that one-shot bufferization needs and would omit. Canonicalisation would undo
/// this, so it must run just before bufferization.
void guardBufferization(mlir::ModuleOp module);

/// Runs one-shot bufferization. That lets a caller write to any tensor that a call returns, so this
/// then copies a result that is a constant, or that shares its buffer with another result.
mlir::LogicalResult bufferizeTensors(mlir::ModuleOp module, const PipelineRunner &runPipeline);

} // namespace mlirjit
