#include "compiler/Interface.h"

#include "abi/mlirjit_abi.h"
#include "analysis/BufferUses.h"
#include "analysis/Calls.h"
#include "support/Marks.h"
#include "support/Names.h"
#include "support/Weights.h"
#include "transforms/import/Import.h"
#include "transforms/sparse/Sparse.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
namespace json = llvm::json;

namespace mlirjit {
namespace {

void nameGlobal(json::Object &description, StringRef symbol, bool isConstant, bool isExternal) {
  description["name"] = toText(userName(symbol));
  description["symbol"] = toText(symbol);
  description["written"] = !isConstant;
  description["external"] = isExternal;
}

/// The frontend stores a bool as a byte and all integers as signless, and records the NumPy type in
/// an attribute.
json::Object describeValue(Type type, DictionaryAttr attributes, bool allowsComposites) {
  json::Object description = describeType(type, allowsComposites);
  if (auto element = attributes ? attributes.getAs<TypeAttr>(marks::element) : nullptr) {
    auto meant = dyn_cast<IntegerType>(element.getValue());
    if (meant && getElementTypeOrSelf(type).isInteger(std::max(meant.getWidth(), 8u)))
      description["element"] = toText(meant);
  }
  if (attributes && attributes.contains(marks::numpy))
    description["numpy"] = true;
  if (attributes && attributes.contains(marks::exclusive))
    description["exclusive"] = true;
  if (attributes && attributes.contains(marks::object) && type.isInteger(64))
    description = json::Object{{"text", "object"}, {"kind", "pointer"}, {"object", true}};
  return description;
}

Signature describeFunction(FunctionOpInterface function, const BufferUses &uses, bool isForPython) {
  bool allowsComposites = isForPython && !function.isExternal();
  Signature signature;
  signature.symbol = function.getName();
  signature.name = userName(signature.symbol);
  signature.isKernel = function->hasAttr(marks::kernel) && function.getNumArguments() >= 7;
  signature.takesTurns = function->hasAttr(marks::inOrder);
  signature.text = toText(FunctionType::get(
      function.getContext(), function.getArgumentTypes().drop_back(7 * signature.isKernel),
      function.getResultTypes()));
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes())) {
    json::Object argument =
        describeValue(type, function.getArgAttrDict(position), allowsComposites);
    if (isa<BaseMemRefType>(type) && !function.isExternal()) {
      argument["written"] = uses.mayBe(function.getArgument(position), BufferUses::Written);
      argument["kept"] = uses.mayBe(function.getArgument(position), BufferUses::Outlives);
    }
    if (argument.getString("kind") == "sparse" && onlyScalesTerms(function.getArgument(position)))
      argument["any_order"] = true;
    signature.arguments.push_back(std::move(argument));
  }
  // An LLVM function returns several results as a struct.
  ArrayRef<Type> results = function.getResultTypes();
  if (results.size() == 1 && isa<LLVM::LLVMStructType>(results[0]) && !function.isExternal())
    results = cast<LLVM::LLVMStructType>(results[0]).getBody();
  for (auto [position, type] : llvm::enumerate(results))
    signature.results.push_back(describeValue(
        type, position < function.getNumResults() ? function.getResultAttrDict(position) : nullptr,
        allowsComposites));
  if (auto nesting = function->getAttrOfType<StringAttr>(marks::returns))
    signature.returns = toText(nesting.getValue());
  signature.needsWrapper =
      llvm::any_of(llvm::concat<const Type>(function.getArgumentTypes(), results),
                   [&](Type type) { return boundaryType(type, !allowsComposites) != type; });
  return signature;
}

/// Whether two types are passed the same way: at most a tensor has become a memref, or an integer
/// signless.
bool arePassedAlike(const json::Object &before, const json::Object &after) {
  auto bits = [](const json::Object &value) {
    StringRef element = value.getString("element").value_or("").ltrim("su");
    return element == "index" ? "i64" : element;
  };
  auto keeps = [&](StringRef key) {
    const json::Value *a = before.get(key), *b = after.get(key);
    return a && b ? *a == *b : a == b;
  };
  bool isBufferized = before.getString("kind") == "tensor" && after.getString("kind") == "memref";
  return bits(before) == bits(after) && keeps("shape") &&
         (isBufferized || (keeps("kind") && keeps("strides") && keeps("offset")));
}

bool isExported(FunctionOpInterface function) {
  auto lowered = dyn_cast<LLVM::LLVMFuncOp>(*function);
  if (lowered && (lowered.getLinkage() == LLVM::Linkage::Internal ||
                  lowered.getLinkage() == LLVM::Linkage::Private))
    return false;
  return !function.isExternal() && function.isPublic();
}

Signature describeFunction(llvm::Function &function, bool allowsComposites = false) {
  Signature signature;
  signature.symbol = function.getName();
  signature.name = userName(signature.symbol);
  signature.text = toText(*function.getFunctionType());
  for (llvm::Argument &argument : function.args()) {
    json::Object description = describeType(argument.getType(), allowsComposites);
    if (argument.hasName())
      description["name"] = toText("%" + argument.getName());
    signature.arguments.push_back(std::move(description));
  }
  llvm::Type *result = function.getReturnType();
  if (result->isStructTy())
    for (llvm::Type *member : result->subtypes())
      signature.results.push_back(describeType(member, allowsComposites));
  else if (!result->isVoidTy())
    signature.results.push_back(describeType(result, allowsComposites));
  if (result->isIntegerTy() && function.hasRetAttribute(llvm::Attribute::ZExt))
    (*signature.results.back().getAsObject())["element"] = "u" + toText(*result);
  return signature;
}

/// Nested arrays of one scalar are an array of that scalar; anything else is its bytes.
json::Object describeGlobal(llvm::GlobalVariable &variable) {
  llvm::Type *type = variable.getValueType();
  SmallVector<int64_t> shape;
  for (; type->isArrayTy(); type = type->getArrayElementType())
    shape.push_back(type->getArrayNumElements());
  json::Object description = describeType(type);
  if (description.getString("kind") != "scalar") {
    shape = {int64_t(variable.getDataLayout().getTypeAllocSize(variable.getValueType()))};
    description["element"] = "i8";
  }
  description["kind"] = "memref";
  description["text"] = toText(*variable.getValueType());
  description["shape"] = listOf(shape);
  nameGlobal(description, variable.getName(), variable.isConstant(), variable.isDeclaration());
  return description;
}

json::Value toJson(const Signature &signature) {
  json::Object description{{"name", toText(signature.name)},
                           {"text", signature.text},
                           {"arguments", json::Array(signature.arguments)},
                           {"results", json::Array(signature.results)},
                           {"changes_state", signature.changesState},
                           {"obstacle", signature.obstacle}};
  if (!signature.returns.empty())
    description["returns"] = signature.returns;
  if (signature.isKernel)
    description["kernel"] = true;
  if (signature.takesTurns)
    description["takes_turns"] = true;
  if (!signature.cName.empty())
    description["c_name"] = signature.cName;
  if (!signature.withDescriptors.empty())
    description["with_descriptors"] = json::Object(signature.withDescriptors);
  return description;
}

} // namespace

void Interface::describe(ModuleOp module, const Source &source) {
  BufferUses uses(module);
  ArgumentNames names(source);
  SymbolTable symbols(module);
  Reaches changesState(module, [&](Operation *op) {
    if (auto address = dyn_cast<LLVM::AddressOfOp>(op)) {
      auto global = symbols.lookup<LLVM::GlobalOp>(address.getGlobalName());
      return global && !global.getConstant() &&
             !llvm::all_of(op->getUsers(), llvm::IsaPred<LLVM::LoadOp>);
    }
    return isa<memref::GetGlobalOp>(op) && uses.mayBe(op->getResult(0), BufferUses::Written);
  });
  for (auto function : module.getOps<FunctionOpInterface>()) {
    if (function.isExternal()) {
      bool usesCInterface =
          isa<func::FuncOp>(function) && function->hasAttr("llvm.emit_c_interface");
      std::string symbol =
          (usesCInterface ? cInterfacePrefix.str() : "") + function.getName().str();
      externals[symbol] = describeFunction(function, uses, isForPython);
      declared.insert(symbol);
    } else if (isExported(function) && function->getName().getDialectNamespace() != "transform") {
      functions.push_back(describeFunction(function, uses, isForPython));
      functions.back().changesState = changesState(function);
      for (auto [argument, description] :
           llvm::zip(function.getArguments(), functions.back().arguments))
        if (StringRef name = names.of(argument); !name.empty())
          (*description.getAsObject())["name"] = name.str();
    } else {
      hidden.push_back(toText(userName(function.getName())));
    }
  }
  keepsOnlyInGlobals = llvm::all_of(uses.escapes(), [](OpOperand *use) {
    auto store = dyn_cast<memref::StoreOp>(use->getOwner());
    return store && store.getMemRef().getDefiningOp<memref::GetGlobalOp>();
  });
  module.walk([&](memref::GetGlobalOp read) {
    lendsConstants |= symbols.lookup<memref::GlobalOp>(read.getName()).getConstant() &&
                      uses.mayBe(read, BufferUses::Written);
  });
  for (auto global : module.getOps<LLVM::GlobalOp>())
    declared.insert(global.getSymName());
  for (auto global : module.getOps<memref::GlobalOp>()) {
    if (global.isExternal() && !global.isPublic() && isForPython) {
      optional.insert(global.getSymName());
      global.setPublic();
    }
    if (global.isExternal())
      declared.insert(global.getSymName());
    else if (!global.isPublic())
      continue;
    json::Object description = describeType(global.getType());
    nameGlobal(description, global.getSymName(), global.getConstant(), global.isExternal());
    globals.push_back(std::move(description));
  }
}

void Interface::update(ModuleOp module) {
  SymbolTable symbols(module);
  std::optional<BufferUses> uses;
  for (Signature &signature : functions) {
    auto function = symbols.lookup<func::FuncOp>(signature.symbol);
    if (!function)
      continue;
    if (!uses)
      uses.emplace(module);
    Signature now = describeFunction(function, *uses, isForPython);
    now.changesState = signature.changesState;
    // A vector is passed by a wrapper, or not at all.
    auto agree = [&](const json::Value &a, const json::Value &b) {
      return signature.needsWrapper || arePassedAlike(*a.getAsObject(), *b.getAsObject());
    };
    if (!llvm::equal(signature.arguments, now.arguments, agree) ||
        !llvm::equal(signature.results, now.results, agree))
      signature = std::move(now);
  }
}

void Interface::noteUnwrittenSparseArguments(ModuleOp module) {
  SymbolTable symbols(module);
  BufferUses uses(module);
  for (Signature &signature : functions) {
    auto function = symbols.lookup<func::FuncOp>(signature.symbol);
    unsigned position = 0;
    for (json::Value &argument : signature.arguments) {
      if (kindOf(argument) == "other" || !function)
        break;
      // After a sparse tensor's buffers comes one parameter for all of its sizes.
      if (kindOf(argument) == "sparse")
        for (json::Value &part : *argument.getAsObject()->getArray("parts"))
          if (isArray(part))
            (*part.getAsObject())["borrowed"] = !uses.mayBe(
                function.getArgument(position++), BufferUses::Written | BufferUses::Escapes);
      ++position;
    }
  }
}

void Interface::describe(llvm::Module &module) {
  for (llvm::GlobalValue &value : module.global_values()) {
    if (value.getName().starts_with("llvm."))
      continue;
    value.setName(linkName(value.getName()));
    auto *function = dyn_cast<llvm::Function>(&value);
    if (value.isDeclaration())
      declared.insert(value.getName());
    if (function && function->isDeclaration())
      externals[value.getName().str()] = describeFunction(*function);
    else if (function && !function->hasLocalLinkage() && function->hasName())
      functions.push_back(describeFunction(*function, isForPython));
  }
}

void Interface::complete(llvm::Module &module) {
  llvm::StringSet<> described;
  for (const json::Value &global : globals)
    described.insert(*global.getAsObject()->getString("symbol"));
  for (llvm::GlobalValue &value : module.global_values()) {
    StringRef symbol = value.getName();
    if (symbol.starts_with("llvm.") || symbol.starts_with(weightPrefix))
      continue;
    auto *function = dyn_cast<llvm::Function>(&value);
    auto *variable = dyn_cast<llvm::GlobalVariable>(&value);
    if (variable && !variable->hasLocalLinkage() && !variable->isThreadLocal() &&
        variable->getValueType()->isSized() && !described.contains(symbol))
      globals.push_back(describeGlobal(*variable));
    if (!value.isDeclaration() || (!declared.contains(symbol) && linkName(symbol) != symbol))
      continue;
    if (function && !externals.count(symbol.str()))
      externals[symbol.str()] = describeFunction(*function);
    imports.push_back(json::Object{{"symbol", toText(symbol)},
                                   {"name", toText(userName(symbol))},
                                   {"type", function ? toText(*function->getFunctionType()) : ""},
                                   {"weak", value.hasExternalWeakLinkage()}});
  }
}

static bool holdsAddresses(llvm::Type *type) {
  return type->isPointerTy() || llvm::any_of(type->subtypes(), holdsAddresses);
}

void Interface::exposeState(llvm::Module &module) {
  for (llvm::GlobalVariable &variable : module.globals()) {
    bool isOwnState = !variable.isDeclaration() && !variable.isConstant();
    hasThreadState |= isOwnState && variable.isThreadLocal();
    // Names that start with `llvm.` or `.gomp` are LLVM's own lists and OpenMP's locks.
    if (!(isOwnState || optional.contains(variable.getName())) || variable.isThreadLocal() ||
        variable.getSection() == MLIRJIT_FILLED_SECTION ||
        variable.getName().starts_with("llvm.") || variable.getName().starts_with(".gomp"))
      continue;
    if (!variable.hasName() || variable.getName().starts_with("."))
      variable.setName("mlirjit_state");
    if (variable.hasLocalLinkage())
      variable.setLinkage(llvm::GlobalValue::ExternalLinkage);
    llvm::Type *type = variable.getValueType();
    state.push_back(json::Object{{"name", toText(userName(variable.getName()))},
                                 {"symbol", toText(variable.getName())},
                                 {"bytes", int64_t(module.getDataLayout().getTypeAllocSize(type))},
                                 {"optional", variable.isDeclaration()},
                                 {"addresses", holdsAddresses(type)}});
  }
}

std::string Interface::toJson() const {
  json::Object external;
  for (const auto &[symbol, signature] : externals)
    external[toText(symbol)] = mlirjit::toJson(signature);
  return toText(json::Value(json::Object{
      {"functions",
       json::Array(llvm::map_range(
           functions, [](const Signature &signature) { return mlirjit::toJson(signature); }))},
      {"externals", std::move(external)},
      {"hidden", json::Array(hidden)},
      {"globals", json::Array(globals)},
      {"imports", json::Array(imports)},
      {"differentiated_libm", json::Array(differentiatedLibm)},
      {"lends_constants", lendsConstants},
      {"keeps_only_in_globals", keepsOnlyInGlobals},
      {"state", json::Array(state)},
      {"thread_state", hasThreadState},
      {"constructors", hasConstructors},
      {"destructors", hasDestructors}}));
}

} // namespace mlirjit
