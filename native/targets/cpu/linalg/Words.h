// Products of narrow numbers. A 32-bit word holds several terms of a sum, and one instruction
// multiplies those of two words and adds them up.
#pragma once

#include "targets/cpu/linalg/ContractionPlan.h"
#include "targets/cpu/linalg/Lanes.h"

namespace mlirjit {

/// How many terms of the product fit a word: two of bf16, four of i8, and otherwise one.
int64_t termsPerWord(const Nest &nest, const Plan &plan);

class WordProducts {
public:
  WordProducts(const Nest &nest, const Plan &plan, const Cpu &cpu);

  /// Whether the CPU has an instruction for it. Without one, `add` takes the words apart.
  bool isNative() const { return !intrinsic.empty(); }
  /// Whether `add` adds 128 to each element of B, since the instruction takes one unsigned factor.
  bool shiftsB() const { return shifts; }
  /// Whether the instruction takes subnormal factors, products and sums for zero.
  bool flushesSubnormals() const { return isNative() && group == 2; }
  /// For a row of A, of `count` words: in a sum of at least this magnitude, what was flushed is
  /// less than the rounding error.
  Expr flushThreshold(mlir::Value words, Expr offset, Expr count, int64_t width) const;

  /// The words of a vector of narrow numbers.
  mlir::Value asWords(mlir::Value terms) const;
  /// Word i of the result has lane i of each of these vectors.
  mlir::Value interleave(mlir::ValueRange rows) const;
  /// `a` has a word for each row of the tile, and `b` a vector of them for each column.
  Values add(mlir::ValueRange a, mlir::ValueRange b, mlir::ValueRange sums,
             bool keepsSubnormals) const;

private:
  mlir::Value term(mlir::Value words, int64_t place, Factor factor) const;

  Builder &builder;
  const Plan &plan;
  int64_t group;
  mlir::Type narrow;
  std::string intrinsic;
  bool shifts = false;
};

} // namespace mlirjit
