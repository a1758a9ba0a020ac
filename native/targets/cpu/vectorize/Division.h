// Integer division on vectors, for which processors have no instruction.
#pragma once

#include "support/Faults.h"
#include "targets/cpu/linalg/Lanes.h"

namespace mlirjit {

/// Whether `divideAsFloats` beats what LLVM would make of the scalar `op` on vectors.
bool dividesAsFloats(mlir::Operation *op, const Cpu &cpu);

/// The quotient of two doubles, cut to a whole number, is exact while they are below 2^53. Larger
/// numbers are divided one lane at a time. No lane's divisor is zero.
mlir::Value divideAsFloats(Lanes lanes, mlir::Operation *op, Expr dividend, Expr divisor);

} // namespace mlirjit
