#pragma once

#include "transforms/autodiff/Buffers.h"

#include "llvm/ADT/BitVector.h"

namespace mlirjit::autodiff {

/// A value is active if it depends on what is varied, and what is wanted depends on it. Memrefs
/// that may be views of one buffer count as one value, wherever in the program they are used.
class Activity {
public:
  /// The first function is the one to differentiate, and the others are those that it calls. With
  /// `argumentsMayAlias`, a write to one of its memrefs may be a write to any.
  Activity(llvm::ArrayRef<mlir::func::FuncOp> functions, mlir::ValueRange varied,
           mlir::ValueRange wanted, bool argumentsMayAlias);

  bool operator()(mlir::Value value) const;
  /// Whether it has an active result or writes active memory, or something inside it does.
  bool operator()(mlir::Operation *op) const;
  /// Null if it has no body, or has a rule of its own.
  mlir::func::FuncOp calleeOf(mlir::func::CallOp call) const;

  bool mayAlias(mlir::Value a, mlir::Value b) const { return aliases.mayAlias(a, b); }
  bool isEverWritten(mlir::Value buffer) const;
  /// Leaves aside that it may be the same memory as another argument.
  bool isWrittenItself(mlir::Value buffer) const;
  /// The same for an argument of the first function, without the arrays that only take its place.
  bool isWrittenThrough(mlir::Value argument) const;
  /// Whether a write to `buffer` may come after `op` has started. Both of these need every op that
  /// wrote to memory when the analysis was made.
  bool mayBeOverwritten(mlir::Value buffer, mlir::Operation *op, bool countsOwn = true) const;
  /// Whether `op` is the first to write to the allocation behind `buffer`.
  bool isFirstWrite(mlir::Value buffer, mlir::Operation *op) const;

  void replace(mlir::Value old, mlir::Value replacement);
  /// The memrefs that the op itself may write to.
  Values writtenBy(mlir::Operation *op) const;

private:
  struct Write {
    mlir::Operation *op;
    mlir::Value buffer;
  };

  /// The data-flow graph has a node for each alias class, and then one for each other value.
  unsigned node(mlir::Value value);
  std::optional<unsigned> findNode(mlir::Value value) const;
  void flow(mlir::Value from, mlir::Value to);
  void flow(mlir::ValueRange from, mlir::ValueRange to);
  void visit(mlir::Operation *op);
  void visitOther(mlir::Operation *op);
  llvm::BitVector reached(mlir::ValueRange starts, bool forwards);

  mlir::func::FuncOp entry;
  llvm::DenseMap<mlir::Attribute, mlir::func::FuncOp> defined;
  AliasClasses aliases;
  llvm::DenseMap<mlir::Value, unsigned> nodes;
  std::vector<std::pair<unsigned, unsigned>> edges;
  llvm::BitVector active;
  /// The called functions that do anything active.
  llvm::DenseSet<mlir::Operation *> busy;
  llvm::DenseMap<unsigned, llvm::SmallVector<Write>> writes;
};

/// Whether a change in its operands never changes its results, but for steps.
bool isPiecewiseConstant(mlir::Operation *op);
/// The same, for one operand.
bool isIgnored(mlir::OpOperand &use);

} // namespace mlirjit::autodiff
