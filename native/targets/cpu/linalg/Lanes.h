// Vectors along one loop: their loads and stores, and a linalg body on them.
#pragma once

#include "targets/cpu/linalg/Nest.h"

namespace mlirjit {

/// Asks for the cache line of an element, which need not exist.
void prefetch(Builder &builder, mlir::Value memory, Expr offset, bool toWrite = false);

/// A vector's width, and how many of its lanes are in use if not all.
struct Lanes {
  Builder &builder;
  int64_t width;
  std::optional<Expr> active = std::nullopt;

  mlir::VectorType of(mlir::Type element) const { return mlir::VectorType::get(width, element); }
  /// Null if all lanes are in use.
  mlir::Value mask() const;
  /// An integer with a bit for each lane's truth.
  Expr bitsOf(mlir::Value truths) const;
  mlir::Value zeros(mlir::Type element) const;
  mlir::Value broadcast(mlir::Value scalar) const;
  mlir::Value countingFrom(Expr first) const;
  /// A scalar op, on vectors.
  Values apply(mlir::Operation &op, mlir::ValueRange operands) const;
  /// Unused lanes are zero.
  mlir::Value load(mlir::Value memory, Expr offset, Expr stride) const;
  void store(mlir::Value vector, mlir::Value memory, Expr offset, Expr stride) const;

  mlir::Value load(const Nest &nest, unsigned operand, unsigned loop) const;
  void store(const Nest &nest, unsigned operand, unsigned loop, mlir::Value vector) const;
};

/// Covers [0, count) with as many vectors of `wide` lanes as fit, and the rest with `narrow` ones.
void overLanes(Builder &builder, Expr count, int64_t wide, int64_t narrow,
               llvm::function_ref<void(Expr, Lanes)> body);

/// The rest alone: covers [start, count), with masks where it must.
Values overRest(Builder &builder, Expr start, Expr count, int64_t width, mlir::ValueRange carried,
                llvm::function_ref<Values(Expr, Lanes, mlir::ValueRange)> body);

/// Reads a square of `width` rows, each `stride` after the last, and returns its columns. Only
/// `rows` rows and `columns` columns are there to read; the other lanes hold anything.
Values loadTransposed(Builder &builder, int64_t width, mlir::Value memory, Expr offset, Expr stride,
                      Expr rows, Expr columns);

bool fitsVectorsInMemory(mlir::Type element);
bool worksLaneByLane(mlir::Operation &op);

/// Why the op's body cannot run on vectors along `loop`, or nothing.
std::string findVectorObstacle(const Nest &nest, unsigned loop);

/// The body, for the lanes from the nest's first point along `loop`. Takes and gives the outputs.
Values emitVectorBody(const Nest &nest, unsigned loop, Lanes lanes, mlir::ValueRange outputs);

} // namespace mlirjit
