// The sparsifier visits only stored elements. These passes rewrite the ops for which that would
// give a wrong result.
#include "transforms/sparse/Sparse.h"

#include "support/Accumulators.h"
#include "support/Walk.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlirjit {
namespace {

using sparse_tensor::getSparseTensorEncoding;

bool isPermutedSparse(Type type) {
  auto encoding = getSparseTensorEncoding(type);
  return encoding && !encoding.isIdentity();
}

bool holdsForEqual(Operation *op) {
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return arith::applyCmpPredicate(compare.getPredicate(), APInt(1, 0), APInt(1, 0));
  auto compare = dyn_cast<arith::CmpFOp>(op);
  return compare && arith::applyCmpPredicate(compare.getPredicate(), APFloat(0.0), APFloat(0.0));
}

/// Whether the body only adds to its output, so that a term of zero may be skipped.
bool onlyAddsTo(Value output) {
  while (output.hasOneUse()) {
    OpOperand &use = *output.use_begin();
    Operation *user = use.getOwner();
    if (isa<linalg::YieldOp>(user))
      return true;
    if (!isa<arith::AddFOp, arith::AddIOp, arith::OrIOp, arith::XOrIOp, complex::AddOp>(user) &&
        !(isa<arith::SubFOp, arith::SubIOp, complex::SubOp>(user) && use.getOperandNumber() == 0))
      return false;
    output = user->getResult(0);
  }
  return output.use_empty();
}

bool needsEveryElement(linalg::GenericOp op) {
  Block &body = *op.getBody();
  if (op.hasIndexSemantics() && llvm::any_of(op->getOperandTypes(), isPermutedSparse))
    return true;
  // The dialect's own ops say what becomes of an element that is not stored.
  if (llvm::any_of(body, [](Operation &inner) {
        return isa<sparse_tensor::SparseTensorDialect>(inner.getDialect());
      }))
    return false;
  if (llvm::any_of(llvm::make_pointer_range(body), holdsForEqual))
    return true;
  auto type = cast<RankedTensorType>(op->getResultTypes()[0]);
  if (type.getEncoding())
    return false;
  Value output = body.getArguments().back();
  // Upstream counts the zeros itself in a maximum or a product of a whole tensor.
  bool reducesWhole = type.getRank() == 0 && op.getNumDpsInputs() == 1 &&
                      body.getOperations().size() == 2 && output.hasOneUse();
  return !body.getOps<arith::SelectOp>().empty() || !(reducesWhole || onlyAddsTo(output));
}

} // namespace

void densifySparseInputs(ModuleOp module) {
  module.walk([](linalg::GenericOp op) {
    if (op->getNumResults() != 1 || !needsEveryElement(op))
      return;
    Builder builder(op.getLoc(), op);
    for (OpOperand *input : op.getDpsInputOperands())
      if (Type type = input->get().getType(); getSparseTensorEncoding(type))
        input->set(sparse_tensor::ConvertOp::create(
            builder, cast<RankedTensorType>(type).dropEncoding(), input->get()));
  });
}

void widenSparseSums(ModuleOp module) {
  for (auto op : collect<linalg::GenericOp>(module)) {
    if (op->getNumResults() != 1 || isSparse(op->getResultTypes()[0]) ||
        llvm::none_of(op->getOperandTypes(), isSparse) || !isSum(op, 0))
      continue;
    // A matrix result has many short sums, so f32 is accurate enough, and f64 would take too much
    // memory.
    Builder builder(op.getLoc(), op);
    bool isMatrix = cast<ShapedType>(op->getResultTypes()[0]).getRank() > 1;
    if (FloatType wide = isMatrix ? builder.getF32Type() : builder.getF64Type();
        accumulatesNarrowly(op, wide))
      widenAccumulators(op, wide);
  }
}

void zeroInitDenseResults(ModuleOp module) {
  for (auto convert : collect<sparse_tensor::ConvertOp>(module)) {
    auto producer = convert.getSource().getDefiningOp<linalg::GenericOp>();
    auto type = cast<RankedTensorType>(convert.getType());
    if (!producer || type.getEncoding() || producer.getNumDpsInits() != 1 ||
        !producer->hasOneUse() ||
        type != cast<RankedTensorType>(convert.getSource().getType()).dropEncoding())
      continue;
    OpOperand *output = producer.getDpsInitOperand(0);
    Operation *start = output->get().getDefiningOp();
    auto alloc = dyn_cast_or_null<bufferization::AllocTensorOp>(start);
    if (!isa_and_nonnull<tensor::EmptyOp>(start) && !(alloc && !alloc.getCopy()))
      continue;
    Builder builder(producer.getLoc(), producer);
    Value empty = tensor::EmptyOp::create(
        builder, type, start->getOperands().take_front(type.getNumDynamicDims()));
    Value zero = zeroOf(builder, type.getElementType());
    output->set(linalg::FillOp::create(builder, zero, empty).getResult(0));
    producer.getResult(0).setType(type);
    replace(convert, producer.getResult(0));
    if (start->use_empty())
      start->erase();
  }
}

} // namespace mlirjit
