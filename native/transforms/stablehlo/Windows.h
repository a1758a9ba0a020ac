// Windows that slide over a tensor, as convolutions and poolings have them.
#pragma once

#include "transforms/stablehlo/Op.h"

namespace mlirjit::stablehlo {

/// Each list has an item for each axis that the window slides along.
struct SlidingWindow {
  /// `edges` has the low and the high padding of each axis in turn.
  SlidingWindow(Op &op, Values sizes, Integers strides, Integers dilations, Integers baseDilations,
                mlir::ValueRange edges)
      : sizes(sizes), strides(strides), dilations(dilations) {
    for (size_t i = 0; i < edges.size(); ++i)
      (i % 2 ? padding.high : padding.low).push_back(edges[i]);
    padding.steps = asIndices(op.builder, baseDilations);
    op.needs(
        llvm::all_of(joined(strides, dilations, baseDilations), [](int64_t x) { return x > 0; }),
        "positive strides and dilations");
  }

  /// How many places it has along an axis of that size.
  Expr countAlong(Builder &builder, size_t axis, mlir::Value size) const {
    Expr length = padding.lengthOf({builder, size}, axis, builder);
    Expr reach = ((Expr(builder, sizes[axis]) - 1) * dilations[axis] + 1).max(0);
    return (length > 0)
        .select((length - reach + strides[axis]).max(0).quotient(strides[axis]), length.integer(0));
  }

  Values sizes;
  Integers strides, dilations;
  Padding padding;
};

} // namespace mlirjit::stablehlo
