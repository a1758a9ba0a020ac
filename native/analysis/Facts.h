// The inequalities that the IR implies: from loop bounds, from the branches around an op, and from
// the definitions of clamps and divisions. Bounds.h and Conflicts.h reason with them.
#pragma once

#include "analysis/Wrapping.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlirjit {

/// Polynomials that are all non-negative.
using Facts = llvm::SmallVector<Polynomial, 4>;

/// An scf.for, or an scf.parallel with one axis, that counts in 64 signed bits.
struct CountedLoop {
  mlir::Operation *op = nullptr;
  mlir::Value variable, lower, upper, step;

  explicit operator bool() const { return op; }
  /// From one bound to the other.
  Polynomial length() const;
};

CountedLoop asCountedLoop(mlir::Operation *op);
/// The loop whose induction variable is `value`, if any.
CountedLoop countedLoopOf(mlir::Value value);

/// Adds what follows from an i1 being `truth`. Returns whether that is also sufficient for it.
bool addFacts(mlir::Value condition, bool truth, Facts &facts);

/// What holds whenever `op` runs, the innermost branch or loop first.
Facts factsAt(mlir::Operation *op);

/// What holds of an atom wherever it is defined.
Facts factsOf(mlir::Value atom);

/// A bound on the trips, if the loop tests a counter that moves towards a fixed end.
std::optional<Polynomial> mostTripsOf(mlir::scf::WhileOp loop);

struct Case {
  Facts facts;
  Polynomial value;
};

/// For an atom that chooses between values, as a minimum or a select does: one of these applies.
llvm::SmallVector<Case, 2> casesOf(mlir::Value atom);

/// For two values that are both in scope at some op: whether `a` may be computed from `b`.
bool isDefinedAfter(mlir::Value a, mlir::Value b);

} // namespace mlirjit
