#pragma once

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlirjit {

/// An operand and an axis whose size is the trip count of one of a linalg op's loops. A static size
/// is preferred.
std::pair<mlir::Value, unsigned> loopSizeSource(mlir::linalg::LinalgOp op, unsigned loop);

/// A cache of the sizes of tensors and memrefs. Each is emitted once, beside the value's
/// definition, so it is invariant wherever the value is, and equal sizes are usually one SSA value.
class Sizes {
public:
  mlir::Value dim(mlir::Value shaped, int64_t axis);

  /// Records that two sizes are compared in `block`. False if they have been before.
  bool isNewComparison(mlir::Block *block, mlir::Value a, mlir::Value b);

private:
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, mlir::Value> known;
  llvm::DenseSet<std::tuple<mlir::Block *, void *, void *>> compared;
};

/// To pass an array through a branch or a loop, the frontend casts its whole allocation to a flat
/// memref of this dummy size.
constexpr int64_t boundlessSize = int64_t(1) << 48;
bool hasNoTrueSize(mlir::memref::ReinterpretCastOp cast);

} // namespace mlirjit
