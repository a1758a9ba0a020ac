// An inspector for loops whose iterations each use one segment of an array, as those over the rows
// of a CSR matrix do. At run time it computes each iteration's interval of indices, and nothing
// else.
#pragma once

#include "analysis/Footprints.h"

namespace mlirjit {

/// Whether bounds on these indices can be computed from the induction variable, without the body.
bool areSegments(Footprints &footprints, llvm::ArrayRef<Indices> indices);

/// An i1: whether the segments ascend or descend with the iterations, and so never overlap.
Expr segmentsAreInOrder(Builder &builder, mlir::scf::ParallelOp loop, Footprints &footprints,
                        llvm::ArrayRef<Indices> indices);

} // namespace mlirjit
