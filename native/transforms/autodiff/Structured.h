// What both modes need to know of a linalg.generic.
#pragma once

#include "transforms/autodiff/Buffers.h"

#include "mlir/IR/IRMapping.h"

namespace mlirjit::autodiff {

enum class Form { Elementwise, Sum, Extreme, Other };
Form formOf(mlir::linalg::GenericOp op);

/// Whether each iteration has an element of its own.
bool coversLoops(mlir::AffineMap map);

/// Of a Sum or an Extreme: what is combined with an output.
mlir::Value termOf(mlir::linalg::GenericOp op, unsigned output = 0);

/// The factors, if it is a sum of products of two inputs such as a matmul, and not a smaller one.
std::optional<std::pair<mlir::BlockArgument, mlir::BlockArgument>>
factorsOf(mlir::linalg::GenericOp op);

/// A new op over the same loops as another. Its body asks for operands as it goes.
class Companion {
public:
  Companion(Builder &builder, mlir::linalg::GenericOp like);

  mlir::Value read(mlir::Value buffer, mlir::AffineMap map);
  /// Returns what the output holds.
  mlir::Value output(mlir::Value buffer, mlir::AffineMap map);
  /// A copy of a value of the other op's body, or of `extra`, and of all that it needs.
  mlir::Value compute(mlir::Value value);
  mlir::linalg::GenericOp finish(mlir::ValueRange results);

  /// Builds inside the body.
  Builder inside;
  /// Values to read from memory instead. By default, an argument reads its own operand.
  llvm::DenseMap<mlir::Value, std::pair<mlir::Value, mlir::AffineMap>> sources;
  mlir::IRMapping known;
  mlir::Block *extra = nullptr;

private:
  struct Operand {
    mlir::Value buffer;
    mlir::AffineMap map;
    mlir::Value element;
  };

  Builder &builder;
  mlir::linalg::GenericOp like;
  mlir::Block body;
  llvm::SmallVector<Operand> inputs, outputs;
};

/// An i1: whether a term has a part in a maximum or a minimum. Every term has in a NaN.
Expr givesExtreme(Expr term, Expr extreme);

/// For an Extreme, after it has run: how many of its terms equal each result, as floats. `before`
/// is what the output held, and counts too.
mlir::Value
countTies(Builder &builder, mlir::linalg::GenericOp op, mlir::Value result, mlir::Value before,
          const llvm::DenseMap<mlir::Value, std::pair<mlir::Value, mlir::AffineMap>> &sources);

} // namespace mlirjit::autodiff
