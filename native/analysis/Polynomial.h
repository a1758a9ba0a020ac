#pragma once

#include "support/Expr.h"

namespace mlirjit {

/// An integer value as a sum of products of atoms: the values that are not sums or products.
class Polynomial {
public:
  using Atoms = llvm::SmallVector<mlir::Value, 2>;
  struct Term {
    Atoms atoms;
    int64_t factor;
  };

  Polynomial(int64_t constant = 0);
  static Polynomial atom(mlir::Value value);
  /// Of a value of 64 bits. A part that would make it unwieldy stays an atom.
  static Polynomial of(mlir::OpFoldResult number);

  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator-(const Polynomial &other) const { return *this + other * -1; }
  Polynomial operator*(const Polynomial &other) const;
  bool operator==(const Polynomial &other) const { return (*this - other).terms.empty(); }

  /// Whether 128 bits hold it for any atoms of 32 bits, and 64 do if its degree is one.
  bool isSmall() const;
  size_t degree() const;
  llvm::SmallVector<mlir::Value> atoms() const;
  std::optional<int64_t> constant() const;
  /// The atom that it is equal to, or null.
  mlir::Value asAtom() const;
  /// `slope` and `rest` such that it is `slope * variable + rest`.
  std::pair<Polynomial, Polynomial> split(mlir::Value variable) const;
  /// By the signs of its terms alone.
  bool isNeverNegative() const;
  bool isNeverNegative(llvm::function_ref<bool(mlir::Value)> isNatural) const;

  /// `valueOf` gives what to use in place of each atom.
  Expr emit(Builder &builder, mlir::Type type,
            llvm::function_ref<mlir::Value(mlir::Value)> valueOf = nullptr) const;

private:
  void add(Term term);

  llvm::SmallVector<Term, 2> terms;
};

} // namespace mlirjit
