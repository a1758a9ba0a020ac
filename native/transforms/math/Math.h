#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Expands the maths functions in loops and on vectors into arithmetic that vectorises. A scalar
/// function that stays a call gets a vector variant of `vectorBits`.
void inlineElementaryFunctions(mlir::ModuleOp module, bool hasFma, unsigned vectorBits);

/// Rewrites the arith and math ops that LLVM lacks, or that upstream would lower inaccurately.
mlir::LogicalResult expandMath(mlir::ModuleOp module);

/// Sends the functions that are left, and that LLVM lacks, to libm.
mlir::LogicalResult callMathLibrary(mlir::ModuleOp module);

/// Turns the chosen complex ops under `root` into arithmetic on their real and imaginary parts.
mlir::LogicalResult expandComplexOps(mlir::Operation *root,
                                     llvm::function_ref<bool(mlir::Operation *)> isChosen);

/// Sends the complex functions whose expansions cancel badly to libm, in double precision.
mlir::LogicalResult callComplexLibrary(mlir::ModuleOp module);

/// Computes with floats of fewer than 16 bits in f64, converting through the runtime.
void emulateTinyFloats(mlir::ModuleOp module);

/// Lets LLVM reorder and fuse float arithmetic. NaN and infinity keep their meaning.
void allowFastMath(mlir::ModuleOp module);

} // namespace mlirjit
