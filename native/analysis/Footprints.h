// What an iteration of a parallel loop reads and writes of the memory that all of them share.
#pragma once

#include "analysis/BufferUses.h"
#include "analysis/Subscripts.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlirjit {

/// A box of elements of `base`, a memref that is the same in every iteration.
struct Footprint {
  mlir::Operation *op;
  mlir::Value base;
  /// One for each axis.
  llvm::SmallVector<Indices> axes;
  bool reads, writes;
};

/// For a loop with one index. Atomic updates and an iteration's own allocations are left out.
class Footprints {
public:
  Footprints(mlir::scf::ParallelOp loop, const BufferUses &uses);

  llvm::ArrayRef<Footprint> all() const { return found; }

  /// What is needed to compute a value outside the loop's body.
  enum Needs { Nothing, Index, Body };
  Needs needsOf(mlir::Value value);

  /// Computes a value that does not need the body, with no risk of a fault. `known` has the loop's
  /// index if that is needed.
  mlir::Value compute(Builder &builder, mlir::Value value, mlir::IRMapping &known) const;

private:
  void visit(mlir::Operation *op, const BufferUses &uses);
  void add(Footprint footprint, llvm::DenseSet<mlir::Value> &seen);
  Needs classify(mlir::Value value);

  mlir::scf::ParallelOp loop;
  /// Each access as it is written, by the memref that it names.
  llvm::SmallVector<Footprint, 0> direct, found;
  llvm::DenseMap<mlir::Value, Needs> needs;
};

} // namespace mlirjit
