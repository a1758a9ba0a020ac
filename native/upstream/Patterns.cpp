// Guards for the rewrite patterns of MLIR 22 that change a program's result, hang or crash. They
// go in as a set of patterns is frozen, so they hold in every pass, a user's too.
#include "support/Expr.h"
#include "support/Walk.h"
#include "upstream/Predicates.h"
#include "upstream/Wrap.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Returns true for an op that the pattern must not be applied to.
using Guard = bool (*)(Operation *);

bool always(Operation *) { return true; }

bool hasOverflowFlags(Operation *op) {
  auto flags = cast<arith::ArithIntegerOverflowFlagsInterface>(op);
  return flags.hasNoSignedWrap() || flags.hasNoUnsignedWrap();
}

bool followsNarrowing(Operation *op) {
  auto width = [](Value value) { return bitWidthOf(getElementTypeOrSelf(value)); };
  return width(op->getOperand(0)) < width(op->getResult(0));
}

bool isOnTensors(Operation *op) {
  return llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

bool isOnIndices(Operation *op) { return getElementTypeOrSelf(op->getResult(0)).isIndex(); }

bool isInMask(Operation *op) { return isa<vector::MaskOp>(op->getParentOp()); }

bool hasStridedBase(Operation *op) { return mayBeStrided(op->getOperand(0)); }

bool mayCutOffCycle(Operation *branch) {
  if (!matchPattern(branch->getOperand(0), m_Constant()))
    return false;
  for (auto part = llvm::scc_begin(&branch->getParentRegion()->front()); !part.isAtEnd(); ++part)
    if (part.hasCycle())
      return true;
  return false;
}

bool hasSemiAffineMap(Operation *op) {
  auto map = op->getAttrOfType<AffineMapAttr>("map");
  return map && isSemiAffine(map.getValue());
}

bool castsBroadcastVector(Operation *op) {
  auto broadcast = op->getOperand(0).getDefiningOp<vector::BroadcastOp>();
  auto source = broadcast ? dyn_cast<VectorType>(broadcast.getSourceType()) : nullptr;
  return source && source.getNumElements() > 1;
}

bool hasStrides(Operation *op) { return !cast<OffsetSizeAndStrideOpInterface>(op).hasUnitStride(); }

bool extractsFromMemory(Operation *op) {
  Operation *source = op->getOperand(0).getDefiningOp();
  return source && !isMemoryEffectFree(source);
}

bool loadsFromWritable(Operation *op) {
  auto buffer = op->getOperand(0).getDefiningOp<bufferization::ToBufferOp>();
  return buffer && !buffer.getReadOnly();
}

bool convertsElements(Operation *op) {
  return getElementTypeOrSelf(op->getOperand(0)) != getElementTypeOrSelf(op->getOperand(1));
}

bool isDimOfPartlyWrittenOutput(Operation *dim) {
  auto producer = dim->getOperand(0).getDefiningOp<linalg::LinalgOp>();
  return producer && !producer.getIndexingMapMatchingResult(cast<OpResult>(dim->getOperand(0)))
                          .isProjectedPermutation();
}

bool holdsNegativeZero(Operation *op) {
  return anyOp(op, [](Operation *inner) {
    return llvm::any_of(inner->getOperands(),
                        [](Value value) { return matchPattern(value, m_NegZeroFloat()); });
  });
}

bool hasInitializedOutput(Operation *op) {
  auto starts = [](linalg::GenericOp generic) {
    return generic && llvm::any_of(generic.getOutputs(), [](Value output) {
             return !output.getDefiningOp<bufferization::AllocTensorOp>();
           });
  };
  return isOnTensors(op) && !cast<RankedTensorType>(op->getResultTypes()[0]).getEncoding() &&
         (starts(cast<linalg::GenericOp>(op)) || llvm::any_of(op->getOperands(), [&](Value input) {
            return starts(input.getDefiningOp<linalg::GenericOp>());
          }));
}

bool copiesTensor(Operation *op) {
  auto alloc = dyn_cast<bufferization::AllocTensorOp>(op);
  return alloc && alloc.getCopy();
}

/// Keyed by the name of the pattern's class. tests/lowering/upstream has programs that the patterns
/// miscompile.
const llvm::StringMap<Guard> guards = {
    // The flags would stay, though the sum of the two constants may wrap.
    {"AddIAddConstant", hasOverflowFlags},
    {"AddISubConstantRHS", hasOverflowFlags},
    {"AddISubConstantLHS", hasOverflowFlags},
    {"SubIRHSAddConstant", hasOverflowFlags},
    {"SubILHSAddConstant", hasOverflowFlags},
    {"SubIRHSSubConstantRHS", hasOverflowFlags},
    {"SubIRHSSubConstantLHS", hasOverflowFlags},
    {"SubILHSSubConstantRHS", hasOverflowFlags},
    {"SubILHSSubConstantLHS", hasOverflowFlags},
    {"MulIMulIConstant", hasOverflowFlags},
    // Lost bits would come back.
    {"IndexCastOfIndexCast", followsNarrowing},
    {"IndexCastUIOfIndexCastUI", followsNarrowing},
    // One rounding for two, or the terms of a sum in another order.
    {"TruncFSIToFPToSIToFP", always},
    {"TruncFUIToFPToUIToFP", always},
    {"CanonicalizeContractAdd", always},
    // Results are swapped or lost.
    {"WhileMoveIfDown", always},
    {"ForallOpSingleOrZeroIterationDimsFolder", isOnTensors},
    {"FoldTensorCastOfOutputIntoForallOp", always},
    {"ForallOpIterArgsFolder", always},
    // Two sizes are assumed equal that need not be.
    {"ForOpTensorCastFolder", always},
    {"DimOfReifyRankedShapedTypeOpInterface", isDimOfPartlyWrittenOutput},
    {"SimplifyAffineOp", hasSemiAffineMap},
    {"SimplifyAffineMinMaxOp", hasSemiAffineMap},
    {"PadSliceOptimization", always},
    {"ConcatSliceOptimization", always},
    // The wrong axes are dropped, or stretched.
    {"OpWithOffsetSizesAndStridesConstantArgumentFolder", hasAmbiguousAxes},
    {"InsertSliceOpConstantArgumentFolder", hasAmbiguousAxes},
    {"SubViewOpMemRefCastFolder", hasAmbiguousAxes},
    {"ShapeCastBroadcastFolder", castsBroadcastVector},
    // A mask is ignored.
    {"FoldWaw", isPartialTransfer},
    {"TransferReadAfterWriteToBroadcast", isPartialTransfer},
    {"ElideUnitDimsInMultiDimReduction", isInMask},
    {"ElideSingleElementReduction", isInMask},
    // A stride is ignored.
    {"MaskedLoadFolder", hasStridedBase},
    {"MaskedStoreFolder", hasStridedBase},
    {"ExpandLoadFolder", hasStridedBase},
    {"CompressStoreFolder", hasStridedBase},
    {"FoldInsertPadIntoFill", hasStrides},
    // A load moves past a store.
    {"ExtractFromTensorGenerate", extractsFromMemory},
    {"LoadOfToBuffer", loadsFromWritable},
    // A zero loses its sign, or a NaN gets through.
    {"FoldInvariantYield", holdsNegativeZero},
    {"ClampIsNoOp", always},
    // The IR is no longer valid.
    {"SubISubILHSRHSLHS", isOnTensors},
    {"MulSIExtendedRHSOne", isOnIndices},
    {"DepthwiseConv2DIsMul", always},
    {"FoldFillWithCopy", convertsElements},
    {"FoldConcatsOfFill", always},
    {"FuseSparseMultiplyOverAdd", hasInitializedOutput},
    // The tensor that is copied is forgotten, or the output gets an encoding that cannot be
    // lowered.
    {"TensorAllocDemapper", copiesTensor},
    {"FoldConvertIntoProducer", always},
    // An unreachable cycle becomes an op that uses its own result, on which the driver never ends.
    {"SimplifyConstCondBranchPred", mayCutOffCycle},
};

struct GuardedPattern : RewritePattern {
  GuardedPattern(std::unique_ptr<RewritePattern> inner, Guard guard)
      : RewritePattern(inner->getRootKind()->getStringRef(), inner->getBenefit(),
                       inner->getContext()),
        inner(std::move(inner)), guard(guard) {
    setDebugName(this->inner->getDebugName());
    addDebugLabels(this->inner->getDebugLabels());
  }

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    return guard(op) ? failure() : inner->matchAndRewrite(op, rewriter);
  }

  std::unique_ptr<RewritePattern> inner;
  Guard guard;
};

} // namespace

WRAP(void, freezePatterns, FrozenRewritePatternSet *frozen, RewritePatternSet &&patterns,
     ArrayRef<std::string> disabled, ArrayRef<std::string> enabled) {
  for (std::unique_ptr<RewritePattern> &pattern : patterns.getNativePatterns()) {
    StringRef name = pattern->getDebugName().split('<').first;
    if (Guard guard = guards.lookup(name.substr(name.rfind(':') + 1));
        guard && pattern->getRootKind())
      pattern = std::make_unique<GuardedPattern>(std::move(pattern), guard);
  }
  real_freezePatterns(frozen, std::move(patterns), disabled, enabled);
}

} // namespace mlirjit
