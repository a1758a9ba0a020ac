#include "transforms/batching/Variance.h"

#include "analysis/Invariance.h"
#include "analysis/Polynomial.h"
#include "analysis/ValueFlow.h"
#include "dialect/ArrayOps.h"
#include "support/Explain.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "transforms/autodiff/Structured.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit::batching {
namespace {

bool isControlFlow(Operation *op) {
  return isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::ParallelOp>(op);
}

/// Whether it can be cloned into a loop over the lanes, or into the body of a linalg op.
bool worksOnNumbers(Operation *op) {
  if (llvm::any_of(op->getResults(), isMemory))
    return false;
  if (isa<memref::LoadOp, memref::StoreOp>(op) || isAccumulation(op))
    return llvm::none_of(op->getOperands(), isContainer);
  return llvm::none_of(op->getOperands(), isMemory) && !isa<scf::ParallelOp>(op) &&
         (isControlFlow(op) || isa<RequireOp, WarnOp, WrapIndexOp>(op) || isMemoryEffectFree(op));
}

} // namespace

bool isAccumulation(Operation *op) {
  return isa<memref::AtomicRMWOp>(op) && op->hasAttr(marks::accumulates);
}

SmallVector<Value> writtenBy(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return structured.getDpsInits();
  auto effects = dyn_cast<MemoryEffectOpInterface>(op);
  return llvm::filter_to_vector(op->getOperands(), [&](Value operand) {
    return effects && isMemRef(operand) && effects.getEffectOnValue<MemoryEffects::Write>(operand);
  });
}

ValueRange destinationsOf(Operation *op) {
  if (auto loop = dyn_cast<scf::WhileOp>(isa<scf::YieldOp>(op) ? op->getParentOp() : op))
    return loop.getBeforeArguments();
  if (isa<scf::YieldOp, scf::ConditionOp>(op))
    return op->getParentOp()->getResults();
  return isa<scf::ForOp>(op) ? ValueRange(op->getResults()) : ValueRange();
}

Variance::Variance(scf::ForOp loop)
    : loop(loop), aliases(loop->getParentOfType<func::FuncOp>(), /*argumentsMayAlias=*/false) {
  visitUsedValuesDefinedAbove(loop->getRegions(), [&](OpOperand *use) {
    if (isMemRef(use->get()) && !use->get().getDefiningOp<ub::PoisonOp>())
      shared.insert(*aliases.classOf(use->get()));
  });
  loop.getBody()->walk([&](Operation *op) {
    if (isa<memref::GetGlobalOp, CallOpInterface, RoutineOp>(op))
      for (Value result : llvm::make_filter_range(op->getResults(), isMemRef))
        shared.insert(*aliases.classOf(result));
    for (Value buffer : writtenBy(op))
      if (!underlyingBuffer(buffer).getDefiningOp<memref::AllocOp>())
        writtenAfterJoins.insert(*aliases.classOf(buffer));
  });
  raise(loop.getInductionVar(), Kind::Affine);
  for (Value carried : loop.getRegionIterArgs())
    raise(carried, Kind::Varying);
  while (std::exchange(hasChanged, false))
    visit(*loop.getBody(), /*hasDiverged=*/false);
}

bool Variance::varies(Operation *op) const {
  auto differs = [&](Value value) { return varies(value); };
  return anyOp(op, [&](Operation *inner) {
    return isAccumulation(inner) || llvm::any_of(inner->getOperands(), differs) ||
           llvm::any_of(inner->getResults(), differs);
  });
}

bool Variance::diverges(Operation *op) const {
  if (auto tested = dyn_cast<scf::WhileOp>(op))
    return varies(tested.getConditionOp().getCondition());
  return isControlFlow(op) && llvm::any_of(op->getOperands().drop_back(destinationsOf(op).size()),
                                           [&](Value value) { return varies(value); });
}

void Variance::raise(Value value, Kind kind) {
  if (kind > of(value))
    kinds[value] = kind, hasChanged = true;
}

void Variance::privatize(Value buffer) {
  hasChanged |= copied.insert(*aliases.classOf(buffer)).second;
}

void Variance::join(ValueRange from, ValueRange to) {
  for (auto [source, target] : llvm::zip(from, to)) {
    raise(target, isMemRef(source) && varies(source) ? Kind::Varying : of(source));
    if (isMemRef(target) && varies(target))
      privatize(target);
  }
}

void Variance::visit(Block &block, bool hasDiverged) {
  for (Operation &op : block.without_terminator())
    visit(&op, hasDiverged);
}

void Variance::visitControlFlow(Operation *op, bool hasDiverged) {
  hasDiverged |= diverges(op);
  auto passOn = [&](Operation *from) {
    ValueRange to = destinationsOf(from);
    join(from->getOperands().take_back(to.size()), to);
  };
  passOn(op);
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      if (&region == &op->getRegions().back() && isa<scf::ForOp, scf::WhileOp>(op))
        join(op->getResults(), block.getArguments().take_back(op->getNumResults()));
      for (Value argument : hasDiverged ? block.getArguments() : Block::BlockArgListType())
        raise(argument, Kind::Varying);
      visit(block, hasDiverged);
      passOn(block.getTerminator());
    }
  }
  for (Value result : hasDiverged ? ValueRange(op->getResults()) : ValueRange())
    raise(result, Kind::Varying);
}

void Variance::visitStructured(linalg::LinalgOp op) {
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    if (varies(operand->get()))
      raise(op.getMatchingBlockArgument(operand), Kind::Varying);
  visit(*op.getBlock(), /*hasDiverged=*/false);
  auto generic = dyn_cast<linalg::GenericOp>(*op);
  bool canSplit = generic && autodiff::formOf(generic) != autodiff::Form::Other;
  for (auto [value, output] :
       llvm::zip(op.getBlock()->getTerminator()->getOperands(), op.getDpsInits()))
    if (canSplit ? varies(value) : varies(op.getOperation()))
      privatize(output);
}

void Variance::visitView(Operation *op) {
  Value source = op->getOperand(0), view = op->getResult(0);
  // A reinterpret_cast counts from the start of the memory, wherever its source has moved to.
  bool isMoved = (moves(source) && !isa<memref::ReinterpretCastOp>(op)) ||
                 llvm::any_of(op->getOperands().drop_front(), [&](Value v) { return varies(v); });
  hasChanged |= isMoved && moving.insert(view).second;
  raise(view, of(source) == Kind::Varying ? Kind::Varying : isMoved ? Kind::Affine : Kind::Uniform);
}

bool Variance::staysAffine(Operation *op) const {
  if (op->getNumResults() != 1 || !isWideInteger(op->getResult(0)) || op->hasAttr(marks::exact) ||
      op->getParentOfType<linalg::LinalgOp>() ||
      llvm::any_of(op->getOperands(), [&](Value v) { return of(v) == Kind::Varying; }))
    return false;
  // The batch is one iteration long unless a test before the loop shows that no index wraps.
  if (auto index = dyn_cast<WrapIndexOp>(op)) {
    auto [slope, rest] = Polynomial::of(index.getPosition()).split(loop.getInductionVar());
    return std::abs(slope.constant().value_or(INT32_MAX)) < INT16_MAX &&
           isInvariant(index.getSize(), loop) &&
           llvm::all_of(rest.atoms(), [&](Value atom) { return isInvariant(atom, loop); });
  }
  if (isa<arith::MulIOp>(op))
    return !varies(op->getOperand(0)) || !varies(op->getOperand(1));
  if (isa<arith::SelectOp>(op))
    return !varies(op->getOperand(0));
  return isa<arith::AddIOp, arith::SubIOp, arith::IndexCastOp>(op) &&
         isWideInteger(op->getOperand(0));
}

void Variance::visit(Operation *op, bool hasDiverged) {
  if (isControlFlow(op))
    return visitControlFlow(op, hasDiverged);
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return visitStructured(structured);
  if (isa<memref::ExtractStridedMetadataOp, memref::DimOp, memref::ExtractAlignedPointerAsIndexOp>(
          op))
    return;
  if (isView(op))
    return visitView(op);
  if (isa<memref::AllocOp, memref::AllocaOp>(op)) {
    if (copied.contains(*aliases.classOf(op->getResult(0))))
      raise(op->getResult(0), Kind::Varying);
    return;
  }
  if (!hasDiverged && !varies(op))
    return;
  for (Value result : op->getResults()) {
    raise(result, !hasDiverged && staysAffine(op) ? Kind::Affine : Kind::Varying);
    if (isMemRef(result))
      privatize(result);
  }
  for (Value buffer : writtenBy(op))
    privatize(buffer);
}

/// Shared memory can stand for a copy in each lane, with a stride of zero, if nothing writes it.
bool Variance::canJoin(Value from, Value to, bool usesVectors) const {
  if (!isMemRef(from) || !varies(to) || from.getDefiningOp<ub::PoisonOp>())
    return true;
  return varies(from) ? !moves(from)
                      : !usesVectors && !isContainer(from) &&
                            !writtenAfterJoins.contains(*aliases.classOf(from));
}

bool Variance::hasBatchedForm(Operation *op, bool usesVectors) const {
  auto differs = [&](Value value) { return varies(value); };
  auto suits = [&](Value value) {
    Type type = value.getType();
    while (auto memref = dyn_cast<MemRefType>(type)) {
      if (!memref.isStrided() || memref.getMemorySpace())
        return false;
      type = memref.getElementType();
    }
    if (!usesVectors)
      return type.isIntOrIndexOrFloat() || isa<ComplexType>(type);
    return type.isIndex() ||
           (type.isIntOrFloat() &&
            llvm::is_contained({1u, 8u, 16u, 32u, 64u}, type.getIntOrFloatBitWidth()));
  };
  for (Value value : llvm::concat<Value>(SmallVector<Value>(op->getOperands()),
                                         SmallVector<Value>(op->getResults())))
    if (varies(value) && !suits(value))
      return false;

  if (op->getParentOfType<linalg::LinalgOp>())
    return !isa<memref::StoreOp>(op) && worksOnNumbers(op);
  if (diverges(op))
    return !anyOp(op, [](Operation *inner) { return !worksOnNumbers(inner); });
  if (isControlFlow(op) || op->hasTrait<OpTrait::IsTerminator>()) {
    ValueRange to =
        op->getParentOp() == loop && !isControlFlow(op) ? ValueRange() : destinationsOf(op);
    return llvm::all_of(llvm::zip(op->getOperands().take_back(to.size()), to), [&](auto both) {
      return canJoin(std::get<0>(both), std::get<1>(both), usesVectors);
    });
  }
  if (auto store = dyn_cast<memref::StoreOp>(op)) {
    if (isContainer(store.getMemRef()))
      return varies(store.getMemRef()) && llvm::none_of(store.getIndices(), differs) &&
             canJoin(store.getValue(), store.getMemRef(), /*usesVectors=*/true);
    return varies(store.getMemRef()) || llvm::any_of(store.getIndices(), differs);
  }
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return !isContainer(load.getMemRef()) || llvm::none_of(load.getIndices(), differs);
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return structured.hasPureBufferSemantics() &&
           op->getNumOperands() == structured.getBlock()->getNumArguments() &&
           llvm::none_of(op->getOperands(), isContainer) &&
           llvm::all_of(structured.getDpsInits(), differs);
  if (isa<memref::CopyOp>(op) || isArrayOp(op))
    return llvm::all_of(writtenBy(op), differs) &&
           !(usesVectors && isa<LuOp, SolveOp>(op) && varies(op->getOperand(1))) &&
           llvm::all_of(op->getOperands(), [&](Value v) { return isMemRef(v) || !varies(v); });
  if (auto view = dyn_cast<OffsetSizeAndStrideOpInterface>(op); view && isView(op))
    return llvm::none_of(view.getSizes(), differs) && llvm::none_of(view.getStrides(), differs) &&
           llvm::none_of(view.getOffsets(), [&](Value v) { return of(v) == Kind::Varying; }) &&
           !(isContainer(op->getResult(0)) && moves(op->getResult(0)));
  if (isa<memref::ViewOp>(op))
    return !moves(op->getResult(0)) &&
           (usesVectors ||
            (op->getOperand(0).getDefiningOp<memref::AllocOp>() && !isContainer(op->getResult(0))));
  if (isa<memref::AllocOp, memref::AllocaOp>(op))
    return llvm::none_of(op->getOperands(), differs) &&
           cast<MemRefType>(op->getResultTypes()[0]).getLayout().isIdentity();
  if (auto layout = dyn_cast<memref::ExtractStridedMetadataOp>(op))
    return layout.getBaseBuffer().use_empty() && !isContainer(layout.getSource()) &&
           (!moves(layout.getSource()) || layout.getOffset().use_empty());
  if (auto dim = dyn_cast<memref::DimOp>(op))
    return dim.getConstantIndex().has_value();
  // These addresses only tell one buffer from another, which the first lane's do as well.
  if (isa<memref::ExtractAlignedPointerAsIndexOp>(op))
    return op->hasAttr(marks::safe);
  if (auto choice = dyn_cast<arith::SelectOp>(op); choice && isMemRef(choice))
    return !varies(choice.getCondition()) && canJoin(choice.getTrueValue(), choice, usesVectors) &&
           canJoin(choice.getFalseValue(), choice, usesVectors);
  return isa<memref::CastOp, memref::DeallocOp>(op) || (!op->getNumRegions() && worksOnNumbers(op));
}

std::string Variance::findObstacle(bool usesVectors) const {
  std::string obstacle;
  anyOp(loop, [&](Operation *op) {
    if (op != loop && varies(op) && !hasBatchedForm(op, usesVectors))
      obstacle = ("its " + op->getName().getStringRef() + ", at " + describePlace(op->getLoc()) +
                  ", has no batched form")
                     .str();
    return !obstacle.empty();
  });
  return obstacle;
}

} // namespace mlirjit::batching
