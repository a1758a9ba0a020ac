// Moves the channels of convolutions to the last axis, where they fill vectors however small the
// image is. The ops that follow keep that layout for as long as they can.
#include "transforms/layouts/Layouts.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "support/Generics.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlirjit {
namespace {

using Order = SmallVector<int64_t>;

/// The position of the filter, if the op is a convolution that mixes channels.
std::optional<unsigned> findFilter(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics() || !isSumOfProducts(op))
    return std::nullopt;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  auto slides = [](AffineExpr subscript) { return subscript.getKind() == AffineExprKind::Add; };
  for (unsigned filter : {1, 0})
    if (maps[filter].isProjectedPermutation() && maps[2].isProjectedPermutation() &&
        llvm::any_of(maps[1 - filter].getResults(), slides))
      for (unsigned axis = 0; axis < maps[2].getNumResults(); ++axis)
        if (unsigned loop = maps[2].getDimPosition(axis);
            !maps[1 - filter].isFunctionOfDim(loop) && sizes[loop] >= cost::minPanelColumns)
          return filter;
  return std::nullopt;
}

AffineMap permuted(AffineMap map, const Order &order) {
  return AffineMap::get(map.getNumDims(), 0, applyPermutation(map.getResults(), order),
                        map.getContext());
}

class Propagator {
public:
  void run(func::FuncOp function) {
    auto convolutions = llvm::filter_to_vector(collect<linalg::GenericOp>(function), findFilter);
    // A lone convolution would not repay the transposition of its result.
    if (convolutions.empty() ||
        (convolutions.size() == 1 &&
         !matchPattern(convolutions[0]->getOperand(*findFilter(convolutions[0])), m_Constant())))
      return;
    for (Operation *op : collect<Operation *>(function)) {
      Builder builder(op->getLoc(), op);
      llvm::TypeSwitch<Operation *>(op)
          .Case<linalg::GenericOp, tensor::InsertSliceOp, tensor::ExtractSliceOp, tensor::PadOp,
                tensor::ConcatOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
              [&](auto known) { visit(builder, known); });
    }
    for (Value view : llvm::reverse(llvm::make_first_range(moved)))
      if (view.use_empty())
        view.getDefiningOp()->erase();
  }

private:
  /// Axis i of `stored` is `order[i]` of the tensor that the program means.
  struct Moved {
    Value stored;
    Order order;
  };

  /// Gives those who use `meant` a transposed copy of `stored`. Most will see through that.
  void standFor(Builder &builder, Value meant, Value stored, const Order &order) {
    builder.setInsertionPointAfterValue(stored);
    auto uses = llvm::to_vector(llvm::make_pointer_range(meant.getUses()));
    Value view = permuteAxes(builder, stored, invertPermutationVector(order));
    if (view != stored)
      moved[view] = {stored, order};
    for (OpOperand *use : uses)
      use->set(view);
  }

  void replaceWith(Builder &builder, Operation *op, Value stored, const Order &order) {
    Type expected = op->getResult(0).getType();
    SmallVector<int64_t> shape = applyPermutation(cast<ShapedType>(expected).getShape(), order);
    stored = builder.createOrFold<tensor::CastOp>(cast<ShapedType>(expected).clone(shape), stored);
    standFor(builder, op->getResult(0), stored, order);
    op->erase();
  }

  std::optional<Moved> find(Value tensor) const {
    const auto *found = moved.find(tensor);
    return found == moved.end() ? std::nullopt : std::optional(found->second);
  }

  Value storedAs(Builder &builder, Value tensor, const Order &order) {
    if (std::optional<Moved> known = find(tensor); known && known->order == order)
      return known->stored;
    if (auto empty = tensor.getDefiningOp<tensor::EmptyOp>())
      return tensor::EmptyOp::create(builder, applyPermutation(empty.getMixedSizes(), order),
                                     getElementTypeOrSelf(tensor));
    if (auto fill = tensor.getDefiningOp<linalg::FillOp>())
      return linalg::FillOp::create(builder, fill.value(), storedAs(builder, fill.output(), order))
          .getResult(0);
    return permuteAxes(builder, tensor, order);
  }

  /// The loops that should be the last axes of the op's outputs.
  SmallVector<unsigned> channelLoops(linalg::GenericOp op, OpOperand *followed) {
    AffineMap output = op.getIndexingMapsArray().back();
    SmallVector<unsigned> loops;
    if (std::optional<unsigned> filter = findFilter(op)) {
      for (unsigned axis = 0; axis < output.getNumResults(); ++axis)
        if (op.getIndexingMapsArray()[*filter].isFunctionOfDim(output.getDimPosition(axis)))
          loops.push_back(output.getDimPosition(axis));
    } else if (followed) {
      for (AffineExpr subscript : op.getMatchingIndexingMap(followed).getResults())
        for (unsigned axis = 0; axis < output.getNumResults(); ++axis)
          if (unsigned loop = output.getDimPosition(axis);
              subscript.isFunctionOfDim(loop) && !llvm::is_contained(loops, loop))
            loops.push_back(loop);
    }
    return loops;
  }

  void visit(Builder &builder, linalg::GenericOp op) {
    if (!op.hasPureTensorSemantics())
      return;
    OpOperand *followed = nullptr;
    AffineMap output = op.getIndexingMapsArray().back();
    for (OpOperand *input : op.getDpsInputOperands())
      if (std::optional<Moved> known = find(input->get())) {
        AffineMap map = permuted(op.getMatchingIndexingMap(input), known->order);
        replaceOperand(*input, known->stored, map);
        // An op that sums over the channels has no need to follow. Of two inputs, the one that is
        // not broadcast decides.
        auto last = dyn_cast<AffineDimExpr>(map.getResults().back());
        if (last && output.isFunctionOfDim(last.getPosition()) &&
            (!followed || llvm::none_of(map.getResults(), llvm::IsaPred<AffineConstantExpr>)))
          followed = input;
      }
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    if (!output.isProjectedPermutation() ||
        !llvm::all_equal(llvm::drop_begin(maps, op.getNumDpsInputs())))
      return;
    SmallVector<unsigned> last = channelLoops(op, followed);
    Order order = llvm::to_vector(llvm::seq<int64_t>(output.getNumResults()));
    auto rankOf = [&](int64_t axis) {
      const unsigned *found = llvm::find(last, output.getDimPosition(axis));
      return found == last.end() ? -1 : found - last.begin();
    };
    llvm::stable_sort(order, [&](int64_t a, int64_t b) { return rankOf(a) < rankOf(b); });
    if (last.empty())
      return;
    if (!isIdentityPermutation(order)) {
      explain(op.getLoc(), "has its channels last in memory");
      for (OpOperand &init : op.getDpsInitsMutable())
        replaceOperand(init, storedAs(builder, init.get(), order), permuted(output, order));
      for (Value result : op->getResults())
        standFor(builder, result, result, order);
    }
    orderLoops(op);
  }

  /// The parallel loops go in the order of the output's axes, and the others in that of the largest
  /// input's.
  static void orderLoops(linalg::GenericOp op) {
    SetVector<unsigned> loops;
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    for (AffineMap map : {maps.back(), maps[findFilter(op) == 0u]})
      for (AffineExpr subscript : map.getResults())
        for (unsigned loop = 0; loop < op.getNumLoops(); ++loop)
          if (subscript.isFunctionOfDim(loop))
            loops.insert(loop);
    loops.insert_range(llvm::seq(op.getNumLoops()));
    SmallVector<unsigned> order(loops.begin(), loops.end());
    // Any other reduction may depend on the order of its terms.
    if (!isSumOfProducts(op))
      llvm::sort(llvm::drop_begin(order, maps.back().getNumResults()));
    if (!isMemoryEffectFree(op))
      return;
    for (auto index : collect<linalg::IndexOp>(op))
      index.setDim(llvm::find(order, index.getDim()) - order.begin());
    AffineMap back = inversePermutation(AffineMap::getPermutationMap(order, op.getContext()));
    OpBuilder builder(op);
    op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(
        llvm::map_to_vector(maps, [&](AffineMap map) { return map.compose(back); })));
    op.setIteratorTypesAttr(builder.getArrayAttr(
        llvm::map_to_vector(order, [&](unsigned loop) { return op.getIteratorTypes()[loop]; })));
  }

  void visit(Builder &builder, tensor::InsertSliceOp op) {
    std::optional<Moved> known = find(op.getDest()) ? find(op.getDest()) : find(op.getSource());
    if (!known || op.getSourceType().getRank() != op.getType().getRank() ||
        !(find(op.getDest()) ||
          isa_and_nonnull<tensor::EmptyOp, linalg::FillOp>(op.getDest().getDefiningOp())))
      return;
    const Order &order = known->order;
    Value part = storedAs(builder, op.getSource(), order);
    replaceWith(builder, op,
                tensor::InsertSliceOp::create(builder, part, storedAs(builder, op.getDest(), order),
                                              applyPermutation(op.getMixedOffsets(), order),
                                              applyPermutation(op.getMixedSizes(), order),
                                              applyPermutation(op.getMixedStrides(), order)),
                order);
  }

  void visit(Builder &builder, tensor::ExtractSliceOp op) {
    std::optional<Moved> known = find(op.getSource());
    if (!known || op.getSourceType().getRank() != op.getType().getRank())
      return;
    const Order &order = known->order;
    replaceWith(builder, op,
                tensor::ExtractSliceOp::create(builder, known->stored,
                                               applyPermutation(op.getMixedOffsets(), order),
                                               applyPermutation(op.getMixedSizes(), order),
                                               applyPermutation(op.getMixedStrides(), order)),
                order);
  }

  void visit(Builder &builder, tensor::PadOp op) {
    std::optional<Moved> known = find(op.getSource());
    Value element = op.getConstantPaddingValue();
    if (!known || !element || element.getParentBlock() == op.getBody())
      return;
    const Order &order = known->order;
    replaceWith(builder, op,
                tensor::PadOp::create(builder, Type(), known->stored,
                                      applyPermutation(op.getMixedLowPad(), order),
                                      applyPermutation(op.getMixedHighPad(), order), element),
                order);
  }

  void visit(Builder &builder, tensor::ConcatOp op) {
    auto first = llvm::find_if(op.getInputs(), [&](Value part) { return bool(find(part)); });
    if (first == op.getInputs().end())
      return;
    Order order = find(*first)->order;
    auto parts = llvm::map_to_vector(op.getInputs(),
                                     [&](Value part) { return storedAs(builder, part, order); });
    replaceWith(
        builder, op,
        tensor::ConcatOp::create(builder, invertPermutationVector(order)[op.getDim()], parts),
        order);
  }

  void visit(Builder &builder, tensor::CollapseShapeOp op) {
    std::optional<Moved> known = find(op.getSrc());
    SmallVector<ReassociationIndices> groups = op.getReassociationIndices(), stored;
    if (!known || groups.empty())
      return;
    Order order;
    for (ArrayRef<int64_t> rest = known->order; !rest.empty();) {
      auto *group = llvm::find_if(
          groups, [&](ArrayRef<int64_t> axes) { return axes == rest.take_front(axes.size()); });
      if (group == groups.end())
        return;
      int64_t start = known->order.size() - rest.size();
      stored.push_back(llvm::to_vector<2>(llvm::seq<int64_t>(start, start + group->size())));
      order.push_back(group - groups.begin());
      rest = rest.drop_front(group->size());
    }
    replaceWith(builder, op, tensor::CollapseShapeOp::create(builder, known->stored, stored),
                order);
  }

  void visit(Builder &builder, tensor::ExpandShapeOp op) {
    std::optional<Moved> known = find(op.getSrc());
    if (!known)
      return;
    SmallVector<ReassociationIndices> stored;
    Order order;
    for (int64_t axis : known->order) {
      ReassociationIndices group = op.getReassociationIndices()[axis];
      stored.push_back(
          llvm::to_vector<2>(llvm::seq<int64_t>(order.size(), order.size() + group.size())));
      order.append(group);
    }
    Type type = op.getType().clone(applyPermutation(op.getType().getShape(), order));
    replaceWith(builder, op,
                tensor::ExpandShapeOp::create(builder, type, known->stored, stored,
                                              applyPermutation(op.getMixedOutputShape(), order)),
                order);
  }

  llvm::MapVector<Value, Moved> moved;
};

} // namespace

void transposeFilters(ModuleOp module) {
  for (auto op : collect<linalg::GenericOp>(module)) {
    if (!op.hasPureTensorSemantics() || !isSumOfProducts(op))
      continue;
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    if (maps[0].isProjectedPermutation(/*allowZeroInResults=*/true) || !maps[0].getNumResults() ||
        !maps[2].getNumResults() || maps[0].getResults().back() != maps[2].getResults().back())
      continue;
    std::optional<unsigned> axis = maps[1].getResultPosition(maps[2].getResults().back());
    if (!axis || !maps[1].isProjectedPermutation(/*allowZeroInResults=*/true))
      continue;
    auto order = llvm::to_vector(llvm::seq<int64_t>(maps[1].getNumResults()));
    std::rotate(order.begin() + *axis, order.begin() + *axis + 1, order.end());
    Builder builder(op.getLoc(), op);
    replaceOperand(op->getOpOperand(1), permuteAxes(builder, op->getOperand(1), order),
                   permuted(maps[1], order));
  }
}

bool hasConvolutions(ModuleOp module) {
  return llvm::any_of(collect<linalg::GenericOp>(module), findFilter);
}

void chooseLayouts(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    Propagator().run(function);
}

} // namespace mlirjit
