// Scalar ops that upstream folds or lowers wrongly at the ends of their range.
#include "transforms/import/Import.h"

#include "support/Faults.h"
#include "support/Walk.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {

/// Upstream has no lowering for this. The real part is first in memory, so it has the low bits.
static void lowerComplexBitcast(complex::BitcastOp op) {
  Type from = op.getOperand().getType(), to = op.getType();
  if (from == to)
    return replace(op, op.getOperand());
  Type part = cast<ComplexType>(isa<ComplexType>(from) ? from : to).getElementType();
  if (!isa<FloatType>(part))
    return;
  Builder builder(op.getLoc(), op);
  unsigned width = part.getIntOrFloatBitWidth();
  Type half = builder.getIntegerType(width), whole = builder.getIntegerType(2 * width);
  Value shift = arith::ConstantIntOp::create(builder, whole, width);
  auto reinterpret = [&](Value value, Type type) {
    return isa<FloatType>(type) || isa<FloatType>(value.getType())
               ? Expr(builder, value).bitcast(type).get()
               : withSignedness(builder, value, type);
  };
  if (isa<ComplexType>(to)) {
    Expr low(builder, reinterpret(op.getOperand(), whole)),
        high = low.apply<arith::ShRUIOp>(low.get(), shift);
    return replace(op, complex::CreateOp::create(builder, to, low.cast(half).bitcast(part),
                                                 high.cast(half).bitcast(part))
                           .getResult());
  }
  auto bitsOf = [&](Value number) -> Value {
    return arith::ExtUIOp::create(builder, whole, reinterpret(number, half));
  };
  Value low = bitsOf(complex::ReOp::create(builder, op.getOperand()));
  Value high = arith::ShLIOp::create(
      builder, bitsOf(complex::ImOp::create(builder, op.getOperand())), shift);
  replace(op, reinterpret(arith::OrIOp::create(builder, low, high), to));
}

void rewriteScalarOps(ModuleOp module) {
  module.walk([](Operation *op) {
    if (auto bitcast = dyn_cast<complex::BitcastOp>(op))
      return lowerComplexBitcast(bitcast);
    if (!isa<index::CmpOp, index::CeilDivSOp, index::FloorDivSOp, ub::PoisonOp>(op))
      return;
    Builder builder(op->getLoc(), op);
    Type type = op->getResultTypes()[0];
    // Upstream folds `x - y < 0` to `x < y`, which is wrong if the subtraction wraps.
    if (auto compare = dyn_cast<index::CmpOp>(op))
      replace(op, arith::CmpIOp::create(
                      builder,
                      *arith::symbolizeCmpIPredicate(stringifyIndexCmpPredicate(compare.getPred())),
                      compare.getLhs(), compare.getRhs())
                      .getResult());
    // These two would negate the lowest index, or divide it by -1.
    else if (isa<index::CeilDivSOp>(op))
      replace(
          op,
          arith::CeilDivSIOp::create(builder, op->getOperand(0), op->getOperand(1)).getResult());
    else if (isa<index::FloorDivSOp>(op))
      replace(
          op,
          arith::FloorDivSIOp::create(builder, op->getOperand(0), op->getOperand(1)).getResult());
    // Poison may be any value, and many folds crash on it.
    else if (Type element = getElementTypeOrSelf(type);
             !isa<TensorType, BaseMemRefType>(type) && element.isSignlessIntOrIndexOrFloat())
      replace(op, arith::ConstantOp::create(builder, builder.getZeroAttr(type)).getResult());
  });
}

LogicalResult lowerAffineOps(ModuleOp module, const PipelineRunner &runPipeline) {
  serializeOddAffineReductions(module);
  DenseSet<Operation *> written;
  module.walk([&](arith::DivSIOp op) { written.insert(op); });
  if (failed(runPipeline(module, "lower-affine")))
    return failure();
  // A ceildiv divides its operand's magnitude, which for the lowest index is 2^63.
  module.walk([&](arith::DivSIOp op) {
    auto magnitude = op.getLhs().getDefiningOp<arith::SelectOp>();
    auto negated = magnitude ? magnitude.getTrueValue().getDefiningOp<arith::SubIOp>() : nullptr;
    if (written.contains(op) || !negated || !matchPattern(negated.getLhs(), m_Zero()) ||
        !matchPattern(op.getRhs(), m_Constant()))
      return;
    Builder builder(op.getLoc(), op);
    replace(op, arith::DivUIOp::create(builder, op.getLhs(), op.getRhs()).getResult());
  });
  return success();
}

} // namespace mlirjit
