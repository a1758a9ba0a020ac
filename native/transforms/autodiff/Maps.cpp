#include "transforms/autodiff/Maps.h"

#include "analysis/CostModel.h"
#include "analysis/Dependence.h"
#include "analysis/Reductions.h"
#include "analysis/References.h"
#include "analysis/Subscripts.h"
#include "support/Faults.h"
#include "support/Walk.h"
#include "transforms/autodiff/Reverse.h"
#include "transforms/nests/Rewrites.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// Whether `matches` holds of anything in the loop that the values are computed from.
bool dependsOn(ValueRange values, Operation *loop, function_ref<bool(Value)> matches) {
  SetVector<Value> slice(values.begin(), values.end());
  for (size_t i = 0; i < slice.size(); ++i) {
    Value value = slice[i];
    if (!isDefinedIn(value, loop))
      continue;
    if (matches(value))
      return true;
    Operation *op = value.getDefiningOp();
    slice.insert_range(incomingValues(value));
    op = op ? op : value.getParentBlock()->getParentOp();
    if (op != loop)
      slice.insert_range(op->getOperands());
    if (auto tested = dyn_cast<scf::WhileOp>(op))
      slice.insert(tested.getConditionOp().getCondition());
  }
  return false;
}

bool comparesFloats(Value condition) {
  Operation *op = condition.getDefiningOp();
  return isa_and_nonnull<arith::CmpFOp>(op) ||
         (isa_and_nonnull<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op) &&
          condition.getType().isInteger(1) && llvm::any_of(op->getOperands(), comparesFloats));
}

/// Whether the access sweeps a row that belongs to one iteration, which suits vectors as it is.
bool sweepsOwnRow(memref::LoadOp load, scf::ForOp loop) {
  auto inner = load->getParentOfType<scf::ForOp>();
  auto follows = [&](ValueRange values, scf::ForOp which) {
    return dependsOn(values, loop, [&](Value value) { return value == which.getInductionVar(); });
  };
  return inner != loop && inner->getParentOp() == loop && follows(load->getOperands(), loop) &&
         inner.getStaticTripCount().value_or(APInt::getMaxValue(64)).ugt(cost::maxUnrolledTrips) &&
         follows(load.getIndices().take_back(1), inner) &&
         !isDefinedIn(underlyingBuffer(load.getMemRef()), loop);
}

/// The loops over all of each axis that the access is indexed by, outermost first. Empty if it has
/// any other index.
SmallVector<scf::ForOp> sweepsOf(Operation *access) {
  SmallVector<scf::ForOp> loops;
  for (auto [axis, index] : llvm::enumerate(accessedIndices(access))) {
    Value variable = unwrappedIndex(index).asAtom();
    scf::ForOp loop = variable ? scf::getForInductionVarOwner(variable) : nullptr;
    if (!loop || llvm::is_contained(loops, loop) || !isZeroInteger(loop.getLowerBound()) ||
        !isOneInteger(loop.getStep()) ||
        Polynomial::of(loop.getUpperBound()) != (wrapSizeOf(index)
                                                     ? Polynomial::of(wrapSizeOf(index))
                                                     : sizeOfAxis(accessedMemRef(access), axis)))
      return {};
    loops.push_back(loop);
  }
  llvm::sort(loops, [](scf::ForOp a, scf::ForOp b) { return a->isProperAncestor(b); });
  return loops;
}

/// The statement in which `use` writes every element of its buffer, or null.
Operation *fillingOf(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return structured.isDpsInit(&use) && !structured.payloadUsesValueFromOperand(&use) &&
                   structured.getMatchingIndexingMap(&use).isPermutation()
               ? op
               : nullptr;
  if (!isa<memref::StoreOp>(op) || !use.getOperandNumber())
    return nullptr;
  SmallVector<scf::ForOp> loops = sweepsOf(op);
  for (scf::ForOp loop : llvm::reverse(loops))
    if ((op = op->getParentOp()) != loop)
      return nullptr;
  return loops.empty() ? nullptr : op;
}

} // namespace

bool isWorthRerunning(scf::ForOp loop, const Activity &activity) {
  if (loop->getParentOfType<LoopLikeOpInterface>() || loop->hasAttr(marks::checkpointed) ||
      !loop.getInductionVar().getType().isIndex() || loop.getUnsignedCmp() ||
      !activity(loop.getOperation()) ||
      loop.getStaticTripCount().value_or(APInt::getMaxValue(64)).ule(cost::maxUnrolledTrips) ||
      (isInnermost(loop) && countOps(loop) < cost::minRerunOps))
    return false;
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    std::optional<Reduction> reduction = reductionOf(loop, carried, /*withFloatSums=*/true);
    if (!reduction || (activity(carried) && reduction->kind != arith::AtomicRMWKind::addf))
      return false;
  }
  bool hasObstacle = anyOp(loop, [&](Operation *op) {
    if (auto load = dyn_cast<memref::LoadOp>(op))
      return activity(load.getResult()) && sweepsOwnRow(load, loop);
    // Lanes cannot share an inner loop of varying length. An inactive nest is not worth repeating.
    if (isa<scf::ForOp, scf::WhileOp>(op) && op != loop)
      return (!activity(op) && !isInnermost(op)) || isa<scf::WhileOp>(op) ||
             dependsOn(op->getOperands().take_front(3), loop,
                       [&](Value value) { return value == loop.getInductionVar(); });
    // An operation on a whole array is efficient already, and has a compact tape.
    if (isa<linalg::LinalgOp, memref::CopyOp>(op))
      return !isa<linalg::FillOp>(op) && activity(op);
    return llvm::any_of(op->getResults(), isMemRef)
               ? !isView(op) && !isa<memref::AllocOp>(op)
               : !isMemoryEffectFree(op) &&
                     !isa<scf::ForOp, scf::IfOp, memref::StoreOp, RequireOp, WarnOp, WrapIndexOp>(
                         op);
  });
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(loop->getRegions(), captured);
  return !hasObstacle &&
         llvm::all_of(llvm::make_filter_range(captured, isMemRef), [&](Value buffer) {
           if (isContainer(buffer) || isa<ComplexType>(getElementTypeOrSelf(buffer)))
             return false;
           if (!activity.mayBeOverwritten(buffer, loop))
             return !activity(buffer) || sharingOf(loop, buffer, activity) != Sharing::Anything;
           auto accesses = llvm::filter_to_vector(buffer.getUsers(), [&](Operation *user) {
             return loop->isAncestor(user) && !isa<memref::DimOp>(user);
           });
           auto onlyStores = [&](OpOperand *use) {
             return !loop->isAncestor(use->getOwner()) ||
                    isa<memref::StoreOp, memref::DimOp>(use->getOwner());
           };
           auto isAnother = [&](Value other) {
             return other != buffer && isMemRef(other) && activity.mayAlias(other, buffer);
           };
           return llvm::all_of(usesThroughViews(buffer), onlyStores) &&
                  llvm::none_of(captured, isAnother) &&
                  (!activity(buffer) || iterationsAreDisjoint(loop, buffer, accesses));
         });
}

void stripForRerun(scf::ForOp loop) {
  // A maths function may round otherwise on a vector, so what guards memory stays if it needs one.
  auto mayDiffer = [&](Operation *op) {
    Values given(op->getOperands().drop_front(isa<memref::StoreOp>(op)));
    llvm::erase_if(given, isMemRef);
    for (Operation *around = op->getParentOp(); around != loop; around = around->getParentOp())
      given.append(around->operand_begin(),
                   around->operand_begin() + (isa<scf::ForOp>(around) ? 3 : 1));
    return dependsOn(given, loop, [&](Value value) {
      auto load = value.getDefiningOp<memref::LoadOp>();
      return load ? isDefinedIn(underlyingBuffer(load.getMemRef()), loop)
                  : value.getDefiningOp() && cost::isCostlyToRecompute(value.getDefiningOp());
    });
  };
  for (Operation *op : collect<Operation *>(loop)) {
    op->removeAttr(marks::exact);
    if (isa<WarnOp>(op) || (isFault(op) && (comparesFloats(op->getOperand(0)) || !mayDiffer(op))) ||
        (isa<memref::StoreOp>(op) && !isDefinedIn(underlyingBuffer(accessedMemRef(op)), loop)))
      op->erase();
    else if (isa<WrapIndexOp>(op) && !mayDiffer(op))
      cast<WrapIndexOp>(op).removeAxisAttr();
    else if (isa<memref::LoadOp, memref::StoreOp>(op) && !op->hasAttr(marks::safe) &&
             !mayDiffer(op))
      marked(op, marks::safe);
  }
}

Operation *firstFillingOf(memref::AllocOp buffer) {
  SmallVector<OpOperand *> uses = usesThroughViews(buffer);
  llvm::erase_if(uses, [](OpOperand *use) { return isa<memref::DimOp>(use->getOwner()); });
  for (OpOperand &use : buffer->getUses()) {
    Operation *filling = fillingOf(use);
    if (filling && llvm::all_of(uses, [&](OpOperand *other) {
          Operation *op = filling->getBlock()->findAncestorOpInBlock(*other->getOwner());
          return other == &use || (op && filling->isBeforeInBlock(op));
        }))
      return filling;
  }
  return nullptr;
}

void sinkWorkArrays(func::FuncOp function) {
  for (auto alloc : collect<memref::AllocOp>(function)) {
    bool isPlain = llvm::all_of(alloc->getUsers(), [](Operation *user) {
      return isa<memref::LoadOp, memref::StoreOp, linalg::LinalgOp>(user) &&
             llvm::none_of(user->getOperands(), isContainer);
    });
    if (Operation *filling = isPlain ? firstFillingOf(alloc) : nullptr;
        filling && filling->getBlock() != alloc->getBlock())
      alloc->moveBefore(filling);
  }
}

bool copyRereadArrays(func::FuncOp function, const Activity &activity) {
  llvm::MapVector<std::pair<Operation *, Value>, SmallVector<memref::LoadOp>> readers;
  for (auto load : collect<memref::LoadOp>(function)) {
    Value buffer = load.getMemRef();
    SmallVector<scf::ForOp> loops =
        isReal(load.getType()) && activity.mayBeOverwritten(buffer, load)
            ? sweepsOf(load)
            : SmallVector<scf::ForOp>();
    Operation *nest = loops.empty() ? nullptr : loops.front()->getParentOp();
    if (isa_and_nonnull<scf::ForOp>(nest) && !isDefinedIn(buffer, nest) && activity(nest) &&
        !anyOp(nest, [&](Operation *op) {
          return isa<func::CallOp>(op) || llvm::any_of(activity.writtenBy(op), [&](Value written) {
                   return activity.mayAlias(written, buffer);
                 });
        }))
      readers[{nest, buffer}].push_back(load);
  }
  for (auto &[where, loads] : readers) {
    Builder builder(loads.front().getLoc(), where.first);
    Value copy = copyOf(builder, where.second);
    for (memref::LoadOp load : loads)
      load.getMemrefMutable().assign(copy);
  }
  return !readers.empty();
}

} // namespace mlirjit::autodiff
