#include "analysis/Calls.h"

#include "support/Walk.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace mlirjit {

StringAttr calleeName(Operation *op) {
  auto call = dyn_cast<CallOpInterface>(op);
  auto name = call ? dyn_cast<SymbolRefAttr>(call.getCallableForCallee()) : nullptr;
  return name ? name.getLeafReference() : nullptr;
}

Reaches::Reaches(ModuleOp module, Predicate predicate) : matches(std::move(predicate)) {
  DenseMap<Attribute, SmallVector<Attribute>> callers;
  SmallVector<Attribute> pending;
  for (auto function : module.getOps<FunctionOpInterface>()) {
    function.walk([&](Operation *op) {
      if (StringAttr callee = calleeName(op))
        callers[callee].push_back(function.getNameAttr());
      if (matches(op) && functions.insert(function.getNameAttr()).second)
        pending.push_back(function.getNameAttr());
    });
  }
  while (!pending.empty())
    for (Attribute caller : callers.lookup(pending.pop_back_val()))
      if (functions.insert(caller).second)
        pending.push_back(caller);
}

bool Reaches::operator()(Operation *root) const {
  return anyOp(root, [&](Operation *op) {
    if (StringAttr callee = calleeName(op))
      return matches(op) || functions.contains(callee);
    return matches(op) || (isa<CallOpInterface>(op) && !functions.empty());
  });
}

DenseSet<Attribute> calledFunctions(ModuleOp module) {
  DenseSet<Attribute> called;
  module.walk([&](Operation *op) {
    if (auto address = dyn_cast<func::ConstantOp>(op))
      called.insert(address.getValueAttr().getAttr());
    else if (StringAttr callee = calleeName(op))
      called.insert(callee);
  });
  return called;
}

} // namespace mlirjit
