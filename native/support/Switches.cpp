#include "support/Switches.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {

static void expandSwitch(scf::IndexSwitchOp op) {
  Builder builder(op.getLoc(), op);
  if (op.getCases().empty()) {
    auto only = scf::ExecuteRegionOp::create(builder, op.getResultTypes());
    only.getRegion().takeBody(op.getDefaultRegion());
    return replace(op, only.getResults());
  }
  scf::IfOp first, last;
  for (auto [value, region] : llvm::zip(op.getCases(), op.getCaseRegions())) {
    if (last)
      builder.createBlock(&last.getElseRegion());
    Value matches = Expr(builder, op.getArg()) == value;
    auto choice = scf::IfOp::create(builder, op.getResultTypes(), matches, false, false);
    choice.getThenRegion().takeBody(region);
    if (last)
      scf::YieldOp::create(builder, choice.getResults());
    first = first ? first : choice;
    last = choice;
  }
  last.getElseRegion().takeBody(op.getDefaultRegion());
  replace(op, first.getResults());
}

void expandSwitches(Operation *root) { root->walk(expandSwitch); }

} // namespace mlirjit
