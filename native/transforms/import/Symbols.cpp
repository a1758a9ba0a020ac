#include "transforms/import/Import.h"

#include "support/Names.h"
#include "support/Walk.h"

#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;

namespace mlirjit {

void renameReservedSymbols(ModuleOp module) {
  DenseMap<StringAttr, StringAttr> renamed;
  for (auto symbol : module.getOps<SymbolOpInterface>()) {
    StringAttr name = symbol.getNameAttr();
    if (!name || symbol->hasTrait<OpTrait::SymbolTable>() ||
        symbol->getName().getDialectNamespace() == "transform")
      continue;
    auto link = StringAttr::get(module.getContext(), linkName(name));
    if (link != name)
      renamed[name] = link;
  }
  renameSymbols(module, renamed);
}

void renameSymbols(ModuleOp module, const DenseMap<StringAttr, StringAttr> &renamed) {
  if (renamed.empty())
    return;
  for (auto symbol : module.getOps<SymbolOpInterface>())
    if (StringAttr name = symbol.getNameAttr() ? renamed.lookup(symbol.getNameAttr()) : nullptr)
      symbol.setName(name);
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](SymbolRefAttr reference) {
    StringAttr link = renamed.lookup(reference.getRootReference());
    Attribute result = link ? SymbolRefAttr::get(link, reference.getNestedReferences()) : reference;
    return std::make_pair(result, WalkResult::skip());
  });
  for (Operation &op : module.getOps())
    if (!op.hasTrait<OpTrait::SymbolTable>())
      replacer.recursivelyReplaceElementsIn(&op);
}

void eraseTransformScripts(ModuleOp module) {
  module.walk<WalkOrder::PreOrder>([](Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace();
    if (dialect == "transform" || dialect == "pdl") {
      op->dropAllUses();
      op->erase();
      return WalkResult::skip();
    }
    return isa<ModuleOp>(op) ? WalkResult::advance() : WalkResult::skip();
  });
}

LogicalResult flattenModules(ModuleOp module) {
  for (ModuleOp inner : llvm::make_early_inc_range(module.getOps<ModuleOp>())) {
    // A script's sequences are looked up in their own module.
    if (llvm::any_of(inner.getOps(), [](Operation &op) {
          return op.getName().getDialectNamespace() == "transform";
        }))
      continue;
    if (failed(flattenModules(inner)))
      return failure();
    inner.removeSymNameAttr();
    SymbolTable outer(module);
    for (auto symbol : inner.getOps<SymbolOpInterface>())
      if (symbol.getNameAttr() && outer.lookup(symbol.getNameAttr()))
        return symbol.emitError() << "@" << symbol.getName()
                                  << " is defined in more than one module; compile them apart";
    module.getBody()->getOperations().splice(inner->getIterator(),
                                             inner.getBody()->getOperations());
    inner.erase();
  }
  return success();
}

} // namespace mlirjit
