#include "transforms/checks/Checks.h"

#include "support/Faults.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace mlirjit {

void checkUnreachable(ModuleOp module) {
  module.getContext()->loadDialect<arith::ArithDialect, MlirjitDialect>();
  module.walk([](ub::UnreachableOp op) {
    Builder builder(op.getLoc(), op);
    emitRequire(builder, Expr::boolean(builder, false), MLIRJIT_FAULT_ASSERTION,
                "ub.unreachable was reached");
  });
}

} // namespace mlirjit
