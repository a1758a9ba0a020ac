// Rewrites that bring a user's module into forms that upstream's passes compile correctly.
#pragma once

#include "support/Expr.h"
#include "support/PipelineRunner.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

// Building.cpp

/// A `tensor.empty` of `type`, with the dynamic sizes of `shaped`.
mlir::Value emptyLike(Builder &builder, mlir::RankedTensorType type, mlir::Value shaped);

/// A generic that computes each element of `init` from its indices.
mlir::Value generate(Builder &builder, mlir::Value init,
                     llvm::function_ref<mlir::Value(llvm::ArrayRef<Expr>)> element);

/// The buffer in which a tensor is passed. Null unless `type` is that of a dense, ranked tensor.
mlir::MemRefType denseBufferType(mlir::Type type);

/// A new buffer with the elements of a dense, ranked tensor.
mlir::Value copyToBuffer(Builder &builder, mlir::Value tensor);

/// A tensor of `type` on `buffer`, which nothing else may write.
mlir::Value viewAsTensor(Builder &builder, mlir::Type type, mlir::Value buffer,
                         bool isWritable = false);

/// The same bits as an integer of `type`.
mlir::Value withSignedness(Builder &builder, mlir::Value value, mlir::Type type);

/// Some value of `type`, for where any will do.
mlir::Value placeholder(Builder &builder, mlir::Type type);

/// Replaces another dialect's function, and its returns, with those of func.
void replaceWithFunc(mlir::FunctionOpInterface function);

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

// Scalars.cpp, Invariants.cpp, ControlFlow.cpp and SubViews.cpp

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

// Reductions.cpp

/// Makes an `scf.parallel` that reduces tensors sequential, so that it can be bufferized.
void serializeTensorReductions(mlir::ModuleOp module);

/// Likewise an `affine.parallel` that assigns, or reduces signed or unsigned integers.
void serializeOddAffineReductions(mlir::ModuleOp module);

// MemorySpaces.cpp

/// Copies at `memref.dma_start`, and erases the waits.
void lowerDma(mlir::ModuleOp module);

/// Removes numbered and named memory spaces from every type.
void dropMemorySpaces(mlir::ModuleOp module);

// ShapeDialect.cpp, Quant.cpp and Unranked.cpp

/// A shape becomes a tensor of indices, and a size an index. An op that would give an invalid shape
/// or a false witness faults.
mlir::LogicalResult lowerShapeOps(mlir::ModuleOp module);

/// Runs upstream's lowering of quant, makes it saturate, and leaves only the storage types.
mlir::LogicalResult lowerQuant(mlir::ModuleOp module, const PipelineRunner &runPipeline);

/// The sizes of a shaped value, which may be unranked, as a tensor of indices.
mlir::Value shapeOf(Builder &builder, mlir::Value shaped);
mlir::Value productOfExtents(Builder &builder, mlir::Value shape);

/// Runs each elementwise op on unranked tensors on one axis, and restores the shape.
void flattenUnrankedElementwise(mlir::ModuleOp module, bool checks);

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

/// Replaces a scatter, an expanding load or a compressing store by an access for each lane.
void accessLaneByLane(mlir::Operation *op);

// Tosa.cpp, TosaShapes.cpp, TosaBlockScales.cpp and MLProgram.cpp

/// Replaces the arithmetic on shapes with its results, or reports the op that has none.
mlir::LogicalResult foldTosaShapes(mlir::ModuleOp module);

/// Lowers `op` to linalg, if it is one of tosa's ops on floats that are scaled by blocks.
void lowerTosaBlockScales(mlir::Operation *op);

/// Runs upstream's lowering of tosa, and fixes its results: it treats unsigned integers as signed,
/// and starts a maximum or a minimum from the largest finite number.
mlir::LogicalResult lowerTosa(mlir::ModuleOp module, const PipelineRunner &runPipeline);

/// Lowers ml_program's globals and functions to memref and func.
mlir::LogicalResult lowerMLProgram(mlir::ModuleOp module);

// Tensors.cpp, Inline.cpp, AsyncTensors.cpp, IndirectCalls.cpp, Bufferization.cpp and
// TensorResults.cpp

/// Has tasks take and give buffers for their tensors.
void bufferizeAsyncTensors(mlir::ModuleOp module);

/// Has each indirect call pass buffers for its tensors, to a thunk that calls the function.
void bufferizeIndirectCalls(mlir::ModuleOp module);

/// Rewrites the tensor ops that one-shot bufferization rejects or miscompiles.
mlir::LogicalResult prepareForBufferization(mlir::ModuleOp module);

/// Inlines functions on tensors, so that their ops can fuse with the caller's.
void inlineTensorFunctions(mlir::ModuleOp module);

/// Upstream assumes that a linalg op that does not read its output overwrites all of it. Where that
/// is false, this adds a fake read, which `bufferizeWith` removes. It skips sparse outputs.
void addFakeOutputReads(mlir::ModuleOp module);

/// The sparsifier's passes merge blocks that differ only in their tensors, which makes branches
/// that bufferization cannot handle. Between these two calls, no blocks are merged.
void preventBlockMerging(mlir::ModuleOp module);
void allowBlockMerging(mlir::ModuleOp module);

/// Adds the copies that one-shot bufferization needs and would omit. Canonicalisation would undo
/// this, so it must run just before bufferization.
void guardBufferization(mlir::ModuleOp module);

/// Runs `bufferize`, which is one-shot bufferization or the sparsifier. Both let a caller write to
/// any tensor that a call returns, so this then copies a result that is a constant, or that shares
/// its buffer with another result.
mlir::LogicalResult bufferizeWith(mlir::ModuleOp module,
                                  llvm::function_ref<mlir::LogicalResult()> bufferize);

/// `bufferizeWith` one-shot bufferization.
mlir::LogicalResult bufferizeTensors(mlir::ModuleOp module, const PipelineRunner &runPipeline);

} // namespace mlirjit
