// Arithmetic on MLIR values, written with operators.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace mlirjit {

using Builder = mlir::ImplicitLocOpBuilder;

/// A signed integer, index or float value, or a vector of them. Integer operations fold.
class Expr {
public:
  Expr(Builder &builder, mlir::Value value) : builder(&builder), value(value) {}
  static Expr index(Builder &builder, int64_t number);
  static Expr index(Builder &builder, mlir::OpFoldResult number);
  static Expr boolean(Builder &builder, bool truth);
  /// The size of one axis of a ranked tensor or memref.
  static Expr dim(Builder &builder, mlir::Value shaped, int64_t axis);

  operator mlir::Value() const { return value; }
  mlir::Value get() const { return value; }
  mlir::Type type() const { return value.getType(); }
  std::optional<int64_t> constant() const;

  /// A constant of this value's type.
  Expr integer(int64_t number) const;
  Expr real(double number) const;

  template <typename Op, typename... Arguments> Expr apply(Arguments... arguments) const {
    return {*builder, builder->createOrFold<Op>(arguments...)};
  }

  Expr operator+(Expr other) const;
  Expr operator-(Expr other) const;
  Expr operator*(Expr other) const;
  Expr operator/(Expr other) const;
  Expr operator%(Expr other) const;
  Expr operator&(Expr other) const;
  Expr operator|(Expr other) const;
  Expr operator!() const;
  // With a NaN, each of these is false.
  Expr operator<(Expr other) const;
  Expr operator<=(Expr other) const;
  Expr operator==(Expr other) const;
  Expr operator>(Expr other) const { return other < *this; }
  Expr operator>=(Expr other) const { return other <= *this; }
  Expr operator!=(Expr other) const { return !(*this == other); }

  Expr operator+(int64_t number) const { return *this + integer(number); }
  Expr operator-(int64_t number) const { return *this - integer(number); }
  Expr operator*(int64_t number) const { return *this * integer(number); }
  Expr operator<=(int64_t number) const { return *this <= integer(number); }
  Expr operator>(int64_t number) const { return *this > integer(number); }
  Expr operator>=(int64_t number) const { return *this >= integer(number); }
  Expr operator==(int64_t number) const { return *this == integer(number); }
  Expr operator!=(int64_t number) const { return *this != integer(number); }

  /// Unsigned `<`, which tests both ends of a range that starts at zero.
  Expr below(Expr other) const;
  Expr min(Expr other) const;
  Expr max(Expr other) const;
  /// For a value that is not negative and a positive divisor.
  Expr ceilDiv(Expr divisor) const;
  Expr select(Expr ifTrue, Expr ifFalse) const;
  /// The same bits, or for integers the same number, with another element type.
  Expr bitcast(mlir::Type element) const;
  Expr cast(mlir::Type element) const;

private:
  bool isFloat() const;
  mlir::Type withElement(mlir::Type element) const;
  Expr splat(mlir::TypedAttr scalar) const;

  Builder *builder;
  mlir::Value value;
};

/// How many times a loop runs; zero where `upper` is not above `lower`.
Expr tripCount(Expr lower, Expr upper, Expr step);

} // namespace mlirjit
