// The ways of turning a Nest into loops.
#pragma once

#include "targets/cpu/linalg/Nest.h"

namespace mlirjit {

/// One point at a time, in the order that the op defines. `mark` is for the innermost loop.
void emitWrittenOrder(const Nest &nest, llvm::StringRef mark);

/// For a nest that `hasLongSum`: one output at a time, with its terms in order.
void emitPlainSums(const Nest &nest, llvm::StringRef mark);

/// One point at a time, in an order that suits memory, for LLVM to vectorise if it can.
void emitBestOrder(const Nest &nest);

/// With vectors of our own if it can be done, and otherwise in the best order.
void emitOptimized(Nest nest, const Cpu &cpu);

/// An elementwise op that runs on each part of a contraction's output while that is in the cache.
struct Companion {
  Nest nest;
  /// Its loop for each of the contraction's independent ones.
  llvm::SmallVector<std::optional<unsigned>> loops;
  bool comesFirst;
};

/// For an op that `isContraction`.
void emitContraction(Nest nest, llvm::SmallVector<Companion, 0> companions, const Cpu &cpu);

} // namespace mlirjit
