// What the ways of lowering a linalg op share.
#pragma once

#include "support/Cpu.h"
#include "support/Expr.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit {

/// A linalg op on memrefs, at one point of its iteration space.
class LoopNest {
public:
  using Values = llvm::SmallVector<mlir::Value>;

  LoopNest(Builder &builder, mlir::linalg::LinalgOp op);

  /// Whether each step along `loop` writes other elements, whatever its iterator type claims.
  bool isIndependent(unsigned loop) const;
  /// Whether a step along `loop` is known to move to the next element of `operand` in memory.
  bool isContiguous(mlir::OpOperand &operand, unsigned loop) const;
  bool dependsOn(mlir::OpOperand &operand, unsigned loop) const;
  mlir::AffineMap map(mlir::OpOperand &operand) const { return maps[operand.getOperandNumber()]; }

  Values indices(mlir::OpOperand &operand) const;
  mlir::Value load(mlir::OpOperand &operand) const;
  void store(mlir::OpOperand &operand, mlir::Value value) const;

  /// A loop over [0, count).
  mlir::scf::ForOp repeat(Expr count, llvm::function_ref<void(Expr)> body) const;
  mlir::scf::ForOp repeat(Expr count, mlir::ValueRange carried,
                          llvm::function_ref<Values(Expr, mlir::ValueRange)> body) const;
  mlir::scf::ParallelOp inParallel(mlir::ValueRange counts,
                                   llvm::function_ref<void(mlir::ValueRange)> body) const;

  Builder &builder;
  mutable mlir::linalg::LinalgOp op;
  llvm::SmallVector<Expr> sizes;
  /// The current index of each loop.
  Values point;

private:
  llvm::SmallVector<mlir::AffineMap> maps;
};

/// Returns the innermost loop, if there is one.
mlir::Operation *emitWrittenOrder(LoopNest &nest);

/// Orders the loops to suit memory, and makes the independent ones parallel.
void emitBestOrder(LoopNest &nest);

/// Emits a packed, register-tiled kernel. False, and nothing emitted, unless the op is a
/// contraction that gains by it.
bool emitContraction(LoopNest &nest, const Cpu &cpu);

/// An i1: whether the op's outputs are apart from its other operands, so that its iterations can
/// be reordered.
Expr operandsAreApart(LoopNest &nest);

} // namespace mlirjit
