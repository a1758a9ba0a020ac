#pragma once

#include "analysis/CostModel.h"

namespace mlirjit::cost {

// ---- Loop nests ----

/// The trips that are guessed for a loop over an axis, over a window, and with no known bounds.
constexpr int64_t typicalLength = 1000, typicalWindow = 5, typicalUnknownTrips = 16;
/// A loop of at most this many iterations is a window, whatever it indexes.
constexpr int64_t maxWindowTrips = 16;
/// An overflow check goes if it passes for sizes below the first and windows below the second.
constexpr int64_t modestSize = 1 << 30, modestWindow = 1 << 16;
/// A loop of a fixed length is unrolled within these limits, so that the loop around is innermost.
constexpr int64_t maxUnrolledTrips = 9, maxUnrolledOps = 400;
/// A branch becomes selects if its arms have this many ops, or more if it only joins conditions.
constexpr size_t maxSpeculatedOps = 4, maxSpeculatedConditionOps = 12;
/// The same for a branch with an overflow check, which LLVM would never turn into a select.
constexpr size_t maxSpeculatedCheckedOps = 6;
/// The same for one that loads or stores, on a condition that comes from the data.
constexpr int64_t maxPredicatedOps = 20;
/// Unroll-and-jam makes this many copies: to hide the latency of a sum, and to reuse a load.
constexpr int64_t latencyJamFactor = 8, reuseJamFactor = 4;
/// It makes fewer where the innermost loops would grow past the first, or the whole past the
/// second.
constexpr size_t maxJammedInnerOps = 128, maxJammedOps = 700;
/// A loop that takes its loads from a transposed square is unrolled once for each of these lanes.
constexpr int64_t maxTransposedLanes = 8;
constexpr size_t maxTransposedLoopOps = 48;
/// A body of more instructions than this has enough independent work on a single vector.
constexpr unsigned maxInterleavedCode = 200;
/// An array that each lane has a copy of may have this many elements.
constexpr int64_t maxPrivateElements = 4096;
/// A transformation must bring the estimated cycles down to this share.
constexpr double worthwhileShare = 0.8;
/// A loop is split for threads into at most this many strips, each at least this long if it is
/// innermost, or if each row of a nest is cut.
constexpr int64_t maxStrips = 256, minInnermostStrip = 64, minColumnStrip = 256;
/// Vector code does about this many of the simple operations that Work.h counts in the time of one.
constexpr int64_t vectorWorkDivisor = 4;
/// The independent part of a sequential loop is done ahead, if it takes this many cycles, for this
/// many iterations at a time: few enough for L1, or enough to share among threads.
constexpr double minDistributedCycles = 7;
constexpr int64_t distributedStrip = 256, threadedDistributedStrip = 2048;
/// The limits on the nests that are optimised: each one's size, depth and accesses, and the ops of
/// all that a module's compilation may try.
constexpr size_t maxNestOps = 1200, maxNestDepth = 7, maxNestAccesses = 160,
                 maxNestOpsInAll = 12000;

/// Cycles for one op: on a scalar, and on one of the processor's vectors.
struct Cycles {
  double scalar, vector;
};
constexpr Cycles simpleCycles{0.3, 0.5}, loadCycles{0.4, 0.7}, storeCycles{0.6, 1.2},
    divisionCycles{4.5, 9}, mathCycles{22, 26}, checkCycles{0.4, 1}, branchCycles{2.5, 1.5},
    wideProductCycles{0.6, 2};
/// For each element, whether on vectors or not.
constexpr double integerDivisionCycles = 9, constantDivisionCycles = 1.8, gatherCycles = 1.1,
                 scatterCycles = 1.6, missCycles = 1.5;
/// For a vector of integers that are divided as floats.
constexpr double floatDivisionOfIntegersCycles = 14;
/// For a vector that is picked from a wider load, or from a square that is transposed.
constexpr double shuffledLoadCycles = 2.5, transposedLoadCycles = 3.5;
/// From one float operation to the next that needs its result.
constexpr double floatLatency = 3;
/// Lanes wait for the slowest, in a loop whose trips differ between them.
constexpr double divergencePenalty = 1.6;
/// What threads are taken to gain.
constexpr double threadSpeedup = 1.8;

} // namespace mlirjit::cost
