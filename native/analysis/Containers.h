// Which of the collected heap's containers a loop's iterations may share.
#pragma once

#include "mlir/IR/Operation.h"

namespace mlirjit {

/// Whether every stateful routine that `loop` may run only makes a container, or changes one that
/// the same iteration has made. Each thread has a heap of its own, so those need no order.
bool changesOnlyOwnContainers(mlir::Operation *loop);

} // namespace mlirjit
