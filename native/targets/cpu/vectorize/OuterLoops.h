// Vectorises a parallel loop of a nest, whether or not it is innermost. Each lane runs one
// iteration, with its inner loops, so an ordered sum keeps its order. LLVM vectorises only
// innermost loops, and none with a check.
#pragma once

#include "analysis/Reductions.h"
#include "analysis/Uniformity.h"
#include "support/Cpu.h"

namespace mlirjit {

/// Seeded with the induction variable and with all that the loop carries.
Uniformity uniformityAcross(mlir::scf::ForOp loop);

/// Why the loop's ops have no vector form, for the report. Empty if they have.
std::string findLaneObstacle(mlir::scf::ForOp loop, const Uniformity &uniformity);

/// Runs `width * vectors` iterations at a time, then `width`, and then the rest. The step is one,
/// and any checks are those of an attempt, since they do not say which iteration failed.
void vectorizeAcross(mlir::scf::ForOp loop, llvm::ArrayRef<Reduction> reductions, int64_t width,
                     int64_t vectors, const Cpu &cpu);

} // namespace mlirjit
