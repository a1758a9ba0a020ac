#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlirjit {

/// Applies upstream's patterns to the ops of these kinds, and to no others.
template <typename... Ops>
mlir::LogicalResult rewriteOnly(mlir::ModuleOp module,
                                llvm::function_ref<void(mlir::RewritePatternSet &)> populate) {
  using namespace mlir;
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<Ops...>(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();
  RewritePatternSet patterns(module.getContext());
  populate(patterns);
  // The strictness keeps the driver from rewriting other ops, which LLVM lowers better.
  auto config = GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::ExistingAndNewOps);
  return applyOpPatternsGreedily(ops, std::move(patterns), config);
}

} // namespace mlirjit
