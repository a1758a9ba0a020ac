// Whether two memrefs may share memory: from the IR alone, or by a test at run time.
#pragma once

#include "support/Expr.h"

namespace mlirjit {

/// What a view is a view of.
mlir::Value underlyingBuffer(mlir::Value buffer);
bool areKnownApart(mlir::Value a, mlir::Value b);

/// An i1: whether two memrefs share no memory, or with `mayCoincide`, have the same elements.
Expr areApart(Builder &builder, mlir::Value a, mlir::Value b, bool mayCoincide);

/// An i1: whether no two of a memref's elements share an address.
Expr hasDistinctElements(Builder &builder, mlir::Value buffer);

/// What a select, a branch or a loop may pass on as `value`.
llvm::SmallVector<mlir::Value> incomingValues(mlir::Value value);

/// The values that a memref is a view or a choice of. Empty for an allocation or an argument.
llvm::SmallVector<mlir::Value> sourcesOf(mlir::Value buffer);

/// Whether two memrefs come from one allocation: never, possibly, or on some path of the program.
enum class Alias { No, May, Shared };
Alias aliasOf(mlir::Value a, mlir::Value b);

} // namespace mlirjit
