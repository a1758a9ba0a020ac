// Links several modules, or chosen functions of them, into one MLIR module.
#include "api/Api.h"

#include "analysis/BufferUses.h"
#include "compiler/Guard.h"
#include "compiler/Limits.h"
#include "compiler/Parse.h"
#include "compiler/Registry.h"
#include "support/Marks.h"
#include "support/Names.h"
#include "support/Walk.h"
#include "targets/cpu/codegen/Target.h"
#include "targets/cpu/kernels/Kernels.h"
#include "transforms/import/Import.h"

#include "mlir/Dialect/DLTI/DLTI.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Import.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Module.h"

using namespace mlir;

namespace mlirjit {
namespace {

LLVM::Linkage linkageOf(Operation *symbol) {
  auto linkage = symbol->getAttrOfType<LLVM::LinkageAttr>("linkage");
  return linkage ? linkage.getLinkage() : LLVM::Linkage::External;
}

/// An import is bound by its name, so it cannot be renamed.
bool isImport(SymbolOpInterface symbol) {
  if (auto global = dyn_cast<LLVM::GlobalOp>(*symbol))
    return !global.getValueOrNull() && global.getInitializerRegion().empty() &&
           llvm::is_contained({LLVM::Linkage::External, LLVM::Linkage::ExternWeak},
                              global.getLinkage());
  if (symbol->getName().getStringRef() == "memref.global")
    return !symbol->getInherentAttr("initial_value").value_or(nullptr);
  auto function = dyn_cast<FunctionOpInterface>(*symbol);
  return function && function.isExternal();
}

/// Whether `symbol` is a private global with no value that its module writes. One that is only read
/// is there to be bound, so modules may share it.
bool isPrivateState(Operation *symbol) {
  auto global = dyn_cast<memref::GlobalOp>(symbol);
  if (!global || global.isPublic())
    return false;
  auto module = global->getParentOfType<ModuleOp>();
  BufferUses uses(module);
  return llvm::any_of(collect<memref::GetGlobalOp>(module), [&](memref::GetGlobalOp read) {
    return read.getName() == global.getSymName() && uses.mayBe(read, BufferUses::Written);
  });
}

/// Of the definitions of one name, the first of the strongest is kept.
enum class Strength { Local, Inline, Weak, Strong };

Strength strengthOf(Operation *symbol) {
  switch (linkageOf(symbol)) {
  case LLVM::Linkage::External:
    return Strength::Strong;
  case LLVM::Linkage::Weak:
  case LLVM::Linkage::WeakODR:
  case LLVM::Linkage::Linkonce:
  case LLVM::Linkage::LinkonceODR:
  case LLVM::Linkage::Common:
    return Strength::Weak;
  case LLVM::Linkage::AvailableExternally:
    return Strength::Inline;
  default:
    return Strength::Local;
  }
}

bool isPublicDefinition(SymbolOpInterface symbol) {
  return symbol.getNameAttr() && !isImport(symbol) && symbol.isPublic() &&
         isa<FunctionOpInterface, memref::GlobalOp, LLVM::GlobalOp, LLVM::AliasOp>(*symbol) &&
         symbol->getName().getDialectNamespace() != "transform" &&
         strengthOf(symbol) != Strength::Local;
}

Type typeOf(Operation *symbol) {
  if (auto function = dyn_cast<FunctionOpInterface>(symbol))
    return function.getFunctionType();
  if (auto alias = dyn_cast<LLVM::AliasOp>(symbol))
    return alias.getAliasType();
  auto global = dyn_cast<LLVM::GlobalOp>(symbol);
  return global ? global.getGlobalType() : cast<memref::GlobalOp>(symbol).getType();
}

/// The importer gives a struct another name in each source.
Type withoutStructNames(Type type) {
  if (auto array = dyn_cast<LLVM::LLVMArrayType>(type))
    return LLVM::LLVMArrayType::get(withoutStructNames(array.getElementType()),
                                    array.getNumElements());
  auto record = dyn_cast<LLVM::LLVMStructType>(type);
  if (!record || record.isOpaque())
    return type;
  return LLVM::LLVMStructType::getLiteral(type.getContext(),
                                          llvm::map_to_vector(record.getBody(), withoutStructNames),
                                          record.isPacked());
}

/// For a function, global or alias of the LLVM dialect.
void replaceWithDeclaration(SymbolOpInterface definition) {
  OpBuilder builder(definition);
  // A function's location also holds the debug information of its body.
  Location location = definition.getLoc();
  if (auto fused = dyn_cast<FusedLoc>(location))
    location = builder.getFusedLoc(fused.getLocations());
  Type type = typeOf(definition);
  if (isa<LLVM::LLVMFunctionType>(type))
    LLVM::LLVMFuncOp::create(builder, location, definition.getName(), type);
  else
    LLVM::GlobalOp::create(builder, location, type, /*isConstant=*/false, LLVM::Linkage::External,
                           definition.getName(), Attribute());
  definition.erase();
}

/// An alias names a definition, and not its symbol, so it keeps one that is overridden.
void keepForAliases(SymbolOpInterface definition) {
  auto module = definition->getParentOfType<ModuleOp>();
  SmallVector<LLVM::AddressOfOp> targets;
  for (auto alias : module.getOps<LLVM::AliasOp>())
    for (auto target : collect<LLVM::AddressOfOp>(alias))
      if (target.getGlobalName() == definition.getName())
        targets.push_back(target);
  if (targets.empty())
    return;
  std::string name = (definition.getName() + ".overridden").str();
  while (module.lookupSymbol(name))
    name += '_';
  Operation *copy = OpBuilder(definition).clone(*definition);
  SymbolTable::setSymbolName(copy, name);
  copy->setAttr("linkage", LLVM::LinkageAttr::get(module.getContext(), LLVM::Linkage::Internal));
  copy->setAttr("visibility_",
                LLVM::VisibilityAttr::get(module.getContext(), LLVM::Visibility::Default));
  for (LLVM::AddressOfOp target : targets)
    target.setGlobalName(name);
}

/// A function that calls one whose calls take turns has that one's state, so it takes turns too.
void markCallersInOrder(ModuleOp module) {
  auto functions = llvm::to_vector(module.getOps<FunctionOpInterface>());
  SmallVector<Operation *> marked;
  llvm::copy_if(functions, std::back_inserter(marked),
                [](Operation *function) { return function->hasAttr(marks::inOrder); });
  while (!marked.empty()) {
    Operation *callee = marked.pop_back_val();
    for (Operation *caller : functions)
      if (!caller->hasAttr(marks::inOrder) && !caller->hasAttr(marks::kernel) &&
          !SymbolTable::symbolKnownUseEmpty(callee, caller)) {
        caller->setAttr(marks::inOrder, UnitAttr::get(module.getContext()));
        marked.push_back(caller);
      }
  }
}

/// Definitions are chosen by name here, and two comdats of one name could not be translated.
void eraseComdats(ModuleOp module) {
  for (Operation &op : llvm::make_early_inc_range(module.getOps())) {
    if (isa<LLVM::ComdatOp>(op))
      op.erase();
    else if (isa<LLVM::LLVMFuncOp, LLVM::GlobalOp>(op))
      op.removeAttr("comdat");
  }
}

class Combiner {
public:
  Combiner(MLIRContext &context, Diagnostics &diagnostics)
      : context(context), diagnostics(diagnostics),
        whole(ModuleOp::create(UnknownLoc::get(&context))) {}

  bool run(std::vector<Part> &parts, std::string &text) {
    SmallVector<OwningOpRef<ModuleOp>> modules;
    for (Part &part : parts) {
      modules.push_back(parse(part));
      if (!modules.back() || (part.isWhole && failed(noteDefinitions(*modules.back()))))
        return false;
    }
    for (auto [part, module] : llvm::zip(parts, modules)) {
      eraseComdats(*module);
      if (part.isWhole)
        exportAll(*module, part);
      else
        noteRenamedGlobals(*module, part);
      taken.insert_range(llvm::make_first_range(part.exports));
    }
    for (auto [part, module] : llvm::zip(parts, modules))
      setAsideLinks(*module, part);
    // Otherwise the caller binds each compiled Module's private globals by their names.
    bool renamesState = llvm::all_of(parts, [](const Part &part) { return part.isWhole; });
    for (OwningOpRef<ModuleOp> &module : modules)
      if (failed(reserveImports(*module, renamesState)))
        return false;
    for (auto [part, module] : llvm::zip(parts, modules))
      if (failed(absorb(*module, part)))
        return false;
    if (failed(resolveLinks()))
      return false;
    attachRules();
    // State that stays in its Module is guarded by that Module's lock.
    if (llvm::none_of(parts, [](const Part &part) { return part.sharesGlobals; }))
      markCallersInOrder(*whole);
    PassManager manager(&context);
    manager.addPass(createSymbolDCEPass());
    if (failed(manager.run(*whole)))
      return false;
    llvm::raw_string_ostream out(text);
    whole->print(out, OpPrintingFlags().enableDebugInfo());
    return true;
  }

private:
  OwningOpRef<ModuleOp> parse(const Part &part) {
    Source source{part.source, part.name};
    if (!checkTextLimits(source, part.isLlvm, diagnostics))
      return nullptr;
    if (part.isLlvm)
      return importLlvm(source);
    OwningOpRef<ModuleOp> module = parseMlir(source, Options(), context);
    if (!module || failed(flattenModules(*module)) || failed(importKernels(*module)))
      return nullptr;
    ArgumentNames(source).keepIn(*module);
    return module;
  }

  OwningOpRef<ModuleOp> importLlvm(const Source &source) {
    context.loadDialect<DLTIDialect, LLVM::LLVMDialect>();
    llvm::LLVMContext llvmContext;
    std::unique_ptr<llvm::Module> parsed =
        parseLlvm(source, Options(), llvmContext, *llvm::cantFail(createTargetMachine(Options())),
                  diagnostics);
    if (!parsed)
      return nullptr;
    // The flags of two modules would clash, and the program is compiled for another processor.
    if (llvm::NamedMDNode *flags = parsed->getModuleFlagsMetadata())
      parsed->eraseNamedMetadata(flags);
    for (llvm::Function &function : *parsed)
      for (StringRef attribute : {"target-cpu", "target-features", "tune-cpu"})
        function.removeFnAttr(attribute);
    OwningOpRef<ModuleOp> module =
        translateLLVMIRToModule(std::move(parsed), &context, /*emitExpensiveWarnings=*/false,
                                /*dropDICompositeTypeElements=*/true, /*loadAllDialects=*/false);
    if (module)
      (*module)->setDiscardableAttrs(DictionaryAttr::get(&context));
    return module;
  }

  LogicalResult noteDefinitions(ModuleOp module) {
    for (auto symbol :
         llvm::make_filter_range(module.getOps<SymbolOpInterface>(), isPublicDefinition)) {
      Operation *&kept = definitions[symbol.getName()];
      if (!kept || strengthOf(symbol) > strengthOf(kept))
        kept = symbol;
      else if (strengthOf(symbol) == Strength::Strong)
        return (symbol.emitError()
                << "@" << symbol.getName() << " is public in two of the sources; make one private")
                       .attachNote(kept->getLoc())
                   << "the other is here",
               failure();
    }
    return success();
  }

  /// Exports the definitions that are kept, and makes declarations of those that they override.
  void exportAll(ModuleOp module, Part &part) {
    for (auto symbol : llvm::make_early_inc_range(module.getOps<SymbolOpInterface>())) {
      if (!isPublicDefinition(symbol))
        continue;
      Operation *kept = definitions.lookup(symbol.getName());
      if (kept == symbol) {
        part.exports[symbol.getName().str()] = symbol.getName();
      } else {
        keepForAliases(symbol);
        replaceWithDeclaration(symbol);
      }
    }
  }

  /// A global with no value that is exported takes the name that the part gives it.
  void noteRenamedGlobals(ModuleOp module, const Part &part) {
    for (auto global : module.getOps<memref::GlobalOp>())
      if (!global.getInitialValue() &&
          llvm::is_contained(llvm::make_second_range(part.exports), global.getSymName()))
        clashingState.insert(global);
  }

  /// Takes out the declarations that another part defines, and gives them names that cannot clash.
  void setAsideLinks(ModuleOp module, const Part &part) {
    DenseMap<StringAttr, StringAttr> renamed;
    size_t known = links.size();
    for (auto symbol : llvm::make_filter_range(module.getOps<SymbolOpInterface>(), isImport)) {
      std::string name = symbol.getName().str();
      auto link = part.links.find(name);
      if (link == part.links.end() && !(part.isWhole && definitions.contains(name)))
        continue;
      std::string target = link == part.links.end() ? name : link->second;
      renamed[symbol.getNameAttr()] =
          StringAttr::get(&context, aliasPrefix + Twine(links.size()) + "." + target);
      links.push_back({symbol.getOperation(), name, target});
    }
    renameSymbols(module, renamed);
    for (Link &link : llvm::drop_begin(links, known))
      link.declaration.get()->remove();
  }

  LogicalResult resolveLinks() {
    SymbolTable symbols(*whole);
    DenseMap<StringAttr, StringAttr> renamed;
    for (Link &link : links) {
      Operation *declaration = link.declaration.get(), *definition = symbols.lookup(link.target);
      bool isAlias = isa<LLVM::AliasOp>(definition);
      if ((declaration->getName() == definition->getName() ||
           (isAlias && isa<LLVM::GlobalOp>(declaration))) &&
          withoutStructNames(typeOf(declaration)) == withoutStructNames(typeOf(definition))) {
        renamed[SymbolTable::getSymbolName(declaration)] = SymbolTable::getSymbolName(definition);
      } else if (declaration->getName() != definition->getName() &&
                 isa<FunctionOpInterface>(declaration) &&
                 (isAlias || isa<FunctionOpInterface>(definition))) {
        // No call can name the other as it is, so they are compared once both are LLVM IR.
        declaration->removeAttr("llvm.emit_c_interface");
        SymbolTable::setSymbolVisibility(definition, SymbolTable::Visibility::Public);
        whole->push_back(link.declaration.release());
      } else {
        return (declaration->emitError()
                << "@" << link.name << " is declared as " << typeOf(declaration) << ", but is "
                << typeOf(definition))
                       .attachNote(definition->getLoc())
                   << "it is defined here",
               failure();
      }
    }
    renameSymbols(*whole, renamed);
    return success();
  }

  /// Drops the declarations that an earlier part has too.
  LogicalResult reserveImports(ModuleOp module, bool renamesState) {
    for (auto symbol : llvm::make_early_inc_range(module.getOps<SymbolOpInterface>())) {
      if (!isImport(symbol) || clashingState.contains(symbol))
        continue;
      // The frontend declares what it calls in another part.
      if (symbol->hasAttr(marks::linked) && taken.contains(symbol.getName())) {
        symbol.erase();
        continue;
      }
      auto [earlier, isNew] = imports.try_emplace(symbol.getName(), symbol);
      if (isNew && !taken.insert(symbol.getName()).second)
        return symbol.emitError() << "@" << symbol.getName()
                                  << " is external here, so no function can take that name";
      if (!isNew && renamesState && isPrivateState(symbol)) {
        clashingState.insert(symbol);
        continue;
      }
      if (!isNew && renamesState && isPrivateState(earlier->second)) {
        clashingState.insert(std::exchange(earlier->second, symbol));
        continue;
      }
      // A C compiler gives one function different attributes in different files.
      bool isFromC = isa<LLVM::LLVMFuncOp>(*symbol) && typeOf(symbol) == typeOf(earlier->second);
      if (!isFromC && earlier->second->getAttrDictionary() != symbol->getAttrDictionary())
        return symbol.emitError() << "@" << symbol.getName()
                                  << " is declared differently in two of the modules";
      if (!isNew)
        symbol.erase();
    }
    return success();
  }

  /// The frontend writes the derivative of an external function that another part declares.
  void attachRules() {
    for (auto rule : whole->getOps<FunctionOpInterface>())
      if (auto name = dyn_cast_or_null<StringAttr>(rule->removeAttr(marks::ruleFor)))
        if (Operation *external = whole->lookupSymbol(name))
          external->setAttr(marks::derivative, FlatSymbolRefAttr::get(rule.getNameAttr()));
  }

  /// Turns a global into a declaration, which the loader binds to the original Module's memory.
  static LogicalResult makeExternal(SymbolOpInterface symbol) {
    if (auto global = dyn_cast<memref::GlobalOp>(*symbol)) {
      global.removeInitialValueAttr();
      global.removeAlignmentAttr();
      global.setPublic();
      return success();
    }
    return symbol.emitError() << "cannot differentiate in a Module that has @" << symbol.getName()
                              << ", since only a memref.global can be shared with the derivative";
  }

  LogicalResult absorb(ModuleOp module, const Part &part) {
    llvm::StringMap<SmallVector<StringRef>> wanted;
    for (const auto &[name, own] : part.exports)
      wanted[own].push_back(name);
    DenseMap<StringAttr, StringAttr> renamed;
    SmallVector<std::pair<Operation *, StringRef>> copies;
    for (auto symbol : module.getOps<SymbolOpInterface>()) {
      if (!symbol.getNameAttr() || (isImport(symbol) && !clashingState.contains(symbol)) ||
          symbol->getName().getDialectNamespace() == "transform")
        continue;
      std::string name = symbol.getName().str();
      if (auto found = wanted.find(name); found != wanted.end()) {
        if (part.sharesGlobals && !isa<FunctionOpInterface>(*symbol) &&
            failed(makeExternal(symbol)))
          return failure();
        name = found->second.front();
        for (StringRef other : llvm::drop_begin(found->second))
          copies.emplace_back(symbol, other);
        if (StringRef(name).starts_with("linked.") && !isImport(symbol))
          symbol.setPrivate();
      } else {
        while (!taken.insert(name).second)
          name += '_';
        if (isa<FunctionOpInterface>(*symbol))
          symbol.setPrivate();
      }
      renamed[symbol.getNameAttr()] = StringAttr::get(&context, name);
    }
    renameSymbols(module, renamed);
    for (auto [function, name] : copies) {
      module.push_back(function->clone());
      SymbolTable::setSymbolName(&module.getBody()->back(), name);
    }
    for (NamedAttribute attribute : module->getDiscardableAttrs())
      (*whole)->setAttr(attribute.getName(), attribute.getValue());
    whole->getBody()->getOperations().splice(whole->getBody()->end(),
                                             module.getBody()->getOperations());
    return success();
  }

  struct Link {
    OwningOpRef<Operation *> declaration;
    std::string name, target;
  };

  MLIRContext &context;
  Diagnostics &diagnostics;
  OwningOpRef<ModuleOp> whole;
  std::vector<Link> links;
  llvm::StringMap<Operation *> definitions;
  llvm::StringSet<> taken;
  llvm::StringMap<Operation *> imports;
  /// Private globals with no value, which need new names to get storage of their own.
  DenseSet<Operation *> clashingState;
};

} // namespace

std::vector<Diagnostic> combine(std::vector<Part> parts, std::string &text) {
  Diagnostics diagnostics;
  bool succeeded = false;
  std::string fatal = runGuarded([&] {
    std::unique_ptr<MLIRContext> context = createContext();
    context->allowUnregisteredDialects();
    diagnostics.listenTo(*context);
    succeeded = Combiner(*context, diagnostics).run(parts, text);
  });
  if (succeeded)
    return {};
  if (!diagnostics.hasErrors())
    diagnostics.error(fatal.empty() ? "cannot combine the modules" : fatal);
  return diagnostics.all();
}

} // namespace mlirjit
