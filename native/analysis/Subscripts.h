// Subscripts as linear functions of a loop's induction variable, on which every dependence test
// is built. The coefficients are polynomials, not numbers: the stride in `x[i * n + j]` is
// symbolic, which upstream's affine and Presburger analyses cannot express.
#pragma once

#include "analysis/Polynomial.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlirjit {

/// Indices along one axis. With no `count` it is one index, and with no `start` it is all of them.
struct Indices {
  mlir::Value start, count, step;
};

/// In the iteration where the induction variable is i, an access's indices along one axis lie
/// between `slope * i + low` and `slope * i + high`. All three are loop-invariant.
struct Subscript {
  Polynomial slope, low, high;
  /// The size that is added to a negative index, as in Python. Null if that is not done.
  mlir::Value wrapsAt;
};

/// The subscripts inside one loop, which must have a single induction variable.
class LoopSubscripts {
public:
  using Predicate = std::function<bool(mlir::Value)>;
  /// `isInvariant` says which values the caller can use before the loop. By default, they are those
  /// of Invariance.h.
  explicit LoopSubscripts(mlir::LoopLikeOpInterface loop, Predicate isInvariant = nullptr);

  /// For indices that `access` uses, over all iterations of the inner loops that enclose it.
  /// Nothing if they are not linear in the induction variables.
  std::optional<Subscript> of(mlir::Operation *access, const Indices &indices) const;
  /// The same for `count` consecutive indices from `start`.
  std::optional<Subscript> of(mlir::Operation *access, mlir::Value start,
                              const Polynomial &count = 1) const;

  /// The least and the greatest index over the whole loop. A symbolic slope is taken to be
  /// positive, which is one of the `signConditions`.
  std::pair<Polynomial, Polynomial> rangeOf(const Subscript &subscript) const;

  // Each of these returns polynomials that must all be non-negative.

  /// For the subscript's slope to have the sign that is assumed, and for no index to wrap.
  llvm::SmallVector<Polynomial, 2> signConditions(const Subscript &subscript) const;
  /// For one iteration's indices in `a` and `b` to end before the next one's begin, if no index
  /// wraps and the loop has at least this `step`. Nothing if that cannot hold.
  static std::optional<llvm::SmallVector<Polynomial, 2>>
  separationConditions(const Subscript &a, const Subscript &b, const Polynomial &step);

  /// Whether the IR alone shows that `a` in one iteration never equals `b` in another.
  bool areSeparated(const Subscript &a, const Subscript &b) const;

  /// The first value of the induction variable, an upper bound on its last value, and its step.
  Polynomial first, last, step;

private:
  mutable mlir::LoopLikeOpInterface loop;
  Predicate isInvariant;
};

/// The loop whose only induction variable is `value`, or null.
mlir::LoopLikeOpInterface loopOf(mlir::Value value);

/// An index as the program wrote it, before a negative one is wrapped.
Polynomial unwrappedIndex(mlir::Value index);

/// The size by which `index` has been wrapped and checked, or null.
mlir::Value wrapSizeOf(mlir::Value index);

/// Whether its terms are positive multiples of sizes, checked indices and induction variables that
/// are themselves non-negative.
bool isProvablyNonNegative(const Polynomial &number);

} // namespace mlirjit
