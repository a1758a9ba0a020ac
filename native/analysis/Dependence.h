// Whether two iterations of a parallel loop may meet in memory.
#pragma once

#include "analysis/Footprints.h"

namespace mlirjit {

struct Disjointness {
  /// An i1, which is a constant where the IR alone decides.
  Expr holds;
  /// The first access that it is not always true of, or null.
  mlir::Operation *doubt;
};

/// Whether no two iterations update one element, and none is seen to read what another writes. An
/// update is a write of an element that the iteration may also read; where other writes go is the
/// author's promise. Any test is emitted at the builder's position, which must be ahead of the
/// loop, and is only made with `mayTest`.
Disjointness updatesAreDisjoint(Builder &builder, mlir::scf::ParallelOp loop,
                                const BufferUses &uses, bool mayTest);

} // namespace mlirjit
