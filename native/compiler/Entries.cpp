#include "compiler/Entries.h"

#include "abi/mlirjit_abi.h"
#include "compiler/CInterface.h"
#include "compiler/PointerUses.h"
#include "support/Marks.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace mlirjit {
namespace {

/// Reads or writes values in consecutive 8-byte slots, as abi/mlirjit_abi.h lays them out.
class Slots {
public:
  Slots(IRBuilder<> &builder, Value *base) : builder(builder), base(base) {}

  Value *read(Type *type) {
    if (type->isAggregateType()) {
      Value *whole = PoisonValue::get(type);
      for (unsigned i = 0; i < memberCount(type); ++i)
        whole =
            builder.CreateInsertValue(whole, read(ExtractValueInst::getIndexedType(type, i)), i);
      return whole;
    }
    Type *stored = isNarrow(type) ? builder.getInt64Ty() : type;
    return builder.CreateTrunc(builder.CreateAlignedLoad(stored, next(type), Align(8)), type);
  }

  void write(Value *value) {
    Type *type = value->getType();
    if (type->isAggregateType()) {
      for (unsigned i = 0; i < memberCount(type); ++i)
        write(builder.CreateExtractValue(value, i));
      return;
    }
    if (isNarrow(type))
      value = builder.CreateSExt(value, builder.getInt64Ty());
    builder.CreateAlignedStore(value, next(type), Align(8));
  }

  void seek(uint64_t slot) { position = slot; }

  static uint64_t count(Type *type) {
    if (!type->isAggregateType())
      return type->isVoidTy() ? 0
             : type->isPointerTy()
                 ? 1
                 : divideCeil(type->getPrimitiveSizeInBits().getKnownMinValue(), 64);
    uint64_t total = 0;
    for (unsigned i = 0; i < memberCount(type); ++i)
      total += count(ExtractValueInst::getIndexedType(type, i));
    return total;
  }

private:
  static bool isNarrow(Type *type) {
    return type->isIntegerTy() && type->getIntegerBitWidth() < 64;
  }
  static unsigned memberCount(Type *type) {
    return type->isStructTy() ? type->getStructNumElements() : type->getArrayNumElements();
  }

  Value *next(Type *type) {
    Value *slot = builder.CreateConstInBoundsGEP1_64(builder.getInt64Ty(), base, position);
    position += count(type);
    return slot;
  }

  IRBuilder<> &builder;
  Value *base;
  uint64_t position = 0;
};

/// The user's passes may have made each memref a bare pointer.
bool takesBarePointers(const Function &function, const Signature &signature) {
  return any_of(signature.arguments, isArray) && function.arg_size() == signature.arguments.size();
}

std::string findObstacle(const Function *function, const Signature &signature) {
  if (!function || function->isDeclaration())
    return "the pipeline removed it";
  if (function->isVarArg())
    return "it is variadic";
  for (const json::Array *list : {&signature.arguments, &signature.results})
    for (const json::Value &description : *list)
      if (kindOf(description) == "other")
        return "it has a type that no entry can pass";
  uint64_t slots = 0;
  for (const Argument &argument : function->args())
    slots += Slots::count(argument.getType());
  if ((slots != slotCount(signature.arguments) && !takesBarePointers(*function, signature)) ||
      Slots::count(function->getReturnType()) != slotCount(signature.results))
    return "once lowered, it takes or returns values that Python cannot pass";
  return "";
}

Function *startEntry(Module &module, const Twine &name, IRBuilder<> &builder) {
  Type *pointer = builder.getPtrTy();
  auto *type = FunctionType::get(builder.getVoidTy(), {pointer, pointer, pointer}, false);
  Function *entry = Function::Create(type, GlobalValue::ExternalLinkage, name, module);
  entry->addFnAttr(marks::entry);
  entry->addFnAttr("probe-stack", "inline-asm");
  entry->setDoesNotThrow();
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", entry));
  return entry;
}

void addEntry(Function &function, Signature &signature, const Options &options) {
  IRBuilder<> builder(function.getContext());
  Function *entry =
      startEntry(*function.getParent(), MLIRJIT_ENTRY_PREFIX + signature.name, builder);
  if (options.debug)
    entry->setUWTableKind(UWTableKind::Async);
  Slots arguments(builder, entry->getArg(1));
  bool isBare = takesBarePointers(function, signature);
  SmallVector<Value *> values;
  uint64_t start = 0;
  for (Argument &parameter : function.args()) {
    if (function.arg_size() == signature.arguments.size()) {
      json::Value &description = signature.arguments[parameter.getArgNo()];
      arguments.seek(start + (isBare && isArray(description)));
      start += slotCount(description);
    }
    values.push_back(arguments.read(parameter.getType()));
  }

  CallInst *call = builder.CreateCall(&function, values);
  call->setCallingConv(function.getCallingConv());
  call->setAttributes(function.getAttributes().removeFnAttributes(function.getContext()));
  if (!call->getType()->isVoidTy())
    Slots(builder, entry->getArg(2)).write(call);
  builder.CreateRetVoid();

  if (options.debug) {
    // The user's function keeps a frame and a name of its own.
    call->setIsNoInline();
    call->setTailCallKind(CallInst::TCK_NoTail);
  } else if (function.hasOneUse() && function.hasLocalLinkage() && !function.getSubprogram() &&
             !function.isPresplitCoroutine() && function.getInstructionCount() < 20000) {
    // Otherwise LLVM would optimise the body twice: alone, and again once inlined.
    InlineFunctionInfo info;
    if (InlineFunction(*call, info, /*MergeAttributes=*/true).isSuccess())
      function.eraseFromParent();
  }
}

void describePointers(Function &function, Signature &signature) {
  DenseMap<uint64_t, Argument *> parameterAt;
  uint64_t slot = 0;
  for (Argument &parameter : function.args())
    parameterAt[std::exchange(slot, slot + Slots::count(parameter.getType()))] = &parameter;
  bool isBare = takesBarePointers(function, signature);
  slot = 0;
  for (json::Value &description : signature.arguments) {
    Argument *parameter = parameterAt.lookup(slot);
    slot += isBare && isArray(description) ? 1 : slotCount(description);
    if (kindOf(description) != "pointer" || !parameter)
      continue;
    PointerUses uses(parameter);
    json::Object &fields = *description.getAsObject();
    fields["written"] = uses.mayBeWritten;
    fields["stored"] = uses.isStoredTo;
    Type *only = uses.accessed.size() == 1 ? *uses.accessed.begin() : nullptr;
    if (only &&
        (only->isFloatTy() || only->isDoubleTy() || only->isIntegerTy(32) || only->isIntegerTy(64)))
      fields["element"] = *describeType(only).get("element");
  }
}

/// Turns `llvm.global_ctors` or `llvm.global_dtors` into an entry. It calls the functions by rising
/// priority and then as they are listed, or with `isReversed` in the opposite order.
bool addListEntry(Module &module, StringRef listName, StringRef entryName, bool isReversed) {
  GlobalVariable *list = module.getNamedGlobal(listName);
  auto *items =
      list && list->hasInitializer() ? dyn_cast<ConstantArray>(list->getInitializer()) : nullptr;
  if (!items)
    return false;
  std::multimap<uint64_t, Constant *> calls;
  for (Value *item : items->operands()) {
    auto *fields = cast<Constant>(item);
    if (!fields->getAggregateElement(1)->isNullValue())
      calls.emplace(cast<ConstantInt>(fields->getAggregateElement(0u))->getZExtValue(),
                    fields->getAggregateElement(1));
  }
  IRBuilder<> builder(module.getContext());
  startEntry(module, entryName, builder);
  SmallVector<Constant *> callees(make_second_range(calls));
  if (isReversed)
    std::reverse(callees.begin(), callees.end());
  for (Constant *callee : callees)
    builder.CreateCall(FunctionType::get(builder.getVoidTy(), false), callee);
  builder.CreateRetVoid();
  list->eraseFromParent();
  return true;
}

} // namespace

void addEntries(Module &module, const Options &options, Interface &interface,
                const FixedLayouts &layouts) {
  interface.hasConstructors =
      addListEntry(module, "llvm.global_ctors", "mlirjit_construct", /*isReversed=*/false);
  // C runs destructors in the reverse of the constructors' order, but mlir-runner does not.
  interface.hasDestructors = addListEntry(module, "llvm.global_dtors", "mlirjit_destruct",
                                          /*isReversed=*/!options.standalone);
  for (Signature &signature : interface.functions) {
    Function *function = module.getFunction(signature.symbol);
    if (signature.obstacle.empty())
      signature.obstacle = findObstacle(function, signature);
    if (signature.obstacle.empty())
      describePointers(*function, signature);
    else if (function) // It is still compiled, so that what is wrong with it is reported.
      function->setLinkage(GlobalValue::ExternalLinkage);
  }
  if (interface.isForPython)
    recoverMemRefs(module, interface, layouts);
  for (Signature &signature : interface.functions)
    if (signature.obstacle.empty())
      addEntry(*module.getFunction(signature.symbol), signature, options);
}

} // namespace mlirjit
