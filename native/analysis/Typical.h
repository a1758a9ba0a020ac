// Guesses at the sizes in a loop nest, for choices that affect only speed: an array's axis is long,
// and a window, such as a filter's, is short.
#pragma once

#include "analysis/Facts.h"

namespace mlirjit {

class TypicalValues {
public:
  explicit TypicalValues(mlir::Operation *root);

  /// Each induction variable is in the middle of its range, but `variable` is `share` of the way.
  int64_t of(const Polynomial &number, mlir::Value variable = nullptr, double share = 0.5) const;
  int64_t tripsOf(mlir::Operation *loop) const;

  /// Whether the loop has few iterations, or runs over offsets from an outer loop's position.
  bool isWindow(mlir::Operation *loop) const { return windows.contains(loop); }
  /// Whether an atom from outside the nest is part of an index or of a loop's bound.
  bool isSize(mlir::Value atom) const { return sizes.contains(atom); }
  bool isWindowSize(mlir::Value atom) const { return windowSizes.contains(atom); }

private:
  void findWindows(const Polynomial &index);
  void addLeaves(const Polynomial &number, llvm::DenseSet<mlir::Value> &leaves,
                 int depth = 0) const;
  double evaluate(const Polynomial &number, mlir::Value variable, double share, int depth) const;

  mlir::Operation *root;
  llvm::DenseSet<mlir::Operation *> windows;
  llvm::DenseSet<mlir::Value> sizes, windowSizes, longSizes;
};

} // namespace mlirjit
