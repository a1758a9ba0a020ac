#include "transforms/fusion/Fusion.h"

#include "support/Walk.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace mlirjit {

/// Past these, a fused loop runs out of registers, and each further fusion copies a longer body.
static constexpr unsigned mostOperands = 24;
static constexpr size_t longestBody = 512;

static bool onlyMovesData(linalg::GenericOp op) {
  return op.getBody()->without_terminator().empty();
}

static bool isWorthFusing(OpOperand *operand) {
  auto producer = operand->get().getDefiningOp<linalg::GenericOp>();
  auto consumer = dyn_cast<linalg::GenericOp>(operand->getOwner());
  if (!producer || !consumer || !isMemoryEffectFree(producer) ||
      // Fusing into a loop would repeat the producer on each iteration.
      producer->getBlock() != consumer->getBlock() ||
      producer->getNumOperands() + consumer->getNumOperands() > mostOperands)
    return false;
  if (onlyMovesData(producer))
    return true;
  bool readsEachElementOnce = consumer.getMatchingIndexingMap(operand).isPermutation();
  return readsEachElementOnce &&
         llvm::all_of(producer->getUsers(), [&](Operation *user) { return user == consumer; }) &&
         producer.getBody()->getOperations().size() + consumer.getBody()->getOperations().size() <
             longestBody;
}

void fuseElementwise(ModuleOp module) {
  MLIRContext *context = module.getContext();
  IRRewriter rewriter(context);
  for (auto op : collect<linalg::LinalgOp>(module)) {
    if (isa<linalg::GenericOp, linalg::FillOp>(op) || !op.hasPureTensorSemantics())
      continue;
    rewriter.setInsertionPoint(op);
    (void)linalg::generalizeNamedOp(rewriter, op);
  }

  RewritePatternSet patterns(context);
  linalg::populateElementwiseOpsFusionPatterns(patterns, isWorthFusing);
  linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::DimOp::getCanonicalizationPatterns(patterns, context);
  tensor::EmptyOp::getCanonicalizationPatterns(patterns, context);
  (void)applyPatternsGreedily(
      module, std::move(patterns),
      GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled));
}

} // namespace mlirjit
