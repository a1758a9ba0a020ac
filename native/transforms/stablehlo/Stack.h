#pragma once

#include "dialect/ArrayOps.h"
#include "transforms/arrays/Matrices.h"
#include "transforms/stablehlo/Op.h"

namespace mlirjit::stablehlo {

inline bool hasLapackElements(mlir::Value tensor) {
  return llvm::isa<mlir::Float32Type, mlir::Float64Type>(realTypeOf(elementOf(tensor)));
}

/// One of the op's operands, as a stack of matrices.
struct Stack {
  Stack(Op &op, bool isSquare, size_t operand = 0)
      : builder(op.builder), tensor(op.operands[operand]), element(elementOf(tensor)),
        batch(sizesOf(builder, tensor)) {
    if (!op.needs(batch.size() >= 2 && hasLapackElements(tensor),
                  "matrices of f32, f64 or their complex types"))
      return;
    columns = batch.pop_back_val(), rows = batch.pop_back_val();
    if (isSquare)
      op.needs(Expr(builder, rows) == Expr(builder, columns), "square matrices");
  }

  mlir::Value allocate(mlir::ValueRange core, mlir::Type type) const {
    return arrays::allocate(builder, joined(batch, core), type);
  }
  mlir::Value newStatus() const { return allocate({}, builder.getI32Type()); }
  mlir::Value shorter() const { return Expr(builder, rows).min({builder, columns}); }
  Values released(mlir::ValueRange buffers) const {
    return llvm::map_to_vector(buffers,
                               [&](mlir::Value buffer) { return release(builder, buffer); });
  }
  mlir::Value flipped(mlir::Value matrices) const {
    int64_t first = batch.size();
    return transpose(builder, matrices, joined(otherAxes({}, first), Integers{first + 1, first}));
  }
  mlir::Value conjugated(mlir::Value matrices) const {
    if (kindOf(element) == Real)
      return matrices;
    return mapElements(builder, matrices, element,
                       [&](mlir::ValueRange x) { return apply(builder, "chlo.conj", x); });
  }

  Builder &builder;
  mlir::Value tensor;
  mlir::Type element;
  Values batch;
  mlir::Value rows, columns;
};

} // namespace mlirjit::stablehlo
