// Rewrites that bring a user's module into the forms that upstream's passes handle rightly.
#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Gives each symbol its link name.
void renameReservedSymbols(mlir::ModuleOp module);

/// Renames symbols and their uses, all at once.
void renameSymbols(mlir::ModuleOp module,
                   const llvm::DenseMap<mlir::StringAttr, mlir::StringAttr> &renamed);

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

/// Rewrites switches, selects of tensors and narrow loop counters, which upstream gets wrong.
void normalizeControlFlow(mlir::ModuleOp module);

/// Rewrites the index ops that go wrong at the ends of their range, and makes poison zero.
void rewriteScalarOps(mlir::ModuleOp module);

/// Runs upstream's lowering of affine, and mends its ceildiv of the lowest index.
mlir::LogicalResult lowerAffineRightly(mlir::ModuleOp module,
                                       llvm::function_ref<mlir::LogicalResult()> lowerAffine);

/// Moves what does not vary out of loops, but for divisions: a loop may not run, to avoid a zero.
void hoistInvariants(mlir::ModuleOp module);

/// Rewrites each subview of which upstream would drop other axes than its type says.
void spellOutDroppedAxes(mlir::ModuleOp module);

/// Turns a mask around an op into an operand of it, where upstream would get that wrong.
void unwrapMasks(mlir::ModuleOp module);

/// Upstream takes the memory of a masked load or store to be contiguous.
void heedStridesOfMaskedOps(mlir::ModuleOp module);

/// `asUpstream` lets through what upstream would run, even if that is wrong.
mlir::LogicalResult rewriteVectorOps(mlir::ModuleOp module, bool asUpstream);

/// Runs upstream's lowering of tosa, and mends what that gets wrong: it takes unsigned integers for
/// signed ones, and starts maxima and minima from the largest finite number.
mlir::LogicalResult lowerTosaRightly(mlir::ModuleOp module,
                                     llvm::function_ref<mlir::LogicalResult()> lowerTosa);

/// A tensor with the element type of `type` and the sizes of `shaped`.
mlir::Value emptyLike(Builder &builder, mlir::RankedTensorType type, mlir::Value shaped);

/// Upstream takes a linalg op that does not read its output to overwrite all of it. Where that is
/// not so, this adds a read, which `dropPretendedReads` removes after bufferization.
void pretendToReadPartialOutputs(mlir::ModuleOp module);
void dropPretendedReads(mlir::ModuleOp module);

/// Works around faults of one-shot bufferization. Nothing may simplify the module in between.
void guardBufferization(mlir::ModuleOp module);

/// Makes the inputs of a generic dense if the elements that they do not store affect its result.
void densifyWhereZerosCount(mlir::ModuleOp module);

/// The sparsifier adds terms one by one, which loses the digits of a long sum in a narrow float.
void widenSparseSums(mlir::ModuleOp module);

/// The sparsifier would make such a result dense itself, and forget that it starts as zeros.
void startDenseResultsAtZero(mlir::ModuleOp module);

/// Bufferization lets a caller write to any tensor that a call returns, even a constant or one that
/// was returned twice. Make this before it runs, and call `makeUnshared` after.
class TensorResults {
public:
  explicit TensorResults(mlir::ModuleOp module);
  void makeUnshared() const;

private:
  llvm::MapVector<mlir::Operation *, llvm::SmallDenseSet<unsigned>> positions;
};

/// Inlines private functions on tensors, so that their ops can fuse with the caller's.
void inlineTensorFunctions(mlir::ModuleOp module);

/// The dense tensor type that stands for a vector or a sparse tensor in a call from Python, or
/// else the type itself.
mlir::Type boundaryType(mlir::Type type);

/// Adds a function with boundary types that calls `function`.
mlir::func::FuncOp addBoundaryWrapper(mlir::func::FuncOp function);

} // namespace mlirjit
