// Estimates the cycles of a loop nest as it is written and on vectors, to choose which loop becomes
// lanes. The numbers are in the cost model.
#pragma once

#include "support/Cpu.h"
#include "transforms/nests/Rewrites.h"

namespace mlirjit {

struct LoopPlan {
  /// For one iteration, with the inner loops as they are planned.
  double cycles = 0;
  /// The lanes of a vector, and how many vectors to work on at once. Zero for a scalar loop.
  int64_t width = 0, vectors = 0;
  /// An innermost loop with no checks, which LLVM vectorises at least as well.
  bool suitsLLVM = false;
  /// The part of the cycles in which the loop only waits for the result of its last iteration.
  double waiting = 0;
  /// The cycles from one iteration's results to the next one's.
  double latency = 0;
  /// Null unless the iterations are independent, but for these.
  std::optional<llvm::SmallVector<Reduction, 1>> reductions;
  /// For the report: why they are not independent, and why they do not run on vectors.
  std::string dependence, obstacle;
};

class Estimates {
public:
  /// With `asWritten`, only what LLVM would do to the nest counts.
  Estimates(Candidate &candidate, mlir::Operation *root, const Cpu &cpu, bool asWritten = false);

  LoopPlan planOf(mlir::scf::ForOp loop);
  /// Whether copies of this loop, side by side, would hide its latency.
  bool isWorthJamming(mlir::scf::ForOp inner);
  /// For all that `op` holds.
  double cyclesIn(mlir::Operation *op);
  /// For one iteration's ops outside `part`, which a scalar loop ahead could do.
  double cyclesOutside(mlir::scf::ForOp loop, const SequentialPart &part);

  References references;
  TypicalValues typical;

private:
  double scalarCycles(mlir::Operation *op);
  double latencyOf(mlir::scf::ForOp loop, bool countsMemory);
  void planVectors(mlir::scf::ForOp loop, LoopPlan &plan);

  const Cpu &cpu;
  bool asWritten;
  llvm::DenseMap<mlir::Operation *, LoopPlan> plans;
};

} // namespace mlirjit
