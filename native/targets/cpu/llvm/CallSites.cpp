#include "targets/cpu/llvm/ToLLVM.h"

#include "analysis/Calls.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "targets/cpu/llvm/Runtime.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace mlirjit {

void noteCallSites(ModuleOp module) {
  SmallVector<LLVM::CallOp> calls = collect<LLVM::CallOp>(module);
  llvm::erase_if(calls, [](LLVM::CallOp call) { return !call->removeAttr(marks::callSite); });
  if (calls.empty())
    return;
  // Every fault comes from the runtime. A callee that never enters it can still be vectorised.
  Reaches mayFault(module, [](Operation *op) {
    StringAttr callee = calleeName(op);
    return callee && callee.getValue().starts_with("mlirjit_");
  });
  Runtime runtime(module);
  for (LLVM::CallOp call : calls) {
    if (!mayFault(call))
      continue;
    Builder builder(call.getLoc(), call);
    runtime.call(builder, "mlirjit_note_call", runtime.site(builder, ""));
    builder.setInsertionPointAfter(call);
    Value null = LLVM::ZeroOp::create(builder, builder.getType<LLVM::LLVMPointerType>());
    runtime.call(builder, "mlirjit_note_call", null);
  }
}

} // namespace mlirjit
