#include "transforms/import/Import.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isStillEmpty(Value buffer, Operation *position) {
  Operation *alloc = buffer.getDefiningOp();
  return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(alloc) &&
         alloc->getBlock() == position->getBlock() &&
         llvm::none_of(buffer.getUsers(), [&](Operation *user) {
           Operation *ancestor = position->getBlock()->findAncestorOpInBlock(*user);
           return ancestor && ancestor->isBeforeInBlock(position);
         });
}

/// Partly bufferized programs, such as torch-mlir's, name a buffer as a tensor and then fill it.
void sinkToFirstUse(Operation *op) {
  Operation *first = op->getBlock()->getTerminator();
  for (Operation *user : op->getUsers())
    if (Operation *ancestor = op->getBlock()->findAncestorOpInBlock(*user))
      first = ancestor->isBeforeInBlock(first) ? ancestor : first;
  op->moveBefore(first);
}

/// Bufferization must be promised that nothing else reaches the memory; a copy makes that so.
void snapshot(bufferization::ToTensorOp op) {
  auto type = dyn_cast<MemRefType>(op.getBuffer().getType());
  if (op.getRestrict() || !type)
    return;
  if (isStillEmpty(op.getBuffer(), op))
    sinkToFirstUse(op);
  Builder builder(op.getLoc(), op);
  Value copy = memref::AllocOp::create(
      builder, memref::getMixedSizes(builder, op.getLoc(), op.getBuffer()), type.getElementType());
  memref::CopyOp::create(builder, op.getBuffer(), copy);
  op.getBufferMutable().assign(copy);
  op.setRestrict(true);
  op.setWritable(true);
}

/// A generic that computes each element of `init` from its indices.
Value generate(Builder &builder, Value init, function_ref<Value(ArrayRef<Expr>)> element) {
  unsigned rank = cast<ShapedType>(init.getType()).getRank();
  SmallVector<utils::IteratorType> iterators(rank, utils::IteratorType::parallel);
  return linalg::GenericOp::create(builder, init.getType(), ValueRange(), init,
                                   builder.getMultiDimIdentityMap(rank), iterators,
                                   [&](OpBuilder &, Location, ValueRange) {
                                     SmallVector<Expr> indices;
                                     for (unsigned axis = 0; axis < rank; ++axis)
                                       indices.emplace_back(builder,
                                                            linalg::IndexOp::create(builder, axis));
                                     linalg::YieldOp::create(builder, element(indices));
                                   })
      .getResult(0);
}

template <typename Op> SmallVector<int64_t> outerOrder(Op op, unsigned rank) {
  if (op.getOuterDimsPerm().empty())
    return llvm::to_vector(llvm::seq<int64_t>(rank));
  return llvm::to_vector(op.getOuterDimsPerm());
}

// Upstream's lowerings of these two refuse dynamic tiles.
void lowerPack(linalg::PackOp op) {
  Builder builder(op.getLoc(), op);
  unsigned rank = op.getSourceRank();
  replace(op, generate(builder, op.getDest(), [&](ArrayRef<Expr> packed) -> Value {
            SmallVector<Expr> at(packed.take_front(rank));
            for (auto [position, axis] : llvm::enumerate(outerOrder(op, rank)))
              at[axis] = packed[position];
            Expr inside = Expr::boolean(builder, true);
            for (auto [tile, axis, size] :
                 llvm::enumerate(op.getInnerDimsPos(), op.getMixedTiles())) {
              at[axis] = at[axis] * Expr::index(builder, size) + packed[rank + tile];
              if (op.getPaddingValue()) {
                Expr extent = Expr::dim(builder, op.getSource(), axis);
                inside = inside & (at[axis] < extent);
                at[axis] = at[axis].min(extent - 1);
              }
            }
            Value element = tensor::ExtractOp::create(builder, op.getSource(),
                                                      SmallVector<Value>(at.begin(), at.end()));
            if (!op.getPaddingValue())
              return element;
            return inside.select({builder, element}, {builder, op.getPaddingValue()});
          }));
}

void lowerUnPack(linalg::UnPackOp op) {
  Builder builder(op.getLoc(), op);
  replace(op, generate(builder, op.getDest(), [&](ArrayRef<Expr> plain) -> Value {
            SmallVector<Expr> outer(plain);
            SmallVector<Value> at, inner;
            for (auto [axis, size] : llvm::zip(op.getInnerDimsPos(), op.getMixedTiles())) {
              outer[axis] = plain[axis] / Expr::index(builder, size);
              inner.push_back(plain[axis] % Expr::index(builder, size));
            }
            for (int64_t axis : outerOrder(op, plain.size()))
              at.push_back(outer[axis]);
            llvm::append_range(at, inner);
            return tensor::ExtractOp::create(builder, op.getSource(), at);
          }));
}

/// Upstream decomposes it on tensors only.
linalg::SoftmaxOp softmaxOnTensors(linalg::SoftmaxOp op) {
  if (op.hasPureTensorSemantics())
    return op;
  Builder builder(op.getLoc(), op);
  Type type = memref::getTensorTypeFromMemRefType(op.getInput().getType());
  Value input = bufferization::ToTensorOp::create(builder, type, op.getInput());
  auto result = linalg::SoftmaxOp::create(builder, type, input, input, op.getDimension());
  bufferization::MaterializeInDestinationOp::create(builder, Type(), result.getResult()[0],
                                                    op.getOutput(), false, /*writable=*/true);
  op.erase();
  return result;
}

} // namespace

LogicalResult prepareForBufferization(ModuleOp module) {
  for (auto written : collect<linalg::SoftmaxOp>(module)) {
    linalg::SoftmaxOp softmax = softmaxOnTensors(written);
    OpBuilder builder(softmax);
    FailureOr<SmallVector<Value>> parts = softmax.decomposeOperation(builder);
    if (failed(parts))
      return softmax.emitOpError("cannot be lowered");
    Value result = parts->front();
    replace(softmax, builder.createOrFold<tensor::CastOp>(softmax.getLoc(),
                                                          softmax->getResultTypes()[0], result));
  }
  for (auto toTensor : collect<bufferization::ToTensorOp>(module))
    snapshot(toTensor);
  module.walk([](Operation *op) {
    if (auto pack = dyn_cast<linalg::PackOp>(op); pack && op->getNumResults())
      lowerPack(pack);
    else if (auto unpack = dyn_cast<linalg::UnPackOp>(op); unpack && op->getNumResults())
      lowerUnPack(unpack);
    // We free tensors ourselves; once two have been merged, the program's frees would clash.
    else if (isa<bufferization::DeallocTensorOp>(op))
      op->erase();
  });
  return success();
}

} // namespace mlirjit
