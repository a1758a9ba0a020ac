#pragma once

#include "transforms/autodiff/Buffers.h"

#include "llvm/ADT/BitVector.h"

namespace mlirjit::autodiff {

/// Activity analysis. A value is active if it depends on a varied input, and a wanted output
/// depends on it. Memrefs in one alias class count as one value, since they must all have shadows
/// or none.
class Activity {
public:
  /// The first function is the one to differentiate, and the others are those that it calls. With
  /// `argumentsMayAlias`, a write to one of its memrefs may be a write to any. If `passes` is
  /// given, an op that has no regions passes activity on only from the operands that satisfy it.
  Activity(llvm::ArrayRef<mlir::func::FuncOp> functions, mlir::ValueRange varied,
           mlir::ValueRange wanted, bool argumentsMayAlias,
           bool (*passes)(mlir::OpOperand &) = nullptr);

  bool operator()(mlir::Value value) const;
  /// Whether it has an active result or writes active memory, or something inside it does.
  bool operator()(mlir::Operation *op) const;
  /// The function that is called, or null if it is external or has a custom rule.
  mlir::func::FuncOp calleeOf(mlir::func::CallOp call) const;

  bool mayAlias(mlir::Value a, mlir::Value b) const { return aliases.mayAlias(a, b); }
  bool isEverWritten(mlir::Value buffer) const;
  /// As `isEverWritten`, but not counting writes to other arguments that may alias it.
  bool isWrittenItself(mlir::Value buffer) const;
  /// The same for an argument of the first function, not counting arrays that only share its alias
  /// class because a variable is rebound to them.
  bool isWrittenThrough(mlir::Value argument) const;
  /// Whether `buffer` may be written after `op` has started. Neither this nor `isFirstWrite` may be
  /// asked once any op that wrote memory has been erased.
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
  bool (*passes)(mlir::OpOperand &);
  llvm::DenseMap<mlir::Attribute, mlir::func::FuncOp> defined;
  AliasClasses aliases;
  llvm::DenseMap<mlir::Value, unsigned> nodes;
  std::vector<std::pair<unsigned, unsigned>> edges;
  llvm::BitVector active;
  /// The called functions that contain an active op.
  llvm::DenseSet<mlir::Operation *> activeFunctions;
  llvm::DenseMap<unsigned, llvm::SmallVector<Write>> writes;
};

/// Whether the op's derivative is zero wherever it exists, as that of floor or a comparison is.
bool isPiecewiseConstant(mlir::Operation *op);
/// The same, for one operand.
bool isIgnored(mlir::OpOperand &use);

} // namespace mlirjit::autodiff
