// The last stage: from loops on memrefs to the LLVM dialect.
#pragma once

#include "support/PipelineRunner.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Turns our attributes on loops into LLVM loop annotations.
void annotateLoops(mlir::ModuleOp module);

/// Replaces dynamic reshapes with `reinterpret_cast`. Upstream crashes on a memref.expand_shape
/// with two dynamic sizes in one group, and gives a collapse_shape the stride of an axis of size
/// one.
void lowerDynamicReshapes(mlir::ModuleOp module);

/// Runs upstream's lowering of scf to cf, after splitting long blocks. That lowering moves the rest
/// of the block for each op, which would take quadratic time.
mlir::LogicalResult lowerScf(mlir::ModuleOp module, const PipelineRunner &runPipeline);

/// Converts the ops that are left once scf and vector are gone, and reports any that it cannot.
mlir::LogicalResult lowerToLLVM(mlir::ModuleOp module);

// The rest work on the LLVM dialect.

/// Gives each element of a vector of i1 or i4 its own byte in memory, as an array has. LLVM would
/// pack them.
void unpackNarrowVectors(mlir::ModuleOp module);

/// Makes a large splat global start as zeros, which take no room in the object file, and adds a
/// constructor that fills it.
void fillSplatsOnLoad(mlir::ModuleOp module);

/// Has the object import each weight. A global that starts as one, and is public or may change, is
/// copied from it by a constructor.
void importWeights(mlir::ModuleOp module);

/// Disables tail calls, so that runaway recursion overflows the stack and does not loop for ever.
/// Also records the source position at which to report that overflow.
void markRecursion(mlir::ModuleOp module);

/// Tells the runtime of each call that is marked `mlirjit.call_site`, so that a fault lists it.
void noteCallSites(mlir::ModuleOp module);

} // namespace mlirjit
