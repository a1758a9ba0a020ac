#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlirjit {

/// The size of one of a linalg op's loops, from an operand that has it statically if there is one.
inline Expr loopSize(Builder &builder, mlir::linalg::LinalgOp op, unsigned loop) {
  mlir::Value source;
  unsigned sourceAxis = 0;
  for (auto [operand, map] : llvm::zip(op->getOperands(), op.getIndexingMapsArray())) {
    std::optional<unsigned> axis = map.getResultPosition(builder.getAffineDimExpr(loop));
    if (!axis)
      continue;
    if (!llvm::cast<mlir::ShapedType>(operand.getType()).isDynamicDim(*axis))
      return Expr::dim(builder, operand, *axis);
    if (!source) {
      source = operand;
      sourceAxis = *axis;
    }
  }
  return Expr::dim(builder, source, sourceAxis);
}

} // namespace mlirjit
