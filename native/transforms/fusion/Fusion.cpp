#include "transforms/fusion/Fusion.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "support/Generics.h"
#include "support/Walk.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace mlirjit {

static bool isWorthFusing(OpOperand *operand) {
  auto producer = operand->get().getDefiningOp<linalg::GenericOp>();
  auto consumer = dyn_cast<linalg::GenericOp>(operand->getOwner());
  if (!producer || !consumer || !isMemoryEffectFree(producer) ||
      // Fusing into a loop would repeat the producer on each iteration.
      producer->getBlock() != consumer->getBlock() ||
      producer->getNumOperands() + consumer->getNumOperands() > cost::maxFusedOperands)
    return false;
  if (onlyMovesData(producer))
    return true;
  bool readsEachElementOnce = consumer.getMatchingIndexingMap(operand).isPermutation();
  return readsEachElementOnce &&
         llvm::all_of(producer->getUsers(), [&](Operation *user) { return user == consumer; }) &&
         producer.getBody()->getOperations().size() + consumer.getBody()->getOperations().size() <
             cost::maxFusedBodyOps;
}

/// Gives a reduction its own `linalg.fill` as its initial value. If several shared one, or a splat
/// constant, bufferization would copy that buffer for each.
static void unshareInitialValue(OpOperand &output) {
  Builder builder(output.getOwner()->getLoc(), output.getOwner());
  auto type = dyn_cast<RankedTensorType>(output.get().getType());
  Value value, shaped = output.get();
  if (auto fill = shaped.getDefiningOp<linalg::FillOp>()) {
    value = fill.getInputs().front();
    shaped = fill.getOutputs().front();
  } else if (SplatElementsAttr splat; matchPattern(shaped, m_Constant(&splat)) &&
                                      type.getElementType().isSignlessIntOrFloat()) {
    value = arith::ConstantOp::create(builder, splat.getSplatValue<TypedAttr>());
  }
  if (!value || !type ||
      !(matchPattern(shaped, m_Constant()) || shaped.getDefiningOp<tensor::EmptyOp>()))
    return;
  Value empty = tensor::EmptyOp::create(
      builder, tensor::getMixedSizes(builder, builder.getLoc(), shaped), type.getElementType());
  if (empty.getType() == type)
    output.set(linalg::FillOp::create(builder, output.get().getLoc(), value, empty).getResult(0));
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
  linalg::populateElementwiseOpsFusionPatterns(patterns, [](OpOperand *operand) {
    if (!isWorthFusing(operand))
      return false;
    explain(operand->get().getLoc(), "fused into " + describePlace(operand->getOwner()->getLoc()));
    return true;
  });
  linalg::populateEraseUnusedOperandsAndResultsPatterns(patterns);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::DimOp::getCanonicalizationPatterns(patterns, context);
  tensor::EmptyOp::getCanonicalizationPatterns(patterns, context);
  // This pattern casts an empty tensor of constant size, and fusion undoes that, so they would
  // loop.
  llvm::erase_if(patterns.getNativePatterns(), [](const auto &pattern) {
    return pattern->getDebugName().ends_with("ReplaceEmptyTensorStaticShapeDims");
  });
  (void)applyPatternsGreedily(
      module, std::move(patterns),
      GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled));

  for (auto op : collect<linalg::GenericOp>(module))
    if (op.hasPureTensorSemantics() && op.getNumReductionLoops())
      llvm::for_each(op.getDpsInitsMutable(), unshareInitialValue);
  for (auto fill : collect<linalg::FillOp>(module))
    if (fill.hasPureTensorSemantics() && fill->use_empty())
      fill.erase();
}

void separateOutputs(ModuleOp module) {
  for (auto op : collect<DestinationStyleOpInterface>(module)) {
    for (OpOperand &output : op.getDpsInitsMutable()) {
      OpBuilder builder(op);
      OpOperand *use = &output;
      // One from outside a loop is a buffer that its iterations reuse.
      for (Operation *made; (made = use->get().getDefiningOp()) &&
                            made->getBlock() == op->getBlock() &&
                            isa<tensor::EmptyOp, linalg::FillOp>(made);) {
        Operation *own = builder.clone(*made);
        use->set(own->getResult(0));
        builder.setInsertionPoint(own);
        if (!isa<linalg::FillOp>(own))
          break;
        use = &own->getOpOperand(1);
      }
    }
  }
  auto blanks = llvm::filter_to_vector(collect<Operation *>(module),
                                       llvm::IsaPred<tensor::EmptyOp, linalg::FillOp>);
  for (Operation *op : llvm::reverse(blanks))
    if (op->getNumResults() && op->use_empty())
      op->erase();
}

} // namespace mlirjit
