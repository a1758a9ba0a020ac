// A test for loops whose iterations each take a segment of an array, as those over the rows of a
// CSR matrix do. It goes through the iterations and works out only where each segment lies.
#pragma once

#include "analysis/Footprints.h"

namespace mlirjit {

/// Whether the ends of these can be found from the loop's index, without running its body.
bool areSegments(Footprints &footprints, llvm::ArrayRef<Indices> indices);

/// An i1: whether the iterations' segments all rise or all fall, and so never overlap.
Expr segmentsAreInOrder(Builder &builder, mlir::scf::ParallelOp loop, Footprints &footprints,
                        llvm::ArrayRef<Indices> indices);

} // namespace mlirjit
