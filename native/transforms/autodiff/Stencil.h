// A stencil reads shifted views of one array. Its adjoint could add to each in turn, which is a
// pass over memory for each. It is one pass if each element gathers from its neighbours instead.
#pragma once

#include "transforms/autodiff/Buffers.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlirjit::autodiff {

/// Adds multiples of one array of terms to several shifted views of a shadow.
class Gather {
public:
  explicit Gather(mlir::Value view);

  /// False unless the view differs from the first only by a few steps along its axes.
  bool add(mlir::Value view, double factor);
  size_t size() const { return taps.size(); }

  /// Allocates the array for the terms, which the caller fills with encoded adjoints.
  mlir::Value allocateTerms(Builder &builder);
  void emit(Builder &builder);

private:
  struct Tap {
    mlir::Value view;
    llvm::SmallVector<int64_t> shifts;
    double factor;
  };
  mlir::Value partOfTerms(Builder &builder, llvm::ArrayRef<Expr> starts,
                          llvm::ArrayRef<Expr> sizes);

  mlir::memref::ReinterpretCastOp first;
  llvm::SmallVector<Tap> taps;
  /// For each axis: the least shift, and how much greater the greatest is.
  llvm::SmallVector<int64_t> least, reach;
  /// The terms, with `reach` elements of no adjoint on every side.
  mlir::Value padded, terms;
};

} // namespace mlirjit::autodiff
