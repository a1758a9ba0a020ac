// Python's ints have 64 bits, for which vectors have no quick division, and before AVX-512 no
// conversion to a float either.
#include "transforms/nests/Rewrites.h"

#include "analysis/Ranges.h"
#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {

void narrowIntegers(Operation *scope) {
  using namespace arith;
  Ranges ranges;
  auto fits = [&](Value value) {
    return !isWideInteger(value) || ranges.of(value).getMinSignedBits() <= 31;
  };
  SmallVector<Operation *> chosen = collect<Operation *>(scope);
  llvm::erase_if(chosen, [&](Operation *op) {
    bool divides = isa<DivSIOp, RemSIOp, DivUIOp, RemUIOp>(op);
    if (!divides && !isa<SIToFPOp, FPToSIOp>(op))
      return true;
    Value integer = isa<FPToSIOp>(op) ? op->getResult(0) : op->getOperand(0);
    // An index keeps its form, by which the analyses know its bounds.
    return !integer.getType().isInteger(64) || !fits(integer) ||
           !llvm::all_of(op->getOperands(), fits) ||
           (divides && llvm::any_of(op->getUsers(), llvm::IsaPred<IndexCastOp>)) ||
           (isa<DivUIOp, RemUIOp>(op) && !llvm::all_of(op->getOperands(), [&](Value v) {
              return ranges.of(v).isAllNonNegative();
            }));
  });
  for (Operation *op : chosen) {
    Builder builder(op->getLoc(), op);
    for (OpOperand &operand : op->getOpOperands())
      if (isWideInteger(operand.get()))
        operand.set(Expr(builder, operand.get()).cast(builder.getI32Type()));
    Value result = op->getResult(0);
    if (!isWideInteger(result))
      continue;
    result.setType(builder.getI32Type());
    builder.setInsertionPointAfter(op);
    auto wide = ExtSIOp::create(builder, builder.getI64Type(), result);
    result.replaceAllUsesExcept(wide, wide);
  }
}

} // namespace mlirjit
