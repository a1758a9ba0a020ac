// Stack memory for the small allocations of hot loops, where malloc would cost more than the work.
#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlirjit {

/// The size of a dense memref of static shape, and otherwise UINT64_MAX.
uint64_t staticBytes(mlir::MemRefType type);

/// The stack buffers of one function, within the budget for its frame.
class StackFrame {
public:
  explicit StackFrame(mlir::Block &entry) : entry(entry) {}

  /// Null if the frame has no room.
  mlir::Value allocate(mlir::Location location, mlir::MemRefType type, mlir::IntegerAttr alignment);

  /// For a dynamic allocation in a loop that `release` frees: uses the stack if it turns out small.
  void useIfSmall(mlir::memref::AllocOp alloc, mlir::memref::DeallocOp release);

  /// For a small allocation that branches and loops pass on, as in `x = x + dt * v`. It takes turns
  /// among stack buffers, one more than the loops may carry at a time, and moves to the heap if the
  /// function returns it. Gives the heap allocations that remain, or nothing if it changed nothing.
  std::optional<llvm::SmallVector<mlir::Operation *>> rotate(mlir::memref::AllocOp alloc);

  /// Whether `op` is what `rotate` left for a dynamic size that is too large for the stack.
  bool isSpill(mlir::Operation *op) const { return spills.contains(op); }
  /// An i1: whether one of those has run.
  Expr hasSpilled(Builder &builder) const;

private:
  mlir::Value spill(Builder &builder, mlir::memref::AllocOp alloc);

  mlir::Block &entry;
  uint64_t bytes = 0;
  mlir::Value spillFlag;
  llvm::DenseSet<mlir::Operation *> spills;
};

} // namespace mlirjit
