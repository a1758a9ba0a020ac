// Arithmetic on MLIR values, written with operators.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace mlirjit {

using Builder = mlir::ImplicitLocOpBuilder;
using Values = llvm::SmallVector<mlir::Value>;

/// A builder at the end of a block, which may be detached.
inline Builder atEndOf(mlir::Block &block, mlir::Location location) {
  Builder builder(location, location.getContext());
  builder.setInsertionPointToEnd(&block);
  return builder;
}

/// The width of an integer, a float or an index.
inline unsigned bitWidthOf(mlir::Type scalar) {
  return scalar.isIndex() ? 64 : scalar.getIntOrFloatBitWidth();
}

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
  Expr operator^(Expr other) const;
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
  Expr operator<(int64_t number) const { return *this < integer(number); }
  Expr operator<=(int64_t number) const { return *this <= integer(number); }
  Expr operator>(int64_t number) const { return *this > integer(number); }
  Expr operator>=(int64_t number) const { return *this >= integer(number); }
  Expr operator==(int64_t number) const { return *this == integer(number); }
  Expr operator!=(int64_t number) const { return *this != integer(number); }

  /// Unsigned `<`, which tests both ends of a range that starts at zero.
  Expr below(Expr other) const;
  Expr min(Expr other) const;
  Expr max(Expr other) const;
  Expr min(int64_t number) const { return min(integer(number)); }
  Expr max(int64_t number) const { return max(integer(number)); }
  /// Unchecked division, for a dividend that is not negative and a positive divisor.
  Expr quotient(Expr divisor) const;
  Expr quotient(int64_t divisor) const { return quotient(integer(divisor)); }
  Expr ceilDiv(Expr divisor) const { return (*this + (divisor - 1)).quotient(divisor); }
  Expr ceilDiv(int64_t divisor) const { return ceilDiv(integer(divisor)); }
  Expr roundUp(int64_t multiple) const { return ceilDiv(multiple) * multiple; }
  /// Shifts, by LLVM's names: left, logical right and arithmetic right.
  Expr shl(Expr count) const;
  Expr lshr(Expr count) const;
  Expr ashr(Expr count) const;
  Expr shl(int64_t count) const { return shl(integer(count)); }
  Expr lshr(int64_t count) const { return lshr(integer(count)); }
  Expr ashr(int64_t count) const { return ashr(integer(count)); }
  Expr select(Expr ifTrue, Expr ifFalse) const;
  /// Change the element type: `bitcast` keeps the bits, and `cast` converts the number.
  Expr bitcast(mlir::Type element) const;
  Expr cast(mlir::Type element) const;

private:
  bool isFloat() const;
  mlir::Type withElement(mlir::Type element) const;
  Expr splat(mlir::TypedAttr scalar) const;

  Builder *builder;
  mlir::Value value;
};

/// Emits an `scf.if` and returns its results. If `condition` is a constant, emits only that arm.
Values choose(Builder &builder, Expr condition, llvm::function_ref<Values()> ifTrue,
              llvm::function_ref<Values()> ifFalse);
void branch(
    Builder &builder, Expr condition, llvm::function_ref<void()> ifTrue,
    llvm::function_ref<void()> ifFalse = [] {});

/// A select for each pair of values.
Values selectEach(Builder &builder, Expr condition, mlir::ValueRange ifTrue,
                  mlir::ValueRange ifFalse);

/// A size, stride or offset of a view: `fixed` if the type has it as static, and otherwise
/// `computed`.
mlir::OpFoldResult staticOr(int64_t fixed, mlir::Value computed);

/// How many times a loop runs; zero where `upper` is not above `lower`.
Expr tripCount(Expr lower, Expr upper, Expr step);

} // namespace mlirjit
