// What the ops of ArrayOps.td have in common.
#pragma once

#include "dialect/Dialect.h"

namespace mlirjit {

/// One memref of an array op, with a letter for the size of each of its core axes.
struct ArrayOperand {
  mlir::TypedValue<mlir::MemRefType> buffer;
  char element;
  llvm::StringRef axes;
};

bool isArrayOp(mlir::Operation *op);

/// Its memrefs, in order. Empty for any other op.
llvm::SmallVector<ArrayOperand> arrayOperandsOf(mlir::Operation *op);

/// How many leading axes the op is repeated over.
int64_t batchRankOf(mlir::Operation *op);

mlir::LogicalResult verifyArrayOp(mlir::Operation *op);

/// The type itself, or that of a complex type's parts.
mlir::Type realTypeOf(mlir::Type type);

} // namespace mlirjit
