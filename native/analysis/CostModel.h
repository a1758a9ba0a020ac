// The cost model: every tuned guess about what pays, and how much code is too much to compile.
// Facts about the target come in as parameters.
//
// No value here affects correctness. Those marked "Affects rounding" change the order of a float
// sum, and so may change a result's last bits; none of them depends on the number of threads.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace mlir {
class Block;
class Operation;
} // namespace mlir

namespace mlirjit::cost {

// ---- The cost of ops ----

/// Roughly how many simple operations `op` takes, leaving out its regions.
int64_t workOf(mlir::Operation *op);
/// Roughly the sixteenths of a cycle that one element of a linalg op takes, on vectors of `lanes`.
int64_t sixteenthsPerElement(mlir::Block &body, size_t operands, int64_t lanes);
/// Roughly how many instructions the block becomes once its maths functions are inlined.
unsigned codeSizeOf(mlir::Block &body);
/// Whether computing the op's result again takes longer than storing and loading it.
bool isCostlyToRecompute(mlir::Operation *op);

// ---- Sizes that are not known when compiling ----

/// A loop with unknown bounds is taken to be long: an idle thread costs more than a needless wake.
constexpr int64_t assumedTripCount = 4096;
/// A dynamic axis of a linalg op is taken to be long, unless it is a convolution's window.
constexpr int64_t assumedAxisSize = 1 << 20, assumedWindowSize = 3;

// ---- Threads ----
// The pool itself runs a loop on one thread below MLIRJIT_MIN_PARALLEL_WORK, which is in the ABI.

/// The least work that repays waking a thread: about five microseconds.
constexpr int64_t minCyclesPerThread = 16384;
/// Outer axes are collapsed into one parallel index until it has this many values to balance.
constexpr int64_t enoughParallelIterations = 64;
/// An scf.parallel reduction is split into this many chunks, enough for any pool. Affects rounding.
constexpr int64_t parallelReductionChunks = 128;
/// A linalg reduction with too few outputs to share out is split if it has this many terms, into
/// chunks that are long enough to outweigh combining them. Affects rounding.
constexpr int64_t minSplitReductionTerms = 128, minTermsPerChunk = 64;
/// The most such chunks. There are fewer if each needs a row of partial results. Affects rounding.
constexpr int64_t maxScalarReductionChunks = 64, maxRowReductionChunks = 16;
/// A scalar innermost loop is shared out in chunks of this length, so that one long row can be.
constexpr int64_t scalarChunkLength = 4096;

// ---- Vectors ----

/// Narrow elements are widened to 32 bits by most arithmetic, so they get no more lanes than that.
constexpr int64_t lanesPerVector(unsigned vectorBits, unsigned elementBits) {
  return vectorBits / std::clamp(elementBits, 32u, 64u);
}
/// With fewer than eight of a kernel's threads in a vector, masks and index arithmetic dominate.
constexpr int64_t threadsPerVector(unsigned vectorBits) { return std::max(vectorBits / 32, 8u); }
/// How many vectors an iteration works on. Several hide the latency of a reduction or a polynomial,
/// and the overhead of a short body; a long body would only spill.
constexpr int64_t interleaveCount(unsigned codeSize, bool isReduction, int64_t vectorsInLoop) {
  if (codeSize > 240)
    return codeSize > 1000 ? 1 : 2;
  return isReduction || (codeSize >= 20 && vectorsInLoop >= 8) ? 4 : 2;
}
/// The same for a vectorised outer loop, whose inner loop is a chain of dependent additions.
constexpr int64_t outerLoopInterleave = 4;
/// The same for a float sum that LLVM vectorises, if it runs long enough to repay the epilogue.
constexpr int scalarSumInterleave = 4, minInterleavedTripCount = 128;
/// The same for a search for an extreme, which keeps two vectors for each.
constexpr int64_t searchInterleave(unsigned vectorRegisters) { return vectorRegisters / 8; }
/// A reduction computes this many outputs at once along each loop over which they share an operand,
/// or all of its outputs if there are no more than the second. Affects rounding.
constexpr int64_t jammedRows(unsigned vectorRegisters) { return vectorRegisters / 8; }
constexpr int64_t maxJammedOutputs(unsigned vectorRegisters) { return vectorRegisters * 9 / 16; }
/// A shorter loop would leave most lanes idle.
constexpr int64_t minVectorLoopLength = 4;
/// A shorter reduction gains nothing from vectors, and so keeps its order. Affects rounding.
constexpr int64_t minVectorReductionLength = 32;
/// Up to this stride, a wide load and a shuffle are faster than a gather.
constexpr int64_t maxShuffledStride = 4;
/// How far ahead a long reduction to one number prefetches, which gains a tenth from the L3 cache.
constexpr int64_t sumPrefetchBytes = 1536;
/// How far ahead a kernel prefetches: its blocks read more rows than the hardware tracks.
constexpr int64_t kernelPrefetchBytes = 128;

/// Scores for choosing the innermost scalar loop. An operand adds its weight if the loop has unit
/// stride in it, and otherwise subtracts it; a scattered store is worse than a scattered load.
constexpr int storeStrideWeight = 3, loadStrideWeight = 2;
/// A loop with fewer iterations loses this much, since it cannot fill a vector.
constexpr int shortLoopLength = 8, shortLoopPenalty = 6;

// ---- Unrolling ----

/// A loop this short, such as one over a pixel's channels, is unrolled if its body is small too.
constexpr int64_t maxTinyTripCount = 4, maxTinyLoopOps = 32;
/// A linalg op on a few elements, such as a product of 4 by 4 matrices, becomes straight-line code
/// if no axis is longer than this, and its points and its code are within these. Affects rounding.
constexpr int64_t maxSmallAxis = 8, maxSmallPoints = 64, maxSmallCodeSize = 400;
/// In a loop, a reduction of dynamic length has a scalar version for up to this many terms, which
/// is done before a vector's lanes would be combined. Affects rounding.
constexpr int64_t maxScalarTerms(unsigned codeSize) { return codeSize > 4 ? 0 : 12; }
/// There an op of dynamic size also has a version on single vectors, with no threads or
/// compensation, for up to this many points. A costly body hides that overhead anyway. Affects
/// rounding.
constexpr int64_t maxShortPoints(size_t loops, bool reduces, unsigned codeSize) {
  return codeSize > 40 ? 0 : loops == 1 ? 128 : reduces ? 512 : 0;
}
/// A stencil or pooling window is unrolled up to 5 by 5, so that its addresses become constants.
constexpr int64_t maxUnrolledWindowTerms = 25, maxUnrolledWindowSide = 16;
/// A matmul's innermost loop is unrolled by this factor, if it is long enough for counting to show.
constexpr int64_t hotLoopUnrollFactor = 4, minHotLoopLength = 64;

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
/// It needs a body with few inner loops, of which the one that gains takes this share of the time.
constexpr size_t maxJammedLoops = 3;
constexpr double minJammedShare = 0.4;
/// How far one row of a recurrence may have to run behind the row above.
constexpr int64_t maxJamLag = 2;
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
/// A stencil is tiled in time if its arrays are this large, if it sweeps them at most so often in a
/// step, and if it reaches at most so many rows. A tile's rows fill the bytes of cache that a core
/// can count on, but are enough for a few steps in any case.
constexpr int64_t minTimeTiledBytes = 16 << 20, maxStencilReach = 4, timeTileBytes = 2 << 20,
                  minStepsPerTile = 4;
constexpr size_t maxStencilSweeps = 6;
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
/// For each lane of a masked gather of elements under 32 bits, which is a branch on the data.
constexpr double narrowGatherCycles = 12;
/// An attempt learns of a fault late, so it is not made on a loop that is as good as endless, and
/// gives up in a `while` loop that seems so.
constexpr int64_t maxAttemptedTrips = int64_t(1) << 42, maxAttemptedWhileTrips = 1 << 24;
/// What threads are taken to gain.
constexpr double threadSpeedup = 1.8;

// ---- Tiles and the cache ----

/// The elements in a tile of fused ops: a tile of each of a few buffers fits the L1 cache.
constexpr int64_t fusedTileElements = 2048;
/// Along a unit-stride axis, a shorter tile would waste cache lines and lanes.
constexpr int64_t minContiguousTileLength = 64;
/// A reduction down columns is this much slower in tiles that have shorter rows than this, which
/// the prefetcher cannot follow.
constexpr int64_t narrowTileSlowdown = 2, minStreamedTileLength = 256;
/// Fusion needs this many tiles to keep threads busy, unless the whole op fits the cache anyway.
constexpr int64_t minFusedTiles = 8, cachedOpElements = 1 << 16;
/// This many elements of an output stay in the L1 cache while a reduction revisits them.
constexpr int64_t outputStripLength = 2048;
/// A reduction down columns reads this many rows at once, which the prefetcher can follow.
constexpr int64_t reductionRowsPerPass = 8;
/// The side of a block that is transposed through the L1 cache.
constexpr int64_t transposeBlockSide = 64;
/// How many rows ahead a transposition prefetches, since its rows are too short for the hardware.
constexpr int64_t transposeLoadPrefetchRows = 16, transposeStorePrefetchRows = 4;
/// A dense copy of this many elements is worth threads, and so becomes a loop instead of a memcpy.
constexpr int64_t minParallelCopyElements = 1 << 16;

// ---- Compensated sums ----

/// The terms that an accumulator takes before it is added to the total: few enough to lose little,
/// and enough to hide the cost of compensation. Affects rounding.
constexpr int64_t termsPerSumBlock = 64;
/// A window of dynamic size is summed plainly up to this many terms. Affects rounding.
constexpr int64_t maxPlainWindowTerms = 16 * termsPerSumBlock;
/// The most sums that are in progress in memory at once, since each keeps a total on the stack.
constexpr int64_t maxStoredSums = 1024;

// ---- Matrix products ----

/// A product with fewer multiplications finishes before a tile would be set up.
constexpr int64_t minContractionProducts = 512;
/// The accumulators take three quarters of the registers, as a tile this many vectors wide.
constexpr int64_t registerTileVectors(unsigned vectorRegisters) { return vectorRegisters / 8; }
/// Each row of that tile also takes an integer register, which limits the rows to eight.
constexpr int64_t maxRegisterTileRows = 8;
constexpr int64_t registerTileRows(unsigned vectorRegisters, int64_t vectors) {
  return std::min(vectorRegisters * 3 / 4 / vectors, maxRegisterTileRows);
}
/// The bytes of each row of A in one pass, so that a tile's rows stay in L1. Affects rounding.
constexpr int64_t contractionRowBytes = 2048;
/// A block of B that spans no more than this fits the L1 cache, and is not packed.
constexpr int64_t maxUnpackedBytes = 32 << 10;
/// With no more tiles of rows than this, packing B would cost more than it saves.
constexpr int64_t maxUnpackedTiles = 4;
/// If such a B has rows this long, a pass reads only a few of them, which the prefetcher can
/// follow. It reads more where the passes, which are added in order, would be too many. Affects
/// rounding.
constexpr int64_t minStreamedRowBytes = 1024, streamedDepth = 32, maxStreamedPasses = 2048;
/// A packed block of B takes this much of the L2 cache, which leaves room for A and C.
constexpr int64_t packedBlockBytes(unsigned cacheBytes) { return cacheBytes * 3 / 8; }
/// A block of weights shares it with the next, which is being fetched.
constexpr int64_t weightBlockBytes(unsigned cacheBytes) { return cacheBytes / 4; }
/// A block's panels, times the lanes of a vector. It caps the width where k is too short to.
constexpr int64_t maxPackedBlockLanes = 512;
/// How many rows ahead the packing of B prefetches, since they are far apart in memory.
constexpr int64_t packPrefetchRows = 4;
/// How far ahead the micro-kernel prefetches B: down a packed panel, or along the rows in place.
constexpr int64_t panelPrefetchBytes = 768;
/// Up to this many rows times a transposed B are dot products, if those are long enough to repay
/// adding up their lanes. Affects rounding.
constexpr int64_t maxDotProductRows = 12, minDotProductLength = 256;
/// Each thread gets several tasks, so that the others can take over from a slow one.
constexpr int64_t contractionTasksPerThread = 8;
/// Each chunk of rows packs B again, so it has many tiles, or a few if threads would otherwise
/// idle.
constexpr int64_t preferredTilesPerChunk = 32, minTilesPerChunk = 3;
/// The last reduction loop is the one to block, unless another is this many times longer.
constexpr int64_t blockedReductionRatio = 4;
/// The kernel sums a convolution's window in order, which loses digits past this. Affects rounding.
constexpr int64_t maxContractionWindowTerms = 8192;

// ---- Weights and networks ----

/// A constant of this size becomes a weight. Once no lowering needs to read them, smaller ones do.
constexpr uint64_t minWeightBytes = 64 << 10, minFoldedWeightBytes = 1 << 10;
/// A tensor that follows from constants is computed once if it has at least the first many
/// elements, and no more than it reads or than the second. An op with more points is left for the
/// call.
constexpr int64_t minFoldedElements = 8, maxTabulatedElements = 1 << 16,
                  maxFoldedPoints = 1ll << 31;
/// Fewer columns than this would leave most of a panel empty.
constexpr int64_t minPanelColumns = 8;
/// The columns of a panel: up to four of the widest vectors, which have `lanes`.
constexpr int64_t panelWidth(int64_t columns, int64_t lanes) {
  int64_t vectors = (columns + lanes - 1) / lanes;
  return lanes * (vectors <= 4 ? vectors : vectors % 4 && vectors % 3 == 0 ? 3 : 4);
}
/// Reading a weight from memory takes as long as this many multiplications by it.
constexpr int64_t minWeightUses = 8;
/// The last tile of a product's rows gets a kernel of its own if that saves this share of the work.
constexpr double minShortTileGain = 0.04;
/// A depthwise convolution or a pooling of up to this many terms has a kernel of its own. It takes
/// enough windows at once to hide a sum's latency: if it can, a divisor of their number, `count`.
constexpr int64_t maxSlidingTerms = 81;
constexpr int64_t slidingJam(int64_t count, unsigned vectorRegisters) {
  for (int64_t jam = 8; jam >= 4; --jam)
    if (count % jam == 0 && jam * 8 <= vectorRegisters * 3)
      return jam;
  return std::min<int64_t>(count, vectorRegisters / 4);
}
/// Attention is tiled if its scores would not fit the L1 cache.
constexpr int64_t minTiledScores = 1 << 13;
/// The queries in a tile: enough to repay packing the keys, and a divisor of their number if any
/// is.
constexpr int64_t attentionRows(int64_t queries) {
  if (queries > 0 && queries <= 256)
    return queries;
  for (int64_t rows = 160; queries > 0 && rows >= 48; --rows)
    if (queries % rows == 0)
      return rows;
  return 132;
}
/// In a function with this many groups of linalg ops, those that are alike share their code.
constexpr size_t minGroupsToShare = 8;

// ---- Products of sparse matrices ----

/// Each chunk of rows clears a workspace with a place for every column, so it needs this many terms
/// for each column, and this many in all to be worth a thread.
constexpr int64_t sparseTermsPerColumn = 6, minSparseChunkTerms = 1 << 15, maxSparseChunks = 256;

// ---- Derivatives ----

/// The weights of the minimum cut that chooses a tape. In a loop, keeping an array costs more than
/// keeping a few of its elements. In a linalg op, a value for each iteration costs more than a copy
/// of a broadcast operand.
constexpr int tapedScalarWeight = 1, tapedArrayWeight = 8, tapedPerIterationWeight = 16;
/// A reversed parallel loop gives each chunk a private shadow of what it reads. There are as many
/// chunks as keep those to this many elements in all, within these bounds. Affects rounding.
constexpr int64_t privateShadowElements = 1 << 18, minShadowChunks = 4, maxShadowChunks = 64;
/// From this size, each iteration's array on a tape starts on a cache line; the padding is small.
constexpr int64_t minAlignedTapeBytes = 512;
/// A tape's stack starts small, since most are shallow, and then doubles.
constexpr int64_t initialStackCapacity = 16;

/// With fewer shifted reads than this, a stencil's adjoint is quicker as a pass for each.
constexpr size_t minGatheredTaps = 3;

/// A loop over data with no loop inside is run again, and not taped, if it has this many ops.
constexpr size_t minRerunOps = 60;

/// A chunk of such a loop does this much work for each element of its private shadows.
constexpr int64_t workPerShadowElement = 32;

/// Under a derivative, an array of up to this many elements becomes scalars, while the function's
/// unrolled ops stay within the second.
constexpr int64_t maxScalarizedElements = 16, maxScalarizedOps = 4000;

// ---- Batches of iterations ----

/// A batch's arrays take about the first many elements, which the cache holds. To be long enough
/// for a matrix product, they may take up to the second. Affects rounding.
constexpr int64_t batchElements = 1 << 18, maxBatchElements = 1 << 22, minBatchLength = 128;

/// The reverse of a loop over data works on several vectors, which share each sum over their lanes.
/// It takes the loop as it is if there are too few iterations to half fill them. Affects rounding.
constexpr int64_t maxRerunLanes = 64;
constexpr int64_t rerunLanes(int64_t lanes, size_t ops) {
  return lanes * (ops < 250 ? 4 : ops < 600 ? 2 : 1);
}

/// A derivative's directions fill one vector, or as many as the tile of a matrix product is wide.
constexpr int64_t directionsPerBatch(int64_t lanes, bool hasProducts) {
  return std::max<int64_t>(lanes, 4) * (hasProducts ? 4 : 1);
}

// ---- Library routines ----

/// Up to this many rows, and this many multiplications, plain loops beat a call of LAPACK.
constexpr int64_t maxInlineMatrixSize = 8, maxInlineMatrixWork = 2048;
/// Past this many rows, LAPACK uses threads of its own.
constexpr int64_t maxSerialLapackSize = 64;
/// In simple operations: for an element, or for each multiplication that LU would take.
constexpr int64_t sortWorkPerElement = 32, fftWorkPerElement = 24, iterativeFactorizationWork = 32;
/// NumPy transforms this many lines at once, so a thread's share is best a multiple of it.
constexpr int64_t routineChunkMultiple = 16;
/// A routine that does more work gives up the GIL first.
constexpr int64_t maxRoutineWorkWithGil = 1 << 17;

// ---- Stack or heap ----

/// A larger alloca moves to the heap, and a smaller heap allocation moves to the stack.
constexpr uint64_t maxAllocaBytes = 32 << 10, maxPromotedBytes = 1 << 10;
/// What one function may put on the stack in all, so that recursion still has room.
constexpr uint64_t maxFrameBytes = 64 << 10;
/// A dynamic allocation in a loop uses a stack buffer of this size whenever it fits.
constexpr uint64_t inlineBufferBytes = 512;
/// This many temporaries of a function share one allocation, if each is smaller than the second.
constexpr uint64_t minArenaBuffers = 12, maxArenaBufferBytes = 32 << 20;
/// An allocation that loops carry takes turns among at most this many stack buffers.
constexpr size_t maxRotatingBuffers = 6;

// ---- Polls for Ctrl-C, in LLVM instructions ----

/// A loop or a copy with no more work than this is charged to the code around it.
constexpr int64_t negligibleWork = 2000;
/// An innermost loop that ends within this much work, some milliseconds, needs no poll inside it.
constexpr int64_t maxUnpolledWork = 10'000'000;
/// A call of our own code polls for itself; a foreign one may take any time.
constexpr int64_t ownCallWork = 30, foreignCallWork = 20000;

// ---- Limits on code size, which bound compile time ----

/// Past these, a fused loop runs out of registers, and each further fusion copies a longer body.
constexpr size_t maxFusedOperands = 24, maxFusedBodyOps = 512;
/// The ops that share one tile loop, and how far back a reduction looks for its output's fill.
constexpr size_t maxGroupSize = 24, maxFillDistance = 64;
/// A task computes again what is this many steps from constants, and captures the rest.
constexpr unsigned maxRematerializedDepth = 8;
/// Versioning a loop to drop its index checks copies it once.
constexpr size_t maxVersionedLoopOps = 1500;
/// Vectorising an outer loop copies it twice.
constexpr size_t maxOuterLoopOps = 400;
/// Each op of a kernel may become several masked ones, with a scalar fallback.
constexpr size_t maxThreadLoopOps = 5000;
/// Fission of a reversed stencil copies the loop for each neighbour, up to those of a 3 by 3 one.
constexpr size_t maxFissionLoops = 9, maxFissionBodyOps = 200;
/// A function on tensors with several callers is inlined up to this size, so that its ops fuse.
constexpr size_t maxInlinedTensorOps = 200;
/// A kernel's helper is inlined up to this size, since a call stops vectorisation.
constexpr size_t maxInlinedKernelOps = 2000;
/// Differentiation stops inlining into a function at this size, and differentiates the calls.
constexpr size_t maxDifferentiatedOps = 20000;
/// Each inlined maths function is some forty ops. Past this many in a module, they become calls.
constexpr size_t maxInlinedMathCalls = 128;
/// Up to this constant exponent, multiplying is quicker than a logarithm and an exponential.
constexpr int maxMultipliedPower = 32;
/// A splat constant with this many elements is filled when it is loaded, and not stored.
constexpr int64_t minFilledSplatElements = 1 << 14;
/// Upstream's lowering of control flow is quadratic in a block's length, so longer ones are split.
constexpr unsigned maxBlockOps = 256;
/// LLVM is superlinear in a function's weight and in the depth of its loops. From the first weight
/// its loops are outlined; from the second, or past this depth, it is not optimised.
constexpr size_t minOutlinedWeight = 6000, minUnoptimizedWeight = 24000;
constexpr unsigned maxOptimizedLoopDepth = 24;
/// The SLP vectoriser is about cubic in the computed terms of one sum.
constexpr size_t maxSlpReductionTerms = 16;
/// Instruction scheduling is quadratic in a block's length, so a longer one is cut into pieces.
constexpr size_t maxScheduledBlock = 2000, scheduledBlockPiece = 400;

} // namespace mlirjit::cost
