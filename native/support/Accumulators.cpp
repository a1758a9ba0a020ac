#include "support/Accumulators.h"

#include "support/Expr.h"
#include "support/Marks.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The def-use chain from an output's block argument to its yield. It is empty unless `passesOn`
/// accepts each op of the chain, given which of that op's operands are in the chain.
SetVector<Value> chainOf(linalg::LinalgOp op, unsigned output,
                         function_ref<bool(Operation *, ArrayRef<bool>)> passesOn) {
  SetVector<Value> chain;
  if (op.getRegionOutputArgs().size() != size_t(op.getNumDpsInits()))
    return chain;
  Operation *yield = op.getBlock()->getTerminator();
  chain.insert(op.getRegionOutputArgs()[output]);
  for (size_t i = 0; i < chain.size(); ++i) {
    for (OpOperand &use : chain[i].getUses()) {
      Operation *user = use.getOwner();
      if (isa<scf::YieldOp>(user))
        user = user->getParentOp();
      bool isInBody = user->getBlock() == op.getBlock() || isa<scf::IfOp>(user->getParentOp());
      if (user == yield ? use.getOperandNumber() != output
                        : !isInBody || user->getNumResults() != 1)
        return {};
      chain.insert_range(user->getResults());
    }
  }
  for (Value step : chain.getArrayRef().drop_front()) {
    auto carries = llvm::map_to_vector(step.getDefiningOp()->getOperands(),
                                       [&](Value operand) { return chain.contains(operand); });
    if (auto choice = step.getDefiningOp<scf::IfOp>())
      carries = {false, chain.contains(choice.thenYield().getOperand(0)),
                 chain.contains(choice.elseYield().getOperand(0))};
    if (!passesOn(step.getDefiningOp(), carries))
      return {};
  }
  return chain.size() > 1 && chain.contains(yield->getOperand(output)) ? chain : SetVector<Value>();
}

bool adds(Operation *op, ArrayRef<bool> carries) {
  if (isa<arith::AddFOp, complex::AddOp>(op))
    return carries[0] != carries[1];
  if (isa<arith::SubFOp, complex::SubOp>(op))
    return !carries[1];
  if (isa<math::FmaOp>(op))
    return !carries[0] && !carries[1];
  return isa<arith::SelectOp, scf::IfOp>(op) && carries[1] && carries[2];
}

SetVector<Value> narrowChain(linalg::LinalgOp op, unsigned output, FloatType wide) {
  OpOperand *init = op.getDpsInitOperand(output);
  auto type = dyn_cast<ShapedType>(init->get().getType());
  auto element = type ? dyn_cast<FloatType>(type.getElementType()) : nullptr;
  AffineMap map = op.getMatchingIndexingMap(init);
  auto revisits = [&](auto both) {
    return both.value() != 1 &&
           !map.getResultPosition(getAffineDimExpr(both.index(), op.getContext()));
  };
  if (!element || element.getWidth() >= wide.getWidth() ||
      llvm::none_of(llvm::enumerate(op.getStaticLoopRanges()), revisits))
    return {};
  return chainOf(op, output, [&](Operation *step, ArrayRef<bool> carries) {
    // Exporters spell narrow arithmetic so: they extend the total, add to it and truncate it.
    if (isa<arith::ExtFOp, arith::TruncFOp>(step))
      return llvm::all_of(ArrayRef<Type>{step->getOperand(0).getType(), step->getResultTypes()[0]},
                          [&](Type type) { return type == element || type == wide; });
    return adds(step, carries) || isa<arith::MulFOp>(step);
  });
}

SmallVector<Type> tensorTypesOf(ValueRange values) {
  return llvm::filter_to_vector(values.getTypes(), llvm::IsaPred<TensorType>);
}

/// Returns the new tensor, or the memref that it has written to.
Value convertInto(Builder &builder, Value source, Value target) {
  auto type = cast<ShapedType>(target.getType());
  AffineMap identity = builder.getMultiDimIdentityMap(type.getRank());
  SmallVector<utils::IteratorType> iterators(type.getRank(), utils::IteratorType::parallel);
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    linalg::YieldOp::create(builder, Expr(builder, elements[0]).cast(type.getElementType()).get());
  };
  auto copy = linalg::GenericOp::create(builder, tensorTypesOf(target), source, target,
                                        ArrayRef{identity, identity}, iterators, body);
  return marked(copy, marks::apart)->getNumResults() ? copy.getResult(0) : target;
}

Value allocateLike(Builder &builder, Value shaped, Type element) {
  if (isa<MemRefType>(shaped.getType()))
    return memref::AllocOp::create(
        builder, memref::getMixedSizes(builder, builder.getLoc(), shaped), element);
  return tensor::EmptyOp::create(builder, tensor::getMixedSizes(builder, builder.getLoc(), shaped),
                                 element);
}

} // namespace

bool isSum(linalg::LinalgOp op, unsigned output) { return !chainOf(op, output, adds).empty(); }

bool accumulatesNarrowly(linalg::LinalgOp op, FloatType wide) {
  return llvm::any_of(llvm::seq<unsigned>(op.getNumDpsInits()),
                      [&](unsigned output) { return !narrowChain(op, output, wide).empty(); });
}

linalg::GenericOp widenAccumulators(linalg::LinalgOp op, FloatType wide) {
  Builder builder(op.getLoc(), op);
  SetVector<Value> widened;
  SmallVector<Value> outputs(op.getDpsInits());
  for (auto [i, output] : llvm::enumerate(outputs)) {
    SetVector<Value> chain = narrowChain(op, i, wide);
    if (chain.empty())
      continue;
    widened.insert_range(chain);
    output = convertInto(builder, output, allocateLike(builder, output, wide));
  }
  // A product that is only added is exact in the wider type, and the op is then a contraction.
  for (auto product : op.getBlock()->getOps<arith::MulFOp>())
    if (product->hasOneUse() && isa<arith::AddFOp>(*product->user_begin()) &&
        widened.contains(product->user_begin()->getResult(0)))
      widened.insert(product);
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    IRMapping mapping;
    mapping.map(op.getBlock()->getArguments(), elements);
    for (Operation &original : *op.getBlock())
      builder.clone(original, mapping);
    // Widen the values of the chain, and then extend the narrow terms that feed it.
    DenseSet<Value> copies(llvm::from_range, llvm::map_range(widened, [&](Value step) {
                             return mapping.lookup(step);
                           }));
    for (Value copy : copies)
      copy.setType(wide);
    OpBuilder::InsertionGuard restore(builder);
    SmallVector<Operation *> idleCasts;
    builder.getBlock()->walk([&](Operation *inner) {
      Operation *owner = isa<scf::YieldOp>(inner) ? inner->getParentOp() : inner;
      if (owner->getNumResults() != 1 || !copies.contains(owner->getResult(0)))
        return;
      builder.setInsertionPoint(inner);
      for (OpOperand &operand : inner->getOpOperands())
        if (isa<FloatType>(operand.get().getType()))
          operand.set(Expr(builder, operand.get()).cast(wide));
      if (isa<arith::ExtFOp, arith::TruncFOp>(inner))
        idleCasts.push_back(inner);
    });
    for (Operation *cast : idleCasts) {
      cast->replaceAllUsesWith(cast->getOperands());
      cast->erase();
    }
  };
  auto generic =
      linalg::GenericOp::create(builder, tensorTypesOf(outputs), op.getDpsInputs(), outputs,
                                op.getIndexingMapsArray(), op.getIteratorTypesArray(), body);
  for (StringRef mark : {marks::apart, marks::safe, marks::scalar, marks::rolled, marks::serial})
    if (op->hasAttr(mark))
      marked(generic, mark);
  for (auto [i, narrow] : llvm::enumerate(op.getDpsInits())) {
    Value result = op->getNumResults() ? generic.getResult(i) : outputs[i];
    if (outputs[i] != narrow)
      result = convertInto(builder, result, narrow);
    if (op->getNumResults())
      op->getResult(i).replaceAllUsesWith(result);
  }
  op.erase();
  return generic;
}

} // namespace mlirjit
