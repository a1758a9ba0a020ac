#include "analysis/BufferUses.h"

#include "support/Marks.h"
#include "support/Names.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {

/// Whether `forEachForwardedValue` gives all that becomes of the op's operands and yielded values.
static bool onlyForwards(Operation *op) {
  return isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::IndexSwitchOp, scf::ExecuteRegionOp,
             BranchOpInterface>(op);
}

BufferUses::BufferUses(ModuleOp module) : symbols(module) {
  module.walk(
      [&](func::CallOp call) { callers[symbols.lookup(call.getCallee())].push_back(call); });
  module.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (isMemRef(use.get()))
        visit(use);
  });
  for (Operation *op : forwarders)
    forEachForwardedValue(op, [&](Value from, Value to) { flowsTo(from, to); });

  auto pending = llvm::to_vector(llvm::make_first_range(known));
  while (!pending.empty()) {
    Value buffer = pending.pop_back_val();
    unsigned uses = known.lookup(buffer);
    auto found = sources.find(buffer);
    if (found == sources.end())
      continue;
    for (Value source : found->second) {
      unsigned &before = known[source];
      if (uses & ~before)
        pending.push_back(source);
      before |= uses;
    }
  }
}

bool BufferUses::exposesAddress(Operation *op) {
  return isa<memref::ExtractAlignedPointerAsIndexOp>(op) ||
         (isa<UnrealizedConversionCastOp>(op) && llvm::none_of(op->getResults(), isMemRef)) ||
         op->getName().getStringRef() == "ptr.to_ptr";
}

void BufferUses::record(OpOperand &use, unsigned uses) {
  known[use.get()] |= uses | ((uses & (Escapes | Collected)) == Escapes ? unsigned(Outlives) : 0);
  if (uses & Escapes)
    escaping.push_back(&use);
}

void BufferUses::flowsTo(Value from, ValueRange targets) {
  for (Value target : targets)
    if (isMemRef(target))
      sources[target].push_back(from);
}

void BufferUses::flowsThrough(Value from, Operation *regionOp) {
  flowsTo(from, regionOp->getResults());
  for (Region &region : regionOp->getRegions())
    if (!region.empty())
      flowsTo(from, region.getArguments());
}

void BufferUses::visit(OpOperand &use) {
  Operation *op = use.getOwner();
  Value buffer = use.get();
  if (auto call = dyn_cast<func::CallOp>(op))
    return visitCall(use, symbols.lookup(call.getCallee()), use.getOperandNumber());
  if (isa<CallOpInterface>(op)) {
    flowsTo(buffer, op->getResults());
    return record(use, Written | Freed);
  }
  if (op->hasTrait<OpTrait::IsTerminator>())
    return visitTerminator(use);
  if (op->hasAttr(marks::collected))
    return record(use, Escapes | Collected | (op->hasAttr(marks::safe) ? 0u : Written));
  if (exposesAddress(op)) {
    unsigned uses = 0;
    for (Value address : op->getResults())
      uses |= usesOfAddress(address);
    return record(use, uses);
  }
  if (auto toTensor = dyn_cast<bufferization::ToTensorOp>(op))
    return record(use, toTensor.getWritable() ? unsigned(Written) : 0);
  // Operand 0 of a store is the stored value, which here is itself a memref.
  if (use.getOperandNumber() == 0 && op->hasAttr(marks::keeps)) {
    // A memref that is loaded back from the user's container may escape, so the two share their
    // uses.
    if (op->hasAttr(marks::local))
      flowsTo(buffer, op->getOperand(1));
    return record(use, Kept | Yielded | (op->hasAttr(marks::safe) ? 0u : Written));
  }
  if (use.getOperandNumber() == 0 && op->getName().stripDialect() == "store")
    return record(use, Written | Escapes);
  if (onlyForwards(op))
    return void(forwarders.insert(op));

  flowsThrough(buffer, op);
  auto effects = dyn_cast<MemoryEffectOpInterface>(op);
  if (!effects) {
    if (!isa<RegionBranchOpInterface>(op) && !op->getName().getStringRef().ends_with("prefetch"))
      record(use, Written | Freed);
    return;
  }
  SmallVector<MemoryEffects::EffectInstance> instances;
  effects.getEffects(instances);
  for (const MemoryEffects::EffectInstance &instance : instances) {
    // A routine names each buffer that it writes.
    if (instance.getValue() ? instance.getValue() != buffer : isa<RoutineOp>(op))
      continue;
    if (isa<MemoryEffects::Write>(instance.getEffect()))
      record(use, Written);
    if (isa<MemoryEffects::Free>(instance.getEffect()))
      record(use, Freed);
  }
}

void BufferUses::visitCall(OpOperand &use, Operation *callee, unsigned position) {
  auto function = cast<func::FuncOp>(callee);
  if (!function.isExternal())
    return flowsTo(use.get(), function.getArgument(position));
  flowsTo(use.get(), use.getOwner()->getResults());
  record(use, mayWrite(cast<func::CallOp>(use.getOwner()), position) ? unsigned(Written) : 0);
}

bool BufferUses::mayWrite(func::CallOp call, unsigned position) const {
  auto function = symbols.lookup<func::FuncOp>(call.getCallee());
  if (!function.isExternal())
    return mayBe(function.getArgument(position), Written);
  auto access = function.getArgAttrOfType<StringAttr>(position, "bufferization.access");
  return !(access && access.getValue() == "read") && !onlyReadsMemRefs(function.getName());
}

void BufferUses::visitTerminator(OpOperand &use) {
  Operation *op = use.getOwner(), *parent = op->getParentOp();
  unsigned position = use.getOperandNumber();
  record(use, Yielded);
  if (onlyForwards(op) || onlyForwards(parent)) {
    forwarders.insert(onlyForwards(op) ? op : parent);
  } else if (isa<func::FuncOp>(parent)) {
    for (Operation *call : callers.lookup(parent))
      flowsTo(use.get(), call->getResult(position));
  } else if (isa<RegionBranchOpInterface>(parent) && !isa<scf::ParallelOp>(parent) &&
             parent->getName().getDialectNamespace() != "async") {
    flowsThrough(use.get(), parent);
  } else {
    record(use, Written | Escapes);
  }
}

unsigned BufferUses::usesOfAddress(Value address) {
  unsigned uses = 0;
  SetVector<Value> derived;
  derived.insert(address);
  for (size_t i = 0; i < derived.size(); ++i) {
    for (OpOperand &use : derived[i].getUses()) {
      Operation *op = use.getOwner();
      if (isa<arith::CmpIOp, LLVM::ICmpOp, LLVM::LoadOp>(op))
        continue;
      if (isa<LLVM::StoreOp>(op)) {
        uses |= use.getOperandNumber() == 0 ? Written | Escapes : Written;
      } else if (isa<LLVM::MemcpyOp, LLVM::MemmoveOp, LLVM::MemsetOp, LLVM::AtomicRMWOp>(op)) {
        uses |= use.getOperandNumber() == 0 ? unsigned(Written) : 0;
      } else if (auto call = dyn_cast<CallOpInterface>(op)) {
        auto name = dyn_cast<SymbolRefAttr>(call.getCallableForCallee());
        auto callee = name ? symbols.lookup<FunctionOpInterface>(name.getLeafReference()) : nullptr;
        bool borrows = callee && callee.isExternal() && !takesOwnership(callee.getName());
        uses |= borrows ? Written : Written | Escapes;
      } else if (isMemoryEffectFree(op) && !op->hasTrait<OpTrait::IsTerminator>() &&
                 op->getNumRegions() == 0 && llvm::none_of(op->getResults(), isMemRef)) {
        derived.insert_range(op->getResults());
      } else {
        uses |= Written | Escapes;
      }
    }
  }
  return uses;
}

} // namespace mlirjit
