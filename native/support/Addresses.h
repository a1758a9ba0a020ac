#pragma once

#include "support/Expr.h"

namespace mlirjit {

/// The bytes that an element of this type takes in a memref.
int64_t bytesOf(mlir::Type element);

/// The address of one element of a strided memref, as an index.
Expr addressOf(Builder &builder, mlir::Value buffer, mlir::ValueRange indices);

} // namespace mlirjit
