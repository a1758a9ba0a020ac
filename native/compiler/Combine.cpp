// Links chosen functions of several MLIR modules into one module.
#include "api/Api.h"

#include "compiler/Guard.h"
#include "compiler/Parse.h"
#include "compiler/Registry.h"
#include "support/Marks.h"
#include "targets/cpu/kernels/Kernels.h"
#include "transforms/import/Import.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// An import is bound by its name, so it cannot be renamed.
bool isImport(SymbolOpInterface symbol) {
  if (auto global = dyn_cast<LLVM::GlobalOp>(*symbol))
    return !global.getValueOrNull() && global.getInitializerRegion().empty();
  if (symbol->getName().getStringRef() == "memref.global")
    return !symbol->getInherentAttr("initial_value").value_or(nullptr);
  auto function = dyn_cast<FunctionOpInterface>(*symbol);
  return function && function.isExternal();
}

class Combiner {
public:
  explicit Combiner(MLIRContext &context)
      : context(context), whole(ModuleOp::create(UnknownLoc::get(&context))) {}

  bool run(const std::vector<Part> &parts, std::string &text) {
    SmallVector<OwningOpRef<ModuleOp>> modules;
    for (const Part &part : parts) {
      Source source{part.source, part.name};
      modules.push_back(parseMlir(source, Options(), context));
      if (!modules.back() || failed(flattenModules(*modules.back())) ||
          failed(importKernels(*modules.back())))
        return false;
      ArgumentNames(source).keepIn(*modules.back());
      taken.insert_range(llvm::make_first_range(part.exports));
    }
    for (OwningOpRef<ModuleOp> &module : modules)
      if (failed(reserveImports(*module)))
        return false;
    for (auto [part, module] : llvm::zip(parts, modules))
      if (failed(absorb(*module, part)))
        return false;
    attachRules();
    PassManager manager(&context);
    manager.addPass(createSymbolDCEPass());
    if (failed(manager.run(*whole)))
      return false;
    llvm::raw_string_ostream out(text);
    whole->print(out, OpPrintingFlags().enableDebugInfo());
    return true;
  }

private:
  /// Drops the declarations that an earlier part has too.
  LogicalResult reserveImports(ModuleOp module) {
    for (auto symbol : llvm::make_early_inc_range(module.getOps<SymbolOpInterface>())) {
      if (!isImport(symbol))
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
      if (!isNew && earlier->second->getAttrDictionary() != symbol->getAttrDictionary())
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
      if (!symbol.getNameAttr() || isImport(symbol) ||
          symbol->getName().getDialectNamespace() == "transform")
        continue;
      std::string name = symbol.getName().str();
      if (auto found = wanted.find(name); found != wanted.end()) {
        if (!isa<FunctionOpInterface>(*symbol) && failed(makeExternal(symbol)))
          return failure();
        name = found->second.front();
        for (StringRef other : llvm::drop_begin(found->second))
          copies.emplace_back(symbol, other);
        if (StringRef(name).starts_with("linked."))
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

  MLIRContext &context;
  OwningOpRef<ModuleOp> whole;
  llvm::StringSet<> taken;
  llvm::StringMap<Operation *> imports;
};

} // namespace

std::string combine(const std::vector<Part> &parts, std::string &text) {
  Diagnostics diagnostics;
  bool succeeded = false;
  std::string fatal = runGuarded([&] {
    std::unique_ptr<MLIRContext> context = createContext();
    context->allowUnregisteredDialects();
    diagnostics.listenTo(*context);
    succeeded = Combiner(*context).run(parts, text);
  });
  if (succeeded || !fatal.empty())
    return fatal;
  return diagnostics.all().empty() ? "cannot combine the modules" : diagnostics.all()[0].message;
}

} // namespace mlirjit
