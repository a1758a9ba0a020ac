#include "analysis/Footprints.h"

#include "analysis/Aliases.h"
#include "analysis/Calls.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {

static bool viewsHeap(Operation *op) {
  auto routine = dyn_cast_or_null<RoutineOp>(op);
  return routine && routine.getCallee() == "heap.view";
}

/// What the calls of a function pass for `value`, if that is one of its arguments.
static SmallVector<Value> passedFor(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto function = dyn_cast<func::FuncOp>(value.getParentBlock()->getParentOp());
  SmallVector<Value> passed;
  if (argument && function && argument.getOwner()->isEntryBlock())
    for (auto call : collect<func::CallOp>(function->getParentOp()))
      if (call.getCallee() == function.getName())
        passed.push_back(call.getOperand(argument.getArgNumber()));
  return passed;
}

/// An argument from Python may be there too, but then the host runs the call on one thread.
static bool mayBeInHeap(Value buffer, const BufferUses &uses) {
  SetVector<Value> reached;
  reached.insert(buffer);
  for (size_t i = 0; i < reached.size(); ++i) {
    if (viewsHeap(reached[i].getDefiningOp()) || uses.mayBe(reached[i], BufferUses::Collected))
      return true;
    reached.insert_range(sourcesOf(reached[i]));
    reached.insert_range(passedFor(reached[i]));
  }
  return false;
}

Footprints::Footprints(scf::ParallelOp loop, const BufferUses &uses) : loop(loop) {
  loop.getBody()->walk([&](Operation *op) { visit(op, uses); });
  for (const Footprint &footprint : direct) {
    DenseSet<Value> seen;
    add(footprint, seen);
  }
  if (contains<func::CallOp>(loop))
    addCalls(uses);
}

/// A callee may take an array from a container too, and may return it.
void Footprints::addCalls(const BufferUses &uses) {
  auto module = loop->getParentOfType<ModuleOp>();
  Reaches reads(module, viewsHeap), writes(module, [&](Operation *op) {
    return viewsHeap(op) && uses.mayBe(op->getResult(0), BufferUses::Written);
  });
  for (auto call : collect<func::CallOp>(loop))
    if (reads(call))
      inHeap.push_back({call, nullptr, {}, true, writes(call)});
}

void Footprints::visit(Operation *op, const BufferUses &uses) {
  auto at = [](ValueRange indices) {
    return llvm::map_to_vector(indices, [](Value index) { return Indices{index, {}, {}}; });
  };
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return direct.push_back({op, load.getMemRef(), at(load.getIndices()), true, false});
  if (auto store = dyn_cast<memref::StoreOp>(op))
    return direct.push_back({op, store.getMemRef(), at(store.getIndices()), false, true});
  if (isa<memref::AtomicRMWOp, memref::GenericAtomicRMWOp, RegionBranchOpInterface>(op) ||
      op->hasTrait<OpTrait::IsTerminator>())
    return;
  auto effects = dyn_cast<MemoryEffectOpInterface>(op);
  for (OpOperand &use : op->getOpOperands()) {
    Value buffer = use.get();
    if (!isMemRef(buffer))
      continue;
    bool reads = true, writes = true;
    if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
      reads = structured.payloadUsesValueFromOperand(&use);
      writes = structured.isDpsInit(&use);
    } else if (auto call = dyn_cast<func::CallOp>(op)) {
      writes = uses.mayWrite(call, use.getOperandNumber());
    } else if (effects) {
      reads = effects.getEffectOnValue<MemoryEffects::Read>(buffer).has_value();
      writes = effects.getEffectOnValue<MemoryEffects::Write>(buffer).has_value();
    } else if (op->getNumRegions() && use.getOperandNumber() < op->getRegion(0).getNumArguments()) {
      // A request for a derivative, whose region's arguments stand for its operands.
      writes = llvm::any_of(op->getRegion(0).getArguments(), [&](Value argument) {
        return uses.mayBe(argument, BufferUses::Written);
      });
    }
    if (reads || writes)
      direct.push_back({op, buffer, {}, reads, writes});
  }
}

/// Follows views back to a loop-invariant base. An access through a view is widened to the subview
/// that the frontend marked as its bounds, or else to the whole base.
void Footprints::add(Footprint footprint, DenseSet<Value> &seen) {
  Value buffer = footprint.base;
  if (!seen.insert(buffer).second)
    return;
  if (needsOf(buffer) == Nothing) {
    if (auto type = dyn_cast<MemRefType>(buffer.getType()))
      footprint.axes.resize(type.getRank());
    return found.push_back(std::move(footprint));
  }
  footprint.axes.clear();
  if (viewsHeap(buffer.getDefiningOp()))
    return inHeap.push_back(std::move(footprint));
  if (auto part = buffer.getDefiningOp<memref::SubViewOp>(); part && part->hasAttr(marks::witness))
    for (auto [start, count, step] :
         llvm::zip(part.getOffsets(), part.getSizes(), part.getStrides()))
      footprint.axes.push_back(isOneInteger(count) ? Indices{start, {}, {}}
                                                   : Indices{start, count, step});
  for (Value source : sourcesOf(buffer)) {
    footprint.base = source;
    add(footprint, seen);
  }
}

Operation *Footprints::findHeapUpdate(const BufferUses &uses) const {
  if (inHeap.empty())
    return nullptr;
  SmallVector<const Footprint *> shared(llvm::make_pointer_range(inHeap));
  for (const Footprint &footprint : found)
    if (mayBeInHeap(footprint.base, uses))
      shared.push_back(&footprint);
  for (const Footprint &taken : inHeap)
    for (const Footprint *other : shared)
      if (((taken.writes && other->reads) || (taken.reads && other->writes)) &&
          (!taken.base || !other->base ||
           getElementTypeOrSelf(taken.base) == getElementTypeOrSelf(other->base)))
        return (taken.writes ? &taken : other)->op;
  return nullptr;
}

Footprints::Needs Footprints::needsOf(Value value) {
  if (!isDefinedIn(value, loop))
    return Nothing;
  if (auto known = needs.find(value); known != needs.end())
    return known->second;
  Needs own = classify(value);
  return needs[value] = own;
}

Footprints::Needs Footprints::classify(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return value == loop.getInductionVars().front() ? Index : Body;
  if (auto load = dyn_cast<memref::LoadOp>(op)) {
    auto changesIt = [&](const Footprint &other) {
      return other.writes && aliasOf(other.base, load.getMemRef()) == Alias::Shared;
    };
    if (isDefinedIn(load.getMemRef(), loop) || !value.getType().isInteger() ||
        llvm::any_of(direct, changesIt))
      return Body;
  } else if (op->getName().getDialectNamespace() == "arith") {
    if (!value.getType().isIntOrIndex() || !(isPure(op) || isIntegerDivision(op)))
      return Body;
  } else if (!isa<memref::DimOp, memref::ReinterpretCastOp, memref::SubViewOp, memref::CastOp,
                  memref::GetGlobalOp>(op) &&
             !isNamed(op, marks::indexOp)) {
    return Body;
  }
  Needs most = Nothing;
  for (Value operand : op->getOperands())
    most = std::max(most, isa<FloatType>(operand.getType()) ? Body : needsOf(operand));
  return most;
}

Value Footprints::compute(Builder &builder, Value value, IRMapping &known) const {
  if (known.contains(value) || !isDefinedIn(value, loop))
    return known.lookupOrDefault(value);
  Operation *op = value.getDefiningOp();
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return Expr(builder, compute(builder, operand, known));
  });
  if (isNamed(op, marks::indexOp)) {
    known.map(value, (operands[0] < 0).select(operands[0] + operands[1], operands[0]).get());
  } else if (isa<memref::LoadOp>(op)) {
    Expr inside = Expr::boolean(builder, true);
    for (auto [axis, index] : llvm::enumerate(ArrayRef(operands).drop_front()))
      inside = inside & index.below(Expr::dim(builder, operands[0], axis));
    Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(value.getType()));
    auto load = [&] {
      return SmallVector<Value>{marked(builder.clone(*op, known), marks::safe)->getResult(0)};
    };
    Value loaded = choose(builder, inside, load, [&] { return SmallVector<Value>{zero}; }).front();
    known.map(value, loaded);
  } else {
    Value divisor = isIntegerDivision(op)
                        ? (operands[1] == 0).select(operands[1].integer(1), operands[1]).get()
                        : Value();
    Operation *copy = builder.clone(*op, known);
    copy->removeAttr(marks::exact);
    if (divisor)
      copy->setOperand(1, divisor);
  }
  return known.lookup(value);
}

} // namespace mlirjit
