// Vector ops for which upstream has no lowering, or a wrong one.
#include "transforms/import/Import.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace mlirjit {
namespace {

template <typename Op> bool spansRows(Op op) {
  return op.getVectorType().getRank() > 1 &&
         op.getVectorType().getRank() <= op.getMemRefType().getRank() &&
         !isa<VectorType>(op.getMemRefType().getElementType());
}

void loadByRows(vector::LoadOp load) {
  Builder builder(load.getLoc(), load);
  SmallVector<bool> inBounds(load.getVectorType().getRank(), true);
  replace(load, vector::TransferReadOp::create(builder, load.getVectorType(), load.getBase(),
                                               load.getIndices(), std::nullopt, ArrayRef(inBounds))
                    .getResult());
}

void storeByRows(vector::StoreOp store) {
  Builder builder(store.getLoc(), store);
  SmallVector<bool> inBounds(store.getVectorType().getRank(), true);
  vector::TransferWriteOp::create(builder, store.getValueToStore(), store.getBase(),
                                  store.getIndices(), ArrayRef(inBounds));
  store.erase();
}

/// LLVM holds the leading axes of a vector in an aggregate, which only constants can index.
bool indexesRowsDynamically(VectorType type, ArrayRef<int64_t> position) {
  return type.getRank() > 1 &&
         llvm::is_contained(position.take_front(type.getRank() - 1), ShapedType::kDynamic);
}

/// Stores `vector` to the stack. Returns the buffer, and the indices of `position` in it.
std::pair<Value, SmallVector<Value>> spill(Builder &builder, TypedValue<VectorType> vector,
                                           ArrayRef<OpFoldResult> position) {
  VectorType type = vector.getType();
  Value memory =
      memref::AllocaOp::create(builder, MemRefType::get(type.getShape(), type.getElementType()));
  SmallVector<Value> indices(type.getRank(), Expr::index(builder, 0));
  storeByRows(vector::StoreOp::create(builder, vector, memory, indices));
  for (auto [index, at] : llvm::zip(indices, position))
    index = Expr::index(builder, at);
  return {memory, indices};
}

Value read(Builder &builder, Type type, Value memory, ValueRange indices) {
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return memref::LoadOp::create(builder, memory, indices);
  SmallVector<bool> inBounds(vector.getRank(), true);
  return vector::TransferReadOp::create(builder, vector, memory, indices, std::nullopt,
                                        ArrayRef(inBounds));
}

void extractThroughMemory(vector::ExtractOp op) {
  Builder builder(op.getLoc(), op);
  auto [memory, indices] = spill(builder, op.getSource(), op.getMixedPosition());
  replace(op, read(builder, op.getType(), memory, indices));
}

void insertThroughMemory(vector::InsertOp op) {
  Builder builder(op.getLoc(), op);
  auto [memory, indices] = spill(builder, op.getDest(), op.getMixedPosition());
  if (isa<VectorType>(op.getValueToStoreType()))
    storeByRows(vector::StoreOp::create(builder, op.getValueToStore(), memory, indices));
  else
    memref::StoreOp::create(builder, op.getValueToStore(), memory, indices);
  SmallVector<Value> zeros(indices.size(), Expr::index(builder, 0));
  replace(op, read(builder, op.getType(), memory, zeros));
}

/// LLVM misfolds a constant bitcast if neither lane width divides the other.
bool straddlesLanes(vector::BitCastOp op) {
  Type from = op.getSourceVectorType().getElementType(), to = op.getType().getElementType();
  return from.isInteger() && to.isInteger() &&
         from.getIntOrFloatBitWidth() % to.getIntOrFloatBitWidth() &&
         to.getIntOrFloatBitWidth() % from.getIntOrFloatBitWidth();
}

void castByShifts(vector::BitCastOp op) {
  Builder builder(op.getLoc(), op);
  VectorType from = op.getSourceVectorType(), to = op.getType();
  Type whole = builder.getIntegerType(from.getNumElements() * from.getElementTypeBitWidth());
  auto shift = [&](VectorType type, int64_t lane) -> Value {
    return arith::ConstantIntOp::create(builder, whole, lane * type.getElementTypeBitWidth());
  };
  Value bits = shift(from, 0);
  for (Value lane : vector::ToElementsOp::create(builder, op.getSource()).getResults())
    bits = arith::OrIOp::create(
        builder, bits,
        arith::ShLIOp::create(builder, arith::ExtUIOp::create(builder, whole, lane),
                              shift(from, cast<OpResult>(lane).getResultNumber())));
  SmallVector<Value> lanes;
  for (int64_t lane = 0; lane < to.getNumElements(); ++lane)
    lanes.push_back(arith::TruncIOp::create(
        builder, to.getElementType(), arith::ShRUIOp::create(builder, bits, shift(to, lane))));
  replace(op, vector::FromElementsOp::create(builder, to, lanes).getResult());
}

/// Upstream would drop the accumulator.
void combineLaneByLane(vector::MultiDimReductionOp op) {
  Builder builder(op.getLoc(), op);
  replace(op, vector::makeArithReduction(builder, op.getLoc(), op.getKind(), op.getSource(),
                                         op.getAcc()));
}

/// Upstream starts at +0, which a sum of negative zeros is not.
void startSumAtNegativeZero(vector::ReductionOp op) {
  if (op.getKind() != vector::CombiningKind::ADD || op.getAcc() || op.isMasked() ||
      !isa<FloatType>(op.getType()))
    return;
  Builder builder(op.getLoc(), op);
  op.getAccMutable().assign(
      arith::ConstantOp::create(builder, builder.getFloatAttr(op.getType(), -0.0)));
}

/// In memory, each row of a vector is padded to a power of two; a memref's rows are not.
LogicalResult checkRowsFit(vector::TypeCastOp op) {
  auto vector = dyn_cast<VectorType>(op.getType().getElementType());
  Type element = op.getMemRefType().getElementType();
  if (!vector || isa<VectorType>(element) || vector.getRank() == 0 ||
      ((element.isIndex() || element.getIntOrFloatBitWidth() % 8 == 0) &&
       (vector.getRank() == 1 || llvm::isPowerOf2_64(vector.getShape().back()))))
    return success();
  return op.emitOpError() << "cannot be lowered: " << vector
                          << " is laid out otherwise than the memref; use vector.transfer_read and "
                             "vector.transfer_write";
}

} // namespace

LogicalResult rewriteVectorOps(ModuleOp module, bool matchUpstream) {
  for (auto cast : collect<vector::TypeCastOp>(module))
    if (!matchUpstream && failed(checkRowsFit(cast)))
      return failure();
  if (!matchUpstream)
    module.walk(startSumAtNegativeZero);
  module.walk([](Operation *op) {
    if (auto load = dyn_cast<vector::LoadOp>(op); load && spansRows(load))
      loadByRows(load);
    else if (auto store = dyn_cast<vector::StoreOp>(op); store && spansRows(store))
      storeByRows(store);
    else if (auto extract = dyn_cast<vector::ExtractOp>(op);
             extract &&
             indexesRowsDynamically(extract.getSourceVectorType(), extract.getStaticPosition()))
      extractThroughMemory(extract);
    else if (auto insert = dyn_cast<vector::InsertOp>(op);
             insert &&
             indexesRowsDynamically(insert.getDestVectorType(), insert.getStaticPosition()))
      insertThroughMemory(insert);
    else if (auto cast = dyn_cast<vector::BitCastOp>(op); cast && straddlesLanes(cast))
      castByShifts(cast);
    else if (auto reduction = dyn_cast<vector::MultiDimReductionOp>(op);
             reduction && reduction.getReductionDims().empty() && !reduction.isMasked())
      combineLaneByLane(reduction);
  });
  return success();
}

void lowerVectorScans(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  vector::populateVectorScanLoweringPatterns(patterns);
  (void)applyOpPatternsGreedily(llvm::to_vector_of<Operation *>(collect<vector::ScanOp>(module)),
                                std::move(patterns));
}

} // namespace mlirjit
