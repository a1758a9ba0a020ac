#pragma once

#include "analysis/Uniformity.h"
#include "targets/cpu/kernels/Launch.h"

#include "mlir/IR/IRMapping.h"

namespace mlirjit::kernels {

/// Emits the loops over a block's threads, and keeps the values that are live across a barrier.
/// Cheap ones are rematerialised. Of the rest, a uniform value is stored once for the block, and a
/// varying one in an array with an element for each thread.
class Threads {
public:
  /// For each of some values, its per-thread array, or null if it is uniform.
  using Slots = Values;

  Threads(Builder &builder, mlir::gpu::LaunchOp launch, mlir::ValueRange blockIds,
          const Uniformity &uniformity);

  /// Emits a thread loop, in which `body` emits one thread's code. `mask` is a per-thread array of
  /// flags, or null for all threads.
  void forEach(mlir::Value mask, llvm::function_ref<void()> body);
  mlir::LogicalResult finish();

  // For use inside a thread loop. `run` clones an op, and `get` gives a value's copy in this loop.
  mlir::Operation *run(mlir::Operation *op);
  mlir::Value get(mlir::Value original);
  mlir::Value load(mlir::Value array);
  mlir::Value loadFlag(mlir::Value array);
  void store(mlir::Value array, mlir::Value value);
  void store(const Slots &slots, mlir::ValueRange originals);

  // For use between thread loops.
  mlir::Value uniform(mlir::Value original);
  /// The copies of those values whose slots are null.
  Values uniformOf(const Slots &slots, mlir::ValueRange originals);
  Slots slotsFor(mlir::ValueRange originals);
  /// Binds each original value to its array, or if that is null, to the next value of `uniform`.
  void bind(mlir::ValueRange originals, const Slots &slots, mlir::ValueRange uniform);
  /// Emits an allocation of shared memory, once for the block.
  mlir::Value allocateShared(mlir::Operation *allocation);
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
  mlir::Value allocateFor(mlir::Value original, int64_t count = maxThreads);
  mlir::Value allocate(mlir::Type element, int64_t count = maxThreads);
  void clear(Builder &at, mlir::Value array, mlir::Value count);
  mlir::Value loadAt(Builder &at, mlir::Value array, mlir::Value index, mlir::Type type);
  void storeAt(Builder &at, mlir::Value array, mlir::Value index, mlir::Value value);
  mlir::Operation *rematerialize(mlir::Operation *op, mlir::IRMapping &mapping);
  mlir::Value privateMemory(mlir::Operation *allocation);

  Builder &builder;
  mlir::gpu::LaunchOp launch;
  Values blockIds;
  const Uniformity &uniformity;
  mlir::Block *start;
  /// The copies of uniform values, and the per-thread arrays of varying ones.
  llvm::DenseMap<mlir::Value, mlir::Value> known, arrays;
  llvm::DenseMap<mlir::Value, Origin> origins;
  llvm::SmallVector<mlir::scf::ForOp> loops;
  /// The copies of values in the current thread loop, and its linear thread id.
  mlir::IRMapping local;
  mlir::Value thread;
  std::optional<mlir::Value> unstorable;
};

} // namespace mlirjit::kernels
