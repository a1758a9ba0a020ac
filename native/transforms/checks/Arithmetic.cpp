#include "transforms/checks/Checks.h"

#include "support/Marks.h"
#include "support/Runtime.h"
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

void checkDivision(Operation *op, Runtime &runtime) {
  Builder builder(op->getLoc(), op);
  Expr dividend(builder, op->getOperand(0)), divisor(builder, op->getOperand(1));
  std::string name = op->getName().getStringRef().str();
  if (APInt fixed;
      matchPattern(divisor.get(), m_ConstantInt(&fixed)) && !fixed.isZero() && !fixed.isAllOnes())
    return;
  runtime.require(builder, inEveryLane(builder, divisor != 0), MLIRJIT_FAULT_ZERO_DIVISION,
                  name + ": integer division by zero");
  if (!isSignedDivision(op))
    return;
  Type element = getElementTypeOrSelf(dividend.type());
  int64_t signBit = (element.isIndex() ? 64 : element.getIntOrFloatBitWidth()) - 1;
  Expr lowest =
      dividend.apply<arith::ShLIOp>(dividend.integer(1).get(), dividend.integer(signBit).get());
  runtime.require(builder, inEveryLane(builder, (dividend != lowest) | (divisor != -1)),
                  MLIRJIT_FAULT_OVERFLOW, name + ": dividing the lowest integer by -1 overflows");
}

void checkPower(math::IPowIOp power, Runtime &runtime) {
  Builder builder(power.getLoc(), power);
  Expr base(builder, power.getLhs()), exponent(builder, power.getRhs());
  runtime.require(builder, inEveryLane(builder, (base != 0) | (exponent >= 0)),
                  MLIRJIT_FAULT_ZERO_DIVISION,
                  "math.ipowi: zero cannot be raised to a negative power");
}

/// The text that upstream's lowering of an assert prints just before `abort`.
std::string printedBefore(LLVM::CallOp abort, SymbolTable &symbols) {
  auto print = dyn_cast_or_null<LLVM::CallOp>(abort->getPrevNode());
  if (!print || print.getCallee() != "puts")
    return "the program aborted";
  Value text = print.getArgOperands().front();
  while (auto element = text.getDefiningOp<LLVM::GEPOp>())
    text = element.getBase();
  auto address = text.getDefiningOp<LLVM::AddressOfOp>();
  auto global = address ? symbols.lookup<LLVM::GlobalOp>(address.getGlobalName()) : nullptr;
  auto bytes = global ? dyn_cast_or_null<DenseElementsAttr>(global.getValueOrNull()) : nullptr;
  if (!bytes)
    return "the program aborted";
  print.erase();
  auto characters = bytes.getValues<char>();
  return std::string(characters.begin(), characters.end()).c_str();
}

} // namespace

void checkDivisions(ModuleOp module) {
  Runtime runtime(module);
  for (Operation *op : collect<Operation *>(module)) {
    if (op->hasAttr(marks::safe))
      continue;
    if (isSignedDivision(op) || isUnsignedDivision(op))
      checkDivision(op, runtime);
    else if (auto power = dyn_cast<math::IPowIOp>(op))
      checkPower(power, runtime);
  }
}

void lowerAsserts(ModuleOp module) {
  Runtime runtime(module);
  SymbolTable symbols(module);
  for (auto assertion : collect<cf::AssertOp>(module)) {
    Builder builder(assertion.getLoc(), assertion);
    runtime.require(builder, assertion.getArg(), MLIRJIT_FAULT_ASSERTION, assertion.getMsg());
    assertion.erase();
  }
  // The user's own declaration of `abort` has another link name.
  auto aborts = collect<LLVM::CallOp>(module);
  llvm::erase_if(aborts, [](LLVM::CallOp call) { return call.getCallee() != "abort"; });
  for (auto call : aborts) {
    std::string message = printedBefore(call, symbols);
    Builder builder(call.getLoc(), call);
    runtime.fault(builder, MLIRJIT_FAULT_ASSERTION, message);
    call.erase();
  }
}

} // namespace mlirjit
