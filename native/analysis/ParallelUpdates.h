// The dependence test for `prange`, whose author has promised that its plain writes are disjoint.
// Unlike those of Dependence.h, it may leave part of the proof to a test at run time.
#pragma once

#include "analysis/Footprints.h"

namespace mlirjit {

struct Disjointness {
  /// An i1, which is a constant where the IR alone decides.
  Expr holds;
  /// The first access that could not be proved safe, or null.
  mlir::Operation *unproved;
};

/// Whether no two iterations update one element, and none is known to read what another writes. An
/// update is a write of an element that the same iteration may also read. With `mayTest`, a test
/// may be emitted at the builder's position, which must be before the loop.
Disjointness updatesAreDisjoint(Builder &builder, mlir::scf::ParallelOp loop,
                                const BufferUses &uses, bool mayTest);

} // namespace mlirjit
