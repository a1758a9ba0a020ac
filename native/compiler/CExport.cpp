#include "compiler/CExport.h"

#include "compiler/Export.h"
#include "runtime/c_call.h"
#include "runtime/host.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace mlirjit {
namespace {

/// Zero for an element that C has no type for.
int64_t elementBytes(StringRef element) {
  if (element.consume_front("complex<"))
    return element == "f32>" ? 8 : element == "f64>" ? 16 : 0;
  if (element.starts_with("f8"))
    return 1;
  return StringSwitch<int64_t>(element.ltrim("su"))
      .Cases({"i1", "i8"}, 1)
      .Cases({"i16", "f16", "bf16"}, 2)
      .Cases({"i32", "f32"}, 4)
      .Cases({"i64", "index", "f64"}, 8)
      .Default(0);
}

/// Builds a function's argument plan, in the layout of runtime/c_call.h, and its C parameter types.
class Prototype {
public:
  explicit Prototype(IRBuilder<> &builder) : builder(builder) {}

  bool add(const Signature &signature) {
    plan = {signature.arguments.size(), signature.results.size()};
    return all_of(signature.arguments, [&](auto &value) { return add(value, false); }) &&
           all_of(signature.results, [&](auto &value) { return add(value, true); });
  }

  SmallVector<uint64_t> plan;
  SmallVector<Type *> parameters;

private:
  bool add(const json::Value &description, bool isResult) {
    const json::Object &fields = *description.getAsObject();
    StringRef element = fields.getString("element").value_or("");
    bool isPointer = kindOf(description) == "pointer";
    uint64_t bytes = isPointer ? 8 : elementBytes(element);
    if (!bytes)
      return false;
    if (isArray(description))
      return addArray(fields, bytes, isResult);
    bool isComplex = element.starts_with("complex");
    bool isBool = element.ltrim("su") == "i1";
    uint64_t kind = isComplex ? MLIRJIT_C_COMPLEX : isBool ? MLIRJIT_C_BOOL : MLIRJIT_C_SCALAR;
    plan.append({kind, bytes, 0});
    if (isResult || isPointer)
      parameters.push_back(builder.getPtrTy());
    else if (element.contains("f32") || element.contains("f64"))
      parameters.append(1 + isComplex,
                        element.contains("f32") ? builder.getFloatTy() : builder.getDoubleTy());
    else
      parameters.push_back(builder.getIntNTy(8 * bytes));
    return true;
  }

  bool addArray(const json::Object &fields, uint64_t bytes, bool isResult) {
    const json::Array *shape = fields.getArray("shape"), *strides = fields.getArray("strides");
    bool isTensor = fields.getString("kind") == "tensor";
    if (!shape && (isResult || isTensor))
      return false;
    uint64_t kind = !shape     ? MLIRJIT_C_UNRANKED
                    : isTensor ? MLIRJIT_C_TENSOR
                    : strides  ? MLIRJIT_C_STRIDED
                               : MLIRJIT_C_DENSE;
    if (fields.getBoolean("written").value_or(false))
      kind += MLIRJIT_C_WRITTEN;
    plan.append({kind, bytes, shape ? shape->size() : 0});
    parameters.push_back(builder.getPtrTy());
    if (!shape)
      return true;
    plan.push_back(strides ? fields.getInteger("offset").value_or(MLIRJIT_C_DYNAMIC) : 0);
    for (const json::Array *numbers : {shape, strides})
      for (size_t axis = 0; axis < shape->size(); ++axis)
        plan.push_back(numbers ? (*numbers)[axis].getAsInteger().value_or(MLIRJIT_C_DYNAMIC)
                               : MLIRJIT_C_DYNAMIC);
    return true;
  }

  IRBuilder<> &builder;
};

class Exporter {
public:
  Exporter(Module &module, const TargetMachine &machine, StringRef prefix)
      : module(module), machine(machine), prefix(prefix), builder(module.getContext()) {}

  void run(Interface &interface) {
    for (GlobalValue &value : make_early_inc_range(module.global_values())) {
      if (value.isDeclaration()) {
        restoreName(value);
      } else if (!value.getName().starts_with("llvm.")) {
        value.setVisibility(GlobalValue::DefaultVisibility);
        value.setLinkage(GlobalValue::InternalLinkage);
      }
    }
    addLifecycle();
    define(exportedName("error"), builder.getPtrTy(), {});
    builder.CreateRet(call("mlirjit_c_error", builder.getPtrTy(), {}));
    for (Signature &signature : interface.functions)
      if (Function *entry = module.getFunction(MLIRJIT_ENTRY_PREFIX + signature.name))
        addWrapper(*entry, signature);
    for (json::Value &description : interface.globals) {
      json::Object &fields = *description.getAsObject();
      GlobalVariable *global = module.getNamedGlobal(*fields.getString("symbol"));
      if (!global || global->isDeclaration())
        continue;
      global->setName(exportedName(*fields.getString("name")));
      global->setLinkage(GlobalValue::ExternalLinkage);
      global->setDSOLocal(false);
      fields["c_name"] = global->getName().str();
    }
  }

private:
  std::string exportedName(StringRef name) const {
    std::string full = (prefix + "_" + name).str();
    std::replace_if(full.begin(), full.end(), [](char c) { return !isAlnum(c); }, '_');
    // The program's own functions are internal by now, so they can be renamed.
    while (GlobalValue *holder = module.getNamedValue(full)) {
      if (holder->hasLocalLinkage() && !isa<GlobalVariable>(holder))
        holder->setName(full + ".own");
      else
        full += '_';
    }
    return full;
  }

  Function *define(const Twine &name, Type *result, ArrayRef<Type *> parameters,
                   GlobalValue::LinkageTypes linkage = GlobalValue::ExternalLinkage) {
    Function *function =
        Function::Create(FunctionType::get(result, parameters, false), linkage, name, module);
    // These functions run before the check of CPU features, so they must use only the baseline.
    function->addFnAttr("target-cpu", machine.getTargetTriple().isX86() ? "x86-64" : "generic");
    function->addFnAttr("target-features", "");
    builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", function));
    return function;
  }

  /// Emits the check of CPU features. `leave` emits the return for when one is missing.
  void requireCpu(function_ref<void(Value *)> leave) {
    Function *function = builder.GetInsertBlock()->getParent();
    BasicBlock *lacking = BasicBlock::Create(module.getContext(), "", function);
    BasicBlock *able = BasicBlock::Create(module.getContext(), "", function);
    Value *missing = builder.CreateLoad(builder.getPtrTy(), missingFeature);
    builder.CreateCondBr(builder.CreateIsNull(missing), able, lacking);
    builder.SetInsertPoint(lacking);
    leave(missing);
    builder.SetInsertPoint(able);
  }

  GlobalVariable *newPointer() {
    return new GlobalVariable(module, builder.getPtrTy(), /*isConstant=*/false,
                              GlobalValue::PrivateLinkage,
                              Constant::getNullValue(builder.getPtrTy()));
  }

  /// A pointer that is set, at the builder's position, to the runtime's function of this name.
  GlobalVariable *importPointer(const Twine &name) {
    GlobalVariable *pointer = newPointer();
    builder.CreateStore(
        call("mlirjit_c_import", builder.getPtrTy(), builder.CreateGlobalString(name.str())),
        pointer);
    return pointer;
  }

  /// Calls libomp through the runtime, so that a fault on one of its threads becomes a status.
  void interposeOnOpenMP() {
    bool isUsed = false;
    for (size_t i = 0; const mlirjit_symbol *symbol = mlirjit_runtime_symbol(i); ++i) {
      StringRef name = symbol->name;
      Function *used =
          name.starts_with("mlirjit__kmpc") ? module.getFunction(name.drop_front(7)) : nullptr;
      if (!used)
        continue;
      isUsed = true;
      GlobalVariable *pointer = importPointer(name);
      for (User *user : make_early_inc_range(used->users()))
        if (auto *site = dyn_cast<CallInst>(user))
          site->setCalledOperand(IRBuilder<>(site).CreateLoad(builder.getPtrTy(), pointer));
    }
    if (!isUsed)
      return;
    SmallVector<Constant *> functions;
    for (size_t i = 0; const char *name = mlirjit_openmp_name(i); ++i)
      functions.push_back(
          cast<Constant>(module.getOrInsertFunction(name, builder.getVoidTy()).getCallee()));
    Constant *table = ConstantStruct::getAnon(functions);
    call("mlirjit_use_openmp", builder.getVoidTy(),
         new GlobalVariable(module, table->getType(), /*isConstant=*/true,
                            GlobalValue::PrivateLinkage, table));
  }

  Value *call(StringRef name, Type *result, ArrayRef<Value *> arguments) {
    auto types = map_to_vector(arguments, [](Value *argument) { return argument->getType(); });
    return builder.CreateCall(
        module.getOrInsertFunction(name, FunctionType::get(result, types, false)), arguments);
  }

  void addWrapper(Function &entry, Signature &signature) {
    Prototype prototype(builder);
    if (!prototype.add(signature)) {
      signature.obstacle = "it has a type that C cannot pass";
      return;
    }
    signature.cName = exportedName(signature.name);
    Function *wrapper = define(signature.cName, builder.getInt32Ty(), prototype.parameters);
    Type *i64 = builder.getInt64Ty();
    Value *slots = builder.CreateAlloca(ArrayType::get(i64, wrapper->arg_size()));
    Value *name = builder.CreateGlobalString(signature.cName);
    requireCpu([&](Value *missing) {
      builder.CreateRet(call("mlirjit_c_refuse_cpu", builder.getInt32Ty(), {name, missing}));
    });
    for (Argument &parameter : wrapper->args())
      builder.CreateStore(parameter.getType()->isIntegerTy() ? builder.CreateZExt(&parameter, i64)
                                                             : &parameter,
                          builder.CreateConstGEP1_64(i64, slots, parameter.getArgNo()));
    Constant *numbers = ConstantDataArray::get(module.getContext(), ArrayRef(prototype.plan));
    auto *plan = new GlobalVariable(module, numbers->getType(), /*isConstant=*/true,
                                    GlobalValue::PrivateLinkage, numbers);
    builder.CreateRet(call("mlirjit_c_call", builder.getInt32Ty(), {&entry, name, plan, slots}));
    if (signature.takesTurns)
      addLockingWrapper(*wrapper);
  }

  /// The runtime's table gives names such as `free` another meaning than the linker would. So each
  /// becomes a stub that jumps through a pointer, which is set at the builder's position.
  void bindThroughTable(Function &declaration) {
    GlobalVariable *pointer = importPointer(declaration.getName());
    declaration.setName(declaration.getName().str() + ".stub");
    declaration.setLinkage(GlobalValue::InternalLinkage);
    IRBuilder<> stub(BasicBlock::Create(module.getContext(), "", &declaration));
    SmallVector<Value *> arguments(make_pointer_range(declaration.args()));
    CallInst *result = stub.CreateCall(declaration.getFunctionType(),
                                       stub.CreateLoad(stub.getPtrTy(), pointer), arguments);
    result->setAttributes(declaration.getAttributes().removeFnAttributes(module.getContext()));
    result->setTailCall();
    result->getType()->isVoidTy() ? stub.CreateRetVoid() : stub.CreateRet(result);
  }

  void addLifecycle() {
    Type *nothing = builder.getVoidTy();
    // Ahead of the C program's own constructors, which may call us.
    constexpr int priority = 101;
    appendToGlobalCtors(module, define("mlirjit_start", nothing, {}, GlobalValue::InternalLinkage),
                        priority);
    std::string features = " ";
    for (const SubtargetFeatureKV &feature :
         machine.getMCSubtargetInfo()->getEnabledProcessorFeatures())
      features.append(feature.Key).append(" ");
    missingFeature = newPointer();
    builder.CreateStore(
        call("mlirjit_c_missing_feature", builder.getPtrTy(), builder.CreateGlobalString(features)),
        missingFeature);
    auto doNothing = [&](Value *) { builder.CreateRetVoid(); };
    requireCpu(doNothing);
    interposeOnOpenMP();
    for (size_t i = 0; const mlirjit_symbol *symbol = mlirjit_runtime_symbol(i); ++i)
      if (Function *used = module.getFunction(symbol->name);
          used && used->isDeclaration() && !used->isVarArg() && symbol->signature)
        bindThroughTable(*used);
    if (Function *constructors = module.getFunction("mlirjit_construct"))
      call("mlirjit_c_call_or_abort", nothing, constructors);
    builder.CreateRetVoid();
    if (Function *destructors = module.getFunction("mlirjit_destruct")) {
      appendToGlobalDtors(module, define("mlirjit_end", nothing, {}, GlobalValue::InternalLinkage),
                          priority);
      requireCpu(doNothing);
      call("mlirjit_c_call_or_abort", nothing, destructors);
      builder.CreateRetVoid();
    }
  }

  Module &module;
  const TargetMachine &machine;
  StringRef prefix;
  IRBuilder<> builder;
  GlobalVariable *missingFeature = nullptr;
};

} // namespace

void exportToC(Module &module, const TargetMachine &machine, StringRef prefix,
               Interface &interface) {
  Exporter(module, machine, prefix).run(interface);
}

} // namespace mlirjit
