// Rewrites an scf.parallel, or a range of its iterations, as sequential loops.
#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit {

/// Replaces `loop` with a nest of scf.for.
void serialize(mlir::scf::ParallelOp loop);

/// Emits each reduction of `loop` on one value of `left` and one of `right`.
llvm::SmallVector<mlir::Value> applyReductions(Builder &builder, mlir::scf::ParallelOp loop,
                                               mlir::ValueRange left, mlir::ValueRange right);

/// Moves the body of `loop` to the builder's position, and returns its terms of the reductions.
/// The leading axes, whose trip counts are `merged`, are collapsed into the one index `flat`.
/// `rest` are the indices of the other axes.
llvm::SmallVector<mlir::Value> moveBody(Builder &builder, mlir::scf::ParallelOp loop,
                                        llvm::ArrayRef<Expr> merged, Expr flat,
                                        mlir::ValueRange rest);

/// Moves the body of `loop` into scf.for loops: one over [begin, end) of the collapsed axes, if
/// there are any, and one for each later axis. Returns the reductions, which start at `initial`.
llvm::SmallVector<mlir::Value> emitRange(Builder &builder, mlir::scf::ParallelOp loop,
                                         llvm::ArrayRef<Expr> merged, mlir::Value begin,
                                         mlir::Value end, mlir::ValueRange initial);

} // namespace mlirjit
