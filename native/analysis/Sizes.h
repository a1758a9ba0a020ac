#pragma once

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlirjit {

/// An operand and an axis that give the size of one of a linalg op's loops; static ones first.
std::pair<mlir::Value, unsigned> loopSizeSource(mlir::linalg::LinalgOp op, unsigned loop);

/// The sizes of tensors and memrefs, each computed once, where the value is defined. So a size is
/// known in any loop that its value is, and equal sizes are mostly the same value.
class Sizes {
public:
  mlir::Value dim(mlir::Value shaped, int64_t axis);

  /// False if these two have been compared in this block before.
  bool isNewComparison(mlir::Block *block, mlir::Value a, mlir::Value b);

private:
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, mlir::Value> known;
  llvm::DenseSet<std::tuple<mlir::Block *, void *, void *>> compared;
};

/// The frontend passes all of an array's memory from path to path, under a size that is too large.
constexpr int64_t boundlessSize = int64_t(1) << 48;
bool hasNoTrueSize(mlir::memref::ReinterpretCastOp cast);

} // namespace mlirjit
