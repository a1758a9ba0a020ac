#include "targets/cpu/linalg/Packing.h"

#include "analysis/CostModel.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {

Packer::Packer(const Nest &nest, const Plan &plan, const Cpu &cpu, int64_t width, int64_t columns,
               int64_t group)
    : words(nest, plan, cpu), builder(*nest.builder), plan(plan), element(nest.element(plan.c)),
      narrow(nest.element(plan.b.operand)), width(width), columns(columns), group(group) {}

Value Packer::convert(Factor factor, Value value) const {
  if (!factor.conversion)
    return value;
  auto vector = dyn_cast<VectorType>(value.getType());
  Operation *copy = builder.clone(*factor.conversion);
  copy->setOperand(0, value);
  copy->getResult(0).setType(vector ? Type(vector.clone(element)) : element);
  return copy->getResult(0);
}

Type Packer::packedElement() const { return group > 1 ? narrow : element; }

void Packer::packB(const Nest &part, Value packed, Expr panelSize) const {
  unsigned b = plan.b.operand;
  Expr depth = part.sizes[plan.k], count = part.sizes[plan.n], one = depth.integer(1);
  Expr rows = depth.ceilDiv(group);
  // A line has a number or a word for each column.
  auto put = [&](Value line, Expr row, Expr column) {
    Expr panel = column.quotient(columns);
    line = group > 1
               ? vector::BitCastOp::create(builder, VectorType::get(width * group, narrow), line)
               : convert(plan.b, line);
    Lanes{builder, width * group}.store(
        line, packed, panel * panelSize + (row * columns + (column - panel * columns)) * group,
        one);
  };
  auto transpose = [&](const Access &access, Expr first) {
    emitLoop(builder, count.ceilDiv(width), [&](Expr j) {
      Span across = chunkOf(count, one.integer(width), j);
      emitLoop(builder, rows.ceilDiv(width), [&](Expr i) {
        Span down = chunkOf(depth, one.integer(width * group), i);
        Expr stride = access.strides[plan.n],
             corner = access.offset + across.start * stride + down.start;
        Values lines;
        for (int64_t column = 0; group > 1 && column < width; ++column)
          lines.push_back(words.asWords(Lanes{builder, width * group, down.length}.load(
              access.memory, corner + (across.length - 1).min(column) * stride, one)));
        lines = group > 1 ? transposeSquare(builder, lines)
                          : loadTransposed(builder, width, access.memory, corner, stride,
                                           across.length, down.length);
        for (auto [row, line] : llvm::enumerate(lines))
          put(line, first + i * width + int64_t(row), across.start);
      });
    });
  };
  auto copyRows = [&](const Nest &slab, Expr first) {
    const Access &access = slab.accesses[b];
    emitLoop(builder, rows, [&](Expr row) {
      forEachVector(builder, count, width, width, [&](Expr column, Lanes lanes) {
        Values terms;
        for (int64_t term = 0; term < group; ++term) {
          Expr k = row * group + term;
          Nest place = slab.at(plan.k, term ? k.min(depth - 1) : k).at(plan.n, column);
          prefetch(builder, access.memory,
                   place.accesses[b].offset +
                       access.strides[plan.k] * (cost::packPrefetchRows * group));
          Expr line(builder, lanes.load(place, b, plan.n));
          terms.push_back(term ? (k < depth).select(line, {builder, lanes.zeros(narrow)}) : line);
        }
        put(group > 1 ? words.interleave(terms) : terms[0], first + row, column);
      });
    });
  };
  // A filter whose window is its last axes is transposed as one matrix, whose rows are then dealt
  // out.
  int64_t taps = 1;
  for (unsigned loop : llvm::reverse(plan.window))
    taps *= part.step(b, loop) == taps ? part.sizes[loop].constant().value_or(0) : 0;
  if (taps > 1 && group == 1 && part.step(b, plan.k) == taps) {
    const Access &access = part.accesses[b];
    Expr total = depth * taps, stride = access.strides[plan.n];
    return emitLoop(builder, count.ceilDiv(width), [&](Expr j) {
      Span across = chunkOf(count, one.integer(width), j);
      emitLoop(builder, total.ceilDiv(width), [&](Expr i) {
        Span down = chunkOf(total, one.integer(width), i);
        Values lines = loadTransposed(builder, width, access.memory,
                                      access.offset + across.start * stride + down.start, stride,
                                      across.length, down.length);
        for (auto [row, line] : llvm::enumerate(lines)) {
          Expr term = down.start + int64_t(row), k = term.quotient(taps);
          put(line, (term < total).select((term - k * taps) * depth + k, total), across.start);
        }
      });
    });
  }
  bool isTransposed = part.step(b, plan.k) == 1 && part.step(b, plan.n) != 1 &&
                      part.likelySize(plan.k) >= cost::minVectorLoopLength;
  forEach(part, plan.window, one.integer(0).get(), [&](const Nest &slab, ValueRange firstRow) {
    Expr first(builder, firstRow[0]);
    isTransposed ? transpose(slab.accesses[b], first) : copyRows(slab, first);
    return Values{first + rows};
  });
}

Access Packer::stagedRow(const Nest &line, Value scratch, Expr offset) const {
  Access access{scratch, offset, SmallVector(line.sizes.size(), offset.integer(0))};
  access.strides[plan.k] = offset.integer(1);
  Expr stride = line.sizes[plan.k].ceilDiv(group);
  for (unsigned loop : llvm::reverse(plan.window))
    access.strides[loop] = std::exchange(stride, stride * line.sizes[loop]);
  return access;
}

void Packer::stageRow(const Nest &line, Value scratch, Expr offset, Value excess, Expr row) const {
  Expr depth = line.sizes[plan.k], one = depth.integer(1);
  int64_t terms = width * group;
  Type i32 = builder.getI32Type();
  Values start{offset};
  if (excess)
    start.push_back(Lanes{builder, terms}.zeros(i32));
  Values end = forEach(line, plan.window, start, [&](const Nest &slab, ValueRange before) {
    Expr first(builder, before[0]);
    Values after = emitLoop(builder, depth.ceilDiv(terms), before, [&](Expr i, ValueRange sums) {
      Span span = chunkOf(depth, one.integer(terms), i);
      Expr loaded(builder, Lanes{builder, terms, span.length}.load(slab.at(plan.k, span.start),
                                                                   plan.a.operand, plan.k));
      Lanes{builder, width}.store(group > 1 ? words.asWords(loaded) : convert(plan.a, loaded),
                                  scratch, first + i * width, one);
      Values next(sums);
      if (excess)
        next[1] = Expr(builder, next[1]) + loaded.cast(i32);
      return next;
    });
    after[0] = first + depth.ceilDiv(group);
    return after;
  });
  if (!excess)
    return;
  Expr sum(builder, vector::ReductionOp::create(builder, vector::CombiningKind::ADD, end[1]));
  unchecked<memref::StoreOp>(builder, (sum * 128).get(), excess, row.get());
}

} // namespace mlirjit
