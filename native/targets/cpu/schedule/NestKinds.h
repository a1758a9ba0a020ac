// Quick tests of which nests the optimiser takes on, and in which way.
#pragma once

#include "mlir/IR/Operation.h"

namespace mlirjit {

bool isSlice(mlir::Operation *op);

/// Why the analyses cannot follow what the loop does. Empty if they can.
std::string findNestObstacle(mlir::Operation *loop, bool allowsSwaps = false);

/// How many of a slice operation's axes may be long.
size_t longAxesOf(mlir::Operation *op);

/// A quick test, which spares other loops the analysis: all that it runs are sweeps whose stores do
/// not depend on the step.
bool mayBeTimeLoop(mlir::Operation *op);

/// For `x[...] = f(x)`: the allocation of its temporary, the op and the copy. Empty unless it reads
/// `x` along the axes that it writes, as when elements are shifted.
llvm::SmallVector<mlir::Operation *> shiftAt(mlir::Operation *op);

} // namespace mlirjit
