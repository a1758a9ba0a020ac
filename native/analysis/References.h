// The loads and stores of a loop nest, as subscripts of the buffers behind their views.
#pragma once

#include "analysis/Bounds.h"

#include "llvm/ADT/MapVector.h"

namespace mlirjit {

struct Reference {
  mlir::Operation *op;
  /// The memref that the op names. References with different `buffer`s never meet, provided that
  /// the test from `checkBuffersAreApart` passes.
  mlir::Value memref, buffer;
  bool writes;
  /// In elements, from the buffer's base pointer.
  Polynomial address;
  /// Two references to one buffer are to one element only if all of these agree.
  llvm::SmallVector<Polynomial, 2> subscripts;
  /// That the op's indices are in bounds.
  Facts bounds;
};

/// Whether the op is a view that differs from its source only by offset, sizes and strides.
bool keepsBasePointer(mlir::Operation *op);
/// Strips such views.
mlir::Value baseOf(mlir::Value memref);
/// A buffer as one long axis from its base pointer, which an `address` indexes.
mlir::Value flatBufferOf(Builder &builder, mlir::Value base);

/// Has all readers of one size or stride under `root` use one value. The analyses need that first.
void nameSizesAndStrides(mlir::Operation *root);

/// For a memref.load or a memref.store.
mlir::Value accessedMemRef(mlir::Operation *access);
mlir::OperandRange accessedIndices(mlir::Operation *access);
/// Its offset in elements from the base pointer. This may add ops that read the sizes.
Polynomial addressOfAccess(mlir::Operation *access);
Polynomial sizeOfAxis(mlir::Value memref, unsigned axis);

/// It must be made again once the nest has changed.
class References {
public:
  /// `root` lies in `scope`, and accesses strided memrefs by loads and stores alone. Recovering the
  /// subscripts may add to the preconditions of `scope`.
  References(mlir::Operation *root, mlir::Operation *scope, Preconditions &preconditions);

  /// In the order of the program's text.
  llvm::ArrayRef<Reference> all() const { return references; }
  const Reference &of(mlir::Operation *access) const { return references[positions.at(access)]; }
  /// Those that `op` holds.
  llvm::ArrayRef<Reference> in(mlir::Operation *op) const;
  bool isWritten(mlir::Value buffer) const { return written.contains(buffer); }

  /// An i1: whether no written buffer overlaps itself or another. Nothing if that cannot be tested
  /// before `scope`, which must be the builder's position.
  std::optional<Expr> checkBuffersAreApart(Builder &builder) const;

private:
  using Group = llvm::SmallVector<Reference *>;
  void findSubscripts(Group &group);
  bool splitByStrides(Group &group);
  bool delinearize(Group &group, unsigned axis);

  mlir::Operation *scope;
  Preconditions &preconditions;
  llvm::SmallVector<Reference, 0> references;
  llvm::DenseMap<mlir::Operation *, unsigned> positions;
  llvm::DenseSet<mlir::Value> written;
};

} // namespace mlirjit
