// The sizes that sorts, transforms and factorisations need their operands to have.
#include "transforms/checks/Checks.h"

#include "dialect/ArrayOps.h"
#include "support/Faults.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

#include <map>

using namespace mlir;

namespace mlirjit {

void checkArrayOp(Operation *op) {
  Builder builder(op->getLoc(), op);
  auto require = [&](Expr holds, StringRef message, ValueRange details = {}) {
    emitRequire(builder, holds, MLIRJIT_FAULT_VALUE,
                (op->getName().getStringRef() + ": " + message).str(), details);
  };
  int64_t batchRank = batchRankOf(op);
  // A batch axis goes by its number, and a core axis by minus its letter.
  std::map<int64_t, Expr> sizes;
  for (const ArrayOperand &operand : arrayOperandsOf(op)) {
    for (int64_t axis = 0; axis < operand.buffer.getType().getRank(); ++axis) {
      Expr size = Expr::dim(builder, operand.buffer, axis);
      int64_t key = axis < batchRank ? axis : -operand.axes[axis - batchRank];
      Expr first = sizes.try_emplace(key, size).first->second;
      require(size == first, "axes that must agree have sizes {0} and {1}", {first, size});
    }
  }
  auto sizeOf = [&](char letter) { return sizes.at(-letter); };
  if (auto fft = dyn_cast<FftOp>(op)) {
    Expr signal = sizeOf(fft.getInverse() ? 'n' : 'm'), bins = sizeOf(fft.getInverse() ? 'm' : 'n');
    bool isReal = !isa<ComplexType>(getElementTypeOrSelf(op->getOperand(fft.getInverse())));
    require((signal > 0) & (bins == (isReal ? signal.quotient(2) + 1 : signal)),
            "a signal of length {0} cannot have a spectrum of length {1}", {signal, bins});
  } else if (isa<LuOp, SolveOp>(op)) {
    auto layout = memref::ExtractStridedMetadataOp::create(builder, op->getOperand(1));
    require((Expr(builder, layout.getStrides().back()) >= sizeOf('n')) | (sizeOf('n') < 2),
            "the columns of the factors must follow one another");
  } else if (isa<QrOp, SvdOp>(op)) {
    Expr m = sizeOf('m'), n = sizeOf('n'), least = m.min(n);
    Expr isThin = Expr::boolean(builder, true), isFull = isThin;
    for (auto [letter, full] : {std::pair('k', least), {'p', m}, {'q', n}}) {
      if (sizes.contains(-letter)) {
        isThin = isThin & (sizeOf(letter) == least);
        isFull = isFull & (sizeOf(letter) == full);
      }
    }
    require(isThin | isFull, "the results do not fit a matrix of {0} by {1}", {m, n});
  }
}

} // namespace mlirjit
