#pragma once

#include "transforms/autodiff/Buffers.h"

namespace mlirjit::autodiff {

/// A growable stack, made of plain memrefs so that it can itself be differentiated. Its handle
/// holds two memrefs: the whole allocation, and the prefix that is in use.
struct Stack {
  static mlir::MemRefType typeFor(mlir::Type element);
  static Stack create(Builder &builder, mlir::Type element);

  /// Whether the buffer may be the memory of one, which is freed when it grows.
  static bool isStorage(mlir::Value buffer);

  Expr size(Builder &builder) const;
  void push(Builder &builder, mlir::ValueRange values) const;
  /// These two need a stack that is not empty.
  mlir::Value top(Builder &builder) const;
  /// In the order that they were pushed in.
  Values pop(Builder &builder, size_t count) const;
  /// Brings back what has been popped since it had this size.
  void resize(Builder &builder, Expr size) const;

  mlir::Value handle;
};

/// Emits an unchecked store. A memref that is stored so lives as long as `container` does.
mlir::memref::StoreOp storeInContainer(Builder &builder, mlir::Value value, mlir::Value container,
                                       mlir::ValueRange indices);

} // namespace mlirjit::autodiff
