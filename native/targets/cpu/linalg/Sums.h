// Blocked compensated summation. A float that adds millions of terms one by one stops growing, so
// an accumulator takes only a short block of terms, and is then flushed into a total. The rounding
// error of that flush stays in the accumulator, as in Kahan's summation, so the error does not grow
// with the number of terms.
#pragma once

#include "targets/cpu/linalg/Lanes.h"

namespace mlirjit {

/// Whether the nest has a float sum of several blocks, into outputs that no reduction loop indexes.
bool hasLongSum(const Nest &nest);

/// Emits `nest`. If a window of dynamic size may make a long sum, it emits a version for that too.
void versionByWindowSize(const Nest &nest, llvm::function_ref<void(const Nest &)> emit);

/// For loop-carried accumulators: one scalar or vector for each output. The loop carries a state of
/// the accumulators and then, if `isLong`, their totals and the terms that are left in the block.
class CarriedSums {
public:
  /// With `copies`, the accumulators of that many points follow one another.
  CarriedSums(const Nest &nest, bool isLong, size_t copies = 1);

  Values start(mlir::ValueRange accumulators) const;
  mlir::ValueRange accumulators(mlir::ValueRange state) const { return state.take_front(count); }
  /// The next state, once the accumulators have taken `terms` more. It flushes them when a block
  /// ends.
  Values after(mlir::ValueRange state, mlir::ValueRange accumulators, Expr terms) const;
  Values finish(mlir::ValueRange state) const;

private:
  Builder &builder;
  size_t count;
  llvm::SmallVector<unsigned> sums;
};

/// For sums that accumulate in the output buffers: at most `longest` elements along `loop`. With a
/// `width` above one, they are flushed on vectors.
class StoredSums {
public:
  StoredSums(const Nest &nest, unsigned loop, int64_t longest, int64_t width);

  /// Call this after each of `steps` passes over the outputs. It flushes once in `period` passes.
  void afterStep(Expr step, Expr steps, int64_t period) const;

private:
  Nest nest;
  unsigned loop;
  int64_t width;
  /// Each sum's operand number, and the buffer of its totals.
  llvm::SmallVector<std::pair<unsigned, mlir::Value>> totals;
};

} // namespace mlirjit
