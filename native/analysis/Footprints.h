// The read and write sets of one iteration of a parallel loop, in memory that the iterations share.
#pragma once

#include "analysis/BufferUses.h"
#include "analysis/Subscripts.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlirjit {

/// A rectangular section of `base`, which is a loop-invariant memref.
struct Footprint {
  mlir::Operation *op;
  mlir::Value base;
  /// One for each axis of `base`.
  llvm::SmallVector<Indices> axes;
  bool reads, writes;
};

/// For a loop with one induction variable. It leaves out atomic updates, and buffers that an
/// iteration allocates for itself.
class Footprints {
public:
  Footprints(mlir::scf::ParallelOp loop, const BufferUses &uses);

  llvm::ArrayRef<Footprint> all() const { return found; }

  /// Arrays that the loop takes from containers are not among those, since which they are is known
  /// only as it runs. This gives a write that may update one, or null.
  mlir::Operation *findHeapUpdate(const BufferUses &uses) const;

  /// What computing a value outside the loop would need: nothing, the induction variable, or
  /// running the body. An integer load counts as invariant unless the loop visibly writes that
  /// buffer.
  enum Needs { Nothing, Index, Body };
  Needs needsOf(mlir::Value value);

  /// Emits a value that does not need the body, guarding its loads and divisions so that they
  /// cannot fault. `known` must map the induction variable if the value needs it.
  mlir::Value compute(Builder &builder, mlir::Value value, mlir::IRMapping &known) const;

private:
  void visit(mlir::Operation *op, const BufferUses &uses);
  void add(Footprint footprint, llvm::DenseSet<mlir::Value> &seen);
  void addCalls(const BufferUses &uses);
  Needs classify(mlir::Value value);

  mlir::scf::ParallelOp loop;
  /// `direct` has each access by the memref that it names, and `found` by its loop-invariant bases.
  llvm::SmallVector<Footprint, 0> direct, found, inHeap;
  llvm::DenseMap<mlir::Value, Needs> needs;
};

} // namespace mlirjit
