#include "transforms/checks/Checks.h"

#include "support/Faults.h"
#include "support/Walk.h"

#include "mlir/Dialect/OpenMP/OpenMPDialect.h"

using namespace mlir;

namespace mlirjit {

void checkOpenMP(ModuleOp module) {
  for (auto nest : collect<omp::LoopNestOp>(module)) {
    Operation *outermost = nest;
    while (isa<omp::LoopWrapperInterface>(outermost->getParentOp()))
      outermost = outermost->getParentOp();
    Builder builder(nest.getLoc(), outermost);
    for (Value step : nest.getLoopSteps())
      emitRequire(builder, Expr(builder, step) != 0, MLIRJIT_FAULT_VALUE,
                  "omp.loop_nest: the step is 0");
  }
  module.walk([](omp::WsloopOp loop) {
    if (!loop.getScheduleKind())
      return;
    loop.setScheduleKind(omp::ClauseScheduleKind::Static);
    loop.setScheduleMod(std::nullopt);
  });
}

} // namespace mlirjit
