// A derivative in two phases, for a pullback that keeps its tape.
//
// The first call runs the forward sweep, and returns a frame: the values that the reverse sweep
// needs. Those point to the call's allocations, which the host must keep. Each later call is given
// the frame and runs the reverse sweep, which leaves the tape as it found it.
#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// The operands that follow the function's own, in place of the seeds.
struct PhaseOperands {
  explicit PhaseOperands(mlir::ValueRange all)
      : cotangents(all[all.size() - 3]), frame(all[all.size() - 2]), isFirst(all.back()) {}
  static llvm::SmallVector<mlir::Type> types(mlir::MLIRContext *context);

  /// The seed of `result`, which begins at `start` among the cotangents. Moves that past it.
  mlir::Value takeSeed(Builder &builder, mlir::Value result, Expr &start) const;

  /// The elements of every seed in turn, as f64.
  mlir::Value cotangents;
  mlir::Value frame, isFirst;
};

/// Puts the ops before `sweep` in one branch, and those in it in another. It yields the gradients.
/// Returns the `results`, the gradients and the frame; each is poison in the other phase.
Values splitIntoPhases(mlir::scf::ExecuteRegionOp sweep, mlir::ValueRange results,
                       const PhaseOperands &operands);

} // namespace mlirjit::autodiff
