// Constant folding for tensors. The ops move to a program of their own, which the host runs once.
#include "transforms/weights/Weights.h"

#include "analysis/CostModel.h"
#include "support/Faults.h"
#include "support/Generics.h"
#include "support/Marks.h"
#include "support/Shaped.h"
#include "support/Walk.h"
#include "support/Weights.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The op's operands, and the values from outside that its regions use.
SetVector<Value> inputsOf(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

int64_t elementCount(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type.getNumElements() : 0;
}

bool cannotFault(Operation *op) {
  if (isa<tensor::ExtractOp>(op))
    return op->hasAttr(marks::safe);
  if (isa<tensor::ExtractSliceOp, tensor::InsertSliceOp>(op))
    return llvm::none_of(op->getOperandTypes(), llvm::IsaPred<IndexType>);
  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    double points = 1;
    for (int64_t size : generic.getStaticLoopRanges())
      points *= static_cast<double>(size);
    return generic.hasPureTensorSemantics() && points <= cost::maxFoldedPoints &&
           llvm::all_of(generic.getBody()->without_terminator(),
                        [](Operation &inner) { return cannotFault(&inner); });
  }
  if (isa<linalg::FillOp, linalg::IndexOp, tensor::EmptyOp, tensor::FromElementsOp,
          tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ConcatOp>(op))
    return op->getNumResults();
  return llvm::is_contained({"arith", "math", "complex"}, op->getName().getDialectNamespace()) &&
         isPure(op) && !op->hasAttr(marks::exact) && !mayTrapThoughPure(op);
}

bool hasFixedSize(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.hasStaticShape() && !tensor.getEncoding() : !isa<ShapedType>(type);
}

/// Whether a known tensor is better stored than computed by each call.
bool isWorthKeeping(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  Type element = getElementTypeOrSelf(tensor);
  if (elementCount(tensor) < cost::minFoldedElements || op->hasTrait<OpTrait::ConstantLike>() ||
      isa<tensor::EmptyOp, linalg::FillOp>(op) || !(element.isIntOrFloat() || element.isIndex()))
    return false;
  if (op->hasAttr(marks::packed))
    return true;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  int64_t read = 0;
  for (Value input : inputsOf(op))
    if (SplatElementsAttr splat; !isa<tensor::EmptyOp, linalg::FillOp>(input.getDefiningOp()) &&
                                 !matchPattern(input, m_Constant(&splat)))
      read += elementCount(input);
  bool computes = generic && !onlyMovesData(generic);
  return elementCount(tensor) <= std::max(read, computes ? cost::maxTabulatedElements : 0);
}

class Folder {
public:
  Folder(ModuleOp module, size_t first)
      : known(module), first(first), builder(module.getLoc(), module.getContext()) {
    folding.module = ModuleOp::create(module.getLoc());
    builder.setInsertionPointToEnd(folding.module->getBody());
    Type bytes = MemRefType::get(ShapedType::kDynamic, builder.getI8Type());
    auto function = func::FuncOp::create(builder, "fold", builder.getFunctionType(bytes, {}));
    builder.setInsertionPointToEnd(function.addEntryBlock());
    memory = function.getArgument(0);
    builder.setInsertionPoint(func::ReturnOp::create(builder));
  }

  Folding run(ModuleOp module) {
    SetVector<Value> needed;
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (known.contains(op))
        return WalkResult::skip();
      for (Value operand : op->getOperands())
        if (known.contains(operand))
          needed.insert(operand);
      return WalkResult::advance();
    });
    SmallVector<Value> kept;
    for (size_t i = 0; i < needed.size(); ++i)
      if (isWorthKeeping(needed[i]))
        kept.push_back(needed[i]);
      else
        needed.insert_range(inputsOf(needed[i].getDefiningOp()));
    for (Value tensor : kept)
      store(tensor);
    for (auto [i, tensor] : llvm::enumerate(kept)) {
      Builder here(tensor.getLoc(), tensor.getDefiningOp());
      tensor.replaceAllUsesWith(arith::ConstantOp::create(
          here, weightAttr(cast<ShapedType>(tensor.getType()), first + i)));
    }
    auto all = llvm::filter_to_vector(collect<Operation *>(module),
                                      [&](Operation *op) { return known.contains(op); });
    for (Operation *op : llvm::reverse(all))
      if (op->use_empty())
        op->erase();
    return std::move(folding);
  }

private:
  Value copyOf(Value value) {
    if (!copies.contains(value)) {
      for (Value input : inputsOf(value.getDefiningOp()))
        copyOf(input);
      builder.clone(*value.getDefiningOp(), copies);
    }
    return copies.lookup(value);
  }

  void store(Value tensor) {
    auto type = cast<RankedTensorType>(tensor.getType());
    folding.places.emplace_back(end, byteCount(type));
    Value place = marked(
        memref::ViewOp::create(builder, MemRefType::get(type.getShape(), type.getElementType()),
                               memory, Expr::index(builder, end).get(), ValueRange()),
        marks::safe);
    end = llvm::alignTo(end + byteCount(type), 64);
    bool isNew = !copies.contains(tensor);
    Value copy = copyOf(tensor);
    // The op then writes straight to its place.
    if (auto op = copy.getDefiningOp<linalg::GenericOp>(); op && isNew) {
      OpOperand *output = op.getDpsInitOperand(cast<OpResult>(copy).getResultNumber());
      Builder before(op.getLoc(), op);
      if (output->get().getDefiningOp<tensor::EmptyOp>())
        output->set(bufferization::ToTensorOp::create(before, type, place, /*restrict=*/true,
                                                      /*writable=*/true));
    }
    materialize(builder, copy, place);
  }

  KnownValues known;
  size_t first;
  Builder builder;
  Folding folding;
  Value memory;
  uint64_t end = 0;
  IRMapping copies;
};

/// Computes ahead the terms of a body that follow from known operands with these subscripts.
void splitTerms(linalg::GenericOp op, AffineMap subscripts, const KnownValues &known) {
  DenseSet<Value> terms;
  SmallVector<Value> inputs, arguments, wanted;
  for (OpOperand *input : op.getDpsInputOperands())
    if (op.getMatchingIndexingMap(input) == subscripts && known.contains(input->get()) &&
        (inputs.empty() ||
         succeeded(verifyCompatibleShape(inputs[0].getType(), input->get().getType())))) {
      inputs.push_back(input->get());
      terms.insert(arguments.emplace_back(op.getMatchingBlockArgument(input)));
    }
  SmallVector<Operation *> moved;
  for (Operation &inner : op.getBody()->without_terminator()) {
    auto isTerm = [&](Value value) { return terms.contains(value); };
    auto isGiven = [&](Value value) {
      return isTerm(value) || (value.getParentBlock() != op.getBody() && known.contains(value));
    };
    if (inner.getNumResults() == 1 && !inner.getNumRegions() && cannotFault(&inner) &&
        llvm::any_of(inner.getOperands(), isTerm) && llvm::all_of(inner.getOperands(), isGiven))
      moved.push_back(&inner), terms.insert(inner.getResult(0));
  }
  for (Operation *inner : moved)
    if (llvm::any_of(inner->getUsers(),
                     [&](Operation *user) { return !llvm::is_contained(moved, user); }))
      wanted.push_back(inner->getResult(0));
  if (wanted.empty() || !llvm::all_of(wanted, [](Value x) { return x.getType().isIntOrFloat(); }))
    return;
  Builder builder(op.getLoc(), op);
  ArrayRef<int64_t> shape = cast<ShapedType>(inputs[0].getType()).getShape();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (Value term : wanted) {
    Value output = tensor::EmptyOp::create(builder, shape, term.getType());
    auto ahead = linalg::GenericOp::create(
        builder, output.getType(), inputs, output,
        SmallVector(inputs.size() + 1, builder.getMultiDimIdentityMap(shape.size())),
        SmallVector(shape.size(), utils::IteratorType::parallel),
        [&](OpBuilder &, Location, ValueRange elements) {
          IRMapping mapping;
          mapping.map(arguments, elements);
          for (Operation *inner : moved)
            builder.clone(*inner, mapping);
          linalg::YieldOp::create(builder, mapping.lookup(term));
        });
    unsigned place = op.getNumDpsInputs();
    op.getInputsMutable().append(ahead.getResult(0));
    maps.insert(maps.begin() + place, subscripts);
    Value argument = op.getBody()->insertArgument(place, term.getType(), term.getLoc());
    term.replaceUsesWithIf(
        argument, [&](OpOperand &use) { return !llvm::is_contained(moved, use.getOwner()); });
  }
  op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  for (Operation *inner : llvm::reverse(moved))
    inner->erase();
}

} // namespace

KnownValues::KnownValues(ModuleOp module) {
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumResults() && llvm::all_of(op->getResultTypes(), hasFixedSize) &&
        !isa<linalg::IndexOp>(op) &&
        llvm::all_of(op->getOperands(), [&](Value x) { return contains(x); }) && cannotFault(op) &&
        llvm::all_of(inputsOf(op), [&](Value x) { return contains(x); }))
      known.insert(op);
    return isa<linalg::GenericOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
}

void splitKnownTerms(ModuleOp module) {
  KnownValues known(module);
  for (auto op : collect<linalg::GenericOp>(module)) {
    if (known.contains(op) || !op.hasPureTensorSemantics() || op.getNumReductionLoops())
      continue;
    SetVector<AffineMap> broadcasts;
    for (OpOperand *input : op.getDpsInputOperands())
      if (AffineMap map = op.getMatchingIndexingMap(input);
          known.contains(input->get()) && elementCount(input->get()) >= cost::minFoldedElements &&
          map.isProjectedPermutation(/*allowZeroInResults=*/true) && !map.isPermutation())
        broadcasts.insert(map);
    for (AffineMap map : broadcasts)
      splitTerms(op, map, known);
  }
}

Folding foldWeights(ModuleOp module, size_t first) {
  module.getContext()->loadDialect<bufferization::BufferizationDialect>();
  return Folder(module, first).run(module);
}

} // namespace mlirjit
