// How generated code reaches the collected heap, which holds lists, dicts and objects.
#pragma once

#include "support/Expr.h"
#include "support/Marks.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Replaces a `heap.load`, `heap.store` or `heap.view` routine by ops of the LLVM dialect.
void expandHeapAccess(Builder &builder, RoutineOp op);

/// The collector finds an array by an address within it. But in a loop, LLVM may keep only a
/// shifted one, so each array that a loop uses is also used after it.
void keepArraysInSight(mlir::ModuleOp module);

} // namespace mlirjit
