#pragma once

#include "transforms/autodiff/Adjoint.h"
#include "transforms/autodiff/Forward.h"
#include "transforms/autodiff/Stack.h"

namespace mlirjit::autodiff {

/// Reverse mode. The functions are changed in place to fill the tape, and the adjoints of their ops
/// are emitted after them, in reverse order.
class Reverse {
public:
  /// With `isRepeatable`, a sweep leaves the tape and the shadows ready for another.
  Reverse(Activity &activity, Forward &shadows, mlir::SymbolTable &symbols, bool isRepeatable)
      : activity(activity), shadows(shadows), symbols(symbols), isRepeatable(isRepeatable) {}

  /// Marks the ops with facts about the order of writes. It must run before the functions change.
  void prepare(llvm::ArrayRef<mlir::func::FuncOp> functions);
  /// Writes the adjoints of the ops of `forward` that come before `end`.
  void sweep(mlir::Block &forward, mlir::Operation *end, Adjoints &adjoints, Builder &builder);
  /// Gives each called function its reverse, and passes the tape's stacks to both.
  void finish();
  /// If the sweep is repeatable, has `reverse` end by refilling the stacks that `forward` made.
  void refillStacks(mlir::Block &forward, mlir::Block &reverse);

private:
  mlir::Value shadow(mlir::Value buffer) const { return shadows.tangents.at(buffer); }
  bool isActiveNumber(mlir::Value value) const {
    return activity(value) && isReal(value.getType());
  }
  llvm::SmallVector<unsigned> activeNumbers(mlir::ValueRange values) const;
  /// The active floats that the op's regions capture.
  Values capturedBy(mlir::Operation *op) const;
  /// What to add to an element of the buffer's shadow.
  mlir::Value contribution(Builder &builder, mlir::Value buffer, const Adjoint &adjoint) const;

  void visit(mlir::Operation *op, Adjoints &adjoints, Builder &builder);
  void applyRule(mlir::Operation *op, Adjoints &adjoints, Builder &builder);
  void visitAccess(mlir::Operation *op, Adjoints &adjoints, Builder &builder);
  void visitVectorOp(mlir::Operation *op, Adjoints &adjoints, Builder &builder);
  void visitLinearArrayOp(mlir::Operation *op, Builder &builder);
  void visitCall(mlir::func::CallOp call, Adjoints &adjoints, Builder &builder);
  mlir::func::FuncOp reverseOf(mlir::func::FuncOp function);
  void define(mlir::func::FuncOp function);

  // In ReverseRegions.cpp.
  void visitIf(mlir::scf::IfOp choice, Adjoints &adjoints, Builder &builder);
  void visitLoop(mlir::Operation *loop, Adjoints &adjoints, Builder &builder);
  /// For a parallel loop, or for a map that is run again.
  void visitParallel(mlir::LoopLikeOpInterface loop, Adjoints &adjoints, Builder &builder);
  Values tapeOnStacks(mlir::Block &forward, llvm::ArrayRef<mlir::Value> values, Builder &reverse);
  /// Shadows have stacks of their own, so that alias analysis does not take them for their values.
  using StackKind = std::pair<mlir::Type, unsigned>;
  StackKind stackKindOf(mlir::Value value) const;
  mlir::Value stackFor(mlir::Operation *user, StackKind kind);

  // In ReverseLinalg.cpp.
  friend class GenericReverser;
  void visitGeneric(mlir::linalg::GenericOp op, Adjoints &adjoints, Builder &builder);
  void visitCopy(mlir::memref::CopyOp copy, Builder &builder);

  struct Checkpoint {
    /// The loop as it was written, and the memory that may change during or after it.
    mlir::OwningOpRef<mlir::Operation *> original;
    Values state;
  };
  void rerunInReverse(mlir::scf::ForOp loop, mlir::Block &reverse);

  Activity &activity;
  Forward &shadows;
  mlir::SymbolTable &symbols;
  bool isRepeatable;
  /// Keyed by the loop's body.
  llvm::DenseMap<mlir::Block *, Checkpoint> checkpoints;
  /// The bodies of the loops of Maps.h. Each is a checkpoint with no state.
  llvm::DenseSet<mlir::Block *> maps;
  /// Keyed by the body of a parallel loop or a map: the buffers that several of its iterations
  /// read.
  llvm::DenseMap<mlir::Block *, Values> sharedReads;
  /// The tape's stacks, keyed by the block that defines them and by what they hold.
  llvm::MapVector<std::pair<mlir::Block *, StackKind>, mlir::Value> stacks;
  llvm::MapVector<mlir::Operation *, mlir::func::FuncOp> reverses;
  llvm::SmallVector<std::pair<mlir::func::CallOp, mlir::func::CallOp>> calls;
  mlir::func::FuncOp entry;
};

/// Whether a reverse loop's body changes memory from outside only by adding to it.
bool onlyAccumulates(mlir::Block &reverse);

/// Has the loop carry the sum for an element that each iteration adds to. Returns the new loop.
mlir::scf::ForOp carryAccumulations(mlir::scf::ForOp loop);

/// Loop fission. The adjoint of `v[i] = u[i - 1] + u[i + 1]` adds to two nearby elements of u's
/// shadow, which is a loop-carried dependence. One loop for each can be vectorised.
void splitAccumulations(mlir::scf::ForOp loop);

/// What a checkpoint must save: the buffers from outside `loop` that it uses, and that may change
/// during or after it.
Values stateOf(mlir::Operation *loop, const Activity &activity);

/// Whether a parallel loop's iterations share elements of an active buffer. Shared reads become
/// racing writes in the reverse sweep, so they need private shadows. `Anything` serialises the
/// loop.
enum class Sharing { None, Reads, Anything };
Sharing sharingOf(mlir::LoopLikeOpInterface loop, mlir::Value buffer, const Activity &activity);
/// The active memrefs that the loop captures.
Values buffersOf(mlir::Operation *loop, const Activity &activity);

} // namespace mlirjit::autodiff
