#include "transforms/llvm/ToLLVM.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace mlirjit {

static bool pointsAtNarrowElements(Value pointer) {
  auto address = pointer.getDefiningOp<LLVM::GEPOp>();
  return address && !isa<VectorType>(pointer.getType()) && address.getElemType().isInteger() &&
         address.getElemType().getIntOrFloatBitWidth() < 8;
}

void unpackNarrowVectors(ModuleOp module) {
  for (Operation *op : collect<Operation *>(module)) {
    if (!isa<LLVM::LoadOp, LLVM::StoreOp, LLVM::MaskedLoadOp, LLVM::MaskedStoreOp,
             LLVM::masked_expandload, LLVM::masked_compressstore>(op))
      continue;
    // A store has its value and then its address; a load, its address and last what passes through.
    bool isLoad = op->getNumResults();
    Value data = isLoad ? op->getResult(0) : op->getOperand(0);
    auto narrow = dyn_cast<VectorType>(data.getType());
    if (!narrow || !narrow.getElementType().isInteger() || narrow.getElementTypeBitWidth() >= 8 ||
        !pointsAtNarrowElements(op->getOperand(!isLoad)))
      continue;
    Builder builder(op->getLoc(), op);
    VectorType bytes = narrow.clone(builder.getI8Type());
    if (unsigned position = isLoad ? 2 : 0; position < op->getNumOperands())
      op->setOperand(position, LLVM::ZExtOp::create(builder, bytes, op->getOperand(position)));
    if (!isLoad)
      continue;
    builder.setInsertionPointAfter(op);
    data.setType(bytes);
    // Any byte but zero is true.
    Operation *truncated = narrow.getElementTypeBitWidth() == 1
                               ? LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, data,
                                                      LLVM::ZeroOp::create(builder, bytes))
                               : LLVM::TruncOp::create(builder, narrow, data).getOperation();
    data.replaceAllUsesExcept(truncated->getResult(0), truncated);
  }
}

} // namespace mlirjit
