// Sorting, and selection of the best elements.
#include "transforms/arrays/Elements.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit::arrays {
namespace {

/// Merges the runs of length `width` in row `from` of each of `columns`, into row `to`. The last
/// column is not a key.
void mergeRuns(Builder &builder, ValueRange columns, Expr length, Expr width, Expr from, Expr to,
               Comparator compare) {
  auto recordAt = [&](Expr index) {
    return llvm::map_to_vector(
        columns, [&](Value column) -> Value { return load(builder, column, {from, index}); });
  };
  repeat(builder, length.ceilDiv(width * 2), [&](Expr pair) {
    Expr start = pair * width * 2, middle = (start + width).min(length);
    Expr end = (middle + width).min(length);
    fold(builder, start, end, {start, middle}, [&](Expr next, ValueRange heads) -> Values {
      // A run that is used up is read at its last element, so that the loop has no branch.
      Expr i(builder, heads[0]), j(builder, heads[1]);
      Values left = recordAt(i.min(middle - 1)), right = recordAt(j.min(end - 1));
      ValueRange a = ValueRange(left).drop_back(), b = ValueRange(right).drop_back();
      // Asking both ways finds a tie, whether or not the comparison is strict.
      Expr mayLead(builder, compare(b, a)), mayFollow(builder, compare(a, b));
      Expr takesRight = (j < end) & ((i >= middle) | (mayLead & !mayFollow));
      for (auto [column, x, y] : llvm::zip(columns, left, right))
        store(builder, takesRight.select({builder, y}, {builder, x}), column, {to, next});
      return {takesRight.select(i, i + 1), takesRight.select(j + 1, j)};
    });
  });
}

} // namespace

void emitSort(Builder &builder, ValueRange keys, ValueRange sources, ValueRange destinations,
              int64_t axis, Comparator compare) {
  // The keys are sorted with their positions, and the sources are then moved once. So only that
  // move has a derivative.
  forEachLine(builder, sources.front(), axis, [&](const Line &line) {
    Expr length = line.length, zero = length.integer(0), one = length.integer(1);
    auto newColumn = [&](Type element) -> Value {
      return memref::AllocOp::create(builder, MemRefType::get({2, ShapedType::kDynamic}, element),
                                     ValueRange(length.get()));
    };
    Values columns;
    for (Value key : keys)
      columns.push_back(newColumn(typeOf(key).getElementType()));
    columns.push_back(newColumn(builder.getIndexType()));
    repeat(builder, length, [&](Expr i) {
      for (auto [key, column] : llvm::zip(keys, columns))
        store(builder, load(builder, key, line.at(i)), column, {zero, i});
      store(builder, i, columns.back(), {zero, i});
    });
    Expr last = (length.max(1) - 1).cast(builder.getI64Type());
    Expr passes = (last.integer(64) - last.apply<math::CountLeadingZerosOp>(last.get()))
                      .cast(builder.getIndexType());
    repeat(builder, passes, [&](Expr pass) {
      Expr width = one.shl(pass);
      mergeRuns(builder, columns, length, width, pass & one, (pass + 1) & one, compare);
    });
    repeat(builder, length, [&](Expr i) {
      Expr origin = load(builder, columns.back(), {passes & one, i});
      for (auto [source, destination] : llvm::zip(sources, destinations))
        store(builder, load(builder, source, line.at(origin)), destination, line.at(i));
    });
  });
}

void emitTopK(Builder &builder, Value source, Value indices, Value best, Value bestIndices,
              int64_t axis, Combiner beats) {
  Expr count = Expr::dim(builder, best, axis);
  auto precedes = [&](ValueRange a, ValueRange b) {
    Expr wins(builder, beats(a[0], b[0])), loses(builder, beats(b[0], a[0]));
    return (wins == loses).select(Expr(builder, a[1]) < Expr(builder, b[1]), wins);
  };
  forEachLine(builder, source, axis, [&](const Line &line) {
    auto entryAt = [&](Expr place) -> Values {
      return {load(builder, best, line.at(place)), load(builder, bestIndices, line.at(place))};
    };
    auto insert = [&](Expr place, ValueRange carried) -> Values {
      Values held = entryAt(place), displaced;
      Expr swaps = precedes(carried, held);
      for (auto [buffer, x, y] : llvm::zip(Values{best, bestIndices}, carried, held)) {
        store(builder, swaps.select({builder, x}, {builder, y}), buffer, line.at(place));
        displaced.push_back(swaps.select({builder, y}, {builder, x}));
      }
      return displaced;
    };
    repeat(builder, (count > 0).select(line.length, count), [&](Expr i) {
      Expr index = indices ? load(builder, indices, line.at(i)) : i;
      Values entry{load(builder, source, line.at(i)),
                   index.cast(typeOf(bestIndices).getElementType())};
      branch(builder, precedes(entry, entryAt(count - 1)),
             [&] { fold(builder, count.integer(0), count, entry, insert); });
    });
  });
}

void emitArgCompare(Builder &builder, Value source, Value indices, Value base, Value best,
                    Value bestIndices, int64_t axis, Combiner beats) {
  forEachLine(builder, source, axis, [&](const Line &line) {
    auto step = [&](Expr i, ValueRange held) -> Values {
      Expr element = load(builder, source, line.at(i)), wins(builder, beats(element, held[0]));
      Expr index = indices ? load(builder, indices, line.at(i))
                   : base  ? i + Expr(builder, base)
                           : i;
      return {wins.select(element, {builder, held[0]}),
              wins.select(index.cast(held[1].getType()), {builder, held[1]})};
    };
    Values found =
        fold(builder, line.length.integer(0), line.length,
             {load(builder, best, line.others), load(builder, bestIndices, line.others)}, step);
    store(builder, found[0], best, line.others);
    store(builder, found[1], bestIndices, line.others);
  });
}

} // namespace mlirjit::arrays
