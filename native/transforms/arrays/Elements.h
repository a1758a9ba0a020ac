// Loops over the elements of tensors and memrefs, for the emitters of this folder.
#pragma once

#include "support/Shaped.h"
#include "transforms/arrays/Arrays.h"

namespace mlirjit::arrays {

inline mlir::ShapedType typeOf(mlir::Value array) {
  return mlir::cast<mlir::ShapedType>(array.getType());
}

/// A new memref with the sizes and the element type of `like`.
mlir::Value allocateLike(Builder &builder, mlir::Value like);

/// These two are for positions that are known to be in bounds.
Expr load(Builder &builder, mlir::Value array, mlir::ValueRange position);
void store(Builder &builder, mlir::Value element, mlir::Value buffer, mlir::ValueRange position);
Expr loadChecked(Builder &builder, mlir::Value array, mlir::ValueRange position);

/// An `scf.for`. `body` gets the counter and the carried values, and returns the next ones.
Values fold(Builder &builder, Expr lower, Expr upper, mlir::ValueRange initial,
            llvm::function_ref<Values(Expr, mlir::ValueRange)> body);
void repeat(Builder &builder, Expr count, llvm::function_ref<void(Expr)> body);

void forEachInOrder(Builder &builder, mlir::ValueRange sizes,
                    llvm::function_ref<void(mlir::ValueRange)> body);
void forEachInParallel(Builder &builder, mlir::ValueRange sizes,
                       llvm::function_ref<void(mlir::ValueRange)> body);

/// The elements of an array that differ only in their index on one axis.
struct Line {
  Values at(mlir::Value index) const;

  mlir::ValueRange others;
  int64_t axis;
  Expr length;
};

void forEachLine(Builder &builder, mlir::Value array, int64_t axis,
                 llvm::function_ref<void(const Line &)> body);

} // namespace mlirjit::arrays
