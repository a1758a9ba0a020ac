// Reordering the iterations of a nest must not change which check fails first, or which stores are
// made before it. So a nest with checks is only attempted in its new order. If any check fails, the
// attempt is abandoned, and the original nest runs, and faults where it should.
#pragma once

#include "transforms/nests/Rewrites.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlirjit {

/// Copies consecutive ops into a new op just before them. It returns the results of all of them,
/// but for an allocation's, which only they may use.
mlir::scf::ExecuteRegionOp copyIntoScope(llvm::ArrayRef<mlir::Operation *> originals);

/// Emits a branch that runs `fast` if `holds`, and otherwise the originals, and moves both into it.
/// `fast` has the results of all the originals.
void chooseVersion(Builder &builder, Expr holds, mlir::Operation *fast,
                   llvm::ArrayRef<mlir::Operation *> originals);

/// Erases the arithmetic and views that discarded copies have left behind.
/// Unless `keepsNames`, it also takes the marks off the sizes that References.h has named.
void eraseUnusedArithmetic(mlir::Operation *root, bool keepsNames = false);

/// Whether it is an mlirjit.require, or arithmetic that is checked for overflow.
bool isCheck(mlir::Operation *op);

/// Has `isCheck` find all that may fault. With `checksAccesses`, that includes the loads, stores
/// and divisions that later passes would check.
void makeChecksExplicit(mlir::Operation *scope, bool checksAccesses);

/// An i1, or a vector of them: whether the checked `op` fails on these operands, whose wrapped
/// result is given. With `mayErr`, it may also be true of a product that is merely very large.
Expr emitOverflowTest(Builder &builder, mlir::Operation *op, mlir::ValueRange operands,
                      mlir::Value result, bool mayErr);

/// Gives each checked op an mlirjit.require in place of its mark.
void expandOverflowChecks(mlir::Operation *scope);

/// Moves the overflow checks of sums to after their loops, which makes the sums reductions.
void boundSums(mlir::Operation *scope);

/// Has an attempt give up if an outermost loop finds a float's extreme to be zero. Only the order
/// of its terms could tell the sign.
void assumeNoTies(Candidate &candidate);

/// A check for an attempt, whose failure is never reported.
void emitAssumption(Builder &builder, mlir::Value condition);

/// An attempt may reach a later iteration that never ends before it finds the fault of an earlier
/// one. This bounds how long it runs.
void limitAttempt(Candidate &candidate);

/// The buffers to save, so that an attempt can be undone. Nothing if the caller, or another thread,
/// could see its stores.
std::optional<llvm::SmallVector<mlir::Value>> buffersToSave(Candidate &candidate);

/// Whether a dry run can make the checks with none of the stores, since they read nothing that the
/// nest has written.
bool allowsDryRun(Candidate &candidate);

/// Replaces the ops of `block` with a call of a new function. With a `flag`, that is an attempt.
/// With `isApart`, the caller promises that different buffers do not overlap where they are
/// written.
mlir::func::CallOp outline(mlir::Block &block, mlir::SymbolTable &symbols, mlir::Value flag,
                           bool isApart);

} // namespace mlirjit
