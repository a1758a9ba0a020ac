// Interval analysis, on demand. Unlike upstream's it bounds a sum by its loop's trip count, covers
// floats, and can take a size to be modest where a test before the loop will make sure of that.
#pragma once

#include "mlir/IR/Value.h"
#include "llvm/IR/ConstantRange.h"

#include <cmath>

namespace mlirjit {

/// The values that are not NaN lie in [low, high].
struct FloatRange {
  double low = -HUGE_VAL, high = HUGE_VAL;
  bool mayBeNaN = true;
};

/// It caches by value, so it must not outlive an op that it was asked about.
class Ranges {
public:
  /// Gives a bound on the size of a 64-bit integer, or zero to assume nothing of it.
  using Assumption = std::function<int64_t(mlir::Value)>;
  explicit Ranges(Assumption assumption = nullptr) : assumption(std::move(assumption)) {}

  /// For a scalar integer or index.
  llvm::ConstantRange of(mlir::Value value);
  FloatRange ofFloat(mlir::Value value);

  /// For an addition, a subtraction or a multiplication of signed integers.
  bool mayOverflow(mlir::Operation *op);

private:
  /// How an iteration may change a carried value: by adding to it, or by replacing it.
  struct Change {
    llvm::ConstantRange added, replaced;
  };

  llvm::ConstantRange compute(mlir::Value value);
  llvm::ConstantRange ofArm(mlir::Value choice, mlir::Value arm, bool truth);
  llvm::ConstantRange computeBinary(mlir::Operation *op);
  llvm::ConstantRange compareFloats(mlir::Operation *op);
  FloatRange computeFloat(mlir::Value value);
  llvm::ConstantRange tripsOf(mlir::Operation *loop);
  Change changeOf(mlir::Value value, mlir::Value carried);
  Change afterLoop(mlir::BlockArgument carried, Change before);

  Assumption assumption;
  llvm::DenseMap<mlir::Value, llvm::ConstantRange> integers;
  llvm::DenseMap<mlir::Value, FloatRange> floats;
  /// The integers that are known, in the order in which they became so, but for carried ones.
  llvm::SmallVector<mlir::Value> recent;
  unsigned depth = 0, steps = 0;
};

} // namespace mlirjit
