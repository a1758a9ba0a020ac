// Taking large constants out of a program, and doing once what depends on them alone.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlirjit {

/// The tensors and numbers that follow from constants alone, by ops that cannot fault.
class KnownValues {
public:
  explicit KnownValues(mlir::ModuleOp module);
  bool contains(mlir::Value value) const { return known.contains(value.getDefiningOp()); }
  bool contains(mlir::Operation *op) const { return known.contains(op); }

private:
  llvm::DenseSet<mlir::Operation *> known;
};

/// Fails unless each weight that the module names has one of these sizes in bytes, as its type
/// needs.
mlir::LogicalResult checkWeights(mlir::ModuleOp module, llvm::ArrayRef<uint64_t> sizes);

/// Makes a weight of each constant of at least `leastBytes`, and numbers them from `first`. The
/// bytes that it returns live as long as the context.
std::vector<llvm::ArrayRef<char>> extractWeights(mlir::ModuleOp module, size_t first,
                                                 uint64_t leastBytes);

void splitKnownTerms(mlir::ModuleOp module);
void packWeights(mlir::ModuleOp module);
void unpackWeights(mlir::ModuleOp module);

/// A program that computes weights from others.
struct Folding {
  /// Its function `fold` takes a memref of bytes, and writes each new weight to its place there.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The offset and the size of each.
  std::vector<std::pair<uint64_t, uint64_t>> places;
};

/// Makes a weight of each known tensor that is worth keeping, and numbers them from `first`.
Folding foldWeights(mlir::ModuleOp module, size_t first);

} // namespace mlirjit
