#include "transforms/import/Import.h"

#include "analysis/CostModel.h"
#include "support/Structure.h"
#include "support/Walk.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {

namespace {

class Inliner {
public:
  explicit Inliner(ModuleOp module) : symbols(module) {
    module.walk([&](func::CallOp call) { ++callCounts[call.getCalleeAttr()]; });
  }

  /// Inlines into `function` after doing so for its callees. Returns its new size.
  std::optional<size_t> visit(func::FuncOp function) {
    auto [entry, isNew] = sizes.try_emplace(function, std::nullopt);
    if (!isNew)
      return entry->second;
    for (auto call : collect<func::CallOp>(function)) {
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      if (!isCandidate(callee) || call.getNoInline())
        continue;
      std::optional<size_t> size = visit(callee);
      if (size && (*size <= cost::maxInlinedTensorOps || callCounts[call.getCalleeAttr()] == 1))
        inlineCall(call, callee);
    }
    size_t size = 0;
    function.walk([&](Operation *) { ++size; });
    return sizes[function] = size;
  }

private:
  static bool isCandidate(func::FuncOp function) {
    return function.getBody().hasOneBlock() && !function.getNoInline() &&
           isa<func::ReturnOp>(function.front().back()) &&
           llvm::any_of(
               llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes()),
               llvm::IsaPred<TensorType>);
  }

  SymbolTable symbols;
  DenseMap<Attribute, unsigned> callCounts;
  /// Empty while a function is being visited, which is how recursion shows.
  DenseMap<Operation *, std::optional<size_t>> sizes;
};

} // namespace

void inlineTensorFunctions(ModuleOp module) {
  Inliner inliner(module);
  for (auto function : module.getOps<func::FuncOp>())
    inliner.visit(function);
}

} // namespace mlirjit
