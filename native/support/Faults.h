// Run-time checks, as ops of our dialect. The target decides how a fault is reported.
#pragma once

#include "abi/mlirjit_abi.h"
#include "dialect/Dialect.h"
#include "support/Expr.h"

namespace mlirjit {

/// Emits an `mlirjit.require`, unless `condition` is the constant true. `details` are integers, for
/// "{0}" and "{1}" in the message.
void emitRequire(Builder &builder, mlir::Value condition, mlirjit_status status,
                 llvm::StringRef message, mlir::ValueRange details = {});

/// Whether `op` is an `mlirjit.require`, or an `scf.if` with no else whose body ends in one that
/// always fails, as `if ...: raise` does.
bool isFault(mlir::Operation *op);

bool isIntegerDivision(mlir::Operation *op);

/// Whether `op` is a division that upstream calls pure, though its divisor may make it trap. Code
/// motion must ask this as well as `isPure`.
bool mayTrapThoughPure(mlir::Operation *op);

} // namespace mlirjit
