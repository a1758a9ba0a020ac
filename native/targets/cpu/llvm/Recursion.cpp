#include "targets/cpu/llvm/ToLLVM.h"

#include "analysis/Calls.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "targets/cpu/llvm/Runtime.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace mlirjit {

void markRecursion(ModuleOp module) {
  SymbolTable symbols(module);
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    // The call that may recurse, or else an alloca that may not fit.
    Operation *call = nullptr;
    function.walk([&](LLVM::CallOp op) {
      StringAttr name = calleeName(op);
      auto callee = name ? symbols.lookup<LLVM::LLVMFuncOp>(name) : nullptr;
      if (callee == function || (!call && !(callee && callee.isExternal())))
        call = op;
    });
    if (!call)
      function.walk([&](LLVM::AllocaOp alloca) { call = alloca; });
    if (!call)
      continue;
    mlir::Builder builder(module.getContext());
    SmallVector<Attribute> attributes;
    if (ArrayAttr written = function.getPassthroughAttr())
      llvm::append_range(attributes, written);
    attributes.push_back(builder.getStrArrayAttr({"disable-tail-calls", "true"}));
    attributes.push_back(builder.getStrArrayAttr({marks::position, sitePosition(call->getLoc())}));
    function.setPassthroughAttr(builder.getArrayAttr(attributes));
  }
}

} // namespace mlirjit
