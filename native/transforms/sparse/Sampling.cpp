#include "transforms/sparse/Sparse.h"

#include "support/Walk.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorType.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isSparseValue(Value value) { return isSparse(value.getType()); }

bool isZero(Value value) {
  if (auto fill = value.getDefiningOp<linalg::GenericOp>()) {
    auto yielded = dyn_cast<BlockArgument>(fill.getBody()->getTerminator()->getOperand(0));
    Value source = fill.getBody()->getTerminator()->getOperand(0);
    if (yielded && yielded.getOwner() == fill.getBody())
      source = fill->getOperand(yielded.getArgNumber());
    return fill->getNumResults() == 1 && fill.getIndexingMapsArray().back().isPermutation() &&
           isZero(source);
  }
  if (auto alloc = value.getDefiningOp<bufferization::AllocTensorOp>())
    return alloc.getCopy() ? isZero(alloc.getCopy()) : isSparseValue(value);
  return matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat()) ||
         (isSparseValue(value) && value.getDefiningOp<tensor::EmptyOp>());
}

/// Whether a generic gives zero wherever the block arguments in `zeros` are zero.
bool preservesZero(linalg::GenericOp op, DenseSet<Value> zeros) {
  for (Operation &inner : op.getBody()->without_terminator()) {
    auto isKnown = [&](Value operand) { return zeros.contains(operand); };
    bool isProduct = isa<arith::MulFOp, arith::MulIOp, arith::AndIOp>(inner);
    bool isLinear = isa<arith::AddFOp, arith::AddIOp, arith::SubFOp, arith::SubIOp, arith::NegFOp,
                        arith::ExtFOp, arith::TruncFOp>(inner);
    if (isProduct ? llvm::any_of(inner.getOperands(), isKnown)
                  : isLinear && llvm::all_of(inner.getOperands(), isKnown))
      zeros.insert(inner.getResult(0));
  }
  return zeros.contains(op.getBody()->getTerminator()->getOperand(0));
}

/// Whether each element of the result is a matrix entry that plain loops can compute.
bool isPointwiseComputable(linalg::GenericOp op) {
  if (op->getNumResults() != 1 || !cast<linalg::LinalgOp>(*op).hasOnlyProjectedPermutations())
    return false;
  auto result = cast<RankedTensorType>(op->getResultTypes()[0]);
  Type element = result.getElementType();
  // A sum in a narrower float needs a wider accumulator, which the general path gives it.
  return result.getRank() == 2 &&
         (element.isSignlessInteger() || element.isF32() || element.isF64()) &&
         llvm::all_of(*op.getBody(), [](Operation &inner) {
           return isMemoryEffectFree(&inner) &&
                  !isa<sparse_tensor::SparseTensorDialect>(inner.getDialect());
         });
}

/// The dense reduction that gives `value` and nothing else, if only the sampled entries need it.
linalg::GenericOp reductionBehind(Value value) {
  auto producer = value.getDefiningOp<linalg::GenericOp>();
  return producer && value.hasOneUse() && isPointwiseComputable(producer) &&
                 producer.getNumLoops() > 2 && llvm::none_of(producer->getOperands(), isSparseValue)
             ? producer
             : nullptr;
}

/// The sparse operand whose pattern the result has, or null.
OpOperand *findSampler(linalg::GenericOp op) {
  if (!isPointwiseComputable(op))
    return nullptr;
  OpOperand *output = op.getDpsInitOperand(0), *sampler = nullptr;
  bool startsAtZero = isZero(output->get());
  for (OpOperand &operand : op->getOpOperands())
    if (isSparseValue(operand.get()) && !(&operand == output && startsAtZero) &&
        std::exchange(sampler, &operand))
      return nullptr;
  bool reduces = op.getNumLoops() > 2;
  if (!sampler || op.getMatchingIndexingMap(sampler) != op.getMatchingIndexingMap(output) ||
      getElementTypeOrSelf(sampler->get()) != getElementTypeOrSelf(output->get()) ||
      sparse_tensor::getSparseTensorType(sampler->get()).getEncoding().isSlice() ||
      (reduces && sampler == output))
    return nullptr;
  // The sparsifier does as well with the rest.
  if (!reduces && llvm::none_of(op.getInputs(), reductionBehind) &&
      op->getResultTypes()[0] != sampler->get().getType())
    return nullptr;
  DenseSet<Value> zeros = {op.getMatchingBlockArgument(sampler)};
  if (startsAtZero)
    zeros.insert(op.getMatchingBlockArgument(output));
  return preservesZero(op, zeros) ? sampler : nullptr;
}

class Sampler {
public:
  Sampler(linalg::GenericOp root, OpOperand *sampler)
      : builder(root.getLoc(), root), root(root), sampler(sampler) {}

  void run() {
    SmallVector<linalg::GenericOp> inlined = {root};
    for (Value input : root.getNumLoops() == 2 ? root.getInputs() : ValueRange())
      if (linalg::GenericOp producer = reductionBehind(input))
        inlined.push_back(producer);
    for (linalg::GenericOp op : inlined)
      prepare(op);
    Value matrix = compressed(sampler->get());
    auto type = sparse_tensor::getSparseTensorType(matrix);
    Value copy = bufferization::AllocTensorOp::create(builder, type.getRankedTensorType(),
                                                      ValueRange(), matrix);
    emitLoops(copy, /*isByColumns=*/!type.isIdentity());
    Value result = sparse_tensor::LoadOp::create(builder, copy, /*hasInserts=*/false);
    Type wanted = root->getResultTypes()[0];
    if (result.getType() != wanted)
      result = sparse_tensor::ConvertOp::create(builder, wanted, result);
    root->replaceAllUsesWith(ValueRange(result));
    for (linalg::GenericOp op : inlined)
      op.erase();
  }

private:
  Value compressed(Value matrix) {
    if (isCompressedMatrix(matrix.getType()))
      return matrix;
    return sparse_tensor::ConvertOp::create(
        builder, compressedRows(cast<RankedTensorType>(matrix.getType())), matrix);
  }

  /// Notes the op's loop lengths, and transposes each matrix that it would read down the columns.
  void prepare(linalg::GenericOp op) {
    AffineMap output = op.getIndexingMapsArray().back();
    SmallVector<Value> &sizes = lengths[op];
    sizes.resize(op.getNumLoops());
    for (OpOperand *input : op.getDpsInputOperands()) {
      AffineMap map = op.getMatchingIndexingMap(input);
      auto isReduced = [&](unsigned axis) {
        return !output.isFunctionOfDim(map.getDimPosition(axis));
      };
      for (unsigned axis : llvm::make_filter_range(llvm::seq(map.getNumResults()), isReduced))
        sizes[map.getDimPosition(axis)] = Expr::dim(builder, input->get(), axis);
      if (map.getNumResults() != 2 || !isReduced(0) || isReduced(1))
        continue;
      SmallVector<OpFoldResult> shape = tensor::getMixedSizes(builder, op.getLoc(), input->get());
      Value empty = tensor::EmptyOp::create(builder, ArrayRef{shape[1], shape[0]},
                                            getElementTypeOrSelf(input->get()));
      transposed[input] =
          linalg::TransposeOp::create(builder, input->get(), empty, ArrayRef<int64_t>{1, 0})
              ->getResult(0);
    }
  }

  Value unsignedIndex(Value buffer, Value at) {
    Value stored = memref::LoadOp::create(builder, buffer, at);
    return stored.getType().isIndex()
               ? stored
               : arith::IndexCastUIOp::create(builder, builder.getIndexType(), stored);
  }

  void emitLoops(Value matrix, bool isByColumns) {
    Value positions = sparse_tensor::ToPositionsOp::create(builder, matrix, 1);
    Value coordinates = sparse_tensor::ToCoordinatesOp::create(builder, matrix, 1);
    Value values = sparse_tensor::ToValuesOp::create(builder, matrix);
    Value zero = Expr::index(builder, 0), one = Expr::index(builder, 1);
    Value count = sparse_tensor::LvlOp::create(builder, matrix, 0);
    auto outer =
        scf::ParallelOp::create(builder, ValueRange(zero), ValueRange(count), ValueRange(one));
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(outer.getBody());
    Expr major(builder, outer.getInductionVars().front());
    Value begin = unsignedIndex(positions, major), end = unsignedIndex(positions, major + 1);
    auto inner = scf::ForOp::create(builder, begin, end, one);
    builder.setInsertionPointToStart(inner.getBody());
    Value at = inner.getInductionVar();
    SmallVector<Value> indices = {major, unsignedIndex(coordinates, at)};
    if (isByColumns)
      std::swap(indices[0], indices[1]);
    entry = memref::LoadOp::create(builder, values, at);
    memref::StoreOp::create(builder, evaluate(root, indices), values, at);
  }

  Value read(linalg::GenericOp op, OpOperand &operand, ArrayRef<Value> loops) {
    Value source = operand.get();
    if (&operand == sampler || !isa<TensorType>(source.getType()))
      return &operand == sampler ? entry : source;
    if (!op.payloadUsesValueFromOperand(&operand) || isZero(source))
      return zeroOf(builder, getElementTypeOrSelf(source));
    SmallVector<Value> indices = applyPermutationMap(op.getMatchingIndexingMap(&operand), loops);
    if (auto producer = source.getDefiningOp<linalg::GenericOp>(); lengths.contains(producer))
      return evaluate(producer, indices);
    if (Value other = transposed.lookup(&operand))
      return tensor::ExtractOp::create(builder, other, ValueRange{indices[1], indices[0]});
    return tensor::ExtractOp::create(builder, source, indices);
  }

  /// One element of the op's result.
  Value evaluate(linalg::GenericOp op, ArrayRef<Value> indices) {
    OpOperand *output = op.getDpsInitOperand(0);
    SmallVector<Value> loops(op.getNumLoops()), sizes;
    for (auto [axis, index] : llvm::enumerate(indices))
      loops[op.getMatchingIndexingMap(output).getDimPosition(axis)] = index;
    SmallVector<unsigned> reduced = llvm::filter_to_vector(
        llvm::seq(op.getNumLoops()), [&](unsigned loop) { return !loops[loop]; });
    for (unsigned loop : reduced)
      sizes.push_back(lengths[op][loop]);
    Value initial = read(op, *output, loops);
    SmallVector<Value> zeros(sizes.size(), Expr::index(builder, 0)),
        ones(sizes.size(), Expr::index(builder, 1));
    auto step = [&](OpBuilder &, Location, ValueRange at, ValueRange total) -> scf::ValueVector {
      for (auto [loop, index] : llvm::zip(reduced, at))
        loops[loop] = index;
      IRMapping mapping;
      for (OpOperand &operand : op->getOpOperands())
        mapping.map(op.getMatchingBlockArgument(&operand),
                    &operand == output ? total[0] : read(op, operand, loops));
      for (Operation &inner : op.getBody()->without_terminator()) {
        if (auto index = dyn_cast<linalg::IndexOp>(inner))
          mapping.map(index.getResult(), loops[index.getDim()]);
        else
          builder.clone(inner, mapping);
      }
      return {mapping.lookupOrDefault(op.getBody()->getTerminator()->getOperand(0))};
    };
    scf::LoopNest nest =
        scf::buildLoopNest(builder, op.getLoc(), zeros, sizes, ones, initial, step);
    if (!nest.loops.empty())
      allowReordering(nest.loops.back());
    return nest.results.front();
  }

  Builder builder;
  linalg::GenericOp root;
  OpOperand *sampler;
  /// The sampler's value at the entry that is being computed.
  Value entry;
  /// For each op that is computed in the loop, the length of each of its reductions.
  DenseMap<Operation *, SmallVector<Value>> lengths;
  DenseMap<OpOperand *, Value> transposed;
};

} // namespace

void sampleAtStoredEntries(ModuleOp module) {
  // In order, so that a reduction has been passed over by the time that its consumer erases it.
  for (auto op : collect<linalg::GenericOp>(module))
    if (OpOperand *sampler = findSampler(op))
      Sampler(op, sampler).run();
}

} // namespace mlirjit
