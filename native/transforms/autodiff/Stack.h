#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// A growing stack, as plain memrefs so that it can be differentiated. Its handle holds two: all of
/// its memory, and the part that is in use.
struct Stack {
  static mlir::MemRefType typeFor(mlir::Type element);
  static Stack create(Builder &builder, mlir::Type element);

  Expr size(Builder &builder) const;
  void push(Builder &builder, mlir::Value value) const;
  /// It must not be empty.
  mlir::Value top(Builder &builder) const;
  mlir::Value pop(Builder &builder) const;

  mlir::Value handle;
};

/// A store that need not be checked. If it is of a memref, that lives as long as `container` does.
mlir::memref::StoreOp keepIn(Builder &builder, mlir::Value value, mlir::Value container,
                             mlir::ValueRange indices);

} // namespace mlirjit::autodiff
