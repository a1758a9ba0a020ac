// Static alias analysis: whether two memrefs may refer to one allocation. It does not look at
// offsets, so two views of one buffer always alias. OverlapChecks.h tests the rest at run time.
#pragma once

#include "analysis/ValueFlow.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/IntEqClasses.h"

namespace mlirjit {

/// `May` is for memory of unknown origin, such as two arguments. `Shared` means that some path
/// through the function derives both memrefs from one buffer.
enum class Alias { No, May, Shared };

/// For two memrefs of one function. Where an allocation runs more than once, the answer is about
/// the instance that is in scope: a value that is defined before it, or outside its region, does
/// not alias it.
Alias aliasOf(mlir::Value a, mlir::Value b);

/// The same question in bounded time. It answers true where control flow is too long to follow.
bool mayAlias(mlir::Value a, mlir::Value b);

/// Whether they are views of two different heap allocations. This does not depend on where the ops
/// are, so it is safe to ask while they are being moved.
bool areDistinctAllocations(mlir::Value a, mlir::Value b);

/// Whether the memref's elements are memrefs, as a tape's may be.
bool isContainer(mlir::Value value);

/// Whether it is a memref or a raw pointer.
bool isMemory(mlir::Value value);

/// Alias analysis across calls and through containers, by unification (Steensgaard's): values that
/// may flow into one another share a class, wherever in the functions they are used.
class AliasClasses {
public:
  /// Calls of the functions after the first are followed. With `argumentsMayAlias`, any of the
  /// first function's arguments may be the same memory as any other.
  AliasClasses(llvm::ArrayRef<mlir::func::FuncOp> functions, bool argumentsMayAlias);

  unsigned size() const { return classes.getNumClasses(); }
  /// Nothing unless `value` is memory, and existed when the analysis ran.
  std::optional<unsigned> classOf(mlir::Value value) const;
  /// As `classOf`, but arguments that may alias share one number, as do all unknown values.
  unsigned locationOf(mlir::Value buffer) const;
  bool mayAlias(mlir::Value a, mlir::Value b) const;

  void replace(mlir::Value old, mlir::Value replacement);

private:
  unsigned idOf(mlir::Value value);
  void unify(mlir::Value a, mlir::Value b);
  void visit(mlir::Operation *op);

  llvm::DenseMap<mlir::Value, unsigned> ids;
  llvm::IntEqClasses classes;
  llvm::DenseSet<unsigned> argumentClasses;
  llvm::DenseMap<mlir::Attribute, mlir::func::FuncOp> callees;
  llvm::DenseMap<mlir::Attribute, mlir::Value> globals;
};

} // namespace mlirjit
