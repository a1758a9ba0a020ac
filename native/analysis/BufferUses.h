#pragma once

#include "analysis/ValueFlow.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlirjit {

/// Interprocedural mod and escape analysis: what may happen to the memory behind each memref of a
/// module, through views, control flow, calls and raw pointers. An external function is assumed to
/// write its arguments, but not to capture them.
class BufferUses {
public:
  enum Use : unsigned {
    Written = 1,
    Freed = 2,
    /// An operand of a terminator, so it may outlive the block that allocated it.
    Yielded = 4,
    /// Its address is captured where the analysis cannot follow, so it may outlive the call.
    Escapes = 8,
    /// Stored in another memref that the program owns, such as a tape.
    Kept = 16,
    /// With `Escapes`: it may be handed to the collected heap, and is otherwise still ours to free.
    Collected = 32,
    /// It escapes in another way, and so may be used after the call.
    Outlives = 64,
  };

  explicit BufferUses(mlir::ModuleOp module);

  bool mayBe(mlir::Value buffer, unsigned uses) const { return known.lookup(buffer) & uses; }

  /// Whether a call may write through one of its operands.
  bool mayWrite(mlir::func::CallOp call, unsigned position) const;

  /// The memref operands at which an address escapes.
  llvm::ArrayRef<mlir::OpOperand *> escapes() const { return escaping; }

  /// Whether `op` turns a memref into a plain number or pointer.
  static bool exposesAddress(mlir::Operation *op);

private:
  void visit(mlir::OpOperand &use);
  void visitCall(mlir::OpOperand &use, mlir::Operation *callee, unsigned position);
  void visitTerminator(mlir::OpOperand &use);
  unsigned usesOfAddress(mlir::Value address);
  void record(mlir::OpOperand &use, unsigned uses);
  void flowsTo(mlir::Value from, mlir::ValueRange targets);
  void flowsThrough(mlir::Value from, mlir::Operation *regionOp);

  mlir::SymbolTable symbols;
  llvm::DenseMap<mlir::Value, unsigned> known;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value, 1>> sources;
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Operation *, 1>> callers;
  /// The branches and loops that forward a memref.
  llvm::DenseSet<mlir::Operation *> forwarders;
  llvm::SmallVector<mlir::OpOperand *> escaping;
};

} // namespace mlirjit
