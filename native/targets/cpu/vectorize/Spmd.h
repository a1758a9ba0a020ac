// The SPMD vectoriser: it runs several iterations of a loop in lockstep, one in each vector lane.
// It serves a kernel's threads (ThreadLoops.cpp) and ordinary outer loops (OuterLoops.cpp).
#pragma once

#include "targets/cpu/vectorize/LaneAccesses.h"

namespace mlirjit {

/// The iterations that one vector runs.
struct LaneGroup {
  /// The vector's width, and how many of its lanes are active.
  Lanes lanes;
  /// The induction variable in the first lane. The other lanes count up from it.
  Expr first;
};

struct LaneOptions {
  /// Whether to check bounds and divisors. Without it, any checks must be in the loop already.
  bool checks = false;
  /// For a loop of a nest: all its accesses, which are in bounds. Its checks are then those of an
  /// attempt, so it does not matter in which lane one fails.
  const LaneAccesses *accesses = nullptr;
};

/// Emits the body of `loop` once, on vectors, at the position of the lanes' builder. The caller
/// must know that the iterations may be interleaved, and that each varying type fits in a vector.
/// `uniformity` is seeded with the loop's arguments. Takes and returns a vector for each value that
/// the loop carries.
Values emitOnLanes(mlir::scf::ForOp loop, const Uniformity &uniformity, LaneGroup group,
                   const Cpu &cpu, const LaneOptions &options, mlir::ValueRange carried = {});

} // namespace mlirjit
