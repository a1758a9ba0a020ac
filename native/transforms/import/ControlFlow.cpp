#include "transforms/import/Import.h"

#include "support/Expr.h"
#include "support/Structure.h"
#include "support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Lowered as an elementwise op, the select would need both tensors to have the same shape.
void selectByBranch(arith::SelectOp op) {
  auto type = dyn_cast<TensorType>(op.getType());
  if (!type || type.hasStaticShape() || isa<TensorType>(op.getCondition().getType()))
    return;
  auto yield = [](Value value) {
    return [=](OpBuilder &builder, Location at) { scf::YieldOp::create(builder, at, value); };
  };
  Builder builder(op.getLoc(), op);
  replace(op, scf::IfOp::create(builder, op.getCondition(), yield(op.getTrueValue()),
                                yield(op.getFalseValue()))
                  .getResults());
}

/// The step past the last iteration could wrap around, and start the loop again.
void widenCounter(scf::ForOp loop) {
  auto type = dyn_cast<IntegerType>(loop.getInductionVar().getType());
  std::optional<int64_t> step = getConstantIntValue(loop.getStep()),
                         end = getConstantIntValue(loop.getUpperBound());
  if (!type || type.getWidth() >= 64 || step == 1)
    return;
  bool mayWrap =
      step && end ? *end < 0 || !llvm::isIntN(type.getWidth(), *end + *step) : type.getWidth() < 32;
  if (!mayWrap)
    return;
  Builder builder(loop.getLoc(), loop);
  Type wide = builder.getI64Type();
  for (OpOperand &bound : loop->getOpOperands().take_front(3))
    bound.set(loop.getUnsignedCmp() ? Value(arith::ExtUIOp::create(builder, wide, bound.get()))
                                    : Expr(builder, bound.get()).cast(wide).get());
  Value counter = loop.getInductionVar();
  counter.setType(wide);
  builder.setInsertionPointToStart(loop.getBody());
  auto narrow = arith::TruncIOp::create(builder, type, counter);
  counter.replaceAllUsesExcept(narrow, narrow);
}

/// Upstream's lowering drops the operands of a switch with no cases, and truncates cases to 64
/// bits.
void narrowSwitch(cf::SwitchOp op) {
  Builder builder(op.getLoc(), op);
  if (op.getCaseDestinations().empty()) {
    cf::BranchOp::create(builder, op.getDefaultDestination(), op.getDefaultOperands());
    return op.erase();
  }
  Expr flag(builder, op.getFlag());
  if (flag.type().getIntOrFloatBitWidth() <= 64)
    return;
  Expr position(builder, arith::ConstantIntOp::create(builder, -1, 32));
  SmallVector<int32_t> positions;
  for (APInt value : op.getCaseValues()->getValues<APInt>()) {
    Expr wanted(builder, arith::ConstantIntOp::create(builder, flag.type(), value));
    positions.push_back(positions.size());
    position = (flag == wanted).select(position.integer(positions.back()), position);
  }
  op.getFlagMutable().assign(position.get());
  op.setCaseValuesAttr(builder.getI32VectorAttr(positions));
}

} // namespace

void normalizeControlFlow(ModuleOp module) {
  expandSwitches(module);
  module.walk(narrowSwitch);
  module.walk(selectByBranch);
  serializeTensorReductions(module);
  module.walk(widenCounter);
}

} // namespace mlirjit
