// How the accesses of a loop nest fall in memory, if the iterations of one loop become lanes.
#pragma once

#include "analysis/Polynomial.h"
#include "analysis/Uniformity.h"
#include "targets/cpu/linalg/Lanes.h"

namespace mlirjit {

struct LaneAccess {
  enum Kind {
    /// All lanes load one element.
    Uniform,
    Consecutive,
    /// The lanes are a few elements apart, or run backwards, so one wider load holds them all.
    Shuffled,
    /// The lanes are far apart, but the loop around the access runs along memory. A square of
    /// elements can be loaded by rows, and used by columns.
    Transposed,
    Strided,
    /// The addresses depend on data.
    Gathered
  } kind;
  Polynomial address, stride;
  /// Whether a branch or a loop may leave some lanes out.
  bool isMasked;
};

using LaneAccesses = llvm::DenseMap<mlir::Operation *, LaneAccess>;

/// For each load and store in the loop, which must have a constant step. An array that an iteration
/// allocates gets the lanes as a last axis, which `address` leaves out.
LaneAccesses classifyAccesses(mlir::scf::ForOp loop, const Uniformity &uniformity);

/// Loads a vector, or stores `stored`, with every lane active and `stride` apart.
Values accessUnmasked(Lanes lanes, mlir::Value memory, Expr start, Expr stride, mlir::Value stored);

} // namespace mlirjit
