#include "transforms/autodiff/Normalize.h"

#include "dialect/ArrayOps.h"
#include "support/Accumulators.h"
#include "support/Names.h"
#include "support/ParallelLoops.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "transforms/autodiff/ArrayRules.h"
#include "transforms/autodiff/Pullbacks.h"
#include "transforms/autodiff/Reverse.h"
#include "transforms/autodiff/Structured.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// Rewrites the op as a generic with only memref operands and no duplicates. An input that is also
/// an output is read through the output.
void generalize(linalg::LinalgOp op) {
  Builder builder(op.getLoc(), op);
  Values inputs;
  SmallVector<AffineMap> all = op.getIndexingMapsArray(), maps;
  SmallVector<std::optional<size_t>> places(op->getNumOperands());
  size_t count = op.getNumDpsInputs();
  auto sameAs = [&](size_t i, size_t from, size_t to) -> std::optional<size_t> {
    for (size_t other = from; other < to; ++other)
      if (op->getOperand(other) == op->getOperand(i) && all[other] == all[i])
        return other;
    return std::nullopt;
  };
  auto updates = [&](size_t i) {
    return isOneToOne(all[i]) ? sameAs(i, count, all.size()) : std::nullopt;
  };
  for (size_t i = 0; i < count; ++i) {
    if (isMemRef(op->getOperand(i)) && !updates(i) && !sameAs(i, 0, i)) {
      places[i] = inputs.size();
      inputs.push_back(op->getOperand(i));
      maps.push_back(all[i]);
    }
  }
  for (size_t i = count; i < all.size(); ++i)
    places[i] = maps.size(), maps.push_back(all[i]);
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    IRMapping mapping;
    for (BlockArgument element : op.getBlock()->getArguments()) {
      size_t i = element.getArgNumber(), own = places[i] || !isMemRef(op->getOperand(i)) ? i
                                               : updates(i) ? *updates(i)
                                                            : *sameAs(i, 0, i);
      mapping.map(element, places[own] ? elements[*places[own]] : op->getOperand(i));
    }
    for (Operation &inner : *op.getBlock())
      builder.clone(inner, mapping);
  };
  auto generic = linalg::GenericOp::create(builder, inputs, Values(op.getDpsInits()), maps,
                                           op.getIteratorTypesArray(), body);
  for (StringRef mark : {marks::apart, marks::safe, marks::scalar, marks::rolled, marks::serial})
    if (op->hasAttr(mark))
      marked(generic, mark);
  op.erase();
}

/// Whether its iterations may depend on each other, through two views of one buffer.
bool overlapsItself(linalg::GenericOp op) {
  return !op->hasAttr(marks::apart) && llvm::any_of(op.getOutputs(), [&](Value output) {
    return llvm::count_if(op->getOperands(), [&](Value v) {
             return underlyingBuffer(v) == underlyingBuffer(output);
           }) > 1;
  });
}

void lowerToLoops(linalg::GenericOp op) {
  // The loops add one term at a time, which would lose the digits of a long f32 sum.
  if (FloatType wide = OpBuilder(op).getF64Type();
      op->hasAttr(marks::apart) && accumulatesNarrowly(op, wide))
    op = widenAccumulators(op, wide);
  IRRewriter rewriter(op);
  bool isSafe = op->hasAttr(marks::safe);
  FailureOr<linalg::LinalgLoops> loops = linalg::linalgOpToLoops(rewriter, op);
  for (Operation *inner : succeeded(loops) && !loops->empty() ? collect<Operation *>(loops->front())
                                                              : SmallVector<Operation *>()) {
    if (auto apply = dyn_cast<affine::AffineApplyOp>(inner)) {
      rewriter.setInsertionPoint(apply);
      replace(apply, *affine::expandAffineMap(rewriter, apply.getLoc(), apply.getAffineMap(),
                                              apply.getOperands()));
    } else if (isSafe && isa<memref::LoadOp, memref::StoreOp>(inner)) {
      marked(inner, marks::safe);
    }
  }
  op.erase();
}

bool onlySums(scf::ParallelOp loop, const Activity &activity) {
  auto reduce = cast<scf::ReduceOp>(loop.getBody()->getTerminator());
  return llvm::all_of(llvm::zip(loop.getResults(), reduce.getReductions()), [&](auto both) {
    auto &[result, region] = both;
    Operation &first = region.front().front();
    return !activity(result) ||
           (isa<arith::AddFOp>(first) && region.front().getOperations().size() == 2 &&
            first.getOperand(0) != first.getOperand(1) &&
            llvm::all_of(first.getOperands(), llvm::IsaPred<BlockArgument>));
  });
}

/// Splits a multi-dimensional parallel loop into one over its first index, around one over the
/// rest.
void peelFirstIndex(scf::ParallelOp loop) {
  Builder builder(loop.getLoc(), loop);
  auto outer =
      scf::ParallelOp::create(builder, loop.getLowerBound().front(), loop.getUpperBound().front(),
                              loop.getStep().front(), loop.getInitVals());
  if (!outer.getBody()->empty())
    outer.getBody()->back().erase();
  loop->replaceAllUsesWith(outer);
  loop->moveBefore(outer.getBody(), outer.getBody()->end());
  builder.setInsertionPoint(loop);
  for (OpOperand &start : loop.getInitValsMutable())
    start.set(real(builder, start.get().getType(), noAdjoint));
  loop.getInductionVars().front().replaceAllUsesWith(outer.getInductionVars().front());
  loop.getBody()->eraseArgument(0);
  loop.getLowerBoundMutable().erase(0);
  loop.getUpperBoundMutable().erase(0);
  loop.getStepMutable().erase(0);
  builder.setInsertionPointToEnd(outer.getBody());
  builder.clone(*loop.getBody()->getTerminator())->setOperands(loop.getResults());
}

bool canStayParallel(scf::ParallelOp loop, const Activity &activity) {
  bool passesBuffers = anyOp(loop, [&](Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    if (call && activity.calleeOf(call))
      return activity(op);
    auto isShared = [&](Value v) {
      return isMemRef(v) && activity(v) && !isDefinedIn(underlyingBuffer(v), loop);
    };
    return (op->hasTrait<OpTrait::IsTerminator>() ||
            isa<scf::ForOp, scf::WhileOp, arith::SelectOp>(op)) &&
           llvm::any_of(op->getOperands(), isShared);
  });
  return !passesBuffers && llvm::none_of(buffersOf(loop, activity), [&](Value buffer) {
    return isContainer(buffer) || isa<ComplexType>(getElementTypeOrSelf(buffer)) ||
           sharingOf(loop, buffer, activity) == Sharing::Anything;
  });
}

bool expandParallel(scf::ParallelOp loop, const Activity &activity, bool isReverse) {
  bool isSimple = onlySums(loop, activity);
  if (isSimple && !isReverse)
    return false;
  if (isSimple && loop.getNumLoops() > 1 &&
      llvm::all_of(loop.getResults(), [&](Value v) { return activity(v); }))
    return peelFirstIndex(loop), true;
  if (isSimple && loop.getNumLoops() == 1 && !loop->getParentOfType<scf::ParallelOp>() &&
      canStayParallel(loop, activity))
    return false;
  return serialize(loop), true;
}

void reduceByLanes(vector::ReductionOp op) {
  Builder builder(op.getLoc(), op);
  Value total = op.getAcc();
  for (int64_t lane = 0; lane < op.getSourceVectorType().getNumElements(); ++lane) {
    Value term = vector::ExtractOp::create(builder, op.getVector(), lane);
    total =
        total ? vector::makeArithReduction(builder, op.getLoc(), op.getKind(), term, total) : term;
  }
  replace(op, total);
}

bool lowerVectorOps(ArrayRef<Operation *> ops) {
  if (ops.empty())
    return false;
  RewritePatternSet patterns(ops.front()->getContext());
  using namespace vector;
  populateVectorContractLoweringPatterns(patterns, VectorContractLowering::OuterProduct);
  populateVectorMultiReductionLoweringPatterns(patterns,
                                               VectorMultiReductionLowering::InnerParallel);
  populateVectorScanLoweringPatterns(patterns);
  populateVectorGatherLoweringPatterns(patterns);
  populateVectorGatherToConditionalLoadPatterns(patterns);
  populateVectorTransferPermutationMapLoweringPatterns(patterns);
  populateVectorTransferLoweringPatterns(patterns);
  bool changed = false;
  auto config = GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::ExistingAndNewOps);
  (void)applyOpPatternsGreedily(ops, std::move(patterns), config, &changed);
  return changed;
}

bool isLinear(Operation *op, const Activity &activity) {
  // A float that is stored as an integer would lose its derivative.
  if (isa<memref::StoreOp, memref::CopyOp, vector::StoreOp, vector::MaskedStoreOp,
          vector::TransferWriteOp>(op)) {
    Value moved = isa<vector::MaskedStoreOp>(op) ? op->getOperands().back() : op->getOperand(0);
    if (activity(moved) && getElementTypeOrSelf(moved).isIntOrIndex() &&
        !(isa<memref::StoreOp>(op) && isMemRef(moved)))
      return false;
  }
  // A view of another type would show the bits of a float, unless it is of complex parts.
  if (auto bytes = dyn_cast<BytesOp>(op))
    return llvm::all_of(op->getUsers(), [&](Operation *view) {
      return isa<memref::ViewOp>(view) && realTypeOf(getElementTypeOrSelf(view->getResult(0))) ==
                                              realTypeOf(getElementTypeOrSelf(bytes.getSource()));
    });
  if (isArrayOp(op))
    return isLinearArrayOp(op) && !(isa<FftOp>(op) && activity(cast<FftOp>(op).getScale()));
  if (auto read = dyn_cast<vector::TransferReadOp>(op))
    return !read.hasBroadcastDim() && !activity(read.getPadding());
  if (auto update = dyn_cast<memref::AtomicRMWOp>(op))
    return update.getKind() == arith::AtomicRMWKind::addf && !activity(update.getResult());
  if (auto reduction = dyn_cast<vector::ReductionOp>(op))
    return reduction.getKind() == vector::CombiningKind::ADD;
  if (auto read = dyn_cast<memref::GetGlobalOp>(op))
    return SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(op, read.getNameAttr())
               .getConstant() ||
           !activity.isEverWritten(read);
  return isView(op) || movesLanes(op) ||
         isa<memref::AllocOp, memref::LoadOp, memref::StoreOp, memref::CopyOp, vector::LoadOp,
             vector::StoreOp, vector::MaskedLoadOp, vector::MaskedStoreOp, vector::TransferWriteOp,
             linalg::FillOp, ub::PoisonOp>(op) ||
         (isa<arith::SelectOp>(op) && isMemRef(op->getResult(0)));
}

LogicalResult requireRule(func::CallOp call) {
  func::FuncOp rule = userRuleFor(call);
  StringRef name = userName(call.getCallee());
  if (!rule && (name.consume_front(aliasPrefix) || name.consume_front("linked.")))
    return emitError(call.getLoc())
           << "cannot differentiate this call of @" << name.split('.').second
           << ", which is in LLVM IR, or in a Module with hooks or constructors";
  if (!rule)
    return emitError(call.getLoc())
           << "cannot differentiate this call of @" << userName(call.getCallee())
           << ", which has no body here; give it a rule with mlirjit.custom_derivative";
  auto isNumber = [](Type type) { return type.isIntOrIndexOrFloat(); };
  if (call.getNumResults() != 1 || !llvm::all_of(call.getOperandTypes(), isNumber) ||
      rule.getArgumentTypes() != call.getOperandTypes() ||
      rule.getNumResults() != llvm::count_if(call.getOperandTypes(), isReal) ||
      !llvm::all_of(rule.getResultTypes(), llvm::IsaPred<FloatType>))
    return emitError(call.getLoc())
           << "a rule is for a function of numbers with one result: it takes the same arguments, "
              "and returns a float for each that is a float";
  return success();
}

} // namespace

LogicalResult structure(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  if (failed(liftBlocks(function)))
    return failure();
  for (Operation *op : collect<Operation *>(function)) {
    rewriter.setInsertionPoint(op);
    if (isa<scf::ExecuteRegionOp, memref::AllocaScopeOp>(op))
      inlineRegion(op);
    else if (isa<memref::DeallocOp, memref::PrefetchOp>(op))
      op->erase();
    else if (auto both = dyn_cast<math::SincosOp>(op))
      replace(op, {math::SinOp::create(rewriter, op->getLoc(), both.getOperand()),
                   math::CosOp::create(rewriter, op->getLoc(), both.getOperand())});
    else if (auto alloca = dyn_cast<memref::AllocaOp>(op))
      rewriter.replaceOpWithNewOp<memref::AllocOp>(op, alloca.getType(), alloca.getDynamicSizes(),
                                                   alloca.getSymbolOperands());
    else if (auto structured = dyn_cast<linalg::LinalgOp>(op);
             structured && !isa<linalg::FillOp>(op))
      generalize(structured);
    else if (auto loop = dyn_cast<scf::ForallOp>(op);
             loop && failed(scf::forallToParallelLoop(rewriter, loop)))
      return op->emitOpError("cannot be differentiated");
  }
  return success();
}

void hoistGlobals(func::FuncOp function) {
  DenseMap<Attribute, Value> globals;
  for (auto read : collect<memref::GetGlobalOp>(function)) {
    auto [first, isNew] = globals.try_emplace(read.getNameAttr(), read);
    if (!isNew)
      replace(read, first->second);
    else if (read != &function.front().front())
      read->moveBefore(&function.front().front());
  }
}

bool expandActiveOps(func::FuncOp function, const Activity &activity, bool isReverse) {
  SmallVector<Operation *> ops = collect<Operation *>(function), vectors;
  llvm::erase_if(ops, [&](Operation *op) { return !activity(op) || op == function; });
  auto masked =
      llvm::filter_to_vector(ops, llvm::IsaPred<vector::MaskOp, vector::ScatterOp,
                                                vector::ExpandLoadOp, vector::CompressStoreOp>);
  if (llvm::count_if(masked, expandMaskedOp))
    return true;
  SmallVector<std::function<void()>> changes;
  for (Operation *op : ops) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    auto reduction = dyn_cast<vector::ReductionOp>(op);
    if (generic && (formOf(generic) == Form::Other || overlapsItself(generic)))
      changes.push_back([=] { lowerToLoops(generic); });
    else if (auto filling = dyn_cast<linalg::FillOp>(op);
             filling && activity(filling.getInputs().front()))
      changes.push_back([=] { generalize(filling); });
    else if (op->getParentOfType<linalg::GenericOp>())
      continue;
    else if (reduction && !isLinear(op, activity))
      changes.push_back([=] { reduceByLanes(reduction); });
    else if (isa_and_nonnull<vector::VectorDialect>(op->getDialect()) && !isLinear(op, activity) &&
             !hasRule(op))
      vectors.push_back(op);
  }
  // Each of these kinds of rewrite invalidates the analysis, so only one runs in a call.
  auto arrayOps = llvm::filter_to_vector(
      ops, [](Operation *op) { return isArrayOp(op) && !isLinearArrayOp(op); });
  if (llvm::count_if(arrayOps, [&](Operation *op) { return linearizeArrayOp(op, activity); }))
    return true;
  if (!changes.empty())
    return llvm::for_each(changes, [](auto &change) { change(); }), true;
  if (lowerVectorOps(vectors))
    return true;
  return llvm::any_of(llvm::reverse(ops), [&](Operation *op) {
    auto loop = dyn_cast<scf::ParallelOp>(op);
    return loop && expandParallel(loop, activity, isReverse);
  });
}

LogicalResult requireRules(func::FuncOp function, const Activity &activity, bool isReverse) {
  return failure(anyOp(function, [&](Operation *op) {
    if (op == function ||
        isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::ParallelOp, linalg::GenericOp>(op) ||
        !activity(op))
      return false;
    if (auto call = dyn_cast<func::CallOp>(op))
      return !activity.calleeOf(call) &&
             failed(isPullback(op) ? requireIntactCaptures(call, activity, isReverse)
                                   : requireRule(call));
    auto isComplex = [&](Type type) {
      return isa<ComplexType>(isArrayOp(op) && !isa<FftOp>(op) ? getElementTypeOrSelf(type) : type);
    };
    bool hasComplex = llvm::any_of(op->getOperandTypes(), isComplex) ||
                      llvm::any_of(op->getResultTypes(), isComplex);
    bool isUnranked = llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedMemRefType>);
    if (!hasComplex && !isUnranked && (hasRule(op) || isLinear(op, activity)))
      return false;
    if (isNamed(op, marks::constantOp)) {
      emitError(op->getLoc()) << "this function has a rule, and also uses a value that varies but "
                                 "is not its argument; pass that in, and give its partial too";
      return true;
    }
    auto routine = dyn_cast<RoutineOp>(op);
    InFlightDiagnostic error = emitError(op->getLoc())
                               << "cannot differentiate '"
                               << (routine ? routine.getCallee().value_or("a routine")
                                           : op->getName().getStringRef())
                               << "'";
    if (hasComplex)
      error << ": it has no rule for complex numbers";
    else if (isa<memref::GetGlobalOp>(op))
      error << ": a value that varies is stored in this global; pass an array to hold it";
    else
      error << ": there is no rule for it";
    return true;
  }));
}

} // namespace mlirjit::autodiff
