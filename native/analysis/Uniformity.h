#pragma once

#include "mlir/IR/Operation.h"

namespace mlirjit {

/// Uniformity (divergence) analysis: which values may differ between lanes that run one region in
/// lockstep. The lanes may be a kernel's threads, a loop's iterations or a linalg op's elements.
class Uniformity {
public:
  /// Analyses the first region of `root`, in which `seeds` are known to vary.
  /// An inner loop that `isAligned` accepts counts up from the least of the lanes' lower bounds.
  Uniformity(mlir::Operation *root, mlir::ValueRange seeds,
             std::function<bool(mlir::Operation *)> isAligned = nullptr);

  bool varies(mlir::Value value) const { return varying.contains(value); }
  bool anyVaries(mlir::ValueRange values) const;
  /// For an scf.if, scf.for or scf.while: whether lanes may take different paths through it.
  bool diverges(mlir::Operation *op) const;

  /// If `op` only adds a uniform value to a varying operand, or subtracts one from it, that
  /// operand. Where its lanes hold consecutive numbers, so do the result's.
  mlir::OpOperand *shiftedOperand(mlir::Operation *op) const;

private:
  void visit(mlir::Operation *op);
  void flow(mlir::ValueRange from, mlir::ValueRange to, bool always);

  llvm::DenseSet<mlir::Value> varying;
  std::function<bool(mlir::Operation *)> isAligned;
  bool hasControlFlow = false;
};

} // namespace mlirjit
