// Scatter and gather.
#include "transforms/arrays/Elements.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit::arrays {

/// Calls `body` with the position in `stack`, and that in `array`, of each element of one window.
static void forEachInWindow(Builder &builder, const Windows &windows, ValueRange batch, Value stack,
                            Value array, function_ref<void(ValueRange, ValueRange)> body) {
  Values sizes = sizesOf(builder, stack), bounds = sizesOf(builder, array);
  ValueRange extents = ValueRange(sizes).drop_front(windows.batchRank);
  int64_t firstSpanned = bounds.size() - extents.size();
  Values corner(bounds.size(), Expr::index(builder, 0));
  Expr isUsed = windows.mask ? load(builder, windows.mask, batch) : Expr::boolean(builder, true);
  for (auto [number, axis] : llvm::enumerate(windows.axes)) {
    Values position(batch);
    if (typeOf(windows.starts).getRank() > windows.batchRank)
      position.push_back(Expr::index(builder, number));
    Expr start = load(builder, windows.starts, position).cast(builder.getIndexType());
    corner[axis] = start;
    if (windows.skipsOutside) {
      Expr extent =
          axis < firstSpanned ? start.integer(1) : Expr(builder, extents[axis - firstSpanned]);
      isUsed = isUsed & (start >= 0) & (start <= Expr(builder, bounds[axis]) - extent);
    }
  }
  branch(builder, isUsed, [&] {
    forEachInOrder(builder, extents, [&](ValueRange offsets) {
      Values inStack(batch), inArray(corner);
      llvm::append_range(inStack, offsets);
      for (auto [index, offset] : llvm::zip(llvm::drop_begin(inArray, firstSpanned), offsets))
        index = Expr(builder, index) + Expr(builder, offset);
      body(inStack, inArray);
    });
  });
}

void emitScatter(Builder &builder, Value updates, const Windows &windows, Value destination,
                 Combiner combine) {
  Values sizes = sizesOf(builder, updates);
  forEachInOrder(builder, ValueRange(sizes).take_front(windows.batchRank), [&](ValueRange batch) {
    forEachInWindow(builder, windows, batch, updates, destination,
                    [&](ValueRange from, ValueRange to) {
                      Value update = load(builder, updates, from);
                      Value element = combine(update, loadChecked(builder, destination, to));
                      memref::StoreOp::create(builder, element, destination, to);
                    });
  });
}

void emitGather(Builder &builder, Value source, const Windows &windows, Value destination) {
  Values sizes = sizesOf(builder, destination);
  ValueRange batchSizes = ValueRange(sizes).take_front(windows.batchRank);
  forEachInParallel(builder, batchSizes, [&](ValueRange batch) {
    forEachInWindow(builder, windows, batch, destination, source,
                    [&](ValueRange to, ValueRange from) {
                      store(builder, loadChecked(builder, source, from), destination, to);
                    });
  });
}

} // namespace mlirjit::arrays
