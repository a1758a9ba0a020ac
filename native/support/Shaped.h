// The sizes of ranked tensors and memrefs, and the ways from the one to the other.
#pragma once

#include "support/Expr.h"

namespace mlirjit {

Values sizesOf(Builder &builder, mlir::Value shaped);

/// The sizes of `shaped` on the axes that are dynamic in `type`, as an allocation takes them.
Values dynamicSizesOf(Builder &builder, mlir::Value shaped, mlir::ShapedType type);

/// The number of elements in an array of these sizes.
Expr countOf(Builder &builder, mlir::ValueRange sizes);

/// Copies a tensor's elements to a memref of its shape.
void materialize(Builder &builder, mlir::Value tensor, mlir::Value buffer);

/// The tensor in a memref that nothing else will use.
mlir::Value release(Builder &builder, mlir::Value buffer);

} // namespace mlirjit
