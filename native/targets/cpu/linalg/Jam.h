// Unroll-and-jam for a reduction: outputs that read the same memory are computed together.
#pragma once

#include "targets/cpu/linalg/Nest.h"

namespace mlirjit {

class Jam {
public:
  /// Jams nothing.
  Jam() = default;
  /// For a nest that is vectorised along `reduction`. It leaves in `others` the parallel loops that
  /// are still to be emitted, in their order.
  Jam(const Nest &nest, unsigned reduction, Loops &others, const Cpu &cpu);

  /// How many iterations of a parallel loop are done at once.
  int64_t countOf(unsigned loop) const;
  int64_t pointCount() const;

  /// The tile with this number along `loop`.
  Nest tileOf(const Nest &nest, unsigned loop, Expr number) const;
  /// In a partial tile the missing points repeat the last one, and so store the same values again.
  llvm::SmallVector<Nest, 0> pointsOf(const Nest &tile) const;

private:
  llvm::SmallVector<std::pair<unsigned, int64_t>> counts;
};

} // namespace mlirjit
