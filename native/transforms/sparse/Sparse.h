// What surrounds upstream's sparsifier: rewrites of the ops that it gets wrong, refuses or makes
// slow code for, and the threading of its loops.
#pragma once

#include "support/Expr.h"
#include "support/PipelineRunner.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

// Encodings.cpp

bool isSparse(mlir::Type type);
mlir::Value zeroOf(Builder &builder, mlir::Type element);

/// Whether it is CSR or CSC.
bool isCompressedMatrix(mlir::Type type);

/// With the encoding that the sparsifier handles best: CSR, or its like for another rank.
mlir::RankedTensorType compressedRows(mlir::RankedTensorType type);

/// Converts the op's sparse operands to other types, and its results back. `change` gets each type,
/// and whether it is that of an output.
void changeEncodings(
    mlir::Operation *op,
    llvm::function_ref<mlir::RankedTensorType(mlir::RankedTensorType, bool)> change);

/// Makes each slice an ordinary sparse tensor, since upstream's loops over a view drop entries. A
/// module that looks at the storage behind a slice keeps its views, but cannot compute on them.
mlir::LogicalResult dropSliceEncodings(mlir::ModuleOp module);

/// Finds, by a trial run, the generics that the sparsifier would leave. It gives each plain rows,
/// then a dense output, and at last dense inputs, until the sparsifier takes it.
void simplifyRejectedEncodings(mlir::ModuleOp module, const PipelineRunner &runPipeline);

// Rearrange.cpp

/// Lowers slices, reshapes, padding and concatenation of sparse tensors. Upstream takes only some
/// of those, and only for static shapes.
void lowerSparseRearrangements(mlir::ModuleOp module);

// Iterators.cpp

/// Lowers the loops over iteration spaces that a program has written itself.
mlir::LogicalResult lowerSparseIterators(mlir::ModuleOp module, const PipelineRunner &runPipeline);

// Zeros.cpp

/// Makes the sparse inputs of a generic dense, if their implicit zeros affect its result.
void densifySparseInputs(mlir::ModuleOp module);

/// Accumulates in a wider float. The sparsifier adds terms one by one, which makes a long sum
/// inaccurate.
void widenSparseSums(mlir::ModuleOp module);

/// Where a generic's sparse result is only converted to dense, computes it into a dense tensor of
/// zeros. The sparsifier would fuse the two ops itself, and omit the zeros.
void zeroInitDenseResults(mlir::ModuleOp module);

// Sampling.cpp

/// Lowers a generic whose result has the sparsity pattern of one input matrix, such as a product
/// that the matrix samples, to a parallel loop over the values of a copy of that matrix.
void sampleAtStoredEntries(mlir::ModuleOp module);

// Products.cpp

/// Replaces a matmul of sparse matrices with a call of a stub. A sparse tensor of dynamic shape can
/// be put together from buffers only after the sparsifier, when `defineSparseProducts` must run.
void declareSparseProducts(mlir::ModuleOp module);
void defineSparseProducts(mlir::ModuleOp module);

// Loops.cpp

/// Checks that the positions of one row lie in order, within buffers of this size.
void requireSegment(Builder &builder, Expr begin, Expr end, Expr size);

/// For after the sparsifier. Makes its outer loops parallel where their iterations are independent,
/// and lets LLVM vectorise its inner ones.
void parallelizeSparseLoops(mlir::ModuleOp module, bool checks);

/// Lets LLVM reassociate a float sum that `loop` carries, as linalg's reductions may be.
void allowReordering(mlir::scf::ForOp loop);

/// Whether the program only adds up terms that are each proportional to one entry of `tensor`, and
/// indexes a dense operand with each coordinate. Then the entries may be in any order, duplicates
/// add up, and the ordinary checks see a coordinate that is out of bounds.
bool onlyScalesTerms(mlir::Value tensor);

} // namespace mlirjit
