#include "transforms/autodiff/Activity.h"

#include "dialect/ArrayOps.h"
#include "support/Faults.h"
#include "support/Names.h"
#include "support/Walk.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// Whether `later` may run after `earlier`, without `allocation` running again in between.
bool mayFollow(Operation *earlier, Operation *later, Operation *allocation) {
  for (Operation *op = earlier; !isa<func::FuncOp>(op); op = op->getParentOp()) {
    if (Operation *sibling = op->getBlock()->findAncestorOpInBlock(*later);
        sibling && op->isBeforeInBlock(sibling))
      return true;
    if (allocation && allocation->getBlock() == op->getBlock())
      return false;
    if (Operation *parent = op->getParentOp();
        isa<LoopLikeOpInterface>(parent) && parent->isAncestor(later))
      return true;
  }
  return false;
}

} // namespace

bool isPiecewiseConstant(Operation *op) {
  return isa<arith::CmpFOp, arith::CmpIOp, arith::FPToSIOp, arith::FPToUIOp, arith::SIToFPOp,
             arith::UIToFPOp, math::FloorOp, math::CeilOp, math::RoundOp, math::RoundEvenOp,
             math::TruncOp, memref::DimOp, memref::RankOp>(op) ||
         (isNamed(op, marks::constantOp) && !op->hasAttr("strict")) ||
         (isa<memref::ExtractAlignedPointerAsIndexOp>(op) && op->hasAttr(marks::safe));
}

bool isIgnored(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isa<SolveOp>(op))
    return use.getOperandNumber() == 1 || use.getOperandNumber() == 2;
  return use.getOperandNumber() && (isa<math::CopySignOp>(op) || isNamed(op, marks::slopeOp));
}

unsigned Activity::node(Value value) {
  if (isMemory(value))
    return *aliases.classOf(value);
  return nodes.try_emplace(value, aliases.size() + nodes.size()).first->second;
}

std::optional<unsigned> Activity::findNode(Value value) const {
  auto known = nodes.find(value);
  return known == nodes.end() ? aliases.classOf(value) : known->second;
}

void Activity::flow(Value from, Value to) {
  if (!getElementTypeOrSelf(to).isInteger(1))
    edges.emplace_back(node(from), node(to));
}

void Activity::flow(ValueRange from, ValueRange to) {
  for (auto [source, target] : llvm::zip(from, to))
    flow(source, target);
}

func::FuncOp Activity::calleeOf(func::CallOp call) const {
  return defined.lookup(call.getCalleeAttr().getAttr());
}

Values Activity::writtenBy(Operation *op) const {
  Values written;
  auto call = dyn_cast<func::CallOp>(op);
  if ((call && (calleeOf(call) || prints(call.getCallee()))) || isFault(op) ||
      op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() || op->hasTrait<OpTrait::IsTerminator>()) {
    if (!isa<linalg::LinalgOp>(op))
      return written;
  }
  auto effects = dyn_cast<MemoryEffectOpInterface>(op);
  auto callee =
      call ? SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(op, call.getCalleeAttr()) : nullptr;
  for (OpOperand &use : op->getOpOperands()) {
    auto access =
        callee ? callee.getArgAttrOfType<StringAttr>(use.getOperandNumber(), "bufferization.access")
               : nullptr;
    if (isMemory(use.get()) && !(access && access == "read") &&
        (!effects || effects.getEffectOnValue<MemoryEffects::Write>(use.get())))
      written.push_back(use.get());
  }
  return written;
}

void Activity::visitOther(Operation *op) {
  Values written = writtenBy(op);
  for (OpOperand &use : op->getOpOperands()) {
    Value from = use.get();
    // Activity follows a float's bits through integers, but not into an index, a mask or a sign.
    if ((!isMemory(from) && from.getType().isIndex() &&
         !isa_and_nonnull<arith::ArithDialect>(op->getDialect()) && !isa<LLVM::IntToPtrOp>(op)) ||
        isIgnored(use) || (passes && !passes(use)))
      continue;
    for (Value to : op->getResults())
      if (!isa<memref::ExtractStridedMetadataOp>(op) || isMemRef(to))
        flow(from, to);
    for (Value to : written) {
      // An order, a pivot and a status are piecewise constant.
      if (isArrayOp(op) && getElementTypeOrSelf(to).isInteger())
        continue;
      if (isMemory(from))
        edges.emplace_back(node(from), node(to));
      else
        flow(from, to);
    }
  }
  // An access through an address is an access to the memref, so activity flows backwards too.
  if (isa<memref::ExtractAlignedPointerAsIndexOp, LLVM::IntToPtrOp, arith::IndexCastOp>(op))
    edges.emplace_back(node(op->getResult(0)), node(op->getOperand(0)));
}

void Activity::visit(Operation *op) {
  auto yielded = [](Region &region) { return region.front().getTerminator()->getOperands(); };
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    flow(loop.getInitArgs(), loop.getRegionIterArgs());
    flow(loop.getYieldedValues(), loop.getRegionIterArgs());
    flow(loop.getRegionIterArgs(), loop.getResults());
    flow(loop.getResults(), loop.getRegionIterArgs());
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    flow(loop.getInits(), loop.getBeforeArguments());
    flow(yielded(loop.getAfter()), loop.getBeforeArguments());
    flow(loop.getConditionOp().getArgs(), loop.getAfterArguments());
    flow(loop.getAfterArguments(), loop.getResults());
    flow(loop.getResults(), loop.getAfterArguments());
  } else if (isa<scf::IfOp>(op)) {
    for (Region &region : op->getRegions())
      if (!region.empty())
        flow(yielded(region), op->getResults());
  } else if (auto loop = dyn_cast<scf::ParallelOp>(op)) {
    auto reduce = cast<scf::ReduceOp>(loop.getBody()->getTerminator());
    flow(loop.getInitVals(), loop.getResults());
    flow(reduce.getOperands(), loop.getResults());
  } else if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    for (auto [operand, element] :
         llvm::zip(op->getOpOperands(), generic.getBody()->getArguments()))
      edges.emplace_back(node(operand.get()), node(element));
    for (auto [value, output] : llvm::zip(yielded(generic.getRegion()), generic.getOutputs()))
      edges.emplace_back(node(value), node(output));
  } else if (auto call = dyn_cast<func::CallOp>(op); call && calleeOf(call)) {
    func::FuncOp callee = calleeOf(call);
    flow(call.getOperands(), callee.getArguments());
    flow(yielded(callee.getBody()), call.getResults());
  } else if (!isPiecewiseConstant(op) && !op->hasTrait<OpTrait::IsTerminator>()) {
    visitOther(op);
    // For any other op with regions, assume that all that is used inside reaches all its outputs.
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        for (Value value : inner.getOperands())
          for (Value to : llvm::concat<Value>(Values(op->getResults()), writtenBy(op)))
            edges.emplace_back(node(value), node(to));
  }
}

BitVector Activity::reached(ValueRange starts, bool forwards) {
  BitVector seen(aliases.size() + nodes.size());
  std::vector<SmallVector<unsigned, 2>> next(seen.size());
  for (auto [from, to] : edges)
    next[forwards ? from : to].push_back(forwards ? to : from);
  auto pending = llvm::map_to_vector(starts, [&](Value value) { return *findNode(value); });
  while (!pending.empty())
    if (unsigned at = pending.pop_back_val(); !seen[at])
      seen.set(at), pending.append(next[at]);
  return seen;
}

Activity::Activity(ArrayRef<func::FuncOp> functions, ValueRange varied, ValueRange wanted,
                   bool argumentsMayAlias, bool (*passes)(OpOperand &))
    : entry(functions.front()), passes(passes), aliases(functions, argumentsMayAlias) {
  for (func::FuncOp function : functions.drop_front())
    defined[function.getSymNameAttr()] = function;
  for (Value seed : llvm::concat<Value>(Values(varied), Values(wanted)))
    node(seed);
  for (func::FuncOp function : functions) {
    function.getBody().walk([&](Operation *op) {
      visit(op);
      for (Value buffer : writtenBy(op))
        writes[aliases.locationOf(buffer)].push_back({op, buffer});
    });
  }
  active = reached(varied, /*forwards=*/true);
  active &= reached(wanted, /*forwards=*/false);
  for (size_t count = SIZE_MAX;
       std::exchange(count, activeFunctions.size()) != activeFunctions.size();)
    for (func::FuncOp function : functions.drop_front())
      if ((*this)(function.getOperation()) || llvm::any_of(function.getArguments(), [&](Value v) {
            return !isMemRef(v) && (*this)(v);
          }))
        activeFunctions.insert(function);
}

bool Activity::operator()(Value value) const {
  std::optional<unsigned> at = findNode(value);
  return at && active[*at];
}

bool Activity::operator()(Operation *root) const {
  auto isActive = [&](Value value) { return (*this)(value); };
  auto matches = [&](Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    // A function that pushes to a tape does so for every caller, so every call must be reversed.
    if (call && calleeOf(call))
      return activeFunctions.contains(calleeOf(call));
    return llvm::any_of(op->getResults(), isActive) || llvm::any_of(writtenBy(op), isActive);
  };
  return anyOp(root, matches);
}

bool Activity::isEverWritten(Value buffer) const {
  return writes.contains(aliases.locationOf(buffer));
}

bool Activity::isWrittenItself(Value buffer) const {
  return llvm::any_of(writes.lookup(aliases.locationOf(buffer)), [&](const Write &write) {
    return aliases.classOf(write.buffer) == aliases.classOf(buffer);
  });
}

bool Activity::isWrittenThrough(Value argument) const {
  return llvm::any_of(writes.lookup(aliases.locationOf(argument)), [&](const Write &write) {
    if (aliases.classOf(write.buffer) != aliases.classOf(argument))
      return false;
    return write.op->getParentOfType<func::FuncOp>() == entry
               ? aliasOf(write.buffer, argument) == Alias::Shared ||
                     isa_and_nonnull<memref::LoadOp>(underlyingBuffer(write.buffer).getDefiningOp())
               : !underlyingBuffer(write.buffer).getDefiningOp<memref::AllocOp>();
  });
}

bool Activity::mayBeOverwritten(Value buffer, Operation *op, bool countsOwn) const {
  auto function = op->getParentOfType<func::FuncOp>();
  Operation *allocation = underlyingBuffer(buffer).getDefiningOp<memref::AllocOp>();
  return llvm::any_of(writes.lookup(aliases.locationOf(buffer)), [&](const Write &write) {
    Value root = underlyingBuffer(write.buffer);
    bool isOwn = root.getDefiningOp<memref::AllocOp>();
    // Across functions the order is unknown. In a recursive call, an argument may also be an
    // allocation that the same function made one level up.
    if (write.op->getParentOfType<func::FuncOp>() != function ||
        (function != entry && !(isOwn && allocation)))
      return !(isOwn && allocation);
    // A loop may carry an allocation, and write to it after the next one has been made.
    if (!(allocation && !isOwn) && !mayAlias(buffer, write.buffer))
      return false;
    Operation *instance = isOwn ? root.getDefiningOp() : nullptr;
    return (countsOwn && op->isAncestor(write.op)) || mayFollow(op, write.op, instance);
  });
}

bool Activity::isFirstWrite(Value buffer, Operation *op) const {
  Operation *allocation = underlyingBuffer(buffer).getDefiningOp<memref::AllocOp>();
  return allocation &&
         llvm::none_of(writes.lookup(aliases.locationOf(buffer)), [&](const Write &write) {
           auto function = op->getParentOfType<func::FuncOp>();
           if (write.op->getParentOfType<func::FuncOp>() != function ||
               (function != entry &&
                !underlyingBuffer(write.buffer).getDefiningOp<memref::AllocOp>()))
             return true;
           return mayAlias(buffer, write.buffer) && mayFollow(write.op, op, allocation);
         });
}

void Activity::replace(Value old, Value replacement) {
  aliases.replace(old, replacement);
  if (auto known = nodes.find(old); known != nodes.end()) {
    unsigned at = known->second;
    nodes.erase(known);
    nodes[replacement] = at;
  }
}

} // namespace mlirjit::autodiff
