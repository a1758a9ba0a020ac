// A polynomial stands for 64-bit arithmetic only modulo 2^64. That is enough for an address, but
// not for an inequality. Sums of indices and sizes cannot wrap around; a hash of 64-bit data may.
#pragma once

#include "analysis/Polynomial.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlirjit {

/// Both take the function's integer arguments to pass the test from `checkArgumentsAreModest`.
bool equalsItsPolynomial(mlir::Value value);
/// Whether the value is also far from the ends of its type.
bool isModest(mlir::Value value);

/// Its polynomial if it equals that, and otherwise the value as an atom.
Polynomial exactPolynomialOf(mlir::Value value);

/// An i1, computed on entry: whether the arguments are as small as the above takes them to be.
mlir::Value checkArgumentsAreModest(mlir::FunctionOpInterface function);

} // namespace mlirjit
