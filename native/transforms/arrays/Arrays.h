// Algorithms on whole arrays that linalg cannot express, emitted as scf and linalg.
//
// An emitter reads ranked tensors or memrefs, and writes memrefs. Its caller has checked their
// ranks and sizes. Indices that come from the data are left for `check-accesses`.
#pragma once

#include "support/Expr.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Lowers the ops of `tm_tensor` and `iree_linalg_ext`, and `util.optimization_barrier`.
mlir::LogicalResult lowerLinalgExt(mlir::ModuleOp module);

namespace arrays {

using Values = llvm::SmallVector<mlir::Value>;

/// Emits a function of two elements.
using Combiner = llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)>;

/// Emits whether one tuple of keys may stand before another. Either `<` or `<=` will do.
using Comparator = llvm::function_ref<mlir::Value(mlir::ValueRange, mlir::ValueRange)>;

/// A stable merge sort along `axis`. Puts each of `sources` into the destination of its number, in
/// the order of `keys`. No destination may overlap a source.
void emitSort(Builder &builder, mlir::ValueRange keys, mlir::ValueRange sources,
              mlir::ValueRange destinations, int64_t axis, Comparator compare);

/// Merges `source` into the best elements along `axis`, which `best` and `bestIndices` hold in
/// order. A tie goes to the lower index. Without `indices`, an element's index is its position.
void emitTopK(Builder &builder, mlir::Value source, mlir::Value indices, mlir::Value best,
              mlir::Value bestIndices, int64_t axis, Combiner beats);

/// Reduces `axis` into `best` and `bestIndices`. Without `indices`, they count from `base`.
void emitArgCompare(Builder &builder, mlir::Value source, mlir::Value indices, mlir::Value base,
                    mlir::Value best, mlir::Value bestIndices, int64_t axis, Combiner beats);

/// A running `combine(total, element)` along `axis`. `totals` lacks that axis. An exclusive scan
/// starts from it, and it gets the last combination, if any is made. An inclusive scan may omit it.
void emitScan(Builder &builder, mlir::Value source, mlir::Value destination, mlir::Value totals,
              int64_t axis, bool isInclusive, Combiner combine);

/// Windows of an array. They are stacked in another array, whose first `batchRank` axes number
/// them, and whose others match the array's last.
struct Windows {
  /// The batch's axes, and then one that has a start for each of `axes`. That may be left out if
  /// there is only one.
  mlir::Value starts;
  llvm::ArrayRef<int64_t> axes;
  int64_t batchRank;
  /// If it is given, an i1 for each window, which says whether to use it.
  mlir::Value mask;
  /// Whether to pass over a window that does not fit in the array, which otherwise faults.
  bool skipsOutside;
};

/// Sets each element of each window to `combine(update, element)`, in order.
void emitScatter(Builder &builder, mlir::Value updates, const Windows &windows,
                 mlir::Value destination, Combiner combine);
void emitGather(Builder &builder, mlir::Value source, const Windows &windows,
                mlir::Value destination);

/// One stage of a radix-2 FFT along the last axis, in place: it joins pairs of transforms of
/// length `half`. Stages from 1 upwards transform an array that is in bit-reversed order. The
/// twiddle factors are computed, unless they are given.
void emitFftStage(Builder &builder, mlir::Value real, mlir::Value imaginary, Expr half,
                  mlir::Value cosines, mlir::Value sines);

/// `softmax(query @ key.T / sqrt(depth) + mask) @ value`, on tensors. `mask` may be null, or be of
/// i1, where false hides a key. A query that sees no key gives zeros.
mlir::Value emitAttention(Builder &builder, mlir::Value query, mlir::Value key, mlir::Value value,
                          mlir::Value mask, mlir::Type resultElement);

} // namespace arrays
} // namespace mlirjit
