#include "support/Addresses.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;

namespace mlirjit {

int64_t bytesOf(Type element) { return llvm::PowerOf2Ceil(DataLayout().getTypeSize(element)); }

Expr addressOf(Builder &builder, Value buffer, ValueRange indices) {
  auto layout = memref::ExtractStridedMetadataOp::create(builder, buffer);
  Expr offset = Expr::index(builder, layout.getConstifiedMixedOffset());
  for (auto [index, stride] : llvm::zip(indices, layout.getConstifiedMixedStrides()))
    offset = offset + Expr(builder, index) * Expr::index(builder, stride);
  Value start = memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer);
  return Expr(builder, start) +
         offset * bytesOf(cast<MemRefType>(buffer.getType()).getElementType());
}

} // namespace mlirjit
