// Alias tests at run time. Each emits an i1 at the builder's position, which is a constant where
// the static analysis decides.
#pragma once

#include "support/Expr.h"

namespace mlirjit {

/// Whether two strided memrefs share no memory. With `mayCoincide`, it also holds where they are
/// the very same elements, which is harmless to an elementwise op.
Expr checkNoOverlap(Builder &builder, mlir::Value a, mlir::Value b, bool mayCoincide);

/// Whether no two elements of a memref share an address, as they do under a stride of zero.
Expr checkNoSelfOverlap(Builder &builder, mlir::Value buffer);

/// Whether two memrefs have different base pointers. It is for buffers that are known to be either
/// one allocation or two, and it needs no sizes.
Expr checkDifferentBases(Builder &builder, mlir::Value a, mlir::Value b);

} // namespace mlirjit
