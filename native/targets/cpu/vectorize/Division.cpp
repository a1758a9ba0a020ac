#include "targets/cpu/vectorize/Division.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlirjit {

bool dividesAsFloats(Operation *op, const Cpu &cpu) {
  using namespace arith;
  if (!isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp>(op))
    return false;
  std::optional<int64_t> fixed = getConstantIntValue(op->getOperand(1));
  if (op->getResult(0).getType().isInteger(32))
    return !fixed;
  // Only AVX-512 converts integers of 64 bits.
  return op->getResult(0).getType().isInteger(64) && cpu.hasMaskRegisters &&
         !llvm::isPowerOf2_64(fixed.value_or(0));
}

Value divideAsFloats(Lanes lanes, Operation *op, Expr dividend, Expr divisor) {
  Builder &builder = lanes.builder;
  bool isSigned = isa<arith::DivSIOp, arith::RemSIOp>(op),
       isWide = op->getResult(0).getType().isInteger(64);
  auto isLarge = [&](Expr x) {
    int64_t most = int64_t(1) << (isWide ? 52 : 30);
    return !(isSigned ? x + most : x).below(x.integer(isSigned ? 2 * most : most));
  };
  auto byLanes = [&] {
    return Values{marked(lanes.apply(*op, {dividend, divisor})[0].getDefiningOp(), marks::safe)
                      ->getResult(0)};
  };
  auto asFloats = [&] {
    Expr real = dividend.cast(builder.getF64Type()) / divisor.cast(builder.getF64Type());
    Expr quotient = real.apply<arith::FPToSIOp>(dividend.type(), real.get());
    return Values{isa<arith::DivSIOp, arith::DivUIOp>(op) ? quotient
                                                          : dividend - quotient * divisor};
  };
  if (isSigned && !isWide)
    return asFloats()[0];
  return choose(builder, lanes.bitsOf(isLarge(dividend) | isLarge(divisor)) == 0, asFloats,
                byLanes)[0];
}

} // namespace mlirjit
