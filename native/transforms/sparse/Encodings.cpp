#include "transforms/sparse/Sparse.h"

#include "support/Explain.h"
#include "support/Walk.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorType.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The locations of the generics that the sparsifier leaves as they are.
DenseSet<Location> findRejected(ModuleOp module, const PipelineRunner &runPipeline) {
  OwningOpRef<ModuleOp> trial = module.clone();
  ScopedDiagnosticHandler ignores(module.getContext(), [](mlir::Diagnostic &) {});
  (void)runPipeline(*trial, "pre-sparsification-rewrite,sparse-reinterpret-map,"
                            "sparsification");
  DenseSet<Location> rejected;
  trial->walk([&](linalg::GenericOp op) {
    if (llvm::any_of(op->getOperandTypes(), isSparse))
      rejected.insert(op.getLoc());
  });
  return rejected;
}

/// Such an op says what becomes of an element that is not stored, which a dense tensor cannot show.
bool tellsStoredFromZero(linalg::GenericOp op) {
  return llvm::any_of(*op.getBody(), [](Operation &inner) {
    return isa<sparse_tensor::SparseTensorDialect>(inner.getDialect());
  });
}

/// Upstream splits the loops to match the blocks. It crashes if two operands disagree about that,
/// or if a level has one position.
bool hasAwkwardBlocks(linalg::GenericOp op) {
  DenseSet<std::pair<AffineMap, AffineMap>> layouts;
  bool hasBlocks = false, hasUnitLevel = false;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isSparse(operand.get().getType()))
      continue;
    sparse_tensor::SparseTensorType type = sparse_tensor::getSparseTensorType(operand.get());
    layouts.insert({type.getExpandedDimToLvl(), op.getMatchingIndexingMap(&operand)});
    hasBlocks |= !type.isPermutation();
    hasUnitLevel |= llvm::is_contained(type.getLvlShape(), 1);
  }
  return hasBlocks && (layouts.size() > 1 || hasUnitLevel);
}

} // namespace

bool isSparse(Type type) { return bool(sparse_tensor::getSparseTensorEncoding(type)); }

Value zeroOf(Builder &builder, Type element) {
  if (auto pair = dyn_cast<ComplexType>(element)) {
    Attribute part = builder.getZeroAttr(pair.getElementType());
    return complex::ConstantOp::create(builder, pair, builder.getArrayAttr({part, part}));
  }
  return arith::ConstantOp::create(builder, builder.getZeroAttr(element));
}

bool isCompressedMatrix(Type matrix) {
  sparse_tensor::SparseTensorType type(cast<RankedTensorType>(matrix));
  return type.getLvlRank() == 2 && type.isPermutation() && type.isDenseLvl(0) &&
         type.isCompressedLvl(1) && type.isUniqueLvl(1) && !type.getExplicitVal() &&
         !type.getEncoding().isSlice();
}

RankedTensorType compressedRows(RankedTensorType type) {
  using namespace sparse_tensor;
  SmallVector<LevelType> levels(type.getRank(), LevelType(LevelFormat::Compressed));
  if (levels.size() > 1)
    levels.front() = LevelType(LevelFormat::Dense);
  return type.cloneWithEncoding(SparseTensorEncodingAttr::get(type.getContext(), levels));
}

void changeEncodings(Operation *op, function_ref<RankedTensorType(RankedTensorType, bool)> change) {
  Builder builder(op->getLoc(), op);
  auto structured = dyn_cast<DestinationStyleOpInterface>(op);
  for (OpOperand &operand : op->getOpOperands()) {
    Value old = operand.get();
    if (!isSparse(old.getType()))
      continue;
    RankedTensorType type =
        change(cast<RankedTensorType>(old.getType()), structured && structured.isDpsInit(&operand));
    if (type == old.getType())
      continue;
    // The sparsifier inserts only into an output that it sees to be new.
    auto alloc = old.getDefiningOp<bufferization::AllocTensorOp>();
    if (!old.getDefiningOp<tensor::EmptyOp>() && !(alloc && !alloc.getCopy())) {
      operand.set(sparse_tensor::ConvertOp::create(builder, type, old));
      continue;
    }
    Value empty = tensor::EmptyOp::create(
        builder, type, old.getDefiningOp()->getOperands().take_front(type.getNumDynamicDims()));
    if (!isSparse(type))
      empty = linalg::FillOp::create(builder, zeroOf(builder, type.getElementType()), empty)
                  .getResult(0);
    operand.set(empty);
  }
  builder.setInsertionPointAfter(op);
  for (OpResult result : op->getResults()) {
    Type old = result.getType();
    if (isSparse(old))
      result.setType(change(cast<RankedTensorType>(old), true));
    if (result.getType() != old) {
      auto back = sparse_tensor::ConvertOp::create(builder, old, result);
      result.replaceAllUsesExcept(back, back);
    }
  }
}

LogicalResult dropSliceEncodings(ModuleOp module) {
  using namespace sparse_tensor;
  auto isSlice = [](Type type) {
    return isSparse(type) && getSparseTensorEncoding(type).isSlice();
  };
  auto hasSliceOperand = [&](Operation *op) {
    return llvm::any_of(op->getOperandTypes(), isSlice);
  };
  bool seesWhole = anyOp(module, [&](Operation *op) {
    return isa<ToPositionsOp, ToCoordinatesOp, ToValuesOp, ToSliceOffsetOp, ToSliceStrideOp>(op) &&
           hasSliceOperand(op);
  });
  if (seesWhole)
    return failure(anyOp(module, [&](Operation *op) {
      if (!isa<linalg::LinalgOp, ConvertOp>(op) || !hasSliceOperand(op))
        return false;
      op->emitOpError("cannot take a slice in a module that reads a slice's buffers, offsets or "
                      "strides; extract it with an encoding that has no slice");
      return true;
    }));
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](RankedTensorType type) -> Type {
    return isSlice(type) ? type.cloneWithEncoding(getSparseTensorEncoding(type).withoutDimSlices())
                         : type;
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  return success();
}

void simplifyRejectedEncodings(ModuleOp module, const PipelineRunner &runPipeline) {
  for (auto op : collect<linalg::GenericOp>(module))
    if (hasAwkwardBlocks(op))
      changeEncodings(op, [](RankedTensorType type, bool) { return compressedRows(type); });
  enum Remedy { Rows, DenseOutput, Dense };
  for (Remedy remedy : {Rows, DenseOutput, Dense}) {
    DenseSet<Location> rejected = findRejected(module, runPipeline);
    if (rejected.empty())
      return;
    for (auto op : collect<linalg::GenericOp>(module)) {
      if (!rejected.contains(op.getLoc()) || (remedy != Rows && tellsStoredFromZero(op)))
        continue;
      if (remedy == Dense)
        explain(op.getLoc(), "made dense: the sparsifier has no loops for this op");
      changeEncodings(op, [&](RankedTensorType type, bool isOutput) {
        return remedy == Rows                ? compressedRows(type)
               : remedy == Dense || isOutput ? type.dropEncoding()
                                             : type;
      });
    }
    densifySparseInputs(module);
  }
}

} // namespace mlirjit
