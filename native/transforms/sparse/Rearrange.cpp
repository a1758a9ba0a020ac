// Ops that move a sparse tensor's entries, as a loop that inserts each at its new coordinates.
#include "transforms/sparse/Sparse.h"

#include "support/Faults.h"
#include "support/Walk.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorType.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Changes an entry's coordinates to those in the result, and gives whether it is there at all.
using Placement = function_ref<Expr(SmallVector<Expr> &)>;

class Rearranger {
public:
  Rearranger(Operation *op, ArrayRef<OpFoldResult> sizes) : builder(op->getLoc(), op), op(op) {
    auto type = cast<RankedTensorType>(op->getResultTypes()[0]);
    SmallVector<Value> dynamic;
    for (auto [axis, size] : llvm::enumerate(sizes))
      if (type.isDynamicDim(axis))
        dynamic.push_back(Expr::index(builder, size));
    // An unordered list takes entries in any order, and is sorted when it is converted.
    // Upstream cannot sort a list of rank 1, so a vector is gathered as a matrix of one row.
    isVector = type.getEncoding() && type.getRank() == 1;
    if (isVector)
      type =
          RankedTensorType::get({1, type.getDimSize(0)}, type.getElementType(), type.getEncoding());
    if (type.getEncoding())
      type = sparse_tensor::SparseTensorType(type.dropEncoding()).getCOOType(/*ordered=*/false);
    result = tensor::EmptyOp::create(builder, type, dynamic);
    if (!type.getEncoding())
      result = linalg::FillOp::create(builder, zeroOf(builder, type.getElementType()), result)
                   .getResult(0);
  }

  void add(Value source, Placement place) {
    auto body = [&](OpBuilder &, Location, ValueRange coordinates, Value value, ValueRange soFar) {
      auto at = llvm::map_to_vector(coordinates, [&](Value each) { return Expr(builder, each); });
      Expr isKept = place(at);
      if (isVector)
        at.insert(at.begin(), Expr::index(builder, 0));
      auto insert = [&] {
        return SmallVector<Value>{tensor::InsertOp::create(
            builder, value, soFar.front(), SmallVector<Value>(at.begin(), at.end()))};
      };
      sparse_tensor::YieldOp::create(
          builder, choose(builder, isKept, insert, [&] { return SmallVector<Value>(soFar); }));
    };
    result =
        sparse_tensor::ForeachOp::create(builder, source, ValueRange(result), body).getResult(0);
  }

  void finish() {
    if (isSparse(result.getType())) {
      result = sparse_tensor::LoadOp::create(builder, result, /*hasInserts=*/true);
      Type type = isVector ? compressedRows(cast<RankedTensorType>(result.getType()))
                           : op->getResultTypes()[0];
      result = sparse_tensor::ConvertOp::create(builder, type, result);
    }
    if (std::exchange(isVector, false)) {
      auto type = cast<RankedTensorType>(op->getResultTypes()[0]);
      Value row = result;
      result = tensor::EmptyOp::create(builder, type,
                                       type.hasStaticShape()
                                           ? SmallVector<Value>()
                                           : SmallVector<Value>{Expr::dim(builder, row, 1)});
      add(row, [&](SmallVector<Expr> &at) {
        at.erase(at.begin());
        return Expr::boolean(builder, true);
      });
      result = sparse_tensor::LoadOp::create(builder, result, /*hasInserts=*/true);
    }
    replace(op, result);
  }

  Builder builder;

private:
  Operation *op;
  Value result;
  bool isVector;
};

void lowerSlice(tensor::ExtractSliceOp op) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  SmallVector<OpFoldResult> sizes = op.getMixedSizes(), kept;
  for (auto [axis, size] : llvm::enumerate(sizes))
    kept.append(!dropped[axis], size);
  Rearranger slice(op, kept);
  Builder &builder = slice.builder;
  slice.add(op.getSource(), [&](SmallVector<Expr> &at) {
    Expr isInside = Expr::boolean(builder, true);
    SmallVector<Expr> inSlice;
    for (auto [axis, offset, step] : llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides())) {
      Expr distance = at[axis] - Expr::index(builder, offset), stride = Expr::index(builder, step);
      Expr index = distance / stride;
      isInside =
          isInside & (index * stride == distance) & index.below(Expr::index(builder, sizes[axis]));
      inSlice.append(!dropped[axis], index);
    }
    at = inSlice;
    return isInside;
  });
  slice.finish();
}

SmallVector<OpFoldResult> mixedSizesOf(Builder &builder, Value tensor) {
  return tensor::getMixedSizes(builder, builder.getLoc(), tensor);
}

void lowerConcatenation(Operation *op, int64_t axis) {
  Builder before(op->getLoc(), op);
  SmallVector<Value> starts = {Expr::index(before, 0)};
  for (Value part : op->getOperands())
    starts.push_back(Expr(before, starts.back()) + Expr::dim(before, part, axis));
  SmallVector<OpFoldResult> sizes = mixedSizesOf(before, op->getOperand(0));
  sizes[axis] = starts.back();
  Rearranger whole(op, sizes);
  for (auto [part, start] : llvm::zip(op->getOperands(), starts))
    whole.add(part, [&](SmallVector<Expr> &at) {
      at[axis] = at[axis] + Expr(whole.builder, start);
      return Expr::boolean(whole.builder, true);
    });
  whole.finish();
}

void lowerPadding(tensor::PadOp op) {
  Builder before(op.getLoc(), op);
  SmallVector<OpFoldResult> sizes = mixedSizesOf(before, op.getSource()), low = op.getMixedLowPad();
  for (auto [size, first, last] : llvm::zip(sizes, low, op.getMixedHighPad()))
    size =
        (Expr::index(before, size) + Expr::index(before, first) + Expr::index(before, last)).get();
  Rearranger padded(op, sizes);
  padded.add(op.getSource(), [&](SmallVector<Expr> &at) {
    Expr isInside = Expr::boolean(padded.builder, true);
    for (auto [index, first, size] : llvm::zip(at, low, sizes)) {
      index = index + Expr::index(padded.builder, first);
      isInside = isInside & index.below(Expr::index(padded.builder, size));
    }
    return isInside;
  });
  padded.finish();
}

SmallVector<OpFoldResult> reshapedSizes(Builder &builder, Operation *op) {
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    return expand.getMixedOutputShape();
  SmallVector<OpFoldResult> sizes;
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    for (const ReassociationIndices &group : collapse.getReassociationIndices()) {
      Expr size = Expr::index(builder, 1);
      for (int64_t axis : group)
        size = size * Expr::dim(builder, collapse.getSrc(), axis);
      sizes.push_back(size.get());
    }
    return sizes;
  }
  for (int64_t axis : llvm::seq(cast<RankedTensorType>(op->getResultTypes()[0]).getRank())) {
    Value size =
        tensor::ExtractOp::create(builder, op->getOperand(1), Expr::index(builder, axis).get());
    sizes.push_back(Expr(builder, size).cast(builder.getIndexType()).get());
  }
  return sizes;
}

void lowerReshape(Operation *op) {
  Builder before(op->getLoc(), op);
  SmallVector<OpFoldResult> from = mixedSizesOf(before, op->getOperand(0)),
                            to = reshapedSizes(before, op);
  Rearranger reshaped(op, to);
  Builder &builder = reshaped.builder;
  reshaped.add(op->getOperand(0), [&](SmallVector<Expr> &at) {
    Expr flat = Expr::index(builder, 0);
    for (auto [index, size] : llvm::zip(at, from))
      flat = flat * Expr::index(builder, size) + index;
    at.assign(to.size(), flat);
    for (size_t axis = to.size(); axis-- > 1;) {
      Expr size = Expr::index(builder, to[axis]);
      at[axis - 1] = at[axis].quotient(size);
      at[axis] = at[axis] - at[axis - 1] * size;
    }
    return Expr::boolean(builder, true);
  });
  reshaped.finish();
}

/// A search of every entry.
void lowerExtract(tensor::ExtractOp op) {
  Builder builder(op.getLoc(), op);
  for (auto [axis, index] : llvm::enumerate(op.getIndices())) {
    Expr size = Expr::dim(builder, op.getTensor(), axis);
    emitRequire(builder, Expr(builder, index).below(size), MLIRJIT_FAULT_INDEX,
                "tensor.extract: index {0} is out of bounds for size {1}", {index, size});
  }
  auto body = [&](OpBuilder &, Location, ValueRange at, Value value, ValueRange found) {
    Expr isWanted = Expr::boolean(builder, true);
    for (auto [coordinate, index] : llvm::zip(at, op.getIndices()))
      isWanted = isWanted & (Expr(builder, coordinate) == Expr(builder, index));
    sparse_tensor::YieldOp::create(builder,
                                   isWanted.select({builder, value}, {builder, found[0]}).get());
  };
  Value zero = zeroOf(builder, op.getType());
  replace(op, sparse_tensor::ForeachOp::create(builder, op.getTensor(), ValueRange(zero), body)
                  .getResults());
}

bool padsWithZero(tensor::PadOp op) {
  Value value = op.getConstantPaddingValue();
  return value && (matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat()));
}

} // namespace

/// The guard in `upstream/SparseCasts.cpp` takes each integer that the sparsifier converts for a
/// position or a coordinate, so a conversion of integer elements becomes an op of its own.
static void separateElementCast(sparse_tensor::ConvertOp op) {
  auto from = cast<RankedTensorType>(op.getSource().getType());
  Type element = op.getType().getElementType();
  if (from.getElementType() == element || !from.getElementType().isSignlessIntOrIndex() ||
      !element.isSignlessIntOrIndex())
    return;
  Builder builder(op.getLoc(), op);
  Value empty =
      tensor::EmptyOp::create(builder, tensor::getMixedSizes(builder, op.getLoc(), op.getSource()),
                              element, from.getEncoding());
  SmallVector maps(2, builder.getMultiDimIdentityMap(from.getRank()));
  SmallVector loops(from.getRank(), utils::IteratorType::parallel);
  auto converted = linalg::GenericOp::create(
      builder, empty.getType(), op.getSource(), empty, maps, loops,
      [&](OpBuilder &inner, Location location, ValueRange values) {
        Value own = element.isIndex() || values[0].getType().isIndex()
                        ? arith::IndexCastOp::create(inner, location, element, values[0])
                        : convertScalarToDtype(inner, location, values[0], element, false);
        linalg::YieldOp::create(inner, location, own);
      });
  op.getSourceMutable().set(converted.getResult(0));
}

void lowerSparseRearrangements(ModuleOp module) {
  for (auto convert : collect<sparse_tensor::ConvertOp>(module))
    separateElementCast(convert);
  for (auto extract : collect<tensor::ExtractOp>(module))
    if (isSparse(extract.getTensor().getType()))
      lowerExtract(extract);
  for (Operation *op : collect<Operation *>(module)) {
    if (!isa<tensor::ExtractSliceOp, tensor::ConcatOp, tensor::PadOp, tensor::ReshapeOp,
             tensor::ExpandShapeOp, tensor::CollapseShapeOp, tensor::InsertSliceOp,
             sparse_tensor::ConcatenateOp>(op) ||
        (llvm::none_of(op->getOperandTypes(), isSparse) && !isSparse(op->getResultTypes()[0])))
      continue;
    auto type = dyn_cast<RankedTensorType>(op->getResultTypes()[0]);
    // Upstream makes a view for a result with a slice encoding.
    if (type && type.getEncoding() && sparse_tensor::getSparseTensorEncoding(type).isSlice())
      continue;
    auto pad = dyn_cast<tensor::PadOp>(op);
    if (auto own = dyn_cast<sparse_tensor::ConcatenateOp>(op))
      lowerConcatenation(op, own.getDimension());
    else if (auto concat = dyn_cast<tensor::ConcatOp>(op))
      lowerConcatenation(op, concat.getDim());
    else if (!type || !type.getRank() || !isSparse(op->getOperandTypes()[0]) ||
             isa<tensor::InsertSliceOp>(op) || (pad && !padsWithZero(pad)))
      changeEncodings(op, [](RankedTensorType sparse, bool) { return sparse.dropEncoding(); });
    else if (pad)
      lowerPadding(pad);
    else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
      lowerSlice(slice);
    else
      lowerReshape(op);
  }
}

} // namespace mlirjit
