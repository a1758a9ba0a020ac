// The strategies for lowering a Nest to loops.
#pragma once

#include "targets/cpu/linalg/Nest.h"

namespace mlirjit {

/// Scalar loops, in the order that the op defines. `mark` goes on the innermost loop.
void emitWrittenOrder(const Nest &nest, llvm::StringRef mark);

/// Scalar loops for a nest that `hasLongSum`: one output at a time, with compensated summation.
void emitPlainSums(const Nest &nest, llvm::StringRef mark);

/// Scalar loops for a few points: one output at a time, with its terms in order.
void emitShortLoops(const Nest &nest);

/// For a nest of one reduction loop, of at most `most` terms: a copy of the body for each, with a
/// test before it. A loop would spend as long on counting and on polls.
void emitLadder(const Nest &nest, int64_t most);

/// Whether the nest, without the loop `except`, is static and small enough for `emitUnrolled`.
bool isSmall(const Nest &nest, std::optional<unsigned> except = std::nullopt);

/// Straight-line code, which stores only after it has loaded everything.
void emitUnrolled(const Nest &nest);

/// Scalar loops, interchanged for locality, for LLVM to vectorise if it can.
void emitInterchanged(const Nest &nest);

/// Vector code for an argmax or an argmin along its reduction. False if the op does not suit.
bool emitSearch(const Nest &nest, const Cpu &cpu);

/// Explicit vector code if the op allows it, and otherwise `emitInterchanged`.
void emitOptimized(Nest nest, const Cpu &cpu);

/// A contraction's prologue or epilogue: an elementwise op that runs on each tile of the output
/// while that is in the cache.
struct FusedOp {
  Nest nest;
  /// For each parallel loop of the contraction, the matching loop of this op.
  llvm::SmallVector<std::optional<unsigned>> loops;
  bool isPrologue;
};

/// Whether the op reduces small windows of a fixed size, with no sum over channels.
bool suitsSliding(const Nest &nest);
void emitSliding(const Nest &nest, llvm::ArrayRef<FusedOp> epilogues, const Cpu &cpu);

struct Plan;

/// The packed and register-tiled kernel for a contraction.
void emitTiledProduct(const Nest &nest, const Plan &plan, llvm::ArrayRef<FusedOp> fusedOps,
                      const Cpu &cpu);

/// For an op that `isContraction`: that kernel, or plainer code for the sizes that it does not
/// suit.
void emitContraction(Nest nest, llvm::SmallVector<FusedOp, 0> fusedOps, const Cpu &cpu);

} // namespace mlirjit
