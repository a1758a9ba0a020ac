#pragma once

#include "mlir/IR/Operation.h"

namespace mlirjit {

/// The ops of one kind under `root`, in post-order, so that the caller may erase each in turn.
template <typename Op> llvm::SmallVector<Op> collect(mlir::Operation *root) {
  llvm::SmallVector<Op> found;
  root->walk([&](Op op) { found.push_back(op); });
  return found;
}

template <typename Predicate> bool anyOp(mlir::Operation *root, Predicate matches) {
  return root
      ->walk([&](mlir::Operation *op) {
        return matches(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

template <typename... Ops> bool contains(mlir::Operation *root) {
  return anyOp(root, [](mlir::Operation *op) { return llvm::isa<Ops...>(op); });
}

/// Like `isa`, by the op's name. `op` may be null.
inline bool isNamed(mlir::Operation *op, llvm::StringRef name) {
  return op && op->getName().getStringRef() == name;
}

inline void replace(mlir::Operation *op, mlir::ValueRange results) {
  op->replaceAllUsesWith(results);
  op->erase();
}

} // namespace mlirjit
