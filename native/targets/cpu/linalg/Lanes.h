// Helpers for vectorising one loop: vector loads and stores, and a linalg body on vectors.
#pragma once

#include "targets/cpu/linalg/Nest.h"

namespace mlirjit {

/// Prefetches an element, which may be out of bounds.
void prefetch(Builder &builder, mlir::Value memory, Expr offset, bool toWrite = false);

/// A vector's width, and the number of leading lanes that are active, if not all are. A vector of
/// complex numbers is one of their real and imaginary parts in turn, and so is twice as long.
struct Lanes {
  Builder &builder;
  int64_t width;
  std::optional<Expr> active = std::nullopt;

  mlir::VectorType of(mlir::Type element) const { return mlir::VectorType::get(width, element); }
  /// The lanes that hold the parts of as many complex numbers.
  Lanes parts() const;
  /// Null if all lanes are in use.
  mlir::Value mask() const;
  /// A vector of i1 as an integer, with one bit for each lane.
  Expr bitsOf(mlir::Value truths) const;
  mlir::Value zeros(mlir::Type element) const;
  mlir::Value broadcast(mlir::Value scalar) const;
  mlir::Value countingFrom(Expr first) const;
  /// Clones a scalar op with vector operands and results.
  Values apply(mlir::Operation &op, mlir::ValueRange operands) const;
  /// Unused lanes are zero.
  mlir::Value load(mlir::Value memory, Expr offset, Expr stride) const;
  void store(mlir::Value vector, mlir::Value memory, Expr offset, Expr stride) const;

  mlir::Value load(const Nest &nest, unsigned operand, unsigned loop) const;
  void store(const Nest &nest, unsigned operand, unsigned loop, mlir::Value vector) const;
};

/// Covers [0, count) with a main loop of `wide` lanes, and a remainder loop of `narrow` ones.
void forEachVector(Builder &builder, Expr count, int64_t wide, int64_t narrow,
                   llvm::function_ref<void(Expr, Lanes)> body);

/// The remainder loop alone: covers [start, count), which is under `wide`, with a mask if needed.
Values forEachRemainderVector(Builder &builder, Expr start, Expr count, int64_t wide, int64_t width,
                              mlir::ValueRange carried,
                              llvm::function_ref<Values(Expr, Lanes, mlir::ValueRange)> body);

/// Loads a square of `width` rows that are `stride` apart, and returns its columns. Only the first
/// `rows` rows and `columns` columns are read; the other lanes are unspecified.
Values loadTransposed(Builder &builder, int64_t width, mlir::Value memory, Expr offset, Expr stride,
                      Expr rows, Expr columns);

Values transposeSquare(Builder &builder, Values rows);

bool fitsVectorsInMemory(mlir::Type element);
bool isVectorizable(mlir::Operation &op);

/// Why the op's body cannot be vectorised along `loop`, for the report. Empty if it can.
std::string findVectorObstacle(const Nest &nest, unsigned loop);

/// Emits the body for one vector along `loop`, from the nest's first point. It takes the outputs'
/// old values and returns their new ones.
Values emitVectorBody(const Nest &nest, unsigned loop, Lanes lanes, mlir::ValueRange outputs);

/// The same for one value of the body, which does not depend on the outputs.
mlir::Value emitVectorTerm(const Nest &nest, unsigned loop, Lanes lanes, mlir::Value term);

/// The body's values that `value` is computed from, itself included.
llvm::SetVector<mlir::Value> sliceOfBody(mlir::linalg::LinalgOp op, mlir::Value value);

} // namespace mlirjit
