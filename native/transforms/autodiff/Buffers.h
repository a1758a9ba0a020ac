// Small things that every part of differentiation does with memrefs and ops.
#pragma once

#include "analysis/Aliases.h"
#include "analysis/Invariance.h"
#include "support/Expr.h"
#include "support/Marks.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit::autodiff {

using Values = llvm::SmallVector<mlir::Value>;

/// On the fill that a new shadow starts with.
constexpr llvm::StringLiteral clears = "mlirjit.clears";
/// On what `spanOf` makes.
constexpr llvm::StringLiteral spans = "mlirjit.spans";
/// On a view of a tape that stands for a new allocation.
constexpr llvm::StringLiteral fresh = "mlirjit.fresh";

/// A float, or a vector of them.
bool isReal(mlir::Type type);

/// Also for a block that is in no op.
inline Builder atEndOf(mlir::Block &block, mlir::Location location) {
  Builder builder(location, location.getContext());
  builder.setInsertionPointToEnd(&block);
  return builder;
}

mlir::Value real(Builder &builder, mlir::Type type, double number);
/// Gives -0, whose derivatives are those of `value`.
Expr zeroWithSlopeOf(Builder &builder, mlir::Value value);
/// Zero, or for a memref poison: for a path on which the value is never looked at.
mlir::Value placeholder(Builder &builder, mlir::Type type);

Values sizesOf(Builder &builder, mlir::Value buffer);
mlir::Value allocate(Builder &builder, mlir::ValueRange sizes, mlir::Type element);
/// With the same sizes, but dense.
mlir::Value allocateDense(Builder &builder, mlir::Value like);
/// With the same type, offset and strides, so that the same views can be taken of it. Also gives
/// all of its memory as one memref of rank one.
std::pair<mlir::Value, mlir::Value> allocateAlike(Builder &builder, mlir::Value like);
/// The same extent of the memory of `buffer` itself.
mlir::Value spanOf(Builder &builder, mlir::Value buffer);
int64_t bytesOf(mlir::Type element);

mlir::Operation *fill(Builder &builder, mlir::Value buffer, double number);
/// The two must not overlap.
void copy(Builder &builder, mlir::Value source, mlir::Value target);
mlir::Value copyOf(Builder &builder, mlir::Value source);

/// Sets each element of `output` to a function of those of the inputs, and then its own.
mlir::linalg::GenericOp mapInto(Builder &builder, mlir::ValueRange inputs, mlir::Value output,
                                llvm::function_ref<mlir::Value(mlir::ValueRange)> element);

/// The same op with further results, in place of the old one.
mlir::Operation *withResults(mlir::Operation *op, mlir::TypeRange added,
                             llvm::function_ref<void(mlir::Value, mlir::Value)> replaced);

/// Erases unused pure ops, and allocations that are only written.
void eraseUnused(mlir::Block &block);

} // namespace mlirjit::autodiff
