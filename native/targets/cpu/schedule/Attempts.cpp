#include "targets/cpu/schedule/Nests.h"

#include "support/Expr.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {

void lowerAttempts(ModuleOp module) {
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    if (!function->removeDiscardableAttr(marks::attempt))
      continue;
    for (auto call : collect<LLVM::CallOp>(function)) {
      if (call.getCallee() != "mlirjit_fault")
        continue;
      Block *block = call->getBlock();
      block->splitBlock(call);
      Builder builder = Builder::atBlockEnd(call.getLoc(), block);
      // The flag is a memref, whose second pointer is the one to its element.
      LLVM::StoreOp::create(builder, LLVM::ConstantOp::create(builder, builder.getI8Type(), 1),
                            function.getArgument(1));
      Type result = function.getFunctionType().getReturnType();
      LLVM::ReturnOp::create(builder, isa<LLVM::LLVMVoidType>(result)
                                          ? Value()
                                          : LLVM::ZeroOp::create(builder, result));
    }
    IRRewriter rewriter(module.getContext());
    (void)eraseUnreachableBlocks(rewriter, function.getBody());
  }
}

} // namespace mlirjit
