#include "targets/cpu/codegen/VectorVariants.h"

#include "support/Names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace mlirjit {

void declareVectorVariants(Module &module) {
  SmallVector<GlobalValue *> variants;
  for (Function &function : module) {
    if (!function.getName().starts_with(mathPrefix))
      continue;
    function.addFnAttr(Attribute::NoInline);
    function.setDoesNotAccessMemory();
    function.setWillReturn();
    auto [name, lanes] = function.getName().rsplit(".v");
    if (Function *scalar = lanes.empty() ? nullptr : module.getFunction(name);
        scalar && all_of(lanes, isDigit)) {
      StringRef attribute = "vector-function-abi-variant";
      std::string others = scalar->getFnAttribute(attribute).getValueAsString().str();
      scalar->addFnAttr(attribute, (others + (others.empty() ? "" : ",") + "_ZGV_LLVM_N" + lanes +
                                    std::string(scalar->arg_size(), 'v') + "_" + name + "(" +
                                    function.getName() + ")")
                                       .str());
      variants.push_back(&function);
    }
  }
  if (!variants.empty())
    appendToCompilerUsed(module, variants);
}

void dropUnusedVectorVariants(Module &module) {
  auto isOurs = [](const Value *value) { return value->getName().starts_with(mathPrefix); };
  removeFromUsedLists(module, isOurs);
  for (Function &function : make_early_inc_range(module)) {
    function.removeDeadConstantUsers();
    if (isOurs(&function) && function.use_empty())
      function.eraseFromParent();
  }
}

} // namespace mlirjit
