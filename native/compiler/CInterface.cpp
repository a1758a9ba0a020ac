#include "compiler/CInterface.h"

#include "compiler/PointerUses.h"
#include "support/Names.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace mlirjit {

using namespace descriptor;

namespace {

/// Lowered code packs a memref into a struct and takes it apart again, which hides its uses.
void foldAggregates(Function &function) {
  for (Instruction &instruction : instructions(function))
    if (auto *field = dyn_cast<ExtractValueInst>(&instruction))
      if (Value *known = FindInsertedValue(field->getAggregateOperand(), field->getIndices());
          known && known != field)
        field->replaceAllUsesWith(known);
  for (BasicBlock &block : reverse(function))
    for (Instruction &instruction : make_early_inc_range(reverse(block)))
      if (isa<InsertValueInst, ExtractValueInst>(instruction) && instruction.use_empty())
        instruction.eraseFromParent();
}

/// MLIR's name for the elements behind `data`, or "any".
std::string elementOf(Value *data, bool followsCopies = true) {
  PointerUses uses(data);
  // Memory that is only copied has the type of what it is copied to or from.
  if (followsCopies && all_of(uses.accessed, std::logical_not()))
    for (Value *other : uses.copies)
      if (std::string element = elementOf(getUnderlyingObject(other), false); element != "any")
        return element;
  // An optimiser may count offsets in bytes.
  uses.indexed.remove_if([](Type *type) {
    return (type->isArrayTy() ? type->getArrayElementType() : type)->isIntegerTy(8);
  });
  uses.accessed.erase(nullptr);
  auto &types = uses.indexed.empty() ? uses.accessed : uses.indexed;
  auto *global = dyn_cast<GlobalVariable>(data);
  if (!global && types.size() != 1)
    return "any";
  Type *type = global ? global->getValueType() : *types.begin();
  while (global && type->isArrayTy())
    type = type->getArrayElementType();
  bool isPair = type->getNumContainedTypes() == 2 && all_equal(type->subtypes());
  bool isComplex = isPair && type->getContainedType(0)->isFloatingPointTy();
  json::Object scalar = describeType(isComplex ? type->getContainedType(0) : type);
  std::string name = scalar.getString("element").value_or("any").str();
  return isComplex ? "complex<" + name + ">" : name;
}

/// The field of the struct that is stored at `address`, if just one is.
Value *storedField(Value *address, unsigned field) {
  SmallVector<Value *> stored;
  if (isa_and_nonnull<AllocaInst>(address))
    for (User *user : address->users())
      if (auto *store = dyn_cast<StoreInst>(user); store && store->getPointerOperand() == address)
        stored.push_back(store->getValueOperand());
  return stored.size() == 1 && rankOfDescriptor(stored.front()->getType())
             ? FindInsertedValue(stored.front(), field)
             : nullptr;
}

/// A strided copy calls `memrefCopy` with the size of an element and two unranked descriptors.
/// This gives "any" with that size in bytes after it, if there is such a copy of `data`.
std::string copiedElementOf(Argument *data) {
  Function *copy = data->getParent()->getParent()->getFunction(linkName("memrefCopy"));
  if (!copy || copy->arg_size() != 3)
    return "any";
  for (User *user : copy->users())
    if (auto *call = dyn_cast<CallBase>(user); call && call->getCalledFunction() == copy)
      if (auto *size = dyn_cast<ConstantInt>(call->getArgOperand(0)))
        for (Value *unranked : drop_begin(call->args()))
          if (storedField(storedField(unranked, 1), Aligned) == data)
            return "any" + std::to_string(size->getZExtValue());
  return "any";
}

/// Whether `value` enters arithmetic, here or in a function that it is passed to.
bool isComputedWith(Value *value, unsigned depth = 0) {
  return depth < 8 && any_of(
                          value->uses(),
                          [&](Use &use) {
                            auto *call = dyn_cast<CallBase>(use.getUser());
                            if (Function *callee = call ? call->getCalledFunction() : nullptr)
                              return use.getOperandNo() < callee->arg_size() &&
                                     isComputedWith(callee->getArg(use.getOperandNo()), depth + 1);
                            return isa<BinaryOperator, GetElementPtrInst>(use.getUser());
                          });
}

/// Static sizes and strides are not in the signature, but the accesses show something of them.
class Extents {
public:
  explicit Extents(Function &function)
      : function(function), dominators(function), postDominators(function), loops(dominators),
        libraryImpl(function.getParent()->getTargetTriple()), library(libraryImpl),
        assumptions(function), evolution(function, library, assumptions, dominators, loops) {}

  /// How many bytes from `data` on are accessed in every call.
  int64_t leastBytes(Value *data) {
    int64_t least = 0;
    for (Instruction &access : instructions(function)) {
      Value *address = getLoadStorePointerOperand(&access);
      if (!address || getUnderlyingObject(address) != data || !alwaysRuns(access.getParent()))
        continue;
      const SCEV *offset =
          evolution.getMinusSCEV(evolution.getSCEV(address), evolution.getSCEV(data));
      int64_t size = function.getDataLayout().getTypeStoreSize(getLoadStoreType(&access));
      if (std::optional<int64_t> last = greatest(offset, access.getParent()))
        least = std::max(least, *last + size);
    }
    return least;
  }

  /// Whether an access steps through `data` by something other than the descriptor's `fields`.
  bool hasFixedStride(Value *data, ArrayRef<Value *> fields) {
    ValueToSCEVMapTy zeros;
    for (Value *field : fields)
      zeros[field] = evolution.getZero(field->getType());
    return any_of(instructions(function), [&](Instruction &access) {
      Value *address = getLoadStorePointerOperand(&access);
      if (!address || getUnderlyingObject(address) != data)
        return false;
      const SCEV *offset =
          evolution.getMinusSCEV(evolution.getSCEV(address), evolution.getSCEV(data));
      return isa<SCEVCouldNotCompute>(offset) ||
             !SCEVParameterRewriter::rewrite(offset, evolution, zeros)->isZero();
    });
  }

private:
  /// The times that `block` runs in one pass through a loop whose only exit is at its top or
  /// bottom.
  int64_t runsOf(const Loop *loop, BasicBlock *block) {
    BasicBlock *exit = loop->getExitingBlock();
    int64_t tests = exit ? evolution.getSmallConstantTripCount(loop) : 0;
    return std::max<int64_t>(tests - !dominators.dominates(block, exit ? exit : block), 0);
  }

  bool alwaysRuns(BasicBlock *block) {
    for (Loop *loop = loops.getLoopFor(block); loop; loop = loop->getParentLoop()) {
      if (!loop->getLoopLatch() || !dominators.dominates(block, loop->getLoopLatch()) ||
          !runsOf(loop, block))
        return false;
      block = loop->getHeader();
    }
    return postDominators.dominates(block, &function.getEntryBlock());
  }

  std::optional<int64_t> greatest(const SCEV *offset, BasicBlock *block) {
    if (auto *constant = dyn_cast<SCEVConstant>(offset))
      return constant->getAPInt().isSignedIntN(48) ? constant->getAPInt().trySExtValue()
                                                   : std::nullopt;
    auto *moving = dyn_cast<SCEVAddRecExpr>(offset);
    if (!moving || !moving->isAffine() || !moving->getLoop()->contains(block))
      return std::nullopt;
    auto start = greatest(moving->getStart(), block);
    auto *step = dyn_cast<SCEVConstant>(moving->getStepRecurrence(evolution));
    if (!start || !step || !step->getAPInt().isSignedIntN(28))
      return std::nullopt;
    int64_t steps = runsOf(moving->getLoop(), block) - 1;
    return *start + std::max<int64_t>(step->getAPInt().getSExtValue(), 0) * steps;
  }

  Function &function;
  DominatorTree dominators;
  PostDominatorTree postDominators;
  LoopInfo loops;
  TargetLibraryInfoImpl libraryImpl;
  TargetLibraryInfo library;
  AssumptionCache assumptions;
  ScalarEvolution evolution;
};

enum class Layout { Default, ColumnMajor, Strided };

json::Object describeMemRef(int rank, const std::string &element, Layout layout = Layout::Default) {
  bool isStrided = layout != Layout::Default;
  std::string text = rank == unranked ? "memref<*x" : "memref<";
  for (int axis = 0; axis < rank; ++axis)
    text += "?x";
  json::Object memref{{"kind", "memref"},
                      {"lowered", true},
                      {"element", element},
                      {"text", text + (element.starts_with("any") ? "any" : element) +
                                   (isStrided ? ", strided>" : ">")}};
  if (rank != unranked)
    memref["shape"] = json::Array(std::vector<json::Value>(rank, nullptr));
  if (isStrided)
    memref["strides"] = json::Array(std::vector<json::Value>(rank, nullptr));
  if (layout == Layout::ColumnMajor)
    memref.getArray("strides")->front() = 1;
  return memref;
}

/// Code never reads a stride that its type fixes. The default layout fixes the last one.
Layout layoutOf(Function &function, unsigned first, int rank, Extents &extents) {
  SmallVector<Value *> fields;
  for (int axis : seq(rank))
    fields.push_back(function.getArg(first + FirstSize + rank + axis));
  if (!rank || !all_of(drop_begin(fields), [](Value *stride) { return isComputedWith(stride); }))
    return Layout::Default;
  bool readsFirst = isComputedWith(fields.front());
  fields.push_back(function.getArg(first + Offset));
  bool isFixed = extents.hasFixedStride(function.getArg(first + Aligned), fields);
  return readsFirst && !isFixed               ? Layout::Strided
         : !readsFirst && isFixed && rank > 1 ? Layout::ColumnMajor
                                              : Layout::Default;
}

/// The sizes that give C-contiguous data these strides, or nothing if the layout is another.
std::optional<json::Array> contiguousShape(const FixedLayout &layout) {
  if (layout.offset || layout.strides.back() != 1)
    return std::nullopt;
  json::Array shape{nullptr};
  for (size_t axis = 1; axis < layout.strides.size(); ++axis) {
    int64_t outer = layout.strides[axis - 1], inner = layout.strides[axis];
    if (outer == FixedLayout::dynamic)
      shape.push_back(nullptr);
    else if (inner > 0 && outer > 0 && outer % inner == 0 && !layout.readSizes[axis])
      shape.push_back(outer / inner);
    else
      return std::nullopt;
  }
  return shape;
}

json::Object describeFixedMemRef(const std::string &element, const FixedLayout &layout) {
  std::optional<json::Array> shape = contiguousShape(layout);
  json::Object memref =
      describeMemRef(layout.strides.size(), element, shape ? Layout::Default : Layout::Strided);
  if (shape) {
    memref["shape"] = std::move(*shape);
    return memref;
  }
  for (auto [described, stride] : zip(*memref.getArray("strides"), layout.strides))
    if (stride != FixedLayout::dynamic)
      described = stride;
  memref["offset"] = layout.offset;
  return memref;
}

/// The memref whose fields are the parameters of `function` from `first` on.
json::Object describeArgument(Function &function, unsigned first, int rank, Extents &extents,
                              const FixedLayouts &layouts) {
  if (rank == unranked) {
    json::Object memref = describeMemRef(rank, "any");
    memref["written"] = true;
    return memref;
  }
  Argument *data = function.getArg(first + Aligned);
  std::string element = elementOf(data);
  auto fixed = layouts.find(data);
  json::Object memref =
      element == "any" ? describeMemRef(rank, copiedElementOf(data))
      : fixed != layouts.end()
          ? describeFixedMemRef(element, fixed->second)
          : describeMemRef(rank, element, layoutOf(function, first, rank, extents));
  memref["written"] = PointerUses(data).mayBeWritten;
  if (!memref.get("strides"))
    memref["least_bytes"] = extents.leastBytes(data);
  return memref;
}

/// The scalar at `path` in what `function` returns, where that is one value on every path.
Value *returnedAt(Function &function, SmallVector<unsigned> path, unsigned depth = 0) {
  SmallVector<Value *> found;
  for (BasicBlock &block : function)
    if (auto *exit = dyn_cast<ReturnInst>(block.getTerminator()))
      found.push_back(exit->getReturnValue());
  if (found.size() != 1)
    return nullptr;
  Value *value = found.front();
  while (value && depth++ < 64) {
    if (Value *inserted = FindInsertedValue(value, path); inserted && inserted != value) {
      value = inserted;
      path.clear();
    } else if (auto *part = dyn_cast<ExtractValueInst>(value)) {
      path.insert(path.begin(), part->idx_begin(), part->idx_end());
      value = part->getAggregateOperand();
    } else if (auto *whole = dyn_cast<InsertValueInst>(value);
               whole && path.size() > whole->getNumIndices()) {
      bool isInside = ArrayRef(path).take_front(whole->getNumIndices()) == whole->getIndices();
      value = isInside ? whole->getInsertedValueOperand() : whole->getAggregateOperand();
      path.erase(path.begin(), path.begin() + isInside * whole->getNumIndices());
    } else if (auto *call = dyn_cast<CallBase>(value); call && !path.empty()) {
      Function *callee = call->getCalledFunction();
      return callee ? returnedAt(*callee, path, depth) : nullptr;
    } else {
      return path.empty() ? value : nullptr;
    }
  }
  return nullptr;
}

json::Object describeResult(Function &function, Type *type, SmallVector<unsigned> path) {
  std::optional<int> rank = rankOfDescriptor(type);
  if (!rank)
    return describeType(type);
  path.push_back(Aligned);
  Value *data = *rank == unranked ? nullptr : returnedAt(function, path);
  std::string element = data ? elementOf(data) : "any";
  if (element == "any")
    return json::Object{{"kind", "other"},
                        {"text",
                         "a memref whose element type does not show in its lowered code; "
                         "call it from a func.func that has the types, in a list of sources"}};
  json::Object memref = describeMemRef(*rank, element);
  path.back() = Allocated;
  auto *call = dyn_cast_or_null<CallBase>(returnedAt(function, path));
  Function *allocator = call ? call->getCalledFunction() : nullptr;
  if (allocator && is_contained({"malloc", "aligned_alloc"}, userName(allocator->getName())) &&
      !PointerUses(call).isGivenAway)
    memref["allocator"] = userName(allocator->getName()).str();
  return memref;
}

/// The rank of the descriptor that a parameter of a C interface points to, if it loads one.
std::optional<int> loadedRank(Argument &parameter) {
  auto *load = parameter.hasOneUse() ? dyn_cast<LoadInst>(parameter.user_back()) : nullptr;
  return load ? rankOfDescriptor(load->getType()) : std::nullopt;
}

/// For each parameter of a C interface, the rank of its memref, or nothing if it is passed as it
/// is.
using Ranks = SmallVector<std::optional<int>>;

unsigned fieldCount(std::optional<int> rank) {
  return !rank ? 1 : *rank == unranked ? 2 : FirstSize + 2 * *rank;
}

/// Finds up to two ways in which `outer` can expand to `inner`. It goes by the types, since an
/// optimiser may have inlined the function into its interface.
void matchParameters(MutableArrayRef<Argument> outer, ArrayRef<Type *> inner, Ranks &ranks,
                     SmallVectorImpl<Ranks> &found, int &budget) {
  if (outer.empty() || inner.empty() || found.size() > 1 || --budget < 0) {
    found.append(outer.empty() && inner.empty(), ranks);
    return;
  }
  std::optional<int> loaded = loadedRank(outer.front());
  auto attempt = [&](std::optional<int> rank) {
    ranks.push_back(rank);
    if (!loaded || loaded == rank)
      matchParameters(outer.drop_front(), inner.drop_front(fieldCount(rank)), ranks, found, budget);
    ranks.pop_back();
  };
  auto isPointer = [&](size_t at) { return at < inner.size() && inner[at]->isPointerTy(); };
  auto isIndex = [&](size_t at) { return at < inner.size() && inner[at]->isIntegerTy(64); };
  if (outer.front().getType() == inner.front())
    attempt(std::nullopt);
  if (!outer.front().getType()->isPointerTy())
    return;
  if (isIndex(0) && isPointer(1))
    attempt(unranked);
  for (int rank = 0; isPointer(Allocated) && isPointer(Aligned) && isIndex(Offset + 2 * rank) &&
                     (!rank || isIndex(Offset + 2 * rank - 1));
       ++rank)
    attempt(rank);
}

/// Nothing unless the wrapper's parameters expand to the function's in just one way.
std::optional<Ranks> ranksOf(Function &wrapper, Function &function) {
  Type *returned = function.getReturnType();
  // A result that is a struct goes through a first pointer.
  MutableArrayRef<Argument> parameters(wrapper.arg_begin(), wrapper.arg_end());
  if (returned->isStructTy() ? parameters.empty() : returned != wrapper.getReturnType())
    return {};
  Ranks ranks;
  SmallVector<Ranks, 2> found;
  int budget = 100'000;
  matchParameters(parameters.drop_front(returned->isStructTy()),
                  function.getFunctionType()->params(), ranks, found, budget);
  if (found.size() != 1 || budget < 0)
    return {};
  return found.front();
}

json::Object describeWrapped(Function &function, const Signature &plain, const Ranks &ranks,
                             const FixedLayouts &layouts) {
  Type *returned = function.getReturnType();
  Extents extents(function);
  json::Array arguments, results;
  unsigned next = 0;
  for (std::optional<int> rank : ranks) {
    arguments.push_back(rank
                            ? json::Value(describeArgument(function, next, *rank, extents, layouts))
                            : plain.arguments[next]);
    next += fieldCount(rank);
  }
  if (returned->isStructTy() && !rankOfDescriptor(returned))
    for (auto [position, member] : enumerate(returned->subtypes()))
      results.push_back(describeResult(function, member, {unsigned(position)}));
  else if (!returned->isVoidTy())
    results.push_back(describeResult(function, returned, {}));
  return json::Object{
      {"entry", plain.name}, {"arguments", std::move(arguments)}, {"results", std::move(results)}};
}

/// Says which pointers are to descriptors, whatever else the wrapper does with them.
void markDescriptors(Function &wrapper, Signature &signature) {
  for (auto [parameter, description] : zip(wrapper.args(), signature.arguments)) {
    if (kindOf(description) != "pointer")
      continue;
    PointerUses uses(&parameter);
    for (Type *type : concat<Type *const>(uses.accessed, uses.indexed))
      if (type && (type->isPointerTy() || rankOfDescriptor(type)))
        (*description.getAsObject())["descriptor"] = uses.isStoredTo ? "result" : "argument";
    if (std::optional<int> rank = loadedRank(parameter))
      (*description.getAsObject())["rank"] = *rank;
  }
}

} // namespace

FixedLayouts findFixedLayouts(Module &module) {
  FixedLayouts layouts;
  for (Function &wrapper : module) {
    StringRef name = userName(wrapper.getName());
    Function *function =
        name.consume_front(cInterfacePrefix) ? module.getFunction(linkName(name)) : nullptr;
    if (!function || function->isDeclaration() || wrapper.isDeclaration())
      continue;
    unsigned next = 0;
    for (std::optional<int> rank : ranksOf(wrapper, *function).value_or(Ranks())) {
      if (auto layout = rank > 0 ? findFixedLayout(*function, next, *rank) : std::nullopt)
        layouts[function->getArg(next + Aligned)] = *layout;
      next += fieldCount(rank);
    }
  }
  return layouts;
}

void recoverMemRefs(Module &module, Interface &interface, const FixedLayouts &layouts) {
  StringMap<Signature *> byName;
  SmallVector<Signature *> wrappers;
  for (Signature &signature : interface.functions) {
    Function *function = module.getFunction(signature.symbol);
    if (!signature.obstacle.empty() || function->arg_size() != signature.arguments.size())
      continue;
    byName[signature.name] = &signature;
    if (StringRef(signature.name).starts_with(cInterfacePrefix))
      wrappers.push_back(&signature);
  }
  if (wrappers.empty())
    return;
  for_each(module, foldAggregates);
  for (Signature *signature : wrappers) {
    Function &wrapper = *module.getFunction(signature->symbol);
    markDescriptors(wrapper, *signature);
    Signature *plain = byName.lookup(StringRef(signature->name).substr(cInterfacePrefix.size()));
    Function *function = plain ? module.getFunction(plain->symbol) : nullptr;
    if (std::optional<Ranks> ranks = plain ? ranksOf(wrapper, *function) : std::nullopt)
      signature->withDescriptors = plain->withDescriptors =
          describeWrapped(*function, *plain, *ranks, layouts);
  }
}

} // namespace mlirjit
