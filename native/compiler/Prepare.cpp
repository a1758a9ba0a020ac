#include "compiler/Prepare.h"

#include "compiler/CInterface.h"
#include "compiler/Entries.h"
#include "compiler/Export.h"
#include "support/Names.h"
#include "targets/cpu/codegen/Stack.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace mlirjit {
namespace {

void dropUnsafeAssumptions(Instruction &instruction, const DataLayout &layout) {
  auto elementAlignment = [&](Type *type, Align assumed) {
    return type->isVectorTy() ? std::min(assumed, layout.getABITypeAlign(type->getScalarType()))
                              : assumed;
  };
  // Upstream marks address arithmetic `nuw`, which is false for the negative stride of a reversed
  // view.
  if (auto *address = dyn_cast<GetElementPtrInst>(&instruction)) {
    address->setNoWrapFlags(address->getNoWrapFlags().withoutNoUnsignedWrap());
  } else if (isa<OverflowingBinaryOperator>(instruction)) {
    instruction.setHasNoUnsignedWrap(false);
  } else if (auto *load = dyn_cast<LoadInst>(&instruction); load && load->isSimple()) {
    load->setAlignment(elementAlignment(load->getType(), load->getAlign()));
  } else if (auto *store = dyn_cast<StoreInst>(&instruction); store && store->isSimple()) {
    store->setAlignment(elementAlignment(store->getValueOperand()->getType(), store->getAlign()));
  } else if (auto *copy = dyn_cast<MemCpyInst>(&instruction); copy && !copy->isForceInlined()) {
    copy->setCalledFunction(Intrinsic::getOrInsertDeclaration(copy->getModule(), Intrinsic::memmove,
                                                              {copy->getRawDest()->getType(),
                                                               copy->getRawSource()->getType(),
                                                               copy->getLength()->getType()}));
  }
}

/// To NumPy, any byte but zero is true. To LLVM, only 0 and 1 are an i1.
void accessAsByte(Instruction &instruction) {
  auto *load = dyn_cast<LoadInst>(&instruction);
  auto *store = dyn_cast<StoreInst>(&instruction);
  if (!(load || store) || !getLoadStoreType(&instruction)->isIntegerTy(1))
    return;
  IRBuilder<> builder(&instruction);
  if (store)
    return store->setOperand(0, builder.CreateZExt(store->getValueOperand(), builder.getInt8Ty()));
  LoadInst *byte = builder.CreateAlignedLoad(builder.getInt8Ty(), load->getPointerOperand(),
                                             load->getAlign(), load->isVolatile());
  load->replaceAllUsesWith(builder.CreateIsNotNull(byte));
  load->eraseFromParent();
}

/// annotate-loops gives a dependence-free loop an empty access group. This adds its loads and
/// stores to the group.
void fillAccessGroups(Function &function) {
  bool hasLoops = false;
  for (Instruction &instruction : instructions(function)) {
    if (instruction.hasMetadata(LLVMContext::MD_access_group))
      return;
    hasLoops |= instruction.hasMetadata(LLVMContext::MD_loop);
  }
  if (!hasLoops)
    return;
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  for (Loop *loop : loops.getLoopsInPreorder()) {
    MDNode *groups = findOptionMDForLoop(loop, "llvm.loop.parallel_accesses");
    if (!groups || groups->getNumOperands() != 2 || !loop->isInnermost())
      continue;
    for (BasicBlock *block : loop->blocks())
      for (Instruction &instruction : *block)
        if (isa<LoadInst, StoreInst>(instruction))
          instruction.setMetadata(LLVMContext::MD_access_group,
                                  cast<MDNode>(groups->getOperand(1)));
  }
}

void annotateRuntimeFunctions(Module &module) {
  if (Function *fault = module.getFunction("mlirjit_fault")) {
    fault->setDoesNotReturn();
    fault->addFnAttr(Attribute::Cold);
  }
  if (Function *warn = module.getFunction("mlirjit_warn"))
    warn->addFnAttr(Attribute::Cold);
  if (Function *destination = module.getFunction("mlirjit_destination"))
    destination->addRetAttr(Attribute::NoAlias);
  for (StringRef name : {"mlirjit_alloc", "mlirjit_alloc_in_arena", "mlirjit_alloc_listed"}) {
    if (Function *alloc = module.getFunction(name)) {
      alloc->addRetAttr(Attribute::NoAlias);
      alloc->addRetAttr(Attribute::NonNull);
    }
  }
}

void adaptFunction(Function &function, const Options &options) {
  // A frame larger than the guard page must touch each page on its way down.
  function.addFnAttr("probe-stack", "inline-asm");
  if (!function.hasPersonalityFn())
    function.setDoesNotThrow();
  // setjmp scrambles that register, which would hide an address in it from the collector.
  if (function.callsFunctionThatReturnsTwice())
    function.addFnAttr("frame-pointer", "all");
  if (options.debug) {
    function.setUWTableKind(UWTableKind::Async);
    function.addFnAttr("frame-pointer", "all");
  }
  if (!options.standalone && !options.exportSymbols)
    replaceTraps(function);
  if (options.checks && !options.exportSymbols)
    guardAllocas(function);
  if (options.isLlvm) {
    // Otherwise runaway recursion could become a loop that never ends.
    if (options.checks)
      function.addFnAttr("disable-tail-calls", "true");
    for (StringRef attribute : {"target-cpu", "target-features", "tune-cpu"})
      function.removeFnAttr(attribute);
    return;
  }
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    dropUnsafeAssumptions(instruction, function.getDataLayout());
    accessAsByte(instruction);
  }
  fillAccessGroups(function);
}

/// The C ABI lets a callee assume that its caller has extended a narrow integer to 32 bits.
void widenNarrowArguments(Function &declaration, const Interface &interface) {
  // One flag for each narrow parameter, since a memref may have become any number of parameters.
  SmallVector<bool> isUnsigned;
  if (auto written = interface.externals.find(declaration.getName().str());
      written != interface.externals.end()) {
    for (const json::Value &argument : written->second.arguments) {
      StringRef type = *argument.getAsObject()->getString("text");
      if (unsigned bits; !type.ltrim("sui").getAsInteger(10, bits) && bits < 32)
        isUnsigned.push_back(type.starts_with("u"));
    }
  }
  size_t position = 0;
  for (Argument &argument : declaration.args()) {
    Type *type = argument.getType();
    if (!type->isIntegerTy() || type->getIntegerBitWidth() >= 32)
      continue;
    bool usesZeros = type->isIntegerTy(1) || (position < isUnsigned.size() && isUnsigned[position]);
    ++position;
    if (!argument.hasZExtAttr() && !argument.hasSExtAttr())
      argument.addAttr(usesZeros ? Attribute::ZExt : Attribute::SExt);
  }
}

bool resolveAliases(Module &module, Diagnostics &diagnostics) {
  for (Function &alias : make_early_inc_range(module)) {
    StringRef name = userName(alias.getName());
    if (!alias.isDeclaration() || !name.consume_front(aliasPrefix))
      continue;
    name = name.split('.').second;
    GlobalValue *target = module.getNamedValue(linkName(name));
    if (!target || target->getValueType() != alias.getFunctionType()) {
      diagnostics.error("@" + name.str() + " is declared as " + toText(*alias.getFunctionType()) +
                        " once lowered, but is " +
                        (target ? toText(*target->getValueType()) : "not defined"));
      return false;
    }
    alias.replaceAllUsesWith(target);
    alias.eraseFromParent();
  }
  return true;
}

void hideSymbols(Module &module, const Interface &interface, bool keepsFunctions) {
  StringSet<> exported;
  for (const Signature &function : interface.functions)
    if (keepsFunctions)
      exported.insert_range(ArrayRef{function.symbol, cInterfacePrefix.str() + function.symbol});
  for (const json::Value &global : interface.globals)
    exported.insert(*global.getAsObject()->getString("symbol"));
  for (GlobalObject &value : module.global_objects()) {
    if (value.isDeclarationForLinker() || value.getName().starts_with("llvm.") ||
        value.hasLocalLinkage() || exported.contains(value.getName()))
      continue;
    value.setComdat(nullptr);
    value.setVisibility(GlobalValue::DefaultVisibility);
    value.setLinkage(GlobalValue::InternalLinkage);
  }
}

} // namespace

bool prepare(Module &module, const TargetMachine &machine, const Options &options,
             Interface &interface, Diagnostics &diagnostics) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  std::string problem;
  if (raw_string_ostream out(problem); verifyModule(module, &out)) {
    diagnostics.error("invalid LLVM IR: " + StringRef(problem).rtrim().str());
    return false;
  }

  if (!resolveAliases(module, diagnostics))
    return false;
  for (GlobalValue &value : module.global_values()) {
    // An import may lie anywhere in the address space.
    if (value.isDeclaration()) {
      value.setVisibility(GlobalValue::DefaultVisibility);
      value.setDSOLocal(false);
    }
  }
  for (GlobalVariable &global : module.globals())
    if (global.hasInitializer() && isa<UndefValue>(global.getInitializer()))
      global.setInitializer(Constant::getNullValue(global.getValueType()));
  interface.complete(module);
  hideSymbols(module, interface, options.exportSymbols);
  if (options.bindsOnLoad())
    interface.exposeState(module);
  // Ahead of `adaptFunction`, which drops the flags that tell a stride from an index.
  FixedLayouts layouts = findFixedLayouts(module);
  for (Function &function : module) {
    if (!function.isDeclaration())
      adaptFunction(function, options);
    else if (!function.isIntrinsic())
      widenNarrowArguments(function, interface);
  }
  annotateRuntimeFunctions(module);
  // Options for the linker mean nothing in ELF, where LLVM fails on most of them.
  if (NamedMDNode *linkerOptions = module.getNamedMetadata("llvm.linker.options"))
    linkerOptions->eraseFromParent();
  if (options.exportSymbols) {
    prepareForLinker(module, options, interface);
    return true;
  }
  // JITLink has no indirect functions.
  if (!module.ifunc_empty())
    lowerGlobalIFuncUsersAsGlobalCtor(module);
  addEntries(module, options, interface, layouts);
  return true;
}

} // namespace mlirjit
