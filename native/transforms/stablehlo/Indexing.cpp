// Gather and scatter. Each has a stack of windows into an array, and a tensor of their starts.
#include "transforms/stablehlo/Op.h"

#include "support/Marks.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

/// What the two ops call the same things.
struct WindowKeys {
  StringRef stackAxes, collapsed, arrayBatch, startsBatch, indexed;
};

struct WindowLayout {
  /// It is valid unless the op has failed.
  WindowLayout(Op &op, WindowKeys keys, size_t arrayRank, size_t operand)
      : starts(op.operands[operand]), isUnsigned(op.isUnsigned(operand)),
        vectorAxis(op.integer("index_vector_dim", 0)), within(op.integers(keys.stackAxes)),
        arrayBatch(op.integers(keys.arrayBatch)), startsBatch(op.integers(keys.startsBatch)),
        indexed(op.integers(keys.indexed)) {
    Integers dropped = joined(op.integers(keys.collapsed), arrayBatch);
    kept = otherAxes(dropped, arrayRank);
    startsAxes = otherAxes(vectorAxis, rankOf(starts));
    rank = within.size() + startsAxes.size();
    across = otherAxes(within, rank);
    op.needs(kindOf(elementOf(starts)) == Integer, "integers as indices");
    op.needsAxes(dropped, arrayRank), op.needsAxes(joined(indexed, arrayBatch), arrayRank);
    op.needsAxes(within, rank), op.needsAxes(vectorAxis, rankOf(starts) + 1);
    op.needsAxes(hasVectorAxis() ? joined(startsBatch, Integers{vectorAxis}) : startsBatch,
                 rankOf(starts));
    if (!op.needs(kept.size() == within.size() && arrayBatch.size() == startsBatch.size(),
                  "as many axes in each of its lists"))
      return;
    op.needs(hasVectorAxis() ? Expr::dim(op.builder, starts, vectorAxis) == indexed.size()
                             : Expr::boolean(op.builder, indexed.size() == 1),
             "an index for each axis that it indexes");
    op.needsSameSizes(picked(sizesOf(op.builder, op.operands[0]), arrayBatch),
                      picked(sizesOf(op.builder, starts), startsBatch));
  }

  bool hasVectorAxis() const { return size_t(vectorAxis) < rankOf(starts); }

  /// A position in `starts`, from one among the windows.
  template <typename List, typename Item> List withComponent(List window, Item component) const {
    if (hasVectorAxis())
      window.insert(window.begin() + vectorAxis, component);
    return window;
  }

  /// Where a window starts in the array, before it is fitted in.
  Values cornerOf(Builder &builder, ValueRange window, ValueRange components,
                  size_t arrayRank) const {
    Values corner = asIndices(builder, Integers(arrayRank));
    for (auto [axis, component] : llvm::zip(indexed, components))
      corner[axis] = asIndex(builder, component, isUnsigned);
    for (auto [axis, own] : llvm::zip(arrayBatch, startsBatch))
      corner[axis] = window[own - (own > vectorAxis)];
    return corner;
  }

  Values moved(Builder &builder, Values corner, ValueRange offsets) const {
    for (auto [axis, offset] : llvm::zip(kept, offsets))
      corner[axis] = Expr(builder, corner[axis]) + Expr(builder, offset);
    return corner;
  }

  Values stacked(ValueRange window, ValueRange offsets) const {
    Values position(rank);
    for (auto [axis, index] : llvm::zip(joined(across, within), joined(Values(window), offsets)))
      position[axis] = index;
    return position;
  }

  Value starts;
  bool isUnsigned;
  int64_t vectorAxis;
  /// The stack's axes that lie within a window, and those that run across the windows.
  Integers within, across;
  /// The axes of the array that a window has, and those of `starts` that run across the windows.
  Integers kept, startsAxes;
  Integers arrayBatch, startsBatch, indexed;
  size_t rank;
};

/// A window that does not fit is moved until it does.
Values lowerGather(Op &op) {
  Builder &builder = op.builder;
  Value array = op.operands[0];
  size_t rank = rankOf(array);
  WindowLayout layout(op,
                      {"offset_dims", "collapsed_slice_dims", "operand_batching_dims",
                       "start_indices_batching_dims", "start_index_map"},
                      rank, 1);
  Values lengths = op.operands.size() > 2 ? op.indicesIn(2, rank) : op.indices("slice_sizes", rank),
         rooms;
  if (op.hasFailed())
    return {};
  for (Value length : lengths)
    op.needs(Expr(builder, length) >= 0, "sizes that are not negative");
  Values sizes = layout.stacked(picked(sizesOf(builder, layout.starts), layout.startsAxes),
                                picked(lengths, layout.kept));
  for (auto [axis, length] : llvm::enumerate(lengths)) {
    bool isKept = llvm::is_contained(layout.kept, int64_t(axis));
    Expr room = Expr::dim(builder, array, axis) -
                (isKept ? Expr(builder, length) : Expr::index(builder, 1));
    op.needs((room >= 0) | (countOf(builder, sizes) == 0), "windows that fit in its operand");
    rooms.push_back(room);
  }
  if (op.hasFailed())
    return {};
  SmallVector<Indexed> components;
  for (size_t i = 0; i < layout.indexed.size(); ++i)
    components.push_back({layout.starts, layout.withComponent(loopsOf(builder, layout.across),
                                                              builder.getAffineConstantExpr(i))});
  return {compute(builder, sizes, elementOf(array), components, [&](ValueRange given) {
    auto at = [&](ArrayRef<int64_t> loops) {
      return llvm::map_to_vector(loops,
                                 [&](int64_t loop) { return loopIndex(builder, loop).get(); });
    };
    Values corner = layout.cornerOf(builder, at(layout.across), given, rank);
    for (int64_t axis : layout.indexed)
      corner[axis] = Expr(builder, corner[axis]).max(0).min({builder, rooms[axis]});
    return elementAt(builder, array, layout.moved(builder, corner, at(layout.within)));
  })};
}

/// As NumPy's `take` along one axis, but for the first axes, which the indices share.
Values lowerIndexSelect(Op &op) {
  Builder &builder = op.builder;
  Value array = op.operands[0], indices = op.operands[1];
  Values sizes = sizesOf(builder, array), given = sizesOf(builder, indices);
  size_t axis = op.integer("dim"), shared = op.integer("batch_dims");
  if (!op.needsAxes(axis, sizes.size()) ||
      !op.needs(shared <= axis && shared <= given.size() && kindOf(elementOf(indices)) == Integer,
                "integers as indices, and `batch_dims` that come before `dim`") ||
      !op.needsSameSizes(ValueRange(sizes).take_front(shared),
                         ValueRange(given).take_front(shared)))
    return {};
  Expr last = Expr(builder, sizes[axis]) - 1;
  size_t added = given.size() - shared;
  sizes.insert(sizes.erase(sizes.begin() + axis), given.begin() + shared, given.end());
  op.needs((last >= 0) | (countOf(builder, sizes) == 0), "an axis that is not empty");
  Axes read = joined(firstLoops(builder, shared),
                     loopsOf(builder, llvm::to_vector(llvm::seq<int64_t>(axis, axis + added))));
  return {compute(builder, sizes, elementOf(array), {{indices, read}}, [&](ValueRange index) {
    Values position;
    for (size_t i = 0; i < rankOf(array); ++i)
      position.push_back(i == axis ? asIndex(builder, index[0], op.isUnsigned(1)).max(0).min(last)
                                   : loopIndex(builder, i < axis ? i : i + added - 1));
    return elementAt(builder, array, position);
  })};
}

/// Loops in C's order that carry tensors, which bufferization then updates in place.
Values foldNest(Builder &builder, ValueRange sizes, ValueRange state, Values position,
                function_ref<Values(ValueRange, ValueRange)> body) {
  if (sizes.empty())
    return body(position, state);
  Expr zero = Expr::index(builder, 0);
  auto step = [&](Expr index, ValueRange carried) {
    return foldNest(builder, sizes.drop_front(), carried, joined(position, Values{index}), body);
  };
  return isOneInteger(sizes[0]) ? step(zero, state)
                                : arrays::fold(builder, zero, {builder, sizes[0]}, state, step);
}

/// Windows are applied in order. As in XLA, one that does not fit is left out whole.
Values lowerScatter(Op &op) {
  Builder &builder = op.builder;
  size_t count = op.operands.size() / 2, rank = rankOf(op.operands[0]);
  ValueRange arrays = ValueRange(op.operands).take_front(count),
             updates = ValueRange(op.operands).take_back(count);
  WindowLayout layout(op,
                      {"update_window_dims", "inserted_window_dims", "input_batching_dims",
                       "scatter_indices_batching_dims", "scatter_dims_to_operand_dims"},
                      rank, count);
  Block *body = op.body();
  if (!op.needs(op.operands.size() % 2 && rankOf(updates[0]) == layout.rank,
                "updates of the rank that its axes imply"))
    return {};
  Values sizes = sizesOf(builder, updates[0]), whole = sizesOf(builder, arrays[0]);
  for (auto [array, update] : llvm::zip(arrays, updates))
    op.needsSameSizes(sizesOf(builder, array), whole),
        op.needsSameSizes(sizesOf(builder, update), sizes);
  op.needsSameSizes(picked(sizes, layout.across),
                    picked(sizesOf(builder, layout.starts), layout.startsAxes));
  Values lengths = asIndices(builder, Integers(rank, 1));
  for (auto [axis, own] : llvm::zip(layout.kept, layout.within))
    lengths[axis] = sizes[own];
  if (op.hasFailed() || llvm::any_of(joined(sizes, whole), isZeroInteger))
    return arrays;

  auto applyWindow = [&](ValueRange window, ValueRange before) {
    Values components;
    for (size_t i = 0; i < layout.indexed.size(); ++i)
      components.push_back(
          elementAt(builder, layout.starts,
                    layout.withComponent(Values(window), Expr::index(builder, i).get())));
    Values corner = layout.cornerOf(builder, window, components, rank);
    Expr fits = Expr::boolean(builder, true);
    for (int64_t axis : otherAxes(layout.arrayBatch, rank))
      fits =
          fits & Expr(builder, corner[axis])
                     .below((Expr(builder, whole[axis]) - Expr(builder, lengths[axis]) + 1).max(0));
    auto applyElement = [&](ValueRange offsets, ValueRange targets) {
      Values position = layout.moved(builder, corner, offsets), elements;
      for (Value target : targets)
        elements.push_back(elementAt(builder, target, position));
      for (Value update : updates)
        elements.push_back(elementAt(builder, update, layout.stacked(window, offsets)));
      Values next =
          op.callOnElements(*body, elements, ValueRange(elements).take_front(count).getTypes());
      for (auto [element, target] : llvm::zip(next, targets))
        element = marked(tensor::InsertOp::create(builder, element, target, position), marks::safe);
      return next;
    };
    return choose(
        builder, fits,
        [&] { return foldNest(builder, picked(sizes, layout.within), before, {}, applyElement); },
        [&] { return Values(before); });
  };
  return foldNest(builder, picked(sizes, layout.across), arrays, {}, applyWindow);
}

} // namespace

ArrayRef<Rule> indexingRules() {
  static constexpr Rule rules[] = {{"gather", lowerGather, 2},
                                   {"dynamic_gather", lowerGather, 3},
                                   {"torch_index_select", lowerIndexSelect, 2},
                                   {"scatter", lowerScatter, 3, true}};
  return rules;
}

} // namespace mlirjit::stablehlo
