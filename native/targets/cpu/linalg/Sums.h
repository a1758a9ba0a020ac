// A float that takes millions of terms one by one stops growing. So an accumulator takes only a
// short run of terms, and is then moved into a total. What that addition rounds off stays in the
// accumulator, as in Kahan's summation, so the error does not grow with the number of terms.
#pragma once

#include "targets/cpu/linalg/Lanes.h"

namespace mlirjit {

/// Whether the nest has a sum of more than one run, into outputs that stay put meanwhile.
bool hasLongSum(const Nest &nest);

/// Emits `nest` once, or twice if it has a window that is likely to be short but may be a long sum.
void byLengthOfWindows(const Nest &nest, llvm::function_ref<void(const Nest &)> emit);

/// For accumulators that a loop carries: one scalar or vector for each output. The state that
/// stands for them has them first. Unless `isLong`, it has nothing else.
class CarriedSums {
public:
  CarriedSums(const Nest &nest, bool isLong);

  Values start(mlir::ValueRange accumulators) const;
  mlir::ValueRange accumulators(mlir::ValueRange state) const { return state.take_front(count); }
  /// The state once the accumulators have taken `terms` more.
  Values after(mlir::ValueRange state, mlir::ValueRange accumulators, Expr terms) const;
  Values finish(mlir::ValueRange state) const;

private:
  Builder &builder;
  size_t count;
  llvm::SmallVector<unsigned> sums;
};

/// For accumulators that are the outputs themselves: at most `longest` elements along `loop`. With
/// a `width` above one they are moved on vectors.
class StoredSums {
public:
  StoredSums(const Nest &nest, unsigned loop, int64_t longest, int64_t width);

  /// To follow each of `steps` passes over the outputs, of which `period` make a run.
  void afterStep(Expr step, Expr steps, int64_t period) const;

private:
  Nest nest;
  unsigned loop;
  int64_t width;
  /// By the output's place among the operands.
  llvm::SmallVector<std::pair<unsigned, mlir::Value>> totals;
};

} // namespace mlirjit
