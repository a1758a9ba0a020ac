// StableHLO's arithmetic on single numbers. None of it faults.
#pragma once

#include "support/Expr.h"

namespace mlirjit::stablehlo {

enum Kinds : unsigned {
  Bool = 1,
  Integer = 2,
  Real = 4,
  Complex = 8,
  Inexact = 12,
  Numeric = 14,
  Any = 15
};

Kinds kindOf(mlir::Type type);

/// The operands of a function. They are of one type, and `y` is `x` if there is only one.
struct Numbers {
  template <typename Op> Expr of(auto... operands) const {
    return {builder, Op::create(builder, mlir::Value(operands)...)};
  }
  bool is(Kinds kinds) const { return kindOf(x.type()) & kinds; }

  Builder &builder;
  Expr x, y;
  bool isUnsigned;
};

struct ScalarFunction {
  llvm::StringLiteral name;
  unsigned arity, kinds;
  Expr (*emit)(Numbers);
};

/// By a name as a Rule has it. Null if there is none.
const ScalarFunction *findScalarFunction(llvm::StringRef name);
/// The second are in Special.cpp: CHLO's, and others of analysis.
llvm::ArrayRef<ScalarFunction> basicFunctions(), specialFunctions();

/// For a function that is known to exist, and to take these.
Expr apply(Builder &builder, llvm::StringRef name, mlir::ValueRange operands,
           bool isUnsigned = false);

mlir::Value constant(Builder &builder, mlir::Type type, double number);
mlir::Value makeComplex(Builder &builder, mlir::Value real, mlir::Value imaginary);

/// A float saturates as it becomes an integer, and NaN gives zero.
mlir::Value convert(Builder &builder, mlir::Value number, bool isUnsigned, mlir::Type to,
                    bool toUnsigned);
/// An unsigned number that is too large for an index becomes the largest.
Expr asIndex(Builder &builder, mlir::Value number, bool isUnsigned);

/// `direction` is EQ, NE, LT, LE, GT or GE.
Expr compare(Numbers numbers, llvm::StringRef direction, bool isTotalOrder = false);

} // namespace mlirjit::stablehlo
