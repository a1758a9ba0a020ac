// Decides for each loop of a nest whether it gets threads, lanes or jammed copies, and applies
// that.
#pragma once

#include "support/Cpu.h"
#include "transforms/nests/Rewrites.h"

namespace mlirjit {

struct Schedule {
  bool hasThreads = false, hasLanes = false, hasJam = false, tunesScalarCode = false;
  /// Whether the outermost loop has threads.
  bool threadsRoot = false;
  double cycles = 0;

  bool isChanged() const { return hasThreads || hasLanes || hasJam; }
};

/// The candidate's checks must be those of an attempt. Each scf.parallel that this leaves runs
/// over strips.
Schedule schedule(Candidate &candidate, const Cpu &cpu, bool mayThread);

/// For the loops inside a time loop that has been tiled.
void scheduleSweeps(Candidate &candidate, mlir::scf::ForOp time, const Cpu &cpu);

/// For a nest that keeps its linalg ops. `expanded` is the same nest with loops in their place.
Schedule scheduleSlices(Candidate &candidate, Candidate &expanded, const Cpu &cpu);

} // namespace mlirjit
