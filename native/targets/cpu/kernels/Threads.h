#pragma once

#include "analysis/Uniformity.h"
#include "targets/cpu/kernels/Launch.h"

#include "mlir/IR/IRMapping.h"

namespace mlirjit::kernels {

/// Loops over a block's threads, and the values that pass from one such loop to a later one. Those
/// are computed again where that is cheap. The rest are kept once for the block if they are the
/// same in every thread, and otherwise in an array with an element for each.
class Threads {
public:
  /// For each of some values, its array; or null if it is uniform.
  using Slots = Values;

  Threads(Builder &builder, mlir::gpu::LaunchOp launch, mlir::ValueRange blockIds,
          const Uniformity &uniformity);

  /// `body` writes the work of one thread. A mask is an array of truths, or null for all.
  void forEach(mlir::Value mask, llvm::function_ref<void()> body);
  mlir::LogicalResult finish();

  // For the body of `forEach`.
  mlir::Operation *run(mlir::Operation *op);
  mlir::Value get(mlir::Value original);
  mlir::Value load(mlir::Value array);
  mlir::Value loadTruth(mlir::Value array);
  void store(mlir::Value array, mlir::Value value);
  void store(const Slots &slots, mlir::ValueRange originals);

  // For between such loops.
  mlir::Value uniform(mlir::Value original);
  /// Those of the values that have no array.
  Values uniformOf(const Slots &slots, mlir::ValueRange originals);
  Slots slotsFor(mlir::ValueRange originals);
  /// From now on, each of these is in its array, or else is the next of `uniform`.
  void bind(mlir::ValueRange originals, const Slots &slots, mlir::ValueRange uniform);
  /// Makes an allocation of uniform size once for the block.
  mlir::Value share(mlir::Operation *allocation);
  mlir::Value zeroedAtStart(mlir::Type element);
  mlir::Value emptyMask();
  Expr any(mlir::Value mask) { return anyIs(mask, true); }
  Expr all(mlir::Value mask) { return !anyIs(mask, false); }

private:
  struct Origin {
    mlir::Value copy, thread;
    mlir::Operation *loop;
  };

  Expr anyIs(mlir::Value mask, bool wanted);
  bool isOutside(mlir::Value value);
  mlir::Value allocateFor(mlir::Value original, int64_t count = mostThreads);
  mlir::Value allocate(mlir::Type element, int64_t count = mostThreads);
  void clear(Builder &at, mlir::Value array, mlir::Value count);
  mlir::Value loadAt(Builder &at, mlir::Value array, mlir::Value index, mlir::Type type);
  void storeAt(Builder &at, mlir::Value array, mlir::Value index, mlir::Value value);
  mlir::Operation *repeat(mlir::Operation *op, mlir::IRMapping &mapping);
  mlir::Value privateMemory(mlir::Operation *allocation);

  Builder &builder;
  mlir::gpu::LaunchOp launch;
  Values blockIds;
  const Uniformity &uniformity;
  mlir::Block *start;
  /// The uniform values that have been bound or kept, and the arrays of the others.
  llvm::DenseMap<mlir::Value, mlir::Value> known, arrays;
  llvm::DenseMap<mlir::Value, Origin> origins;
  llvm::SmallVector<mlir::scf::ForOp> loops;
  /// Of the loop that is being written.
  mlir::IRMapping local;
  mlir::Value thread;
  std::optional<mlir::Value> unstorable;
};

} // namespace mlirjit::kernels
