#include "transforms/checks/Checks.h"

#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isSignedDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp, arith::FloorDivSIOp, index::DivSOp,
             index::RemSOp, index::CeilDivSOp, index::FloorDivSOp, LLVM::SDivOp, LLVM::SRemOp>(op);
}

bool isUnsignedDivision(Operation *op) {
  return isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp, index::DivUOp, index::RemUOp,
             index::CeilDivUOp, LLVM::UDivOp, LLVM::URemOp>(op);
}

Value inEveryLane(Builder &builder, Value condition) {
  auto type = dyn_cast<VectorType>(condition.getType());
  if (!type)
    return condition;
  if (type.getRank() != 1)
    condition = vector::ShapeCastOp::create(
        builder, VectorType::get(type.getNumElements(), builder.getI1Type()), condition);
  return vector::ReductionOp::create(builder, vector::CombiningKind::AND, condition);
}

void checkDivision(Operation *op) {
  Builder builder(op->getLoc(), op);
  Expr dividend(builder, op->getOperand(0)), divisor(builder, op->getOperand(1));
  std::string name = op->getName().getStringRef().str();
  if (APInt fixed;
      matchPattern(divisor.get(), m_ConstantInt(&fixed)) && !fixed.isZero() && !fixed.isAllOnes())
    return;
  emitRequire(builder, inEveryLane(builder, divisor != 0), MLIRJIT_FAULT_ZERO_DIVISION,
              name + ": integer division by zero");
  if (!isSignedDivision(op))
    return;
  Type element = getElementTypeOrSelf(dividend.type());
  int64_t signBit = bitWidthOf(element) - 1;
  Expr lowest = dividend.integer(1).shl(signBit);
  emitRequire(builder, inEveryLane(builder, (dividend != lowest) | (divisor != -1)),
              MLIRJIT_FAULT_OVERFLOW, name + ": dividing the lowest integer by -1 overflows");
}

void checkPower(math::IPowIOp power) {
  Builder builder(power.getLoc(), power);
  Expr base(builder, power.getLhs()), exponent(builder, power.getRhs());
  emitRequire(builder, inEveryLane(builder, (base != 0) | (exponent >= 0)),
              MLIRJIT_FAULT_ZERO_DIVISION, "math.ipowi: zero cannot be raised to a negative power");
}

} // namespace

void checkDivisions(ModuleOp module) {
  for (Operation *op : collect<Operation *>(module)) {
    if (op->hasAttr(marks::safe))
      continue;
    if (isSignedDivision(op) || isUnsignedDivision(op))
      checkDivision(op);
    else if (auto power = dyn_cast<math::IPowIOp>(op))
      checkPower(power);
  }
}

void foldChecks(ModuleOp module) {
  PatternRewriter rewriter(module.getContext());
  module.walk([&](RequireOp check) { (void)RequireOp::canonicalize(check, rewriter); });
}

} // namespace mlirjit
