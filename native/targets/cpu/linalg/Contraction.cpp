// Blocked matrix multiplication. A block of B is packed to stay in the L2 cache. A few rows of A
// stay in L1, usually unpacked, while a micro-kernel that keeps a tile of C in registers runs
// across that block. The blocking of m and n depends on the number of threads. That of k, which
// decides the rounding, does not. Weights come packed already.
//
// A row of complex numbers counts as two in the micro-kernel, one for each part of A, and both
// multiply B's parts as they lie in memory.
#include "targets/cpu/linalg/Emitters.h"

#include "analysis/CostModel.h"
#include "support/ComplexNumbers.h"
#include "support/Explain.h"
#include "targets/cpu/linalg/Packing.h"
#include "targets/cpu/llvm/Runtime.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Where the micro-kernel reads B: in the packed buffer, or in place.
struct Panels {
  Value memory;
  Expr offset, panelStride;
  /// The columns of a panel, and the one at which the block starts.
  int64_t width;
  Expr firstColumn;
  /// For each of the reduction loops, in the order that the kernel runs them.
  SmallVector<Expr> strides;
  /// For weights: how far ahead lies a line of those that the next pass or block will read.
  std::optional<Expr> ahead = std::nullopt;
};

/// A task's buffers for one tile of rows. Those that it does not need are null.
struct Scratch {
  Value a, excess, thresholds, c;
  Expr pitchOfA, pitchOfC;
};

int64_t chooseColumns(const Nest &nest, const Plan &plan, const Cpu &cpu, int64_t width) {
  int64_t vectors = std::min<int64_t>(cost::registerTileVectors(cpu.vectorRegisters),
                                      llvm::divideCeil(nest.likelySize(plan.n), width));
  const std::optional<PanelLayout> &weights = nest.accesses[plan.b.operand].panels;
  while (weights && weights->width % (vectors * width))
    --vectors;
  return vectors * width;
}

int64_t chooseGroup(const Nest &nest, const Plan &plan, const Cpu &cpu) {
  if (const std::optional<PanelLayout> &weights = nest.accesses[plan.b.operand].panels)
    return weights->group;
  int64_t group = termsPerWord(nest, plan);
  return WordProducts(nest, plan, cpu).isNative() && nest.likelySize(plan.k) >= 2 * group ? group
                                                                                          : 1;
}

class ContractionEmitter {
public:
  ContractionEmitter(const Nest &nest, const Plan &plan, ArrayRef<FusedOp> fusedOps, const Cpu &cpu)
      : whole(nest), builder(*nest.builder), plan(plan), fusedOps(fusedOps), cpu(cpu),
        weights(nest.accesses[plan.b.operand].panels), element(nest.element(plan.c)),
        parts(isa<ComplexType>(element) ? 2 : 1),
        partType(parts == 2 ? cast<ComplexType>(element).getElementType() : element),
        bytes(parts * partType.getIntOrFloatBitWidth() / 8), width(cpu.vectorBits / 8 / bytes),
        columns(chooseColumns(nest, plan, cpu, width)), group(chooseGroup(nest, plan, cpu)),
        packer(nest, plan, cpu, width, columns, group), reductions(plan.window) {
    reductions.push_back(plan.k);
    tileRows = cost::registerTileRows(cpu.vectorRegisters, columns / width * parts);
    if (std::optional<int64_t> rows = product(plan.rows).constant(); rows && *rows) {
      int64_t tiles = llvm::divideCeil(*rows, tileRows);
      tileRows = llvm::divideCeil(*rows, tiles);
      if (weights && tiles * tileRows > *rows * (1 + cost::minShortTileGain))
        shortRows = *rows % tileRows;
    } else if (weights) {
      shortRows = 1;
    }
    packsA = plan.rows.size() == 1 && nest.step(plan.a.operand, plan.rows[0]) == 1 &&
             nest.step(plan.a.operand, plan.k) != 1 && plan.window.empty() && group == 1 &&
             (parts == 2 || findVectorObstacle(nest, plan.rows[0]).empty());
    stagesA = group > 1 || (plan.a.conversion && nest.step(plan.a.operand, plan.k) == 1 &&
                            nest.likelySize(plan.k) >= width &&
                            fitsVectorsInMemory(nest.element(plan.a.operand)));
  }

  void emit() {
    explain(builder.getLoc(), "vectorised as a contraction, in tiles of " + Twine(tileRows) +
                                  " by " + Twine(columns));
    // These count words, if the kernel takes its terms in those.
    Expr k = whole.sizes[plan.k].ceilDiv(group), window = product(plan.window).max(1);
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
    // With few rows, the time goes in reading the weights.
    Expr points = weights ? whole.pointCount().max(batches * k * window * panels *
                                                   (columns * cost::minWeightUses))
                          : whole.pointCount();
    Expr worthwhile = worthwhileThreads(points.quotient(2 * width / parts));
    Expr threads = index(1);
    if (whole.mayThread && worthwhile.constant() != 1)
      threads = threadCount().min(worthwhile);
    Expr fitting = index(weights ? cost::weightBlockBytes(cpu.cacheBytes)
                                 : cost::packedBlockBytes(cpu.cacheBytes))
                       .quotient(depth * window * (columns * bytes));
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
      emitBlock(span, chunkOf(tiles, chunkTiles, at[at.size() - 2]), passes, depth, blockColumns);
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

  /// Whether the micro-kernel can read B where it lies.
  Expr suitsKernel() const {
    const Access &b = whole.accesses[plan.b.operand];
    if (weights)
      return Expr::boolean(builder, true);
    if (plan.b.conversion || whole.step(plan.b.operand, plan.n) != 1 ||
        cast<MemRefType>(b.memory.getType()).getMemorySpace())
      return Expr::boolean(builder, false);
    Expr size = whole.sizes[plan.n];
    return cpu.hasMasks ? Expr::boolean(builder, true) : size.roundUp(width) == size;
  }

  /// Whether a few rows meet a large B, so that the time goes in reading B from memory once.
  Expr isStreamed(Expr tiles) const {
    if (weights || !plan.window.empty() || plan.b.conversion ||
        whole.step(plan.b.operand, plan.n) != 1)
      return Expr::boolean(builder, false);
    Expr rowBytes = whole.sizes[plan.n] * bytes;
    return (tiles <= cost::maxUnpackedTiles) & (rowBytes >= cost::minStreamedRowBytes) &
           (rowBytes * whole.sizes[plan.k] > cpu.cacheBytes);
  }

  /// Whether to read B in place: it fits the L1 cache, or too few rows use it to repay packing.
  Expr isUnpacked(Expr depth, Expr tiles) const {
    Expr suits = suitsKernel();
    if (weights || suits.constant() == 0)
      return suits;
    Expr stride = whole.accesses[plan.b.operand].strides[plan.k];
    Expr reach = depth * product(plan.window) * stride.max(index(0) - stride) * bytes;
    return suits & ((reach <= cost::maxUnpackedBytes) | (tiles <= cost::maxUnpackedTiles));
  }

  void emitBlock(Span span, Span tiles, Expr passes, Expr depth, Expr blockColumns) {
    Nest block = whole.at(plan.outer, outerPoint).within(plan.n, span);
    Expr unpacked = isUnpacked(depth, tiles.length);
    // Transposing a square block may write up to `width` rows past the end.
    Expr pitch = depth * product(plan.window) + width, panelSize = pitch * (columns * group);
    Expr packedSize = unpacked.select(index(0), span.length.ceilDiv(columns) * panelSize);
    Value packed = weights ? nullptr : allocateScratch(builder, packedSize, packer.packedElement());
    Scratch scratch{nullptr, nullptr, nullptr, nullptr, pitch, blockColumns + width};
    if (packsA)
      scratch.a =
          allocateScratch(builder, index(cost::contractionRowBytes / bytes * packedRows), element);
    if (stagesA)
      scratch.a =
          allocateScratch(builder, pitch * tileRows, group > 1 ? builder.getI32Type() : element);
    if (group > 1 && packer.words.shiftsB())
      scratch.excess = allocateScratch(builder, index(tileRows), element);
    if (group > 1 && packer.words.flushesSubnormals())
      scratch.thresholds = allocateScratch(builder, index(tileRows), element);
    if ((isOutputCached = whole.hasTemporaryOutput && passes.constant() == 1))
      scratch.c = allocateScratch(builder, scratch.pitchOfC * tileRows, element);
    emitLoop(builder, passes, [&](Expr pass) {
      Span k = chunkOf(whole.sizes[plan.k], depth * group, pass);
      Nest part = block.within(plan.k, {k.start, k.length.max(0)});
      Panels panels =
          weights ? locateWeights(part, span) : locate(part, unpacked, packed, panelSize);
      branch(builder, !unpacked, [&] { packer.packB(part, packed, panelSize); });
      emitLoop(builder, tiles.length, [&](Expr i) {
        Span rows = chunkOf(product(plan.rows), index(tileRows), tiles.start + i);
        if (weights)
          panels.ahead = lookAhead(panels, pass == passes - 1, k, blockColumns, i);
        branch(builder, pass == 0, [&] { emitFusedOps(true, rows, span, scratch); });
        auto emitRows = [&](int64_t height) {
          emitTileRow(part, panels, rows, height, scratch, pass == 0);
        };
        branch(
            builder, shortRows ? rows.length == shortRows : Expr::boolean(builder, false),
            [&] { emitRows(shortRows); }, [&] { emitRows(tileRows); });
        branch(builder, pass == passes - 1, [&] { emitFusedOps(false, rows, span, scratch); });
      });
    });
  }

  Panels locate(const Nest &part, Expr unpacked, Value packed, Expr panelSize) const {
    Panels panels{packed, index(0), panelSize, columns, index(0), part.sizesOf(reductions)};
    panels.strides.back() = panels.strides.back().ceilDiv(group);
    Expr stride = index(columns * group);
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

  Panels locateWeights(const Nest &part, Span span) const {
    const Access &b = part.accesses[plan.b.operand];
    Panels panels{b.memory, b.offset - span.start, index(b.panelStride), weights->width, span.start,
                  {}};
    for (unsigned loop : reductions)
      panels.strides.push_back(b.strides[loop] * (loop == plan.k ? group : 1));
    return panels;
  }

  /// Weights come from memory. While a block's tiles run, each fetches a share of the next block.
  Expr lookAhead(const Panels &panels, Expr isLastPass, Span k, Expr blockColumns,
                 Expr tile) const {
    int64_t line = 64 / bytes * group, lines = std::max<int64_t>(columns * group / line, 1);
    Expr nextBlock = blockColumns.quotient(panels.width) * panels.panelStride;
    return isLastPass.select(nextBlock - k.start * panels.width, k.length * panels.width) +
           (tile - tile.quotient(lines) * lines) * line;
  }

  /// Has a row of the tile use the scratch buffer in place of the product's output.
  void redirectOutput(Nest &line, unsigned along, const Scratch &scratch, Expr row) const {
    if (scratch.c)
      line.redirect(whole.operands[plan.c].buffer, scratch.c, row * scratch.pitchOfC, along);
  }

  /// In a partial tile the missing rows repeat the last one, and so store the same values again.
  void emitTileRow(const Nest &part, const Panels &panels, Span rows, int64_t height,
                   const Scratch &scratch, Expr isFirst) {
    auto lineAt = [&](Expr i) {
      return part.at(plan.rows, unflatten(rows.start + i, whole.sizesOf(plan.rows)));
    };
    if (stagesA)
      emitLoop(builder, rows.length, [&](Expr i) {
        packer.stageRow(lineAt(i), scratch.a, i * scratch.pitchOfA, scratch.excess, i);
        if (!scratch.thresholds)
          return;
        Expr count = part.sizes[plan.k].ceilDiv(group) * product(plan.window);
        Value threshold =
            packer.words.flushThreshold(scratch.a, i * scratch.pitchOfA, count, width);
        unchecked<memref::StoreOp>(builder, threshold, scratch.thresholds, i.get());
      });
    if (packsA)
      emitLoop(builder, part.sizes[plan.k], [&](Expr k) {
        Value column = Lanes{builder, packedRows, rows.length}.load(lineAt(index(0)).at(plan.k, k),
                                                                    plan.a.operand, plan.rows[0]);
        Lanes{builder, packedRows}.store(packer.convert(plan.a, column), scratch.a, k * packedRows,
                                         index(1));
      });
    SmallVector<Nest, 0> lines;
    // The identity of addition is -0, so an empty sum leaves a -0 in C unchanged.
    Expr zero(builder, arith::ConstantOp::create(builder, isa<FloatType>(partType)
                                                              ? builder.getFloatAttr(partType, -0.0)
                                                              : builder.getZeroAttr(partType)));
    starts.clear();
    thresholds.clear();
    for (int64_t i = 0; i < height; ++i) {
      Expr row = i ? (rows.length - 1).min(i) : index(0);
      Nest &line = lines.emplace_back(lineAt(row));
      redirectOutput(line, plan.n, scratch, row);
      Access &a = line.accesses[plan.a.operand];
      if (stagesA)
        a = packer.stagedRow(line, scratch.a, row * scratch.pitchOfA);
      if (packsA)
        a.memory = scratch.a, a.offset = row, a.strides[plan.k] = index(packedRows);
      line.sizes[plan.k] = line.sizes[plan.k].ceilDiv(group);
      starts.push_back(
          scratch.excess
              ? zero - Expr(builder, unchecked<memref::LoadOp>(builder, scratch.excess, row.get()))
              : zero);
      if (scratch.thresholds)
        thresholds.push_back(unchecked<memref::LoadOp>(builder, scratch.thresholds, row.get()));
    }
    Expr count = part.sizes[plan.n], full = count.quotient(columns);
    emitLoop(builder, full, [&](Expr panel) {
      multiply(lines, panels, {panel * columns, index(columns)}, columns / width, isFirst);
    });
    // The remaining columns take one narrower tile if their count is static, and otherwise several.
    Expr rest = count - full * columns;
    std::optional<int64_t> size = whole.sizes[plan.n].constant();
    if (size && *size % columns) {
      branch(builder, rest > 0, [&] {
        multiply(lines, panels, {full * columns, index(*size % columns)},
                 llvm::divideCeil(*size % columns, width), isFirst);
      });
    } else if (!size) {
      Expr vectors = rest.ceilDiv(width),
           pairs = columns > 2 * width ? vectors.quotient(2) : index(0);
      auto narrow = [&](Expr start, int64_t count) {
        multiply(lines, panels, {full * columns + start, rest - start}, count, isFirst);
      };
      emitLoop(builder, pairs, [&](Expr i) { narrow(i * (2 * width), 2); });
      emitLoop(builder, vectors - pairs * 2, [&](Expr i) { narrow((pairs * 2 + i) * width, 1); });
    }
  }

  void multiply(ArrayRef<Nest> lines, const Panels &panels, Span span, int64_t vectors,
                Expr isFirst) {
    auto lanesOf = [&](int64_t j) {
      return j + 1 < vectors ? Lanes{builder, width}
                             : Lanes{builder, width, span.length - j * width};
    };
    bool isLong = vectors * width == columns && whole.likelySize(plan.k) >= cost::minHotLoopLength;
    Expr column = panels.firstColumn + span.start, panel = column.quotient(panels.width);
    Expr offset =
        panels.offset + panel * panels.panelStride + (column - panel * panels.width) * group;
    int64_t stored = getElementTypeOrSelf(panels.memory) == element
                         ? bytes
                         : getElementTypeOrSelf(panels.memory).getIntOrFloatBitWidth() / 8;
    bool keepsSubnormals = false;
    auto addProducts = [&](ArrayRef<Expr> at, ValueRange sums) {
      Expr row = offset;
      for (auto [position, stride] : llvm::zip(at, panels.strides))
        row = row + position * stride;
      Values a, b, next;
      for (int64_t j = 0; j < vectors; ++j) {
        // Only B as it was given ends with its last column.
        Lanes lanes =
            cpu.hasMasks && !weights && group == 1 ? lanesOf(j) : Lanes{builder, width * group};
        Value loaded = lanes.load(panels.memory, row + j * width * group, index(1));
        b.push_back(group > 1 ? packer.words.asWords(loaded)
                    : weights ? packer.convert(plan.b, loaded)
                              : loaded);
      }
      for (int64_t j = 0; !weights && isLong && j < columns * group * stored; j += 64)
        prefetch(builder, panels.memory, row + (j + cost::panelPrefetchBytes) / stored);
      if (isLong && panels.ahead && lines.size() > 1)
        prefetch(builder, panels.memory, row + *panels.ahead);
      for (const Nest &line : lines) {
        Value scalar = line.at(reductions, at).load(plan.a.operand);
        if (group > 1) {
          a.push_back(scalar);
          continue;
        }
        for (Value part :
             numberParts(builder, packsA || stagesA ? scalar : packer.convert(plan.a, scalar))) {
          Expr factor(builder, Lanes{builder, width * parts}.broadcast(part));
          for (Value other : b) {
            Value sum = sums[next.size()];
            next.push_back(isa<FloatType>(partType)
                               ? factor.apply<vector::FMAOp>(factor.get(), other, sum)
                               : factor * Expr(builder, other) + Expr(builder, sum));
          }
        }
      }
      return group > 1 ? packer.words.add(a, b, sums, keepsSubnormals) : next;
    };
    for (const Nest &line : isOutputCached ? ArrayRef<Nest>() : lines)
      for (int64_t j = 0; j < vectors * width * bytes; j += 64)
        prefetch(builder, line.accesses[plan.c].memory,
                 line.at(plan.n, span.start + j / bytes).accesses[plan.c].offset, /*toWrite=*/true);
    Values zeros;
    for (Value start : starts)
      zeros.append(vectors * parts, Lanes{builder, width * parts}.broadcast(start));
    // With few registers, LLVM hoists an unrolled loop's loads and spills the accumulators.
    bool isHot = isLong && cpu.vectorRegisters > 16;
    SmallVector<Expr> at;
    Values sums =
        overReductions(lines[0], at, zeros, addProducts, isHot ? marks::hot : marks::scalar);
    if (!thresholds.empty()) {
      keepsSubnormals = true;
      sums = choose(
          builder, isAnyBelowThreshold(sums, vectors, lanesOf),
          [&] { return overReductions(lines[0], at, zeros, addProducts, marks::scalar); },
          [&] { return sums; });
    }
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

  /// Or is NaN, which a flushed factor makes of an infinite one.
  Expr isAnyBelowThreshold(ValueRange sums, int64_t vectors,
                           function_ref<Lanes(int64_t)> lanesOf) const {
    Expr any = Expr::boolean(builder, false);
    for (int64_t j = 0; j < vectors; ++j) {
      Lanes lanes = lanesOf(j);
      std::optional<Expr> above;
      for (auto [row, threshold] : llvm::enumerate(thresholds)) {
        Expr size(builder, math::AbsFOp::create(builder, sums[row * vectors + j]));
        Expr isAbove = size >= Expr(builder, lanes.broadcast(threshold));
        above = above ? *above & isAbove : isAbove;
      }
      Expr below = !*above;
      if (Value mask = lanes.mask())
        below = below & Expr(builder, mask);
      any = any | (lanes.bitsOf(below) != 0);
    }
    return any;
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

  void emitFusedOps(bool prologues, Span rows, Span span, const Scratch &scratch) const {
    for (const FusedOp &fusedOp : fusedOps) {
      if (fusedOp.isPrologue != prologues)
        continue;
      auto own = [&](ArrayRef<unsigned> loops) {
        return llvm::map_to_vector(loops, [&](unsigned loop) { return *fusedOp.loops[loop]; });
      };
      Nest block =
          fusedOp.nest.at(own(plan.outer), outerPoint).within(*fusedOp.loops[plan.n], span);
      emitLoop(builder, rows.length, [&](Expr i) {
        Nest line = block.at(own(plan.rows), unflatten(rows.start + i, whole.sizesOf(plan.rows)));
        redirectOutput(line, *fusedOp.loops[plan.n], scratch, i);
        emitOptimized(line, cpu);
      });
    }
  }

  const Nest &whole;
  Builder &builder;
  const Plan &plan;
  ArrayRef<FusedOp> fusedOps;
  const Cpu &cpu;
  /// Set if B is packed already.
  const std::optional<PanelLayout> &weights;
  Type element;
  /// Two for complex numbers, and otherwise one.
  int64_t parts;
  Type partType;
  /// `group` is how many terms the kernel takes at once.
  int64_t bytes, width, columns, group;
  Packer packer;
  /// A tile with `shortRows`, unless that is zero, has a kernel of its own.
  int64_t tileRows, shortRows = 0;
  /// In the order that they run: the window, and then `k`.
  Loops reductions;
  /// Whether A is transposed, and so is packed: a tile of it would otherwise take a cache line for
  /// each k.
  bool packsA;
  /// Whether the rows of A are converted, or made words, before the kernel reads them.
  bool stagesA;
  /// What the sums of each of the tile's rows start from.
  Values starts;
  /// For each of them, if the kernel flushes subnormals: a smaller sum is computed again.
  Values thresholds;
  /// Whether C is only a tile, which the fused ops take from the cache.
  bool isOutputCached = false;
  ArrayRef<Expr> outerPoint;
};

} // namespace

void emitTiledProduct(const Nest &nest, const Plan &plan, ArrayRef<FusedOp> fusedOps,
                      const Cpu &cpu) {
  ContractionEmitter(nest, plan, fusedOps, cpu).emit();
}

} // namespace mlirjit
