// Helpers on memrefs and ops that all of automatic differentiation uses.
#pragma once

#include "analysis/Aliases.h"
#include "analysis/Invariance.h"
#include "support/Expr.h"
#include "support/Marks.h"
#include "support/Shaped.h"
#include "transforms/arrays/Matrices.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit::autodiff {

/// A float, or a vector of them.
bool isReal(mlir::Type type);

mlir::Value real(Builder &builder, mlir::Type type, double number);
/// Emits -0, but with the derivatives of `value`.
Expr zeroWithSlopeOf(Builder &builder, mlir::Value value);
/// A dummy for a path on which the value is unused: zero, or poison for a memref.
mlir::Value placeholder(Builder &builder, mlir::Type type);

using arrays::allocate;
/// Allocates a dense buffer with the shape of `like`.
mlir::Value allocateDense(Builder &builder, mlir::Value like);
/// Allocates a buffer with the type, offset and strides of `like`, so that the same views apply to
/// it. The second result is all of its memory, as a flat memref.
std::pair<mlir::Value, mlir::Value> allocateAlike(Builder &builder, mlir::Value like);
/// A flat view of `buffer`'s memory, from its lowest address to its highest.
mlir::Value spanOf(Builder &builder, mlir::Value buffer);
/// Like `bytesOf`, but also for a memref, which is stored as its descriptor. For any other type
/// with no data layout, it is a generous guess.
int64_t storageBytesOf(mlir::Type element);

mlir::Operation *fill(Builder &builder, mlir::Value buffer, double number);
/// The two must not overlap.
void copy(Builder &builder, mlir::Value source, mlir::Value target);
mlir::Value copyOf(Builder &builder, mlir::Value source);

/// Emits an elementwise op. `element` takes the inputs' elements, and then the output's old one.
mlir::linalg::GenericOp mapInto(Builder &builder, mlir::ValueRange inputs, mlir::Value output,
                                llvm::function_ref<mlir::Value(mlir::ValueRange)> element);

/// Moves a block's ops, but for its terminator, to the builder's position, to run on `arguments`.
void moveOps(mlir::Block &from, Builder &to, mlir::ValueRange arguments);

/// Replaces `op` by a copy with more results. `replaced` is told of each old and new result.
mlir::Operation *withResults(mlir::Operation *op, mlir::TypeRange added,
                             llvm::function_ref<void(mlir::Value, mlir::Value)> replaced);

/// Erases unused pure ops, and allocations that are only written.
void eraseUnused(mlir::Block &block);

} // namespace mlirjit::autodiff
