#include "transforms/arrays/Elements.h"

using namespace mlir;

namespace mlirjit::arrays {

void emitScan(Builder &builder, Value source, Value destination, Value totals, int64_t axis,
              bool isInclusive, Combiner combine) {
  branch(builder, Expr::dim(builder, source, axis) > 0, [&] {
    forEachLine(builder, source, axis, [&](const Line &line) {
      Values start = line.at(line.length.integer(0));
      Value first = isInclusive ? load(builder, source, start) : load(builder, totals, line.others);
      store(builder, first, destination, start);
      auto step = [&](Expr i, ValueRange total) -> Values {
        Value next = combine(total[0], load(builder, source, line.at(isInclusive ? i : i - 1)));
        store(builder, next, destination, line.at(i));
        return {next};
      };
      Value last = fold(builder, line.length.integer(1), line.length, first, step).front();
      if (totals)
        branch(builder, line.length > 1, [&] { store(builder, last, totals, line.others); });
    });
  });
}

} // namespace mlirjit::arrays
