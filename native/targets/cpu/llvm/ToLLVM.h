#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Turns our marks on loops into annotations that survive the lowering to LLVM.
void annotateLoops(mlir::ModuleOp module);

/// Upstream crashes on a memref.expand_shape with two dynamic sizes in one group.
void lowerDynamicExpansions(mlir::ModuleOp module);

/// Lowering an scf op moves the rest of its block, which takes quadratic time in a long one. This
/// leaves scf ops with several blocks, so their lowering must come next.
void splitLongBlocks(mlir::ModuleOp module);

/// In the LLVM dialect: a large global of one repeated value starts as zeros, which take no room in
/// the object file, and a constructor fills it.
void fillSplatsOnLoad(mlir::ModuleOp module);

/// In the LLVM dialect: LLVM packs a vector of i1 or i4 in memory, but an array has a byte for
/// each.
void unpackNarrowVectors(mlir::ModuleOp module);

/// In the LLVM dialect: disables tail calls, so that runaway recursion overflows the stack and does
/// not loop for ever. Also records the source position at which to report that overflow.
void markRecursion(mlir::ModuleOp module);

/// Converts what is left after scf is gone. An op that stays is an error that names it.
mlir::LogicalResult convertToLLVM(mlir::ModuleOp module);

} // namespace mlirjit
