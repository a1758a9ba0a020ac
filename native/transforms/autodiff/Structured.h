// Classifies and builds linalg.generic ops, for both modes.
#pragma once

#include "transforms/autodiff/Buffers.h"

#include "mlir/IR/IRMapping.h"

namespace mlirjit::autodiff {

enum class Form { Elementwise, Sum, MinMax, Other };
Form formOf(mlir::linalg::GenericOp op);

/// Whether the map is one-to-one: each point of the iteration space has its own element.
bool isOneToOne(mlir::AffineMap map);

/// The term that a Sum or a MinMax combines with this output.
mlir::Value termOf(mlir::linalg::GenericOp op, unsigned output = 0);

/// The two factors, if the op is a contraction of at least three loops, as a matmul is.
std::optional<std::pair<mlir::BlockArgument, mlir::BlockArgument>>
factorsOf(mlir::linalg::GenericOp op);

/// Builds a new generic over the loops of an existing one. Operands are added as its body needs
/// them.
class GenericBuilder {
public:
  GenericBuilder(Builder &builder, mlir::linalg::GenericOp like);

  mlir::Value read(mlir::Value buffer, mlir::AffineMap map);
  /// Adds an output, and returns its old element.
  mlir::Value output(mlir::Value buffer, mlir::AffineMap map);
  /// Clones the backward slice of a value in the existing op's body, or in `extra`.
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

/// An i1: whether a term attains a maximum or a minimum. If that is a NaN, every term does.
Expr attainsMinMax(Expr term, Expr extreme);

/// For a MinMax that has run: how many terms equal each result, as floats. `before` is the output's
/// old value, which counts as a term.
mlir::Value
countTies(Builder &builder, mlir::linalg::GenericOp op, mlir::Value result, mlir::Value before,
          const llvm::DenseMap<mlir::Value, std::pair<mlir::Value, mlir::AffineMap>> &sources);

} // namespace mlirjit::autodiff
