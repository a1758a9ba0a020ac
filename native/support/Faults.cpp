#include "support/Faults.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlirjit {

void emitRequire(Builder &builder, Value condition, mlirjit_status status, StringRef message,
                 ValueRange details) {
  if (!matchPattern(condition, m_One()))
    RequireOp::create(builder, condition, details, status, message);
}

bool isFault(Operation *op) {
  auto guard = dyn_cast<scf::IfOp>(op);
  if (!guard)
    return isa<RequireOp>(op);
  auto last = dyn_cast_or_null<RequireOp>(guard.thenYield()->getPrevNode());
  return guard.getElseRegion().empty() && last && matchPattern(last.getCondition(), m_Zero());
}

bool isIntegerDivision(Operation *op) {
  using namespace arith;
  return isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, FloorDivSIOp, CeilDivSIOp, CeilDivUIOp>(op);
}

bool mayTrapThoughPure(Operation *op) {
  APInt divisor;
  return isa<arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp>(op) &&
         !(matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) &&
           divisor.isStrictlyPositive());
}

} // namespace mlirjit
