// A block of B is packed to stay in the L2 cache. A few rows of A at a time stay in L1, where they
// lie, while a kernel that keeps a tile of C in registers runs across that block. How m and n are
// cut up depends on the number of threads; how k is, which decides the bits, does not.
#include "targets/cpu/linalg/Emitters.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "support/Runtime.h"
#include "targets/cpu/linalg/ContractionPlan.h"
#include "targets/cpu/linalg/Lanes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Where a kernel finds B: packed, or as it lies.
struct Panels {
  Value memory;
  Expr offset, panelStride;
  /// For each of the reduction loops, in the order that the kernel runs them.
  SmallVector<Expr> strides;
};

class Kernel {
public:
  Kernel(const Nest &nest, const Plan &plan, ArrayRef<Companion> companions, const Cpu &cpu)
      : whole(nest), builder(*nest.builder), plan(plan), companions(companions), cpu(cpu),
        element(nest.element(plan.c)), bytes(element.getIntOrFloatBitWidth() / 8),
        width(cpu.vectorBits / 8 / bytes), reductions(plan.window) {
    reductions.push_back(plan.k);
    int64_t vectors = std::min<int64_t>(cost::registerTileVectors(cpu.vectorRegisters),
                                        llvm::divideCeil(nest.likelySize(plan.n), width));
    columns = vectors * width;
    tileRows = cost::registerTileRows(cpu.vectorRegisters, vectors);
    if (std::optional<int64_t> rows = product(plan.rows).constant(); rows && *rows)
      tileRows = llvm::divideCeil(*rows, llvm::divideCeil(*rows, tileRows));
    packsA = plan.rows.size() == 1 && nest.step(plan.a.operand, plan.rows[0]) == 1 &&
             nest.step(plan.a.operand, plan.k) != 1 && plan.window.empty() &&
             findVectorObstacle(nest, plan.rows[0]).empty();
  }

  void emit() {
    explain(builder.getLoc(), "vectorised as a contraction, in tiles of " + Twine(tileRows) +
                                  " by " + Twine(columns));
    Expr k = whole.sizes[plan.k], window = product(plan.window).max(1);
    Expr passes =
        k.ceilDiv(
             index(cost::contractionRowBytes / bytes / (packsA ? 2 : 1)).quotient(window).max(1))
            .max(1);
    Expr depth = k.ceilDiv(passes).max(1).min(cost::contractionRowBytes / bytes);

    Expr batches = product(plan.outer), tiles = product(plan.rows).ceilDiv(tileRows);
    Expr panels = whole.sizes[plan.n].ceilDiv(columns);
    Expr worthwhile = worthwhileThreads(whole.pointCount().quotient(2 * width));
    Expr threads = index(1);
    if (whole.mayThread && worthwhile.constant() != 1)
      threads = threadCount().min(worthwhile);
    Expr fitting =
        index(cost::packedBlockBytes(cpu.cacheBytes)).quotient(depth * window * (columns * bytes));
    Expr blocks = panels.ceilDiv(fitting.max(1).min(cost::maxPackedBlockLanes / width)).max(1);
    Values division = choose(
        builder, threads > 1,
        [&] { return divideWork(threads, batches.max(1), tiles, panels, blocks); },
        [&] { return Values{blocks, index(1)}; });
    Expr chunks(builder, division[1]);
    blocks = {builder, division[0]};
    Expr blockColumns = panels.ceilDiv(blocks).max(1) * columns;
    Expr chunkTiles = tiles.ceilDiv(chunks).max(1);

    SmallVector<Expr> counts = whole.sizesOf(plan.outer);
    counts.append({tiles.ceilDiv(chunkTiles), whole.sizes[plan.n].ceilDiv(blockColumns)});
    Expr pieces = threads.constant() == 1 ? threads : (threads > 1).select(worthwhile, threads);
    share(builder, counts, pieces, [&](ArrayRef<Expr> at) {
      outerPoint = at.drop_back(2);
      Span span = pieceOf(whole.sizes[plan.n], blockColumns, at.back());
      if (counts.back().constant() == 1)
        span = {index(0), whole.sizes[plan.n]};
      emitBlock(span, pieceOf(tiles, chunkTiles, at[at.size() - 2]), passes, depth);
    });
  }

private:
  /// The rows of a packed tile of A.
  static constexpr int64_t packedRows = cost::maxRegisterTileRows;

  Expr index(int64_t number) const { return Expr::index(builder, number); }

  Expr product(ArrayRef<unsigned> loops) const {
    Expr count = index(1);
    for (Expr size : whole.sizesOf(loops))
      count = count * size;
    return count;
  }

  Expr threadCount() const {
    Runtime runtime(whole.op->getParentOfType<ModuleOp>());
    return Expr(builder, runtime.call(builder, "mlirjit_thread_count", {}, builder.getI64Type()))
        .cast(builder.getIndexType());
  }

  /// Several pieces for each thread, so that a slow one can be helped. Each chunk of rows packs B
  /// again, so short chunks are the last resort. Returns the numbers of blocks and of chunks.
  Values divideWork(Expr threads, Expr batches, Expr tiles, Expr panels, Expr blocks) const {
    Expr wanted = (threads * cost::contractionTasksPerThread).ceilDiv(batches);
    Expr each = threads.ceilDiv(batches);
    Expr chunks = (wanted.ceilDiv(blocks).ceilDiv(each) * each)
                      .min(tiles.quotient(cost::preferredTilesPerChunk))
                      .max(1);
    chunks = (chunks > each).select(chunks.quotient(each) * each, chunks);
    blocks = blocks.max(wanted.ceilDiv(chunks).min(panels));
    // Two blocks are no use if one is nearly empty.
    Expr full = whole.sizes[plan.n].quotient(columns).min(blocks).max(1);
    chunks = (full * chunks < wanted)
                 .select(chunks.max(each.min(tiles.quotient(cost::minTilesPerChunk))), chunks);
    return {blocks, chunks};
  }

  Value convert(Factor factor, Value value) const {
    if (!factor.conversion)
      return value;
    auto vector = dyn_cast<VectorType>(value.getType());
    Operation *copy = builder.clone(*factor.conversion);
    copy->setOperand(0, value);
    copy->getResult(0).setType(vector ? Type(vector.clone(element)) : element);
    return copy->getResult(0);
  }

  /// Whether B is to be read where it lies: it fits the L1 cache, or few rows will use it.
  Expr isUnpacked(Expr depth, Expr tiles) const {
    const Access &b = whole.accesses[plan.b.operand];
    if (plan.b.conversion || whole.step(plan.b.operand, plan.n) != 1 ||
        cast<MemRefType>(b.memory.getType()).getMemorySpace())
      return Expr::boolean(builder, false);
    Expr stride = b.strides[plan.k], size = whole.sizes[plan.n];
    Expr reach = depth * product(plan.window) * stride.max(index(0) - stride) * bytes;
    Expr suits = (reach <= cost::maxUnpackedBytes) | (tiles <= 1);
    return cpu.hasMasks ? suits : suits & (size.roundUp(width) == size);
  }

  void emitBlock(Span span, Span tiles, Expr passes, Expr depth) {
    Nest block = whole.at(plan.outer, outerPoint).within(plan.n, span);
    Expr unpacked = isUnpacked(depth, tiles.length);
    // Turning a square may write some rows past the end.
    Expr panelSize = (depth * product(plan.window) + width) * columns;
    Expr packedSize = unpacked.select(index(0), span.length.ceilDiv(columns) * panelSize);
    Value packed = scratch(builder, packedSize, element);
    Value tileOfA =
        packsA ? scratch(builder, index(cost::contractionRowBytes / bytes * packedRows), element)
               : nullptr;
    repeat(builder, passes, [&](Expr pass) {
      Span k = pieceOf(whole.sizes[plan.k], depth, pass);
      Nest part = block.within(plan.k, {k.start, k.length.max(0)});
      Panels panels = locate(part, unpacked, packed, panelSize);
      branch(builder, !unpacked, [&] { pack(part, packed, panelSize); });
      repeat(builder, tiles.length, [&](Expr i) {
        Expr first = (tiles.start + i) * tileRows;
        Span rows = pieceOf(product(plan.rows), index(tileRows), tiles.start + i);
        branch(builder, pass == 0, [&] { emitCompanions(true, rows, span); });
        emitTileRow(part, panels, {first, rows.length}, tileOfA, pass == 0);
        branch(builder, pass == passes - 1, [&] { emitCompanions(false, rows, span); });
      });
    });
  }

  Panels locate(const Nest &part, Expr unpacked, Value packed, Expr panelSize) const {
    Panels panels{packed, index(0), panelSize, part.sizesOf(reductions)};
    Expr stride = index(columns);
    for (Expr &own : llvm::reverse(panels.strides))
      stride = stride * std::exchange(own, stride);
    if (unpacked.constant() == 0)
      return panels;
    const Access &b = part.accesses[plan.b.operand];
    panels.memory = builder.createOrFold<arith::SelectOp>(unpacked.get(), b.memory, packed);
    panels.offset = unpacked.select(b.offset, panels.offset);
    panels.panelStride = unpacked.select(index(columns), panelSize);
    for (auto [own, loop] : llvm::zip(panels.strides, reductions))
      own = unpacked.select(b.strides[loop], own);
    return panels;
  }

  void pack(const Nest &part, Value packed, Expr panelSize) const {
    unsigned b = plan.b.operand;
    Expr depth = part.sizes[plan.k], count = part.sizes[plan.n];
    auto put = [&](Value line, Expr row, Expr column) {
      Expr panel = column.quotient(columns);
      Lanes{builder, width}.store(convert(plan.b, line), packed,
                                  panel * panelSize + row * columns + (column - panel * columns),
                                  index(1));
    };
    auto packWindow = [&](const Nest &slab, ValueRange firstRow) {
      Expr first(builder, firstRow[0]);
      const Access &access = slab.accesses[b];
      if (part.step(b, plan.k) == 1 && part.step(b, plan.n) != 1 &&
          part.likelySize(plan.k) >= cost::minVectorLoopLength) {
        repeat(builder, count.ceilDiv(width), [&](Expr j) {
          Span across = pieceOf(count, index(width), j);
          repeat(builder, depth.ceilDiv(width), [&](Expr i) {
            Span down = pieceOf(depth, index(width), i);
            Expr corner = access.offset + across.start * access.strides[plan.n] + down.start;
            Values lines = loadTransposed(builder, width, access.memory, corner,
                                          access.strides[plan.n], across.length, down.length);
            for (auto [row, line] : llvm::enumerate(lines))
              put(line, first + down.start + int64_t(row), across.start);
          });
        });
      } else {
        repeat(builder, depth, [&](Expr row) {
          Nest line = slab.at(plan.k, row);
          overLanes(builder, count, width, width, [&](Expr column, Lanes lanes) {
            Nest place = line.at(plan.n, column);
            prefetch(builder, access.memory,
                     place.accesses[b].offset + access.strides[plan.k] * cost::packPrefetchRows);
            put(lanes.load(place, b, plan.n), first + row, column);
          });
        });
      }
      return Values{first + depth};
    };
    forEach(part, plan.window, index(0).get(), packWindow);
  }

  /// Rows past the end repeat the last one, so they work out and store the same numbers again.
  void emitTileRow(const Nest &part, const Panels &panels, Span rows, Value tileOfA, Expr isFirst) {
    SmallVector<Nest, 0> lines;
    for (int64_t i = 0; i < tileRows; ++i)
      lines.push_back(part.at(
          plan.rows, unflatten(rows.start + (rows.length - 1).min(i), whole.sizesOf(plan.rows))));
    if (packsA) {
      repeat(builder, part.sizes[plan.k], [&](Expr k) {
        Value column = Lanes{builder, packedRows, rows.length}.load(lines[0].at(plan.k, k),
                                                                    plan.a.operand, plan.rows[0]);
        Lanes{builder, packedRows}.store(convert(plan.a, column), tileOfA, k * packedRows,
                                         index(1));
      });
      for (auto [i, line] : llvm::enumerate(lines)) {
        Access &a = line.accesses[plan.a.operand];
        a.memory = tileOfA;
        a.offset = (rows.length - 1).min(i);
        a.strides[plan.k] = index(packedRows);
      }
    }
    Expr count = part.sizes[plan.n], full = count.quotient(columns);
    repeat(builder, full, [&](Expr panel) {
      multiply(lines, panels, panels.offset + panel * panels.panelStride,
               {panel * columns, index(columns)}, columns / width, isFirst);
    });
    // What is left takes one narrower tile if its size is known, and otherwise several.
    Expr rest = count - full * columns, restOffset = panels.offset + full * panels.panelStride;
    std::optional<int64_t> size = whole.sizes[plan.n].constant();
    if (size && *size % columns) {
      branch(builder, rest > 0, [&] {
        multiply(lines, panels, restOffset, {full * columns, index(*size % columns)},
                 llvm::divideCeil(*size % columns, width), isFirst);
      });
    } else if (!size) {
      Expr vectors = rest.ceilDiv(width),
           pairs = columns > 2 * width ? vectors.quotient(2) : index(0);
      auto narrow = [&](Expr start, int64_t count) {
        multiply(lines, panels, restOffset + start, {full * columns + start, rest - start}, count,
                 isFirst);
      };
      repeat(builder, pairs, [&](Expr i) { narrow(i * (2 * width), 2); });
      repeat(builder, vectors - pairs * 2, [&](Expr i) { narrow((pairs * 2 + i) * width, 1); });
    }
  }

  void multiply(ArrayRef<Nest> lines, const Panels &panels, Expr offset, Span span, int64_t vectors,
                Expr isFirst) {
    auto lanesOf = [&](int64_t j) {
      return j + 1 < vectors ? Lanes{builder, width}
                             : Lanes{builder, width, span.length - j * width};
    };
    auto addProducts = [&](ArrayRef<Expr> at, ValueRange sums) {
      Expr row = offset;
      for (auto [position, stride] : llvm::zip(at, panels.strides))
        row = row + position * stride;
      Values b, next;
      for (int64_t j = 0; j < vectors; ++j)
        b.push_back((cpu.hasMasks ? lanesOf(j) : Lanes{builder, width})
                        .load(panels.memory, row + j * width, index(1)));
      for (const Nest &line : lines) {
        Value scalar = line.at(reductions, at).load(plan.a.operand);
        Expr a(builder, Lanes{builder, width}.broadcast(packsA ? scalar : convert(plan.a, scalar)));
        for (Value part : b) {
          Value sum = sums[next.size()];
          next.push_back(isa<FloatType>(element) ? a.apply<vector::FMAOp>(a.get(), part, sum)
                                                 : a * Expr(builder, part) + Expr(builder, sum));
        }
      }
      return next;
    };
    for (const Nest &line : lines)
      for (int64_t j = 0; j < vectors * width * bytes; j += 64)
        prefetch(builder, line.accesses[plan.c].memory,
                 line.at(plan.n, span.start + j / bytes).accesses[plan.c].offset, /*toWrite=*/true);
    // So that a sum of nothing leaves a negative zero as it is.
    Value zero = arith::ConstantOp::create(builder, isa<FloatType>(element)
                                                        ? builder.getFloatAttr(element, -0.0)
                                                        : builder.getZeroAttr(element));
    // With few registers, LLVM moves an unrolled loop's loads ahead and spills the sums for them.
    bool isHot = vectors * width == columns && whole.likelySize(plan.k) >= cost::minHotLoopLength &&
                 cpu.vectorRegisters > 16;
    SmallVector<Expr> at;
    Values sums = overReductions(
        lines[0], at, Values(lines.size() * vectors, Lanes{builder, width}.broadcast(zero)),
        addProducts, isHot ? marks::hot : marks::scalar);

    auto overTile = [&](function_ref<Value(const Nest &, Lanes, Value)> visit) {
      Values results;
      for (const Nest &line : lines)
        for (int64_t j = 0; j < vectors; ++j)
          results.push_back(
              visit(line.at(plan.n, span.start + j * width), lanesOf(j), sums[results.size()]));
      return results;
    };
    auto addTo = [&](Value start) {
      return overTile([&](const Nest &place, Lanes lanes, Value sum) -> Value {
        Value before = start ? lanes.broadcast(start) : lanes.load(place, plan.c, plan.n);
        return Expr(builder, before) + Expr(builder, sum);
      });
    };
    Value initial = whole.initial[0];
    sums = choose(
        builder, initial ? isFirst : Expr::boolean(builder, false), [&] { return addTo(initial); },
        [&] { return addTo(nullptr); });
    overTile([&](const Nest &place, Lanes lanes, Value sum) {
      return lanes.store(place, plan.c, plan.n, sum), sum;
    });
  }

  Values overReductions(const Nest &part, SmallVector<Expr> &at, ValueRange sums,
                        function_ref<Values(ArrayRef<Expr>, ValueRange)> body,
                        StringRef mark) const {
    if (at.size() == reductions.size())
      return body(at, sums);
    unsigned loop = reductions[at.size()];
    return repeat(
        builder, part.sizes[loop], sums,
        [&](Expr i, ValueRange partial) {
          at.push_back(i);
          Values next = overReductions(part, at, partial, body, mark);
          at.pop_back();
          return next;
        },
        loop == plan.k ? mark : StringRef(marks::scalar));
  }

  void emitCompanions(bool comeFirst, Span rows, Span span) const {
    for (const Companion &companion : companions) {
      if (companion.comesFirst != comeFirst)
        continue;
      auto own = [&](ArrayRef<unsigned> loops) {
        return llvm::map_to_vector(loops, [&](unsigned loop) { return *companion.loops[loop]; });
      };
      Nest block =
          companion.nest.at(own(plan.outer), outerPoint).within(*companion.loops[plan.n], span);
      repeat(builder, rows.length, [&](Expr i) {
        emitOptimized(block.at(own(plan.rows), unflatten(rows.start + i, whole.sizesOf(plan.rows))),
                      cpu);
      });
    }
  }

  const Nest &whole;
  Builder &builder;
  const Plan &plan;
  ArrayRef<Companion> companions;
  const Cpu &cpu;
  Type element;
  int64_t bytes, width, columns, tileRows;
  /// In the order that they run: the window, and then `k`.
  Loops reductions;
  /// Whether A lies across the rows, so that a tile of it would otherwise fill the cache.
  bool packsA;
  ArrayRef<Expr> outerPoint;
};

/// A kernel adds a whole window in order, which loses digits if that is very long.
void emitWithWindow(const Nest &nest, const Plan &plan, ArrayRef<Companion> companions,
                    const Cpu &cpu) {
  Expr terms = Expr::index(*nest.builder, 1);
  for (Expr size : nest.sizesOf(plan.window))
    terms = terms * size;
  auto emitCompanions = [&](bool comeFirst) {
    for (const Companion &companion : companions)
      if (companion.comesFirst == comeFirst)
        emitOptimized(companion.nest, cpu);
  };
  auto inRuns = [&] {
    Nest widened = nest;
    widened.hasLongWindows = true;
    emitCompanions(true);
    emitOptimized(widened, cpu);
    emitCompanions(false);
  };
  bool isExact = !isa<FloatType>(nest.element(plan.c));
  branch(
      *nest.builder,
      isExact ? Expr::boolean(*nest.builder, true) : terms <= cost::maxContractionWindowTerms,
      [&] { Kernel(nest, plan, companions, cpu).emit(); }, inRuns);
}

/// A dynamic batch often turns out to be a single row, which has no use for tiles or packing.
void emitPlan(const Nest &nest, const Plan &plan, ArrayRef<Companion> companions, const Cpu &cpu) {
  auto tiled = [&] { Kernel(nest, plan, companions, cpu).emit(); };
  if (!plan.window.empty())
    return emitWithWindow(nest, plan, companions, cpu);
  if (plan.rows.size() != 1 || nest.sizes[plan.rows[0]].constant())
    return tiled();
  unsigned row = plan.rows[0];
  Expr zero = Expr::index(*nest.builder, 0);
  auto emitCompanions = [&](bool comeFirst) {
    for (const Companion &companion : companions)
      if (companion.comesFirst == comeFirst)
        emitOptimized(companion.nest.at(*companion.loops[row], zero), cpu);
  };
  auto single = [&] {
    emitCompanions(true);
    emitOptimized(nest.at(row, zero), cpu);
    emitCompanions(false);
  };
  branch(*nest.builder, nest.sizes[row] == 1, single, tiled);
}

} // namespace

void emitContraction(Nest nest, SmallVector<Companion, 0> companions, const Cpu &cpu) {
  Nest merged = nest;
  SmallVector<Companion, 0> mergedCompanions = companions;
  for (const Loops &loops : {nest.independentLoops(), nest.dependentLoops()}) {
    for (size_t i = 1; i < loops.size(); ++i) {
      unsigned outer = loops[i - 1], inner = loops[i];
      auto objects = [&](const Companion &other) {
        return other.loops[inner] && !other.nest.canMerge(*other.loops[outer], *other.loops[inner]);
      };
      if (!merged.canMerge(outer, inner) || llvm::any_of(mergedCompanions, objects))
        continue;
      merged.merge(outer, inner);
      for (Companion &other : mergedCompanions)
        if (other.loops[inner])
          other.nest.merge(*other.loops[outer], *other.loops[inner]);
    }
  }
  if (std::optional<Plan> plan = makePlan(merged))
    emitPlan(merged, *plan, mergedCompanions, cpu);
  else
    emitPlan(nest, *makePlan(nest), companions, cpu);
}

} // namespace mlirjit
