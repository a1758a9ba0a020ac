#include "transforms/import/Import.h"

#include "support/Faults.h"
#include "support/Walk.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace mlirjit {

void hoistInvariants(ModuleOp module) {
  auto mayMove = [](Operation *op, Region *) {
    return isPure(op) && !anyOp(op, mayTrapThoughPure);
  };
  module.walk([&](LoopLikeOpInterface loop) {
    moveLoopInvariantCode(
        loop.getLoopRegions(),
        [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); }, mayMove,
        [&](Operation *op, Region *) { loop.moveOutOfLoop(op); });
  });
}

} // namespace mlirjit
