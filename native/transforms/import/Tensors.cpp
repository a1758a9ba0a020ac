#include "transforms/import/Import.h"

#include "support/Expr.h"
#include "support/Shaped.h"
#include "support/Walk.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isUnwrittenAllocation(Value buffer, Operation *position) {
  Operation *alloc = buffer.getDefiningOp();
  return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(alloc) &&
         alloc->getBlock() == position->getBlock() &&
         llvm::none_of(buffer.getUsers(), [&](Operation *user) {
           Operation *ancestor = position->getBlock()->findAncestorOpInBlock(*user);
           return ancestor && ancestor->isBeforeInBlock(position);
         });
}

bool isReadOnly(Value tensor) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  auto function = argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp()) : nullptr;
  return function && function.isPublic() && isa<TensorType>(tensor.getType());
}

/// Partly bufferized programs, such as torch-mlir's, name a buffer as a tensor and then fill it.
void sinkToFirstUse(Operation *op) {
  Operation *first = op->getBlock()->getTerminator();
  for (Operation *user : op->getUsers())
    if (Operation *ancestor = op->getBlock()->findAncestorOpInBlock(*user))
      first = ancestor->isBeforeInBlock(first) ? ancestor : first;
  op->moveBefore(first);
}

/// Bufferization requires `restrict` on a `to_tensor`. Copying the buffer makes that true.
void snapshot(bufferization::ToTensorOp op) {
  auto type = dyn_cast<MemRefType>(op.getBuffer().getType());
  if (op.getRestrict() || !type)
    return;
  if (isUnwrittenAllocation(op.getBuffer(), op))
    sinkToFirstUse(op);
  Builder builder(op.getLoc(), op);
  Value copy = memref::AllocOp::create(
      builder, memref::getMixedSizes(builder, op.getLoc(), op.getBuffer()), type.getElementType());
  memref::CopyOp::create(builder, op.getBuffer(), copy);
  op.getBufferMutable().assign(copy);
  op.setRestrict(true);
  op.setWritable(true);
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

bool isBitcast(Operation *op) {
  if (!isa<tensor::BitcastOp, UnrealizedConversionCastOp>(op) || op->getNumOperands() != 1 ||
      op->getNumResults() != 1)
    return false;
  auto from = dyn_cast<RankedTensorType>(op->getOperandTypes()[0]),
       to = dyn_cast<RankedTensorType>(op->getResultTypes()[0]);
  return from && to && from.getShape() == to.getShape() && from.getElementType().isIntOrFloat() &&
         to.getElementType().isIntOrFloat() &&
         from.getElementTypeBitWidth() == to.getElementTypeBitWidth();
}

/// Tosa's lowering leaves these between signed or unsigned tensors and signless ones.
void lowerBitcast(Operation *op) {
  Builder builder(op->getLoc(), op);
  auto type = cast<RankedTensorType>(op->getResultTypes()[0]);
  auto convert = [&](Value value, Type to) -> Value {
    if (value.getType() == to)
      return value;
    if (isa<FloatType>(value.getType()) || isa<FloatType>(to))
      return arith::BitcastOp::create(builder, to, value);
    return UnrealizedConversionCastOp::create(builder, to, value).getResult(0);
  };
  Value source = op->getOperand(0);
  replace(op, linalg::MapOp::create(
                  builder, source, emptyLike(builder, type, source),
                  [&](OpBuilder &, Location, ValueRange elements) {
                    Value bits =
                        convert(elements[0], builder.getIntegerType(type.getElementTypeBitWidth()));
                    linalg::YieldOp::create(builder, convert(bits, type.getElementType()));
                  })
                  ->getResults());
}

/// The position in the whole tensor of one element of a gather or a scatter. `at` is its position
/// in the batch of indices, followed by that in its slice, which may keep the indexed axes with
/// size one.
SmallVector<Value> indexedPosition(Builder &builder, ArrayRef<Expr> at,
                                   TypedValue<RankedTensorType> indices,
                                   ArrayRef<int64_t> indexedAxes, int64_t rank) {
  size_t batch = indices.getType().getRank() - 1;
  SmallVector<Value> lookup(at.begin(), at.begin() + batch), position;
  lookup.emplace_back();
  ArrayRef<Expr> inSlice = at.drop_front(batch);
  bool keepsAxes = int64_t(inSlice.size()) == rank;
  for (int64_t axis = 0, coordinate = 0; axis < rank; ++axis) {
    bool isIndexed = llvm::is_contained(indexedAxes, axis);
    if (isIndexed) {
      lookup.back() = Expr::index(builder, coordinate++);
      position.push_back(Expr(builder, tensor::ExtractOp::create(builder, indices, lookup))
                             .cast(builder.getIndexType()));
    } else {
      position.push_back(inSlice.front());
    }
    inSlice = inSlice.drop_front(keepsAxes || !isIndexed);
  }
  return position;
}

void lowerGather(tensor::GatherOp op) {
  Builder builder(op.getLoc(), op);
  RankedTensorType type = op.getResultType();
  int64_t batch = op.getIndicesType().getRank() - 1, rank = op.getSourceType().getRank();
  SmallVector<Value> sizes;
  for (int64_t axis = 0; axis < batch; ++axis)
    if (op.getIndicesType().isDynamicDim(axis))
      sizes.push_back(Expr::dim(builder, op.getIndices(), axis));
  for (int64_t axis = 0; axis < rank; ++axis)
    if (op.getSourceType().isDynamicDim(axis) && !llvm::is_contained(op.getGatherDims(), axis))
      sizes.push_back(Expr::dim(builder, op.getSource(), axis));
  replace(op,
          generate(builder, tensor::EmptyOp::create(builder, type, sizes),
                   [&](ArrayRef<Expr> at) -> Value {
                     return tensor::ExtractOp::create(
                         builder, op.getSource(),
                         indexedPosition(builder, at, op.getIndices(), op.getGatherDims(), rank));
                   }));
}

void lowerScatter(tensor::ScatterOp op) {
  Builder builder(op.getLoc(), op);
  int64_t loops = op.getSourceType().getRank();
  SmallVector<Value> zeros(loops, Expr::index(builder, 0)), ones(loops, Expr::index(builder, 1)),
      sizes;
  for (int64_t axis = 0; axis < loops; ++axis)
    sizes.push_back(Expr::dim(builder, op.getSource(), axis));
  auto step = [&](OpBuilder &, Location, ValueRange counters,
                  ValueRange carried) -> scf::ValueVector {
    auto at = llvm::map_to_vector(counters, [&](Value counter) { return Expr(builder, counter); });
    Value element = tensor::ExtractOp::create(builder, op.getSource(), counters);
    return {
        tensor::InsertOp::create(builder, element, carried[0],
                                 indexedPosition(builder, at, op.getIndices(), op.getScatterDims(),
                                                 op.getDestType().getRank()))};
  };
  replace(op,
          scf::buildLoopNest(builder, op.getLoc(), zeros, sizes, ones, op.getDest(), step).results);
}

/// Upstream can decompose a softmax only on tensors.
linalg::SoftmaxOp softmaxOnTensors(linalg::SoftmaxOp op) {
  if (op.hasPureTensorSemantics())
    return op;
  Builder builder(op.getLoc(), op);
  Type type = memref::getTensorTypeFromMemRefType(op.getInput().getType());
  Value input = bufferization::ToTensorOp::create(builder, type, op.getInput());
  auto result = linalg::SoftmaxOp::create(builder, type, input, input, op.getDimension());
  materialize(builder, result.getResult()[0], op.getOutput());
  op.erase();
  return result;
}

Value castElements(Builder &builder, Value tensor, Type element) {
  Value empty = emptyLike(builder, cast<RankedTensorType>(tensor.getType()).clone(element), tensor);
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    linalg::YieldOp::create(builder, Expr(builder, elements[0]).cast(element).get());
  };
  return linalg::MapOp::create(builder, tensor, empty, body)->getResult(0);
}

/// A long row's sum can overflow f16, though each result fits.
linalg::SoftmaxOp softmaxInF32(linalg::SoftmaxOp op) {
  auto narrow = dyn_cast<FloatType>(op.getInputOperandType().getElementType());
  if (!narrow || narrow.getWidth() >= 32)
    return op;
  Builder builder(op.getLoc(), op);
  Value input = castElements(builder, op.getInput(), builder.getF32Type());
  auto wide = linalg::SoftmaxOp::create(
      builder, input.getType(), input,
      emptyLike(builder, cast<RankedTensorType>(input.getType()), input), op.getDimension());
  replace(op, builder.createOrFold<tensor::CastOp>(
                  op->getResultTypes()[0], castElements(builder, wide->getResult(0), narrow)));
  return wide;
}

LogicalResult decomposeWinograd(Operation *op) {
  using namespace linalg;
  if (!isa<WinogradFilterTransformOp, WinogradInputTransformOp, WinogradOutputTransformOp>(op))
    return success();
  if (!llvm::all_of(op->getOperandTypes(),
                    [](Type type) { return cast<ShapedType>(type).hasStaticShape(); }))
    return op->emitOpError("needs static shapes");
  op->getContext()->loadDialect<affine::AffineDialect, scf::SCFDialect>();
  IRRewriter rewriter(op);
  Location location = op->getLoc();
  auto filter = dyn_cast<WinogradFilterTransformOp>(op);
  auto input = dyn_cast<WinogradInputTransformOp>(op);
  if (failed(filter  ? decomposeWinogradFilterTransformOp(rewriter, filter)
             : input ? decomposeWinogradInputTransformOp(rewriter, input)
                     : decomposeWinogradOutputTransformOp(rewriter,
                                                          cast<WinogradOutputTransformOp>(op))))
    return emitError(location, "cannot lower a Winograd transform of this size");
  return success();
}

} // namespace

LogicalResult prepareForBufferization(ModuleOp module) {
  if (module.walk([](Operation *op) { return WalkResult(decomposeWinograd(op)); }).wasInterrupted())
    return failure();
  for (auto written : collect<linalg::SoftmaxOp>(module)) {
    linalg::SoftmaxOp softmax = softmaxInF32(softmaxOnTensors(written));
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
    else if (auto gather = dyn_cast<tensor::GatherOp>(op))
      lowerGather(gather);
    else if (auto scatter = dyn_cast<tensor::ScatterOp>(op))
      lowerScatter(scatter);
    else if (isBitcast(op))
      lowerBitcast(op);
    // A `tensor.empty` is no real destination, and CSE may make two such ops share one. Nor is
    // the caller's tensor, which never changes.
    else if (auto copy = dyn_cast<bufferization::MaterializeInDestinationOp>(op);
             copy &&
             (copy.getDest().getDefiningOp<tensor::EmptyOp>() || isReadOnly(copy.getDest())))
      replace(op, Builder(op->getLoc(), op)
                      .createOrFold<tensor::CastOp>(op->getResultTypes()[0], copy.getSource()));
    // plan-memory frees tensors. The program's own frees would be double frees once CSE merges two
    // tensors.
    else if (isa<bufferization::DeallocTensorOp>(op))
      op->erase();
  });
  return success();
}

} // namespace mlirjit
