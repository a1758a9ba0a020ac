// Values whose rank is known only at run time.
#include "transforms/import/Import.h"

#include "support/Faults.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {
namespace {

Value loopOverExtents(Builder &builder, Value shape, ValueRange initial,
                      function_ref<SmallVector<Value>(Value at, Expr extent, ValueRange)> step) {
  auto loop = scf::ForOp::create(
      builder, Expr::index(builder, 0), Expr::dim(builder, shape, 0), Expr::index(builder, 1),
      initial, [&](OpBuilder &, Location, Value at, ValueRange carried) {
        Expr extent(builder, tensor::ExtractOp::create(builder, shape, at));
        scf::YieldOp::create(builder, step(at, extent, carried));
      });
  return initial.empty() ? Value() : loop.getResult(0);
}

void requireShape(Builder &builder, Operation *op, Value tensor, Value shape) {
  auto require = [&](Expr actual, Expr wanted, StringRef what) {
    emitRequire(builder, actual == wanted, MLIRJIT_FAULT_VALUE,
                (op->getName().getStringRef() + ": " + what + " is {0}, expected {1}").str(),
                {actual.get(), wanted.get()});
  };
  require({builder, tensor::RankOp::create(builder, tensor)}, Expr::dim(builder, shape, 0),
          "the rank of an operand");
  loopOverExtents(builder, shape, {}, [&](Value at, Expr extent, ValueRange) {
    require({builder, tensor::DimOp::create(builder, tensor, at)}, extent, "a size of an operand");
    return SmallVector<Value>();
  });
}

void flattenElementwise(Operation *op, bool checks) {
  Builder builder(op->getLoc(), op);
  auto flat = [](Value tensor) {
    return RankedTensorType::get(ShapedType::kDynamic, getElementTypeOrSelf(tensor));
  };
  Value shape, flatShape;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<TensorType>(operand.get().getType()))
      continue;
    if (!shape) {
      shape = builder.createOrFold<tensor::CastOp>(
          RankedTensorType::get(ShapedType::kDynamic, builder.getIndexType()),
          shapeOf(builder, operand.get()));
      flatShape = tensor::FromElementsOp::create(builder, productOfExtents(builder, shape));
    } else if (checks) {
      requireShape(builder, op, operand.get(), shape);
    }
    operand.set(tensor::ReshapeOp::create(builder, flat(operand.get()), operand.get(), flatShape));
  }
  builder.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    Type type = result.getType();
    result.setType(flat(result));
    auto restored = tensor::ReshapeOp::create(
        builder, UnrankedTensorType::get(getElementTypeOrSelf(type)), result, shape);
    result.replaceAllUsesExcept(builder.createOrFold<tensor::CastOp>(type, restored), restored);
  }
}

} // namespace

Value shapeOf(Builder &builder, Value shaped) {
  auto type = cast<ShapedType>(shaped.getType());
  if (type.hasRank()) {
    SmallVector<Value> sizes;
    for (auto [axis, size] : llvm::enumerate(type.getShape()))
      sizes.push_back(ShapedType::isDynamic(size) ? Expr::dim(builder, shaped, axis)
                                                  : Expr::index(builder, size));
    return tensor::FromElementsOp::create(
        builder, RankedTensorType::get(type.getRank(), builder.getIndexType()), sizes);
  }
  bool isTensor = isa<TensorType>(type);
  Value rank = isTensor ? Value(tensor::RankOp::create(builder, shaped))
                        : memref::RankOp::create(builder, shaped);
  Value empty = tensor::EmptyOp::create(
      builder, RankedTensorType::get(ShapedType::kDynamic, builder.getIndexType()), rank);
  auto step = [&](OpBuilder &, Location, Value axis, ValueRange sizes) {
    Value size = isTensor ? Value(tensor::DimOp::create(builder, shaped, axis))
                          : memref::DimOp::create(builder, shaped, axis);
    scf::YieldOp::create(builder,
                         tensor::InsertOp::create(builder, size, sizes[0], axis).getResult());
  };
  return scf::ForOp::create(builder, Expr::index(builder, 0), rank, Expr::index(builder, 1), empty,
                            step)
      .getResult(0);
}

Value productOfExtents(Builder &builder, Value shape) {
  return loopOverExtents(builder, shape, Expr::index(builder, 1).get(),
                         [&](Value, Expr extent, ValueRange product) {
                           return SmallVector<Value>{Expr(builder, product[0]) * extent};
                         });
}

void flattenUnrankedElementwise(ModuleOp module, bool checks) {
  module.getContext()->loadDialect<scf::SCFDialect, tensor::TensorDialect>();
  for (Operation *op : collect<Operation *>(module))
    if (OpTrait::hasElementwiseMappableTraits(op) &&
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>) &&
        !(isa<arith::SelectOp>(op) && op->getOperand(0).getType().isInteger(1)))
      flattenElementwise(op, checks);
}

} // namespace mlirjit
