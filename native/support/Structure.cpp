#include "support/Structure.h"

#include "support/Walk.h"

#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {

bool isIfForOrWhile(Operation *op) { return isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op); }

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

LogicalResult liftBlocks(Operation *root) {
  IRRewriter rewriter(root->getContext());
  root->getContext()->loadDialect<ub::UBDialect>();
  for (Operation *op : collect<Operation *>(root)) {
    for (Region &region : op->getRegions()) {
      if (region.empty() || region.hasOneBlock())
        continue;
      (void)eraseUnreachableBlocks(rewriter, region);
      DominanceInfo dominance;
      ControlFlowToSCFTransformation lifting;
      if (failed(transformCFGToSCF(region, lifting, dominance)))
        return failure();
      if (!region.hasOneBlock())
        return emitError(op->getLoc())
               << "cannot make structured loops and branches of this: it can end in different ways";
    }
  }
  expandSwitches(root);
  return success();
}

Values cloneBody(OpBuilder &builder, Block &body, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : llvm::drop_end(body))
    builder.clone(op, mapping);
  return llvm::map_to_vector(body.back().getOperands(),
                             [&](Value result) { return mapping.lookupOrDefault(result); });
}

void inlineRegion(Operation *op) {
  Block &body = op->getRegion(0).front();
  Operation *end = body.getTerminator();
  op->getBlock()->getOperations().splice(op->getIterator(), body.getOperations(), body.begin(),
                                         end->getIterator());
  replace(op, end->getOperands());
}

void inlineCall(func::CallOp call, func::FuncOp callee) {
  OpBuilder builder(call);
  replace(call, cloneBody(builder, callee.front(), call.getOperands()));
}

} // namespace mlirjit
