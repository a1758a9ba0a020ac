// The operands of a linalg op on memrefs, and the run-time test that they do not overlap.
#pragma once

#include "analysis/Aliases.h"
#include "analysis/Dependence.h"
#include "analysis/OverlapChecks.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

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

/// Creates the linalg op that does what a copy of ranked memrefs does, just before it.
mlir::linalg::GenericOp copyAsGeneric(mlir::memref::CopyOp copy);

/// An i1: whether no output overlaps itself or another operand, so that the op can be reordered.
Expr checkOperandsDoNotOverlap(Builder &builder, mlir::linalg::LinalgOp op);

} // namespace mlirjit
