// A vector cannot hold complex numbers, so a nest computes with their parts instead.
#include "transforms/nests/Rewrites.h"

#include "support/ComplexNumbers.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "transforms/math/Math.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Makes each complex value the real part, and has `addImaginary` make the other.
void splitDefinitions(Builder &builder, ValueRange values, function_ref<Value(Type)> addImaginary) {
  for (Value value : llvm::filter_to_vector(values, isComplexNumber)) {
    auto type = cast<ComplexType>(value.getType());
    value.setType(type.getElementType());
    auto whole =
        complex::CreateOp::create(builder, type, value, addImaginary(type.getElementType()));
    value.replaceAllUsesExcept(whole, whole);
  }
}

/// The imaginary parts go at the end of each list of operands, arguments and results.
void splitOperands(Operation *op) {
  Builder builder(op->getLoc(), op);
  SmallVector<Value> imaginary;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isComplexNumber(operand.get()))
      continue;
    imaginary.push_back(complex::ImOp::create(builder, operand.get()));
    operand.set(complex::ReOp::create(builder, operand.get()));
  }
  op->insertOperands(op->getNumOperands(), imaginary);
}

void splitControlFlow(Operation *op) {
  Builder builder(op->getLoc(), op);
  splitOperands(op);
  for (Region &region : op->getRegions()) {
    splitOperands(region.front().getTerminator());
    builder.setInsertionPointToStart(&region.front());
    splitDefinitions(builder, region.getArguments(),
                     [&](Type part) { return region.addArgument(part, op->getLoc()); });
  }
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), op->getResultTypes(),
                       op->getAttrs());
  for (Value result : llvm::make_filter_range(op->getResults(), isComplexNumber))
    state.addTypes(cast<ComplexType>(result.getType()).getElementType());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  builder.setInsertionPoint(op);
  Operation *split = builder.create(state);
  unsigned next = op->getNumResults();
  ValueRange first = split->getResults().take_front(next);
  op->replaceAllUsesWith(first);
  splitDefinitions(builder, first, [&](Type) { return split->getResult(next++); });
  op->erase();
}

void splitSelect(arith::SelectOp select) {
  Builder builder(select.getLoc(), select);
  Expr condition(builder, select.getCondition());
  Value a = select.getTrueValue(), b = select.getFalseValue();
  Value real = condition.select({builder, complex::ReOp::create(builder, a)},
                                {builder, complex::ReOp::create(builder, b)});
  Value imaginary = condition.select({builder, complex::ImOp::create(builder, a)},
                                     {builder, complex::ImOp::create(builder, b)});
  replace(select,
          complex::CreateOp::create(builder, select.getType(), real, imaginary).getResult());
}

} // namespace

void splitComplexNumbers(Operation *scope) {
  using namespace complex;
  for (Operation *op : collect<Operation *>(scope)) {
    if (auto select = dyn_cast<arith::SelectOp>(op); select && isComplexNumber(select))
      splitSelect(select);
    else if (isIfForOrWhile(op) && touchesComplex(op))
      splitControlFlow(op);
  }
  (void)expandComplexOps(
      scope, llvm::IsaPred<AbsOp, AddOp, ConjOp, DivOp, EqualOp, MulOp, NegOp, NotEqualOp, SubOp>);
}

} // namespace mlirjit
