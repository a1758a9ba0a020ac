#pragma once

#include "analysis/Aliases.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit::batching {

/// How a value differs between the iterations of a batch, which are called its lanes.
enum class Kind {
  Uniform,
  /// An integer that rises by a uniform step, or a view of shared memory at such an offset.
  Affine,
  /// Any other number, or a memref of which each lane has a copy.
  Varying
};

/// The kind of each value in a loop. Unlike `Uniformity`, it follows values through the loop's own
/// allocations, and keeps one copy of those that every lane would fill alike.
class Variance {
public:
  explicit Variance(mlir::scf::ForOp loop);

  Kind of(mlir::Value value) const { return kinds.lookup(value); }
  bool varies(mlir::Value value) const { return of(value) != Kind::Uniform; }
  /// Whether the op, or one inside it, has an operand or a result that varies.
  bool varies(mlir::Operation *op) const;
  /// Whether the memref's offset varies.
  bool moves(mlir::Value view) const { return moving.contains(view); }
  /// Whether the lanes may take different paths through a branch or a loop.
  bool diverges(mlir::Operation *op) const;
  /// Whether any memory from outside the loop may be behind the memref.
  bool mayBeShared(mlir::Value buffer) const { return shared.contains(*aliases.classOf(buffer)); }

  /// Why the loop has no batched form, on vectors or on arrays. Empty if it has one.
  std::string findObstacle(bool usesVectors) const;

private:
  void raise(mlir::Value value, Kind kind);
  void join(mlir::ValueRange from, mlir::ValueRange to);
  void privatize(mlir::Value buffer);
  void visit(mlir::Block &block, bool hasDiverged);
  void visit(mlir::Operation *op, bool hasDiverged);
  void visitControlFlow(mlir::Operation *op, bool hasDiverged);
  void visitStructured(mlir::linalg::LinalgOp op);
  void visitView(mlir::Operation *op);
  bool staysAffine(mlir::Operation *op) const;
  bool hasBatchedForm(mlir::Operation *op, bool usesVectors) const;
  bool canJoin(mlir::Value from, mlir::Value to, bool usesVectors) const;

  mutable mlir::scf::ForOp loop;
  AliasClasses aliases;
  llvm::DenseMap<mlir::Value, Kind> kinds;
  llvm::DenseSet<mlir::Value> moving;
  /// Alias classes: those with a copy for each lane, those with memory from outside, and those
  /// that the loop writes through a memref which is not plainly one allocation.
  llvm::DenseSet<unsigned> copied, shared, writtenAfterJoins;
  bool hasChanged = false;
};

/// Whether the op adds to shared memory. It does so for each lane, even if all add the same.
bool isAccumulation(mlir::Operation *op);

/// The memrefs that the op itself writes, if its effects are known.
llvm::SmallVector<mlir::Value> writtenBy(mlir::Operation *op);

/// The values that stand for what a terminator or a loop passes on: they have the same kinds. The
/// operands before those only steer it.
mlir::ValueRange destinationsOf(mlir::Operation *op);

/// Splits each linalg op into the part that varies, and parts that run once for all the lanes.
void splitUniformWork(mlir::scf::ForOp loop, const Variance &variance);

} // namespace mlirjit::batching
