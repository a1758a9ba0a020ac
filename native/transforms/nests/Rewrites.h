// The rewrites that loop nests are optimised with. Each keeps the order of every element's
// operations, and so its bits. Those that reorder iterations leave it to the caller to make sure
// that no check can fail, or that its failure is not seen; Speculation.h has the means.
#pragma once

#include "analysis/Conflicts.h"
#include "analysis/Reductions.h"
#include "analysis/Typical.h"

namespace mlirjit {

/// A copy of a nest that is being optimised. It replaces the original only if that pays, and only
/// where its preconditions hold.
struct Candidate {
  /// The op that holds it. Invariant arithmetic is moved to just before this.
  mlir::Operation *scope;
  /// The loops that it is a copy of.
  llvm::ArrayRef<mlir::Operation *> originals;
  Preconditions preconditions = {};
  /// Whether a slice operation now writes in place, though it overlaps its operands.
  bool dropsTemporary = false;
  /// For the report, if it is adopted.
  llvm::SmallVector<std::pair<mlir::Location, std::string>> remarks = {};

  References referencesOf(mlir::Operation *root) { return {root, scope, preconditions}; }
  void remark(mlir::Operation *op, const llvm::Twine &text) {
    remarks.emplace_back(op->getLoc(), text.str());
  }
};

// ---- Tidy.cpp ----

/// Folds the arithmetic under `root`, also by the ranges of its values.
void foldArithmetic(mlir::Operation *root);
/// Turns the small branches in loops into selects, and has the others' arms use what their
/// conditions say.
void simplifyBranches(mlir::Operation *root);
/// Folds, turns small branches into selects, hoists invariants, and drops repeated and dead ops.
void tidy(mlir::Operation *scope, llvm::ArrayRef<mlir::Operation *> originals = {});
/// Whether `op` may run where the program would not have run it.
bool canSpeculate(mlir::Operation *op);

// ---- DeadCode.cpp ----

/// The ops under `scope` that the ops which match `isNeeded` depend on.
llvm::DenseSet<mlir::Operation *>
backwardSlice(mlir::Operation *scope, llvm::function_ref<bool(mlir::Operation *)> isNeeded);
/// Erases all other ops, and the results of loops and branches that they alone use.
void keepOnly(mlir::Operation *scope, llvm::function_ref<bool(mlir::Operation *)> isNeeded);
/// Whether `buffer` is an allocation that nothing reads but `originals` and the loads of `scope`.
bool isScratch(mlir::Value buffer, mlir::Operation *scope,
               llvm::ArrayRef<mlir::Operation *> originals);
/// Erases what has no effect. That includes the stores to a scratch buffer that `scope` never
/// reads.
void eraseDeadCode(mlir::Operation *scope, llvm::ArrayRef<mlir::Operation *> originals = {});

// ---- Loops.cpp ----

size_t countOps(mlir::Operation *root);
bool isInnermost(mlir::Operation *loop);
/// Whether the loop is an edge, a remainder or a fallback, which is not worth optimising.
bool isCold(mlir::Operation *loop);
void markCold(mlir::Operation *root);
/// The outermost loops inside `op`, other than cold ones.
llvm::SmallVector<mlir::scf::ForOp> childLoops(mlir::Operation *op);
/// Has the loop count from zero in steps of one.
void normalize(mlir::scf::ForOp loop);
/// Gives a loop or a branch one more result, which `fill` works out in each of its blocks from the
/// value at the block's start.
mlir::Operation *addResult(mlir::Operation *op, mlir::Value initial,
                           llvm::function_ref<mlir::Value(mlir::Block &, mlir::Value)> fill);
/// Fully unrolls the short loops of a fixed length that lie inside other loops of `scope`, also if
/// they may leave early.
bool unrollShortLoops(mlir::Operation *scope);

// ---- One file each ----

/// Removes the checks under `scope` that can be proved to pass, given preconditions that it adds.
/// With `provesAccesses`, that includes the loads and stores that have no `mlirjit.safe`. Returns
/// how many it removed.
size_t removeChecks(mlir::Operation *scope, Preconditions &preconditions, bool provesAccesses);

/// Turns linalg ops and copies into scalar loops. Nothing if it cannot. False if the loops touch
/// the same elements, but would not give the right values.
std::optional<bool> expandSlices(Candidate &candidate);

/// Swaps perfectly nested loops, so that inner ones run along memory and parallel ones come first.
bool interchangeLoops(Candidate &candidate);

/// Splits off the first and last iterations of a loop, so that clamps, wrapped indices and tests
/// for an edge fold away in the rest.
bool peelEdges(Candidate &candidate);

/// Fuses neighbouring loops with the same bounds that use the same data.
bool fuseLoops(Candidate &candidate);

/// Keeps an element in a register across a loop that always uses that one, and forwards stores to
/// loads. Returns whether a store left a loop.
bool replaceScalars(Candidate &candidate, mlir::Operation *root);

/// Keeps what one iteration of an innermost loop stores in a register, for the next one to read.
bool carryRecurrences(Candidate &candidate);

/// Turns small branches that load and store into selects.
bool predicateBranches(Candidate &candidate);

/// Divides and converts in 32 bits where the numbers are known to fit.
void narrowIntegers(mlir::Operation *scope);

/// Moves a scratch buffer into the loop whose iterations each fill it before they read it.
bool privatizeScratch(Candidate &candidate);

/// The least lag, up to `most`, with which `factor` iterations of the loop may share its inner
/// loops.
std::optional<int64_t> lagForJam(const References &references, mlir::scf::ForOp loop,
                                 int64_t factor, int64_t most);
/// Unroll-and-jam, for a step of one. Returns the main loop; `loop` is left with the remainder.
mlir::scf::ForOp jam(mlir::scf::ForOp loop, int64_t factor, int64_t lag);

/// What must run in order in a loop, since it depends on what that carries, or on its memory.
struct SequentialPart {
  llvm::DenseSet<mlir::Operation *> ops;
  llvm::DenseSet<mlir::Value> values;
};
SequentialPart sequentialPart(const References &references, mlir::scf::ForOp loop);
/// Does the rest ahead, `strip` iterations at a time. The step is one. Returns the loop over
/// strips, which holds the loop ahead and then the sequential one, unless one of them has nothing
/// to do.
mlir::scf::ForOp distribute(mlir::scf::ForOp loop, const SequentialPart &sequential, int64_t strip);

/// A variable that an inner loop sets would keep its value from the last outer iteration, if that
/// loop did not run. This makes it a precondition that it does.
void assumeLoopsRun(Candidate &candidate);

/// Splits a loop around the one iteration that writes an element which all of them read, as the
/// pivot of an elimination is.
bool splitAtPivots(Candidate &candidate);

/// Has loops, branches and arithmetic work on the parts of complex numbers.
void splitComplexNumbers(mlir::Operation *scope);

/// For a time loop around parallel sweeps, in which neighbouring rows depend on each other: how
/// many rows apart those may be.
std::optional<int64_t> stencilReach(const References &references, mlir::scf::ForOp time);
/// Runs such a loop on strips of rows in parallel, several steps at a time if the arrays are large.
/// `work` is that of one step.
void tileInTime(const References &references, mlir::scf::ForOp time, int64_t reach,
                mlir::Value work);
/// Whether all that the loop carries just changes places, as in `old, new = new, old`.
bool swapsValues(mlir::scf::ForOp loop);
/// Replaces such a loop by one that carries nothing, and selects by the parity of its step. With
/// `unrolls`, each iteration does an even and an odd step instead, which serves only for analysis.
mlir::scf::ForOp removeSwaps(mlir::scf::ForOp loop, bool unrolls);

/// Puts `outer` in an scf.parallel, each iteration of which runs a strip of `loops`. Those are
/// `outer` itself, or loops inside it with the same bounds, and have a step of one. Strips are
/// multiples of `tile` long, and there are as many as `work` repays. The reductions are those of
/// `outer`.
mlir::scf::ParallelOp cutIntoStrips(mlir::scf::ForOp outer, llvm::ArrayRef<mlir::scf::ForOp> loops,
                                    llvm::ArrayRef<Reduction> reductions, mlir::Value work,
                                    int64_t tile);

} // namespace mlirjit
