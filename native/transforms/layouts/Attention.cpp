// Runs a product, a softmax and a second product on a few queries at a time, so that the scores
// stay in the cache and their whole matrix never exists.
#include "transforms/layouts/Layouts.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "support/Generics.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {
namespace {

using Sizes = SmallVector<OpFoldResult>;

/// An op's loop for each axis of the scores. The last is for the keys, and the others are tiled.
using ScoreLoops = SmallVector<std::optional<unsigned>>;

class Attention {
public:
  explicit Attention(linalg::GenericOp first) : first(first) {}

  bool match() {
    AffineMap map = first.getIndexingMapsArray().back();
    shape = cast<ShapedType>(first.getType(0)).getShape();
    if (shape.size() < 2 || !isPlain(first) ||
        (!ShapedType::isDynamicShape(shape) &&
         ShapedType::getNumElements(shape) < cost::minTiledScores))
      return false;
    members[first] = llvm::map_to_vector(llvm::seq(map.getNumResults()), [&](unsigned axis) {
      return std::optional(map.getDimPosition(axis));
    });
    llvm::SmallPtrSet<Operation *, 8> pending;
    pending.insert_range(first->getUsers());
    for (Operation *op = first->getNextNode(); op && !pending.empty(); op = op->getNextNode()) {
      if (!pending.erase(op) && !reachesScores(op))
        continue;
      auto generic = dyn_cast<linalg::GenericOp>(op);
      if (!generic || !add(generic))
        return false;
      if (hasKeys(generic))
        pending.insert_range(op->getUsers());
    }
    // The division by each row's total may come last.
    linalg::GenericOp last = members.back().first;
    if (last->hasOneUse() && (*last->user_begin())->getBlock() == last->getBlock())
      if (auto next = dyn_cast<linalg::GenericOp>(*last->user_begin());
          next && !next.getNumReductionLoops())
        add(next);
    auto ops = llvm::make_first_range(members);
    return pending.empty() && llvm::count_if(ops, isSumOfProducts) == 2 &&
           llvm::any_of(ops, contains<math::ExpOp, math::Exp2Op>) &&
           llvm::all_of(ops, [&](linalg::GenericOp op) { return isOnlyUsedLater(op); });
  }

  void tile() {
    Builder builder(first.getLoc(), members.back().first);
    explain(first.getLoc(), "runs as attention, on a few queries at a time");
    Sizes sizes = tensor::getMixedSizes(builder, first.getLoc(), first.getOutputs()[0]);
    sizes.pop_back();
    int64_t rows = cost::attentionRows(shape.drop_back().back());
    Expr queries = Expr::index(builder, sizes.back());
    sizes.back() = getAsOpFoldResult(queries.ceilDiv(rows).get());
    SmallVector<OpResult> results;
    SmallVector<Value> outputs;
    for (linalg::GenericOp op : llvm::make_first_range(members))
      for (OpResult result : op->getResults())
        if (llvm::any_of(result.getUsers(), [&](Operation *user) { return !isMember(user); })) {
          Value init = op.getOutputs()[result.getResultNumber()];
          results.push_back(result);
          outputs.push_back(
              tensor::EmptyOp::create(builder, tensor::getMixedSizes(builder, op.getLoc(), init),
                                      getElementTypeOrSelf(init)));
        }
    auto loop = scf::ForallOp::create(builder, sizes, outputs, std::nullopt);
    builder.setInsertionPointToStart(loop.getBody());
    starts = getAsOpFoldResult(loop.getInductionVars());
    lengths.assign(starts.size(), builder.getIndexAttr(1));
    Expr start = Expr::index(builder, starts.back()) * rows;
    starts.back() = start.get();
    lengths.back() = queries.constant().value_or(rows + 1) % rows == 0
                         ? OpFoldResult(builder.getIndexAttr(rows))
                         : (queries - start).min(rows).get();
    for (linalg::GenericOp op : llvm::make_first_range(members))
      emitTile(builder, op);
    for (auto [result, output] : llvm::zip(results, loop.getRegionIterArgs())) {
      auto op = cast<linalg::GenericOp>(result.getOwner());
      builder.setInsertionPoint(loop.getTerminator());
      auto [offsets, extents] = partOf(builder, *op.getDpsInitOperand(result.getResultNumber()));
      builder.setInsertionPointToEnd(loop.getTerminator().getBody());
      marked(tensor::ParallelInsertSliceOp::create(builder, tiles.lookup(result), output, offsets,
                                                   extents, ones(builder, offsets.size())),
             marks::safe);
    }
    for (auto [result, whole] : llvm::zip(results, loop.getResults()))
      result.replaceAllUsesWith(whole);
    for (linalg::GenericOp op : llvm::reverse(llvm::make_first_range(members)))
      op->dropAllUses(), op.erase();
  }

private:
  static Sizes ones(Builder &builder, size_t count) {
    return Sizes(count, builder.getIndexAttr(1));
  }

  static bool isPlain(linalg::GenericOp op) {
    auto isNew = [](Value output) {
      return isa_and_nonnull<tensor::EmptyOp, linalg::FillOp>(output.getDefiningOp());
    };
    auto isSimple = [](AffineMap map) { return map.isProjectedPermutation(/*allowZero=*/true); };
    return op.hasPureTensorSemantics() && isMemoryEffectFree(op) &&
           llvm::all_of(op.getOutputs(), isNew) &&
           llvm::all_of(op.getIndexingMapsArray(), isSimple);
  }

  bool isMember(Operation *op) const {
    auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
    return generic && members.contains(generic);
  }
  bool isMade(Value value) const { return isMember(value.getDefiningOp()); }

  /// Whether the op takes a member's result, such as each row's maximum, and is no view of it.
  bool reachesScores(Operation *op) const {
    return isa<linalg::GenericOp>(op) &&
           llvm::any_of(op->getOperands(), [&](Value x) { return isMade(x); });
  }

  bool hasKeys(linalg::GenericOp op) const {
    std::optional<unsigned> keys = members.lookup(op).back();
    return keys && op.getIndexingMapsArray().back().isFunctionOfDim(*keys);
  }

  bool isOnlyUsedLater(linalg::GenericOp op) const {
    Operation *last = members.back().first;
    return llvm::all_of(op->getUsers(), [&](Operation *user) {
      Operation *statement = last->getBlock()->findAncestorOpInBlock(*user);
      return isMember(user) || (statement && last->isBeforeInBlock(statement));
    });
  }

  /// False unless the op keeps the tiles apart. An axis of size one needs no loop.
  bool add(linalg::GenericOp op) {
    if (!isPlain(op) || members.size() == cost::maxGroupSize)
      return false;
    ScoreLoops loops(shape.size());
    for (OpOperand *input : op.getDpsInputOperands()) {
      if (!isMade(input->get()))
        continue;
      auto producer = input->get().getDefiningOp<linalg::GenericOp>();
      AffineMap written = producer.getIndexingMapMatchingResult(cast<OpResult>(input->get()));
      for (auto [axis, theirs] : llvm::enumerate(members.lookup(producer))) {
        auto place = theirs ? written.getResultPosition(getAffineDimExpr(*theirs, op.getContext()))
                            : std::nullopt;
        if (!place || shape[axis] == 1)
          continue;
        auto own = dyn_cast<AffineDimExpr>(op.getMatchingIndexingMap(input).getResult(*place));
        if (!own || loops[axis].value_or(own.getPosition()) != own.getPosition())
          return false;
        loops[axis] = own.getPosition();
      }
    }
    for (auto [size, loop] : llvm::zip(shape.drop_back(), loops))
      for (OpOperand &output : op.getDpsInitsMutable())
        if (size != 1 && (!loop || llvm::count(loops, loop) > 1 ||
                          !op.getMatchingIndexingMap(&output).isFunctionOfDim(*loop)))
          return false;
    members[op] = loops;
    return true;
  }

  std::optional<size_t> tiledAxis(linalg::GenericOp op, unsigned loop) const {
    ScoreLoops loops = members.lookup(op);
    size_t axis = llvm::find(loops, loop) - loops.begin();
    return axis < starts.size() && shape[axis] != 1 ? std::optional(axis) : std::nullopt;
  }

  /// The offsets and the sizes of an operand's tile.
  std::pair<Sizes, Sizes> partOf(Builder &builder, OpOperand &operand) const {
    auto op = cast<linalg::GenericOp>(operand.getOwner());
    Sizes offsets, extents;
    for (auto [place, subscript] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(subscript);
      std::optional<size_t> axis = loop ? tiledAxis(op, loop.getPosition()) : std::nullopt;
      offsets.push_back(axis ? starts[*axis] : builder.getIndexAttr(0));
      extents.push_back(axis ? lengths[*axis]
                             : tensor::getMixedSize(builder, op.getLoc(), operand.get(), place));
    }
    return {offsets, extents};
  }

  Value tileOf(Builder &builder, OpOperand &operand) const {
    Value whole = operand.get();
    auto type = dyn_cast<RankedTensorType>(whole.getType());
    if (isMade(whole) || !type || !type.getRank())
      return tiles.lookupOrDefault(whole);
    auto [offsets, extents] = partOf(builder, operand);
    if (!cast<linalg::GenericOp>(operand.getOwner()).isDpsInit(&operand))
      return marked(tensor::ExtractSliceOp::create(builder, whole, offsets, extents,
                                                   ones(builder, offsets.size())),
                    marks::safe);
    Value empty = tensor::EmptyOp::create(builder, extents, type.getElementType());
    auto fill = whole.getDefiningOp<linalg::FillOp>();
    return fill ? linalg::FillOp::create(builder, fill.value(), empty).getResult(0) : empty;
  }

  void emitTile(Builder &builder, linalg::GenericOp op) {
    auto operands = llvm::map_to_vector(
        op->getOpOperands(), [&](OpOperand &operand) { return tileOf(builder, operand); });
    Operation *tile = marked(builder.clone(*op), marks::serial);
    tile->setOperands(operands);
    for (auto [result, init] :
         llvm::zip(tile->getResults(), ArrayRef(operands).take_back(op.getNumResults())))
      result.setType(init.getType());
    for (auto index : collect<linalg::IndexOp>(tile))
      if (std::optional<size_t> axis = tiledAxis(op, index.getDim())) {
        Builder after(index.getLoc(), index->getNextNode());
        auto sum = arith::AddIOp::create(after, index, Expr::index(after, starts[*axis]).get());
        index.getResult().replaceAllUsesExcept(sum, sum);
      }
    tiles.map(op->getResults(), tile->getResults());
  }

  linalg::GenericOp first;
  ArrayRef<int64_t> shape;
  llvm::MapVector<linalg::GenericOp, ScoreLoops> members;
  Sizes starts, lengths;
  IRMapping tiles;
};

} // namespace

void tileAttention(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!contains<math::ExpOp, math::Exp2Op>(function))
      continue;
    auto products = llvm::filter_to_vector(collect<linalg::GenericOp>(function), isSumOfProducts);
    // From the last, since tiling erases only ops that come later.
    for (linalg::GenericOp op : llvm::reverse(products))
      if (Attention attention(op); op.hasPureTensorSemantics() && attention.match())
        attention.tile();
  }
}

} // namespace mlirjit
