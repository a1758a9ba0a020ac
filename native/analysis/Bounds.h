// Proves inequalities by eliminating one variable after another, as Fourier and Motzkin do, but
// with symbolic coefficients. What is left at the edge of a loop nest can be tested at run time.
#pragma once

#include "analysis/Facts.h"

namespace mlirjit {

/// What must hold before a loop nest, for a faster version of it to be right.
class Preconditions {
public:
  /// Each polynomial must be non-negative.
  void add(llvm::ArrayRef<Polynomial> conditions);
  /// An i1 must be true.
  void add(mlir::Value condition) { flags.insert(condition); }
  void add(const Preconditions &others) {
    add(others.inequalities);
    flags.insert_range(others.flags);
    small.insert_range(others.small);
    mayFailWithoutFault |= others.mayFailWithoutFault;
  }
  /// Evaluating a linear polynomial must not overflow.
  void requireSmall(const Polynomial &number) { small.insert_range(number.atoms()); }
  bool empty() const { return inequalities.empty() && flags.empty(); }
  /// An i1. It also requires each atom to fit in 33 bits, so that the test cannot overflow.
  Expr emit(Builder &builder) const;

  /// The pairs of views that a flag shows to be apart.
  llvm::DenseSet<std::pair<mlir::Value, mlir::Value>> apartViews;
  /// Whether ordinary input may fail the test, so that the other version must be fast too.
  bool mayFailWithoutFault = false;

private:
  Facts inequalities;
  llvm::SetVector<mlir::Value> flags, small;
};

/// Proves that `claim` is non-negative whenever `at` runs. The result is what that takes of the
/// values from outside `scope`. With a null scope, it must take nothing.
std::optional<Facts> proveNonNegative(const Polynomial &claim, mlir::Operation *at,
                                      mlir::Operation *scope,
                                      llvm::ArrayRef<Polynomial> given = {});

/// The same with `loop` as the scope, except that the result may mention its induction variable.
std::optional<Facts> proveForIteration(const Polynomial &claim, mlir::Operation *at,
                                       CountedLoop loop);

/// The same for `0 <= index < size`.
std::optional<Facts> proveInRange(const Polynomial &index, const Polynomial &size,
                                  mlir::Operation *at, mlir::Operation *scope,
                                  llvm::ArrayRef<Polynomial> given = {});

/// Whether a condition would fail for most inputs, since it asks that some size be small.
bool isDoubtful(const Polynomial &condition);

} // namespace mlirjit
