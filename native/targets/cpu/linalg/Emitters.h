// The strategies for lowering a Nest to loops.
#pragma once

#include "targets/cpu/linalg/Nest.h"

namespace mlirjit {

/// Scalar loops, in the order that the op defines. `mark` goes on the innermost loop.
void emitWrittenOrder(const Nest &nest, llvm::StringRef mark);

/// Scalar loops for a nest that `hasLongSum`: one output at a time, with compensated summation.
void emitPlainSums(const Nest &nest, llvm::StringRef mark);

/// Scalar loops, interchanged for locality, for LLVM to vectorise if it can.
void emitInterchanged(const Nest &nest);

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

/// For an op that `isContraction`.
void emitContraction(Nest nest, llvm::SmallVector<FusedOp, 0> fusedOps, const Cpu &cpu);

} // namespace mlirjit
