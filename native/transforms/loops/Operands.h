// What a linalg op on memrefs reads and writes, and whether those may overlap.
#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlirjit {

/// A memref, seen through casts and through views that only add or drop axes of size one.
/// It may also be a scalar.
struct Operand {
  mlir::Value buffer;
  mlir::AffineMap map;
  bool isWritten;

  bool isMemRef() const { return llvm::isa<mlir::MemRefType>(buffer.getType()); }
  /// The axis that `loop` alone indexes, if no other axis depends on it.
  std::optional<unsigned> axisOf(unsigned loop) const;
};

llvm::SmallVector<Operand> operandsOf(mlir::linalg::LinalgOp op);

/// Whether each step along `loop` writes other elements, whatever its iterator type claims.
bool isIndependent(mlir::linalg::LinalgOp op, unsigned loop);
bool isElementwise(mlir::linalg::LinalgOp op);

/// What a view is a view of.
mlir::Value underlyingBuffer(mlir::Value buffer);
bool areKnownApart(mlir::Value a, mlir::Value b);

/// An i1: whether two memrefs share no memory, or with `mayCoincide`, have the same elements.
Expr areApart(Builder &builder, mlir::Value a, mlir::Value b, bool mayCoincide);

/// An i1: whether no two of a memref's elements share an address.
Expr hasDistinctElements(Builder &builder, mlir::Value buffer);

/// An i1: whether the op's outputs are apart from its other operands, so that its iterations can
/// be reordered.
Expr operandsAreApart(Builder &builder, mlir::linalg::LinalgOp op);

} // namespace mlirjit
