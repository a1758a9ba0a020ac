// Blocked matrix multiplication. A block of B is packed to stay in the L2 cache. A few rows of A
// stay in L1, usually unpacked, while a micro-kernel that keeps a tile of C in registers runs
// across that block. The blocking of m and n depends on the number of threads. That of k, which
// decides the rounding, does not.
//
// A row of complex numbers counts as two in the micro-kernel, one for each part of A, and both
// multiply B's parts as they lie in memory.
#include "targets/cpu/linalg/Emitters.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "targets/cpu/linalg/ContractionPlan.h"
#include "targets/cpu/linalg/Lanes.h"
#include "targets/cpu/llvm/Runtime.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Where the micro-kernel reads B: in the packed buffer, or in place.
struct Panels {
  Value memory;
  Expr offset, panelStride;
  /// For each of the reduction loops, in the order that the kernel runs them.
  SmallVector<Expr> strides;
};

class ContractionEmitter {
public:
  ContractionEmitter(const Nest &nest, const Plan &plan, ArrayRef<FusedOp> fusedOps, const Cpu &cpu)
      : whole(nest), builder(*nest.builder), plan(plan), fusedOps(fusedOps), cpu(cpu),
        element(nest.element(plan.c)), parts(isa<ComplexType>(element) ? 2 : 1),
        partType(parts == 2 ? cast<ComplexType>(element).getElementType() : element),
        bytes(parts * partType.getIntOrFloatBitWidth() / 8), width(cpu.vectorBits / 8 / bytes),
        reductions(plan.window) {
    reductions.push_back(plan.k);
    int64_t vectors = std::min<int64_t>(cost::registerTileVectors(cpu.vectorRegisters),
                                        llvm::divideCeil(nest.likelySize(plan.n), width));
    columns = vectors * width;
    tileRows = cost::registerTileRows(cpu.vectorRegisters, vectors * parts);
    if (std::optional<int64_t> rows = product(plan.rows).constant(); rows && *rows)
      tileRows = llvm::divideCeil(*rows, llvm::divideCeil(*rows, tileRows));
    packsA = plan.rows.size() == 1 && nest.step(plan.a.operand, plan.rows[0]) == 1 &&
             nest.step(plan.a.operand, plan.k) != 1 && plan.window.empty() &&
             (parts == 2 || findVectorObstacle(nest, plan.rows[0]).empty());
  }

  void emit() {
    explain(builder.getLoc(), "vectorised as a contraction, in tiles of " + Twine(tileRows) +
                                  " by " + Twine(columns));
    Expr k = whole.sizes[plan.k], window = product(plan.window).max(1);
    Expr batches = product(plan.outer), tiles = product(plan.rows).ceilDiv(tileRows);
    Expr deepest =
        index(cost::contractionRowBytes / bytes / (packsA ? 2 : 1)).quotient(window).max(1);
    Expr streams = isStreamed(tiles);
    if (streams.constant() != 0)
      explain(builder.getLoc(), "reads a large matrix in place if only a few rows multiply it");
    deepest = streams.select(
        k.ceilDiv(cost::maxStreamedPasses).max(cost::streamedDepth).min(deepest), deepest);
    Expr passes = k.ceilDiv(deepest).max(1);
    Expr depth = k.ceilDiv(passes).max(1).min(cost::contractionRowBytes / bytes);

    Expr panels = whole.sizes[plan.n].ceilDiv(columns);
    Expr worthwhile = worthwhileThreads(whole.pointCount().quotient(2 * width / parts));
    Expr threads = index(1);
    if (whole.mayThread && worthwhile.constant() != 1)
      threads = threadCount().min(worthwhile);
    Expr fitting =
        index(cost::packedBlockBytes(cpu.cacheBytes)).quotient(depth * window * (columns * bytes));
    Expr blocks = panels.ceilDiv(fitting.max(1).min(cost::maxPackedBlockLanes / width)).max(1);
    Values division = choose(
        builder, threads > 1,
        [&] { return divideWork(threads, batches.max(1), tiles, panels, blocks, streams); },
        [&] { return Values{blocks, index(1)}; });
    Expr chunks(builder, division[1]);
    blocks = {builder, division[0]};
    Expr blockColumns = panels.ceilDiv(blocks).max(1) * columns;
    Expr chunkTiles = tiles.ceilDiv(chunks).max(1);

    SmallVector<Expr> counts = whole.sizesOf(plan.outer);
    counts.append({tiles.ceilDiv(chunkTiles), whole.sizes[plan.n].ceilDiv(blockColumns)});
    Expr tasks = threads.constant() == 1 ? threads : (threads > 1).select(worthwhile, threads);
    emitParallelLoops(builder, counts, tasks, [&](ArrayRef<Expr> at) {
      outerPoint = at.drop_back(2);
      Span span = chunkOf(whole.sizes[plan.n], blockColumns, at.back());
      if (counts.back().constant() == 1)
        span = {index(0), whole.sizes[plan.n]};
      emitBlock(span, chunkOf(tiles, chunkTiles, at[at.size() - 2]), passes, depth);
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

  /// Returns the numbers of column blocks and of row chunks, for several tasks on each thread. Each
  /// chunk of rows packs B again, so short chunks are the last resort.
  Values divideWork(Expr threads, Expr batches, Expr tiles, Expr panels, Expr blocks,
                    Expr streams) const {
    Expr each = threads.ceilDiv(batches);
    // A stream should be as long as it can be.
    Expr wanted = streams.select(blocks.ceilDiv(each) * each,
                                 (threads * cost::contractionTasksPerThread).ceilDiv(batches));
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

  /// Whether the micro-kernel can read B where it lies.
  Expr suitsKernel() const {
    const Access &b = whole.accesses[plan.b.operand];
    if (plan.b.conversion || whole.step(plan.b.operand, plan.n) != 1 ||
        cast<MemRefType>(b.memory.getType()).getMemorySpace())
      return Expr::boolean(builder, false);
    Expr size = whole.sizes[plan.n];
    return cpu.hasMasks ? Expr::boolean(builder, true) : size.roundUp(width) == size;
  }

  /// Whether a few rows meet a large B, so that the time goes in reading B from memory once.
  Expr isStreamed(Expr tiles) const {
    if (!plan.window.empty() || plan.b.conversion || whole.step(plan.b.operand, plan.n) != 1)
      return Expr::boolean(builder, false);
    Expr rowBytes = whole.sizes[plan.n] * bytes;
    return (tiles <= cost::maxUnpackedTiles) & (rowBytes >= cost::minStreamedRowBytes) &
           (rowBytes * whole.sizes[plan.k] > cpu.cacheBytes);
  }

  /// Whether to read B in place: it fits the L1 cache, or too few rows use it to repay packing.
  Expr isUnpacked(Expr depth, Expr tiles) const {
    Expr suits = suitsKernel();
    if (suits.constant() == 0)
      return suits;
    Expr stride = whole.accesses[plan.b.operand].strides[plan.k];
    Expr reach = depth * product(plan.window) * stride.max(index(0) - stride) * bytes;
    return suits & ((reach <= cost::maxUnpackedBytes) | (tiles <= cost::maxUnpackedTiles));
  }

  void emitBlock(Span span, Span tiles, Expr passes, Expr depth) {
    Nest block = whole.at(plan.outer, outerPoint).within(plan.n, span);
    Expr unpacked = isUnpacked(depth, tiles.length);
    // Transposing a square block may write up to `width` rows past the end.
    Expr panelSize = (depth * product(plan.window) + width) * columns;
    Expr packedSize = unpacked.select(index(0), span.length.ceilDiv(columns) * panelSize);
    Value packed = allocateScratch(builder, packedSize, element);
    Value tileOfA =
        packsA ? allocateScratch(builder, index(cost::contractionRowBytes / bytes * packedRows),
                                 element)
               : nullptr;
    emitLoop(builder, passes, [&](Expr pass) {
      Span k = chunkOf(whole.sizes[plan.k], depth, pass);
      Nest part = block.within(plan.k, {k.start, k.length.max(0)});
      Panels panels = locate(part, unpacked, packed, panelSize);
      branch(builder, !unpacked, [&] { pack(part, packed, panelSize); });
      emitLoop(builder, tiles.length, [&](Expr i) {
        Expr first = (tiles.start + i) * tileRows;
        Span rows = chunkOf(product(plan.rows), index(tileRows), tiles.start + i);
        branch(builder, pass == 0, [&] { emitFusedOps(true, rows, span); });
        emitTileRow(part, panels, {first, rows.length}, tileOfA, pass == 0);
        branch(builder, pass == passes - 1, [&] { emitFusedOps(false, rows, span); });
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
        emitLoop(builder, count.ceilDiv(width), [&](Expr j) {
          Span across = chunkOf(count, index(width), j);
          emitLoop(builder, depth.ceilDiv(width), [&](Expr i) {
            Span down = chunkOf(depth, index(width), i);
            Expr corner = access.offset + across.start * access.strides[plan.n] + down.start;
            Values lines = loadTransposed(builder, width, access.memory, corner,
                                          access.strides[plan.n], across.length, down.length);
            for (auto [row, line] : llvm::enumerate(lines))
              put(line, first + down.start + int64_t(row), across.start);
          });
        });
      } else {
        emitLoop(builder, depth, [&](Expr row) {
          Nest line = slab.at(plan.k, row);
          forEachVector(builder, count, width, width, [&](Expr column, Lanes lanes) {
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

  /// In a partial tile the missing rows repeat the last one, and so store the same values again.
  void emitTileRow(const Nest &part, const Panels &panels, Span rows, Value tileOfA, Expr isFirst) {
    SmallVector<Nest, 0> lines;
    for (int64_t i = 0; i < tileRows; ++i)
      lines.push_back(part.at(
          plan.rows, unflatten(rows.start + (rows.length - 1).min(i), whole.sizesOf(plan.rows))));
    if (packsA) {
      emitLoop(builder, part.sizes[plan.k], [&](Expr k) {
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
    emitLoop(builder, full, [&](Expr panel) {
      multiply(lines, panels, panels.offset + panel * panels.panelStride,
               {panel * columns, index(columns)}, columns / width, isFirst);
    });
    // The remaining columns take one narrower tile if their count is static, and otherwise several.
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
      emitLoop(builder, pairs, [&](Expr i) { narrow(i * (2 * width), 2); });
      emitLoop(builder, vectors - pairs * 2, [&](Expr i) { narrow((pairs * 2 + i) * width, 1); });
    }
  }

  void multiply(ArrayRef<Nest> lines, const Panels &panels, Expr offset, Span span, int64_t vectors,
                Expr isFirst) {
    auto lanesOf = [&](int64_t j) {
      return j + 1 < vectors ? Lanes{builder, width}
                             : Lanes{builder, width, span.length - j * width};
    };
    bool isLong = vectors * width == columns && whole.likelySize(plan.k) >= cost::minHotLoopLength;
    auto addProducts = [&](ArrayRef<Expr> at, ValueRange sums) {
      Expr row = offset;
      for (auto [position, stride] : llvm::zip(at, panels.strides))
        row = row + position * stride;
      Values b, next;
      for (int64_t j = 0; j < vectors; ++j)
        b.push_back((cpu.hasMasks ? lanesOf(j) : Lanes{builder, width})
                        .load(panels.memory, row + j * width, index(1)));
      for (int64_t j = 0; isLong && j < columns * bytes; j += 64)
        prefetch(builder, panels.memory, row + (j + cost::panelPrefetchBytes) / bytes);
      for (const Nest &line : lines) {
        Value scalar = line.at(reductions, at).load(plan.a.operand);
        for (Value part : splitScalar(packsA ? scalar : convert(plan.a, scalar))) {
          Expr a(builder, Lanes{builder, width * parts}.broadcast(part));
          for (Value row : b) {
            Value sum = sums[next.size()];
            next.push_back(isa<FloatType>(partType) ? a.apply<vector::FMAOp>(a.get(), row, sum)
                                                    : a * Expr(builder, row) + Expr(builder, sum));
          }
        }
      }
      return next;
    };
    for (const Nest &line : lines)
      for (int64_t j = 0; j < vectors * width * bytes; j += 64)
        prefetch(builder, line.accesses[plan.c].memory,
                 line.at(plan.n, span.start + j / bytes).accesses[plan.c].offset, /*toWrite=*/true);
    // The identity of addition is -0, so an empty sum leaves a -0 in C unchanged.
    Value zero = arith::ConstantOp::create(builder, isa<FloatType>(partType)
                                                        ? builder.getFloatAttr(partType, -0.0)
                                                        : builder.getZeroAttr(partType));
    // With few registers, LLVM hoists an unrolled loop's loads and spills the accumulators.
    bool isHot = isLong && cpu.vectorRegisters > 16;
    SmallVector<Expr> at;
    Values sums = overReductions(
        lines[0], at,
        Values(lines.size() * vectors * parts, Lanes{builder, width * parts}.broadcast(zero)),
        addProducts, isHot ? marks::hot : marks::scalar);
    if (parts == 2)
      sums = joinComplexRows(sums, vectors);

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

  Values splitScalar(Value scalar) const {
    if (parts == 1)
      return {scalar};
    return {complex::ReOp::create(builder, scalar), complex::ImOp::create(builder, scalar)};
  }

  /// From the sums of re(a) b and of im(a) b, those of a b: the second is multiplied by i.
  Values joinComplexRows(ValueRange sums, int64_t vectors) const {
    SmallVector<int64_t> turn;
    for (int64_t lane = 0; lane < width; ++lane)
      turn.append({2 * lane + 1, 2 * width + 2 * lane});
    Values joined;
    for (; !sums.empty(); sums = sums.drop_front(2 * vectors)) {
      for (int64_t j = 0; j < vectors; ++j) {
        Value second = sums[vectors + j], negated = arith::NegFOp::create(builder, second);
        joined.push_back(Expr(builder, sums[j]) +
                         Expr(builder, vector::ShuffleOp::create(builder, negated, second, turn)));
      }
    }
    return joined;
  }

  Values overReductions(const Nest &part, SmallVector<Expr> &at, ValueRange sums,
                        function_ref<Values(ArrayRef<Expr>, ValueRange)> body,
                        StringRef mark) const {
    if (at.size() == reductions.size())
      return body(at, sums);
    unsigned loop = reductions[at.size()];
    return emitLoop(
        builder, part.sizes[loop], sums,
        [&](Expr i, ValueRange partial) {
          at.push_back(i);
          Values next = overReductions(part, at, partial, body, mark);
          at.pop_back();
          return next;
        },
        loop == plan.k ? mark : StringRef(marks::scalar));
  }

  void emitFusedOps(bool prologues, Span rows, Span span) const {
    for (const FusedOp &fusedOp : fusedOps) {
      if (fusedOp.isPrologue != prologues)
        continue;
      auto own = [&](ArrayRef<unsigned> loops) {
        return llvm::map_to_vector(loops, [&](unsigned loop) { return *fusedOp.loops[loop]; });
      };
      Nest block =
          fusedOp.nest.at(own(plan.outer), outerPoint).within(*fusedOp.loops[plan.n], span);
      emitLoop(builder, rows.length, [&](Expr i) {
        emitOptimized(block.at(own(plan.rows), unflatten(rows.start + i, whole.sizesOf(plan.rows))),
                      cpu);
      });
    }
  }

  const Nest &whole;
  Builder &builder;
  const Plan &plan;
  ArrayRef<FusedOp> fusedOps;
  const Cpu &cpu;
  Type element;
  /// Two for complex numbers, and otherwise one.
  int64_t parts;
  Type partType;
  int64_t bytes, width, columns, tileRows;
  /// In the order that they run: the window, and then `k`.
  Loops reductions;
  /// Whether A is transposed, and so is packed: a tile of it would otherwise take a cache line for
  /// each k.
  bool packsA;
  ArrayRef<Expr> outerPoint;
};

} // namespace

void emitTiledProduct(const Nest &nest, const Plan &plan, ArrayRef<FusedOp> fusedOps,
                      const Cpu &cpu) {
  ContractionEmitter(nest, plan, fusedOps, cpu).emit();
}

} // namespace mlirjit
