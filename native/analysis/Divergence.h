#pragma once

#include "mlir/IR/Operation.h"

namespace mlirjit {

/// Which values may differ between threads that run the same op, given some that do.
class Divergence {
public:
  Divergence(mlir::Operation *root, mlir::ValueRange seeds);

  bool varies(mlir::Value value) const { return varying.contains(value); }
  bool anyVaries(mlir::ValueRange values) const;
  /// Of an scf.if, scf.for or scf.while: whether threads may take different ways through it.
  bool diverges(mlir::Operation *op) const;

private:
  void visit(mlir::Operation *op);
  void flow(mlir::ValueRange from, mlir::ValueRange to, bool always);

  llvm::DenseSet<mlir::Value> varying;
};

} // namespace mlirjit
