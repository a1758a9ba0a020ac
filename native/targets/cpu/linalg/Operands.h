// What a linalg op on memrefs reads and writes, and whether those may overlap.
#pragma once

#include "analysis/Aliases.h"
#include "analysis/Dependence.h"
#include "analysis/OverlapChecks.h"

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

/// An i1: whether the op's outputs are apart from its other operands, so that its iterations can
/// be reordered.
Expr operandsAreApart(Builder &builder, mlir::linalg::LinalgOp op);

} // namespace mlirjit
