// The dependence test for loop nests: whether two references may touch one element, in iterations
// that stand in a given order. It asks upstream's simplex whether the Facts allow that.
#pragma once

#include "analysis/References.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit {

/// The inequality `inFirst + inSecond >= 0`, with each part valued in one reference's iteration.
struct Ordering {
  Polynomial inFirst, inSecond;
};

/// For two iterations of `loop`: that the first is earlier, that it is later, or that they are one.
Ordering isEarlierIn(mlir::scf::ForOp loop);
Ordering isLaterIn(mlir::scf::ForOp loop);
llvm::SmallVector<Ordering, 2> isSameIn(mlir::scf::ForOp loop);

/// False for two loads. The values that `varying` defines may differ between the two references;
/// all others, or all if it is null, are the same for both.
bool mayConflict(const Reference &first, const Reference &second, mlir::Operation *varying,
                 llvm::ArrayRef<Ordering> orderings = {});

/// The first of the references that conflicts with one of them in such a way, or null.
const Reference *findConflict(llvm::ArrayRef<Reference> references, mlir::Operation *varying,
                              llvm::ArrayRef<Ordering> orderings);

/// A reference through which one iteration of `loop` may affect another, or null.
const Reference *findCarriedConflict(const References &references, mlir::scf::ForOp loop);

/// Whether, within one run of `root`, `second` may touch an element after `first` has.
bool mayFollow(const Reference &first, const Reference &second, mlir::Operation *root);

/// The loops inside `root` that hold both ops, outermost first.
llvm::SmallVector<mlir::Operation *> commonLoops(mlir::Operation *a, mlir::Operation *b,
                                                 mlir::Operation *root);

} // namespace mlirjit
