#pragma once

#include "support/Expr.h"

namespace mlirjit {

/// Whether it is an index or an i64, which are the types that polynomials stand for.
bool isWideInteger(mlir::Value value);

/// An integer value as a polynomial. Its variables, the atoms, are the SSA values that are not
/// themselves sums or products.
class Polynomial {
public:
  using Atoms = llvm::SmallVector<mlir::Value, 2>;
  struct Term {
    Atoms atoms;
    int64_t factor;
  };

  Polynomial(int64_t constant = 0);
  static Polynomial atom(mlir::Value value);
  /// For a 64-bit integer or an index. A subexpression that would not be `isSmall` stays an atom.
  static Polynomial of(mlir::OpFoldResult number);

  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator-(const Polynomial &other) const { return *this + other * -1; }
  Polynomial operator*(const Polynomial &other) const;
  bool operator==(const Polynomial &other) const { return (*this - other).terms.empty(); }

  /// Whether it has few terms, and evaluates without overflow for 32-bit atoms: in 128 bits, or in
  /// 64 if it is linear.
  bool isSmall() const;
  llvm::ArrayRef<Term> getTerms() const { return terms; }
  size_t degree() const;
  llvm::SmallVector<mlir::Value> atoms() const;
  /// Whether none of its atoms is defined in `op`'s regions.
  bool isDefinedOutside(mlir::Operation *op) const;
  std::optional<int64_t> constant() const;
  /// The atom that it is equal to, or null.
  mlir::Value asAtom() const;
  /// Returns `slope` and `rest` such that it equals `slope * variable + rest`.
  std::pair<Polynomial, Polynomial> split(mlir::Value variable) const;
  /// Whether each term has a positive factor and non-negative atoms. By default, those are sizes.
  bool isNeverNegative() const;
  bool isNeverNegative(llvm::function_ref<bool(mlir::Value)> isNonNegative) const;

  /// `valueOf` gives what to use in place of each atom.
  Expr emit(Builder &builder, mlir::Type type,
            llvm::function_ref<mlir::Value(mlir::Value)> valueOf = nullptr) const;

private:
  void add(Term term);

  llvm::SmallVector<Term, 2> terms;
};

} // namespace mlirjit
