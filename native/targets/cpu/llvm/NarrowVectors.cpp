#include "targets/cpu/llvm/ToLLVM.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace mlirjit {

/// In memory an integer takes a power of two of bytes, but the lanes of a vector are packed.
static unsigned storedWidth(Type type) {
  return std::max<unsigned>(8, llvm::PowerOf2Ceil(type.getIntOrFloatBitWidth()));
}

static bool isPadded(Type type) {
  return type.isInteger() && type.getIntOrFloatBitWidth() < 128 &&
         storedWidth(type) != type.getIntOrFloatBitWidth();
}

static bool pointsAtNarrowElements(Value pointer) {
  auto address = pointer.getDefiningOp<LLVM::GEPOp>();
  return address && !isa<VectorType>(pointer.getType()) && isPadded(address.getElemType());
}

void unpackNarrowVectors(ModuleOp module) {
  for (Operation *op : collect<Operation *>(module)) {
    if (!isa<LLVM::LoadOp, LLVM::StoreOp, LLVM::MaskedLoadOp, LLVM::MaskedStoreOp,
             LLVM::masked_expandload, LLVM::masked_compressstore>(op))
      continue;
    // A store's operands are (value, address, ...), and a masked load's are (address, mask,
    // pass-through).
    bool isLoad = op->getNumResults();
    Value data = isLoad ? op->getResult(0) : op->getOperand(0);
    auto narrow = dyn_cast<VectorType>(data.getType());
    if (!narrow || !isPadded(narrow.getElementType()) ||
        !pointsAtNarrowElements(op->getOperand(!isLoad)))
      continue;
    Builder builder(op->getLoc(), op);
    VectorType bytes = narrow.clone(builder.getIntegerType(storedWidth(narrow.getElementType())));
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
