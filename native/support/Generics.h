// Helpers for `linalg.generic` on tensors.
#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlirjit {

/// Whether the op adds up products of two inputs, which it may convert first.
bool isSumOfProducts(mlir::linalg::GenericOp op);

/// Whether its body only passes elements on.
bool onlyMovesData(mlir::linalg::GenericOp op);

/// Fills `output` from `source`, which `map` subscripts by the output's axes.
mlir::linalg::GenericOp copyThrough(Builder &builder, mlir::Value source, mlir::AffineMap map,
                                    mlir::Value output);

/// Axis i of the result is `order[i]` of the tensor.
mlir::Value permuteAxes(Builder &builder, mlir::Value tensor, llvm::ArrayRef<int64_t> order);

/// Has the op take another tensor for one operand, with other subscripts.
void replaceOperand(mlir::OpOperand &operand, mlir::Value tensor, mlir::AffineMap map);

} // namespace mlirjit
