// Vectorises one loop of a linalg op: elementwise ops, transposes, reductions, pooling and
// stencils.
#include "targets/cpu/linalg/Emitters.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "targets/cpu/linalg/Combiners.h"
#include "targets/cpu/linalg/ComplexParts.h"
#include "targets/cpu/linalg/Jam.h"
#include "targets/cpu/linalg/Sums.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/ScopeExit.h"

using namespace mlir;

namespace mlirjit {
namespace {

class Vectorizer {
public:
  Vectorizer(const Nest &nest, const Cpu &cpu)
      : whole(nest), builder(*nest.builder), cpu(cpu), combiners(findCombiners(nest.op)) {
    auto note = [&](Type type) {
      if (type.isIntOrIndexOrFloat())
        widestBits = std::max(widestBits, bitWidthOf(type));
    };
    llvm::for_each(nest.op.getBlock()->getArgumentTypes(), note);
    for (Operation &op : *nest.op.getBlock())
      if (!op.hasTrait<OpTrait::ConstantLike>() && !isa<linalg::IndexOp>(op))
        llvm::for_each(op.getResultTypes(), note);
    width = cost::lanesPerVector(cpu.vectorBits, widestBits);
  }

  /// Chooses the loop to vectorise. Returns why none suits, for the report, or an empty string.
  std::string plan() {
    for (unsigned reduction : whole.reductionLoops())
      if (llvm::any_of(whole.outputs(), [&](unsigned i) { return whole.moves(i, reduction); }))
        return "a loop comes back to different elements of its output";
    std::string obstacle = "no loop is long, and runs along its operands in memory";
    int bestScore = INT_MIN;
    for (const Loops &candidates : {whole.reductionLoops(), whole.parallelLoops()}) {
      for (unsigned candidate : candidates) {
        std::optional<int> score = rate(candidate, obstacle);
        if (score && *score >= bestScore) {
          bestScore = *score;
          loop = candidate;
        }
      }
    }
    if (bestScore == INT_MIN)
      return obstacle;
    if (std::optional<unsigned> other = transposedLoop(loop);
        other || widestBits >= 32 || isReduction(loop))
      return findVectorObstacle(whole, loop);
    return "its elements are narrow";
  }

  void emit() {
    wide = width * cost::interleaveCount(cost::codeSizeOf(*whole.op.getBlock()),
                                         !whole.reductionLoops().empty(),
                                         whole.likelySize(loop) / width);
    // The parts of complex numbers take twice the registers.
    if (whole.hasComplexParts())
      wide = std::max(width, wide / 2);
    if (whole.isShort)
      wide = width;
    std::string how = "vectorised by " + std::to_string(width);
    if (std::optional<unsigned> other = transposedLoop(loop)) {
      explain(builder.getLoc(), how + ", transposing in blocks");
      return emitTransposing(*other);
    }
    Loops others = without(whole.parallelLoops(), loop), reductions = whole.reductionLoops();
    if (isReduction(loop)) {
      jam = Jam(whole, loop, others, cpu);
      wide = std::max(width, wide / static_cast<int64_t>(llvm::PowerOf2Ceil(jam.pointCount())));
      how += " along its reduction";
      if (jam.pointCount() > 1)
        how += ", for " + std::to_string(jam.pointCount()) + " outputs at once";
    }
    explain(builder.getLoc(), how);
    if (whole.mayThread && combiners && others.empty() && !reductions.empty() &&
        whole.likelySize(reductions.front()) >= cost::minSplitReductionTerms &&
        chunkCount(reductions.front()).constant() != 1)
      return emitSplitReduction(reductions.front());
    if (others.empty() && reductions.empty() && threads().constant() != 1)
      return emitChunkPerThread();
    SmallVector<Expr> counts = whole.sizesOf(others);
    for (auto [other, count] : llvm::zip(others, counts))
      count = count.ceilDiv(jam.countOf(other));
    counts.push_back(stripCount());
    emitParallelLoops(builder, counts, threads(), [&](ArrayRef<Expr> at) {
      Nest part = whole;
      for (auto [other, position] : llvm::zip(others, at))
        part = jam.tileOf(part, other, position);
      isReduction(loop) ? emitAlongReduction(jam.pointsOf(part)) : emitStrip(part, at.back());
    });
  }

private:
  static Loops without(Loops loops, unsigned unwanted) {
    llvm::erase(loops, unwanted);
    return loops;
  }

  Expr index(int64_t number) const { return Expr::index(builder, number); }
  bool isReduction(unsigned candidate) const { return !isParallelLoop(whole.op, candidate); }
  Expr threads() const {
    return whole.mayThread ? worthwhileThreads(estimateCycles(whole, width)) : index(1);
  }

  bool isScattered(unsigned operand, unsigned candidate) const {
    int64_t step = whole.step(operand, candidate).value_or(INT64_MAX);
    return whole.isRead(operand) && (step < 0 || step > cost::maxShuffledStride);
  }

  /// Another loop that has unit stride in all the inputs that `candidate` would gather from.
  /// Transposing blocks of those two loops then avoids the gathers.
  std::optional<unsigned> transposedLoop(unsigned candidate) const {
    auto scattered = llvm::make_filter_range(whole.inputs(),
                                             [&](unsigned i) { return isScattered(i, candidate); });
    Loops reductions = whole.reductionLoops();
    // A reduction that can be vectorised along its own loop needs no transposition.
    if (scattered.empty() || whole.isShort || isReduction(candidate) || reductions.size() > 1 ||
        (!reductions.empty() && combiners &&
         whole.likelySize(reductions[0]) >= cost::minVectorReductionLength))
      return std::nullopt;
    for (unsigned other :
         reductions.empty() ? without(whole.parallelLoops(), candidate) : reductions)
      if (whole.likelySize(other) >= cost::minVectorLoopLength &&
          llvm::all_of(scattered, [&](unsigned i) { return whole.step(i, other) == 1; }))
        return other;
    return std::nullopt;
  }

  /// Storing to every second or third element takes a shuffle and a mask. Only AVX-512 has cheap
  /// masks, but slow maths repays any.
  bool isWorthInterleaving(unsigned output, unsigned candidate) const {
    int64_t step = whole.step(output, candidate).value_or(0);
    auto isSlow = [](Operation &op) {
      return cost::isCostlyToRecompute(&op) || isa<arith::DivFOp, math::SqrtOp>(op);
    };
    return step > 1 && step <= cost::maxShuffledStride && whole.reductionLoops().empty() &&
           llvm::none_of(whole.parallelLoops(),
                         [&](unsigned other) { return whole.step(output, other) == 1; }) &&
           !whole.accesses[output].part && !transposedLoop(candidate) &&
           (cpu.vectorBits == 512 || llvm::any_of(*whole.op.getBlock(), isSlow));
  }

  std::optional<int> rate(unsigned candidate, std::string &obstacle) const {
    if (whole.likelySize(candidate) <
        (isReduction(candidate) ? cost::minVectorReductionLength : cost::minVectorLoopLength))
      return std::nullopt;
    int score = 0;
    for (unsigned output : whole.outputs()) {
      if (isReduction(candidate) || whole.step(output, candidate) == 1)
        continue;
      if (!isWorthInterleaving(output, candidate))
        return std::nullopt;
      score -= 2;
    }
    for (unsigned input : whole.inputs()) {
      // Scalar code for complex numbers is slow enough for loading them one by one to pay.
      bool isOnlyWay = whole.accesses[input].part && whole.parallelLoops().empty();
      if (isScattered(input, candidate) && !transposedLoop(candidate) && !isOnlyWay)
        return std::nullopt;
      score += whole.isRead(input) && whole.step(input, candidate) == 1;
    }
    if (isReduction(candidate) && !combiners) {
      obstacle = "its reduction depends on the order of its terms";
      return std::nullopt;
    }
    return score + (isReduction(candidate) ? 0 : 1) - (whole.likelySize(candidate) < width ? 2 : 0);
  }

  Expr stripCount() const {
    bool isOneStrip =
        isReduction(loop) || whole.isShort || (!whole.mayThread && whole.reductionLoops().empty());
    return isOneStrip ? index(1) : whole.sizes[loop].ceilDiv(cost::outputStripLength);
  }

  /// For a nest of one loop: one chunk for each thread. A loop less saves much compile time.
  void emitChunkPerThread() {
    Expr size = whole.sizes[loop],
         length = size.ceilDiv(threads()).max(1).roundUp(cost::outputStripLength);
    Expr chunks = size.ceilDiv(length);
    emitParallelLoops(builder, {chunks}, chunks, [&](ArrayRef<Expr> at) {
      emitAlongParallelLoop(whole.within(loop, chunkOf(size, length, at[0])),
                            Expr::boolean(builder, true));
    });
  }

  /// Emits one strip of a nest whose only parallel loop, if any, is the vectorised one.
  void emitStrip(const Nest &nest, Expr run) {
    Nest part =
        stripCount().constant() == 1
            ? nest
            : nest.within(loop, chunkOf(nest.sizes[loop], index(cost::outputStripLength), run));
    Loops reductions = nest.reductionLoops();
    if (reductions.empty() || nest.isShort ||
        nest.likelySize(reductions.front()) <= 2 * cost::reductionRowsPerPass ||
        nest.likelySize(loop) <= wide)
      return emitAlongParallelLoop(part, Expr::boolean(builder, true));
    Expr rows = nest.sizes[reductions.front()];
    Expr steps = rows.ceilDiv(cost::reductionRowsPerPass).max(1);
    StoredSums sums(part, loop, cost::outputStripLength, width);
    emitLoop(builder, steps, [&](Expr i) {
      emitAlongParallelLoop(
          part.within(reductions.front(), chunkOf(rows, index(cost::reductionRowsPerPass), i)),
          i == 0,
          /*hasFewRows=*/reductions.size() == 1);
      sums.afterStep(i, steps, 2 * cost::termsPerSumBlock / cost::reductionRowsPerPass);
    });
  }

  /// Vectorises a parallel loop: each lane is one output element, and adds its terms in order.
  void emitAlongParallelLoop(const Nest &nest, Expr isFirst, bool hasFewRows = false) {
    Loops reductions = nest.reductionLoops();
    CarriedSums sums(nest, !hasFewRows && hasLongSum(nest));
    int64_t terms = 1;
    for (unsigned reduction : reductions)
      terms = std::min<int64_t>(terms * nest.likelySize(reduction), cost::assumedAxisSize);
    forEachVector(builder, nest.sizes[loop], wide, width, [&](Expr start, Lanes lanes) {
      Nest part = nest.at(loop, start);
      Values outputs;
      for (auto [output, initial] : llvm::zip(nest.outputs(), nest.initial)) {
        Expr before(builder, lanes.load(part, output, loop));
        outputs.push_back(initial ? isFirst.select({builder, lanes.broadcast(initial)}, before)
                                  : before);
      }
      auto step = [&](const Nest &point, ValueRange carried) {
        return sums.after(carried, emitVectorBody(point, loop, lanes, sums.accumulators(carried)),
                          index(1));
      };
      outputs = sums.finish(forEach(part, reductions, sums.start(outputs), step,
                                    terms <= cost::maxUnrolledWindowTerms && !lanes.active
                                        ? marks::unrolled
                                        : marks::scalar));
      for (auto [output, value] : llvm::zip(nest.outputs(), outputs))
        lanes.store(part, output, loop, value);
    });
  }

  /// Vectorises a reduction loop: each lane has a partial result, and they are combined at the end.
  /// The nests differ only in their outputs' position.
  void emitAlongReduction(ArrayRef<Nest> points) {
    const Nest &nest = points.front();
    auto identities = [&](int64_t lanes) {
      Values all;
      for (size_t i = 0; i < points.size(); ++i)
        for (Operation *combiner : *combiners)
          all.push_back(Lanes{builder, lanes}.broadcast(identityOf(builder, combiner)));
      return all;
    };
    // A row's whole vectors go to one set of accumulators, and the rest to another.
    Loops rows = without(nest.reductionLoops(), loop);
    bool hasManyRows = !rows.empty() && hasLongSum(nest);
    bool isLong = !nest.isShort && nest.likelySize(loop) > cost::termsPerSumBlock * wide;
    bool isStream = isLong && whole.parallelLoops().empty();
    CarriedSums most(nest, hasManyRows || isLong, points.size());
    CarriedSums rest(nest, hasManyRows, points.size());
    Values state = most.start(identities(wide));
    size_t count = state.size();
    state.append(rest.start(identities(width)));
    Expr size = nest.sizes[loop], steps = size.quotient(wide);
    auto addRow = [&](const Nest &row, ValueRange carried) {
      auto addVector = [&](Expr start, Lanes lanes, ValueRange sums) {
        Values next;
        for (Nest point : points) {
          for (unsigned other : rows)
            point = point.at(other, row.origin[other] - nest.origin[other]);
          next.append(emitVectorBody(point.at(loop, start), loop, lanes,
                                     sums.slice(next.size(), combiners->size())));
        }
        return next;
      };
      Values next =
          emitLoop(builder, steps, carried.take_front(count), [&](Expr i, ValueRange before) {
            if (isStream)
              prefetchInputs(row.at(loop, i * wide));
            return most.after(
                before, addVector(i * wide, {builder, wide}, most.accumulators(before)), index(1));
          });
      auto addRest = [&](Expr start, Lanes lanes, ValueRange before) {
        Values after = addVector(start, lanes, rest.accumulators(before));
        if (Value mask = lanes.mask())
          for (auto [value, old] : llvm::zip(after, before))
            value = arith::SelectOp::create(builder, mask, value, old);
        return rest.after(before, after, index(1));
      };
      next.append(forEachRemainderVector(builder, steps * wide, size, wide, width,
                                         carried.drop_front(count), addRest));
      return next;
    };
    state = forEach(nest, rows, state, addRow);
    Values sums = most.finish(ValueRange(state).take_front(count));
    Values rests = rest.finish(ValueRange(state).drop_front(count)), results;
    for (const Nest &point : points) {
      for (auto [output, initial, combiner] :
           llvm::zip(nest.outputs(), point.initial, *combiners)) {
        Value lanes = rests[results.size()];
        if (steps.constant() != 0)
          lanes = combine(builder, combiner,
                          foldLanes(builder, combiner, sums[results.size()], width), lanes);
        Value total = vector::ExtractOp::create(builder, foldLanes(builder, combiner, lanes, 1), 0);
        results.push_back(
            combine(builder, combiner, initial ? initial : point.load(output), total));
      }
    }
    const Value *result = results.begin();
    for (const Nest &point : points)
      for (unsigned output : nest.outputs())
        point.store(output, *result++);
  }

  /// For a step of the main loop, along the inputs that are contiguous.
  void prefetchInputs(const Nest &step) const {
    for (unsigned input : step.inputs()) {
      const Access &access = step.accesses[input];
      int64_t parts = access.part ? 2 : 1;
      if (!step.isRead(input) || access.part == 1 || step.step(input, loop) != parts ||
          !step.element(input).isIntOrFloat())
        continue;
      int64_t bytes = step.element(input).getIntOrFloatBitWidth() / 8;
      for (int64_t at = 0; at < wide * parts * bytes; at += 64)
        prefetch(builder, access.memory, access.offset + (at + cost::sumPrefetchBytes) / bytes);
    }
  }

  Expr chunkCount(unsigned reduction) const {
    return threads()
        .min(isReduction(loop) ? cost::maxScalarReductionChunks : cost::maxRowReductionChunks)
        .min(whole.sizes[reduction].quotient(cost::minTermsPerChunk).max(1));
  }

  /// Split reduction, for too few outputs to share among threads: each chunk of the reduction loop
  /// gets private outputs, which are combined afterwards.
  void emitSplitReduction(unsigned reduction) {
    SmallVector<Nest, 0> targets = jam.pointsOf(whole);
    int64_t count = static_cast<int64_t>(targets.size());
    Expr size = whole.sizes[reduction];
    Expr columns = isReduction(loop) ? index(count) : whole.sizes[loop];
    Expr length = size.ceilDiv(chunkCount(reduction)).max(1).roundUp(reduction == loop ? wide : 1);
    Expr chunks = size.ceilDiv(length).max(1);
    Values partials;
    for (unsigned output : whole.outputs())
      partials.push_back(allocateScratch(
          builder, (isReduction(loop) ? index(cost::maxScalarReductionChunks) : chunks) * columns,
          whole.element(output)));
    auto reduceChunk = [&](ArrayRef<Expr> at) {
      auto parts = jam.pointsOf(whole.within(reduction, chunkOf(size, length, at[0])));
      for (auto [column, part] : llvm::enumerate(parts)) {
        for (auto [i, output, combiner] : llvm::enumerate(whole.outputs(), *combiners)) {
          part.accesses[output].memory = partials[i];
          part.accesses[output].offset = at[0] * columns + static_cast<int64_t>(column);
          part.initial[i] = identityOf(builder, combiner);
        }
      }
      isReduction(loop) ? emitAlongReduction(parts) : emitStrip(parts.front(), at[1]);
    };
    emitParallelLoops(builder, {chunks, stripCount()}, isReduction(loop) ? chunks : threads(),
                      reduceChunk);

    for (auto [i, output, combiner] : llvm::enumerate(whole.outputs(), *combiners)) {
      auto addChunks = [&, i = i, output = output, combiner = combiner](const Nest &target,
                                                                        Expr column, Lanes lanes) {
        const Access &access = target.accesses[output];
        Value before = whole.initial[i] ? lanes.broadcast(whole.initial[i])
                                        : lanes.load(access.memory, access.offset, index(1));
        Values total = emitLoop(builder, chunks, before, [&](Expr chunk, ValueRange sum) {
          Value term = lanes.load(partials[i], chunk * columns + column, index(1));
          return Values{combine(builder, combiner, sum[0], term)};
        });
        lanes.store(total[0], access.memory, access.offset, index(1));
      };
      if (!isReduction(loop))
        forEachVector(builder, columns, width, width, [&](Expr start, Lanes lanes) {
          addChunks(whole.at(loop, start), start, lanes);
        });
      for (int64_t column = 0; isReduction(loop) && column < count; ++column)
        addChunks(targets[column], index(column), {builder, 1});
    }
  }

  /// Transposes the inputs that have unit stride along `other`, a block at a time, into the L1
  /// cache.
  void emitTransposing(unsigned other) {
    Loops outer = without(without(whole.parallelLoops(), loop), other);
    SmallVector<Expr> counts = whole.sizesOf(outer);
    counts.push_back(isReduction(other) ? index(1)
                                        : whole.sizes[other].ceilDiv(cost::transposeBlockSide));
    counts.push_back(whole.sizes[loop].ceilDiv(cost::transposeBlockSide));
    emitParallelLoops(builder, counts, threads(), [&](ArrayRef<Expr> at) {
      Nest strip = whole.at(outer, at).within(
          loop, chunkOf(whole.sizes[loop], index(cost::transposeBlockSide), at.back()));
      auto transposed = [&](Expr chunk) {
        Nest block = strip.within(
            other, chunkOf(whole.sizes[other], index(cost::transposeBlockSide), chunk));
        for (unsigned input : whole.inputs())
          if (isScattered(input, loop))
            transposeBlock(block, input, other);
        return block;
      };
      if (isReduction(other))
        return emitLoop(builder, whole.sizes[other].ceilDiv(cost::transposeBlockSide).max(1),
                        [&](Expr chunk) {
                          emitAlongParallelLoop(transposed(chunk), chunk == 0, /*hasFewRows=*/true);
                        });
      Nest block = transposed(at[outer.size()]);
      emitLoop(builder, block.sizes[other], [&](Expr row) {
        // The rows are too short for the hardware prefetcher.
        Access later = block.at(other, row + cost::transposeStorePrefetchRows)
                           .accesses[*whole.outputs().begin()];
        for (int64_t j = 0; j <= cost::transposeBlockSide; j += std::max(512 / widestBits, 8u))
          prefetch(builder, later.memory, later.offset + j, /*toWrite=*/true);
        emitAlongParallelLoop(block.at(other, row), Expr::boolean(builder, true));
      });
    });
  }

  void transposeBlock(Nest &block, unsigned input, unsigned other) {
    Value transposed = allocateScratch(
        builder, index(cost::transposeBlockSide * cost::transposeBlockSide), block.element(input));
    Access &access = block.accesses[input];
    emitLoop(builder, block.sizes[loop].ceilDiv(width), [&](Expr i) {
      Span rows = chunkOf(block.sizes[loop], index(width), i);
      emitLoop(builder, block.sizes[other].ceilDiv(width), [&](Expr j) {
        Span columns = chunkOf(block.sizes[other], index(width), j);
        Expr first = access.offset + rows.start * access.strides[loop] + columns.start;
        for (int64_t k = 0; k < width && whole.likelySize(other) > cost::transposeBlockSide; ++k)
          prefetch(builder, access.memory,
                   first + access.strides[loop] * (k + cost::transposeLoadPrefetchRows) +
                       (width - 1));
        Values lines = loadTransposed(builder, width, access.memory, first, access.strides[loop],
                                      rows.length, columns.length);
        lines.truncate(std::min(width, whole.likelySize(other)));
        for (auto [k, line] : llvm::enumerate(lines))
          Lanes{builder, width}.store(
              line, transposed,
              (columns.start + int64_t(k)) * cost::transposeBlockSide + rows.start, index(1));
      });
    });
    access.memory = transposed;
    access.offset = index(0);
    access.strides[loop] = index(1);
    access.strides[other] = index(cost::transposeBlockSide);
  }

  const Nest &whole;
  Builder &builder;
  const Cpu &cpu;
  std::optional<SmallVector<Operation *>> combiners;
  Jam jam;
  unsigned widestBits = 0, loop = 0;
  /// The lanes of one register, and of the vectors in a main loop.
  int64_t width, wide = 0;
};

} // namespace

/// Emits nothing if it returns an obstacle.
static std::string tryVectors(const Nest &nest, const Cpu &cpu) {
  OwningOpRef<linalg::GenericOp> split = splitComplexParts(nest);
  Nest real = split ? nest.inParts(*split) : nest;
  if (emitSearch(real, cpu))
    return "";
  Vectorizer vectorizer(real, cpu);
  std::string obstacle = vectorizer.plan();
  if (obstacle.empty())
    vectorizer.emit();
  return obstacle;
}

void emitOptimized(Nest nest, const Cpu &cpu) {
  Location before = nest.builder->getLoc();
  nest.builder->setLoc(nest.op.getLoc());
  llvm::scope_exit restore([&] { nest.builder->setLoc(before); });
  nest.mergeWherePossible();
  versionByWindowSize(nest, [&](const Nest &version) {
    std::string obstacle = tryVectors(version, cpu);
    if (obstacle.empty())
      return;
    if (version.isShort)
      return emitShortLoops(version);
    if (version.pointCount().constant().value_or(INT64_MAX) >= 32 &&
        version.hasLongWindows == nest.hasLongWindows)
      explain(nest.op.getLoc(), "left to LLVM to vectorise: " + obstacle);
    emitInterchanged(version);
  });
}

} // namespace mlirjit
