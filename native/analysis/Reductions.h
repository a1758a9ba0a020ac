// Recognises the loop-carried values whose updates may be reordered.
#pragma once

#include "support/Expr.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace mlirjit {

struct Reduction {
  mlir::arith::AtomicRMWKind kind;
  /// The ops that combine it with a term, and which of its operands that term is.
  llvm::MapVector<mlir::Operation *, unsigned> updates;

  /// Whether an update faults on overflow.
  bool isChecked() const;
  /// Whether it is an extreme of floats whose order decides between 0 and -0. An update that is
  /// marked `mlirjit.safe` is known not to.
  bool mayTie() const;
  mlir::Value identity(Builder &builder, mlir::Type type) const;
  mlir::Value combine(Builder &builder, mlir::Value a, mlir::Value b) const;
  /// Lets the updates wrap around, since a part of a sum may where the whole does not.
  void allowReordering() const;
};

/// Nothing unless the carried value is only combined with terms, by one
/// associative op, in any branches and inner loops. A sum of floats is one only
/// `withFloatSums`, since its order affects its bits.
std::optional<Reduction> reductionOf(mlir::scf::ForOp loop, mlir::BlockArgument carried,
                                     bool withFloatSums = false);

/// One for each value that the loop carries. Nothing unless all are reductions with no checks or
/// ties.
std::optional<llvm::SmallVector<Reduction, 1>> reductionsOf(mlir::scf::ForOp loop);

} // namespace mlirjit
