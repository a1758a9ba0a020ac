#include "analysis/Aliases.h"

#include "support/Marks.h"
#include "support/Structure.h"

#include "mlir/Analysis/AliasAnalysis/LocalAliasAnalysis.h"
#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// How many values `mayAlias` follows back from each memref.
constexpr size_t aliasSearchLimit = 16;

bool isHeapAllocation(Value buffer) { return bool(buffer.getDefiningOp<memref::AllocOp>()); }

/// Whether `fresh` is a heap allocation that `other` cannot have been derived from, by their order
/// in the program. This does not hold of an alloca, which may reuse one address in a loop.
bool isAllocatedAfter(Value fresh, Value other) {
  if (!isHeapAllocation(fresh))
    return false;
  Region *region = fresh.getParentRegion();
  if (isa<BlockArgument>(other) && other.getParentRegion() == region)
    return other.getParentBlock() == fresh.getParentBlock() ||
           other.getParentBlock()->isEntryBlock();
  Operation *definition = other.getDefiningOp();
  definition = region->findAncestorOpInRegion(definition ? *definition
                                                         : *other.getParentBlock()->getParentOp());
  return !definition || (definition->getBlock() == fresh.getParentBlock() &&
                         definition->isBeforeInBlock(fresh.getDefiningOp()));
}

/// The part of the analysis that takes constant time. Neither buffer is a view.
bool differLocally(Value a, Value b) {
  return areDistinctAllocations(a, b) ||
         (a != b && (isAllocatedAfter(a, b) || isAllocatedAfter(b, a)));
}

/// The allocations, arguments and values of unknown origin that `buffer` may be derived from.
/// Nothing if that takes more than `limit` steps.
std::optional<SmallVector<Value>> rootsOf(Value buffer, size_t limit) {
  llvm::SmallSetVector<Value, 8> reached;
  reached.insert(buffer);
  SmallVector<Value> roots;
  for (size_t i = 0; i < reached.size(); ++i) {
    if (i == limit)
      return std::nullopt;
    SmallVector<Value> sources = sourcesOf(reached[i]);
    Operation *definition = reached[i].getDefiningOp();
    // A call may return one of its operands, or memory of its own.
    if (!isa_and_nonnull<ub::PoisonOp>(definition) &&
        (sources.empty() || isa_and_nonnull<CallOpInterface>(definition)))
      roots.push_back(reached[i]);
    reached.insert_range(sources);
  }
  return roots;
}

/// A root may have come round a loop, so its order against another value counts only if that value
/// is computed once in the function.
bool precedesEveryInstance(Value early, Value fresh) {
  Block *block = early.getParentBlock();
  return block->isEntryBlock() && isa<FunctionOpInterface>(block->getParentOp()) &&
         isAllocatedAfter(fresh, early);
}

Alias aliasOfRoots(Value a, Value b) {
  auto x = a.getDefiningOp<memref::GetGlobalOp>(), y = b.getDefiningOp<memref::GetGlobalOp>();
  if (a == b || (x && y))
    return a == b || x.getName() == y.getName() ? Alias::Shared : Alias::No;
  if (x || y)
    return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>((x ? b : a).getDefiningOp())
               ? Alias::No
               : Alias::May;
  if (isFunctionArgument(a) && isFunctionArgument(b))
    return a.getParentBlock()->getParentOp()->hasAttr(marks::apart) ? Alias::No : Alias::May;
  return precedesEveryInstance(a, b) || precedesEveryInstance(b, a) ||
                 LocalAliasAnalysis().alias(a, b).isNo()
             ? Alias::No
             : Alias::May;
}

Alias aliasWithin(Value a, Value b, size_t limit) {
  a = underlyingBuffer(a);
  b = underlyingBuffer(b);
  if (a == b || differLocally(a, b))
    return a == b ? Alias::Shared : Alias::No;
  std::optional<SmallVector<Value>> roots = rootsOf(a, limit), others = rootsOf(b, limit);
  if (!roots || !others)
    return Alias::May;
  Alias worst = Alias::No;
  for (Value root : *roots)
    for (Value other : *others)
      worst = std::max(worst, aliasOfRoots(root, other));
  return worst;
}

} // namespace

Alias aliasOf(Value a, Value b) { return aliasWithin(a, b, SIZE_MAX); }

bool mayAlias(Value a, Value b) { return aliasWithin(a, b, aliasSearchLimit) != Alias::No; }

bool areDistinctAllocations(Value a, Value b) {
  a = underlyingBuffer(a);
  b = underlyingBuffer(b);
  return a != b && isHeapAllocation(a) && isHeapAllocation(b);
}

bool isContainer(Value value) {
  return isMemRef(value) && isa<BaseMemRefType>(getElementTypeOrSelf(value));
}

bool isMemory(Value value) {
  return isMemRef(value) || isa<LLVM::LLVMPointerType>(value.getType());
}

AliasClasses::AliasClasses(ArrayRef<func::FuncOp> functions, bool argumentsMayAlias) {
  for (func::FuncOp function : functions.drop_front())
    callees[function.getSymNameAttr()] = function;
  for (func::FuncOp function : functions)
    function.walk([&](Operation *op) { visit(op); });
  classes.compress();
  for (Value argument : func::FuncOp(functions.front()).getArguments())
    if (argumentsMayAlias && isMemRef(argument))
      argumentClasses.insert(*classOf(argument));
}

unsigned AliasClasses::idOf(Value value) {
  unsigned id = ids.try_emplace(value, ids.size()).first->second;
  classes.grow(id + 1);
  return id;
}

void AliasClasses::unify(Value a, Value b) {
  if (isMemory(a) && isMemory(b))
    classes.join(idOf(a), idOf(b));
}

void AliasClasses::visit(Operation *op) {
  SmallVector<Value> defined = llvm::filter_to_vector(ValueRange(op->getResults()), isMemory);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      llvm::append_range(defined, llvm::make_filter_range(block.getArguments(), isMemory));
  for (Value value : defined)
    idOf(value);

  auto call = dyn_cast<func::CallOp>(op);
  if (func::FuncOp callee = call ? callees.lookup(call.getCalleeAttr().getAttr()) : nullptr) {
    for (auto [operand, parameter] : llvm::zip(call.getOperands(), callee.getArguments()))
      unify(operand, parameter);
    for (auto [returned, result] :
         llvm::zip(callee.front().getTerminator()->getOperands(), call.getResults()))
      unify(returned, result);
  } else if (auto global = dyn_cast<memref::GetGlobalOp>(op)) {
    unify(globals.try_emplace(global.getNameAttr(), global).first->second, global);
  } else if (isIfForOrWhile(op)) {
    if (!defined.empty())
      forEachForwardedValue(op, [&](Value from, Value to) { unify(from, to); });
  } else if (op->hasTrait<OpTrait::IsTerminator>()) {
    if (!isIfForOrWhile(op->getParentOp()))
      for (Value operand : op->getOperands())
        for (Value result : op->getParentOp()->getResults())
          unify(operand, result);
  } else {
    // Any other op may return any of its operands, or store one in a container.
    for (Value operand : llvm::make_filter_range(op->getOperands(), isMemory)) {
      for (Value result : op->getResults())
        unify(operand, result);
      for (Value container : llvm::make_filter_range(op->getOperands(), isContainer))
        unify(operand, container);
    }
  }
}

std::optional<unsigned> AliasClasses::classOf(Value value) const {
  auto known = ids.find(value);
  return known == ids.end() ? std::nullopt : std::optional(classes[known->second]);
}

unsigned AliasClasses::locationOf(Value buffer) const {
  unsigned own = classOf(buffer).value_or(size() + 1);
  return argumentClasses.contains(own) ? size() : own;
}

bool AliasClasses::mayAlias(Value a, Value b) const {
  return locationOf(a) == locationOf(b) && !differLocally(underlyingBuffer(a), underlyingBuffer(b));
}

void AliasClasses::replace(Value old, Value replacement) {
  if (auto known = ids.find(old); known != ids.end()) {
    unsigned id = known->second;
    ids.erase(known);
    ids[replacement] = id;
  }
}

} // namespace mlirjit
