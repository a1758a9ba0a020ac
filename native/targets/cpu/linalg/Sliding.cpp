// Depthwise convolutions and pooling. Vectors run along the output's last axis, and several
// neighbours along the next are computed at once, so that they share their loads. The elementwise
// ops that follow take them while they are still in the cache.
#include "targets/cpu/linalg/Emitters.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "targets/cpu/linalg/Lanes.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The parallel loops, in the order of the output's axes.
Loops outputLoops(const Nest &nest) {
  Loops loops = nest.parallelLoops();
  llvm::stable_sort(loops, [&](unsigned a, unsigned b) {
    return nest.operands.back().axisOf(a) < nest.operands.back().axisOf(b);
  });
  return loops;
}

class SlidingEmitter {
public:
  SlidingEmitter(const Nest &nest, ArrayRef<FusedOp> epilogues, const Cpu &cpu)
      : whole(nest), builder(*nest.builder), epilogues(epilogues), cpu(cpu),
        outer(outputLoops(nest)), output(nest.operands.size() - 1), along(outer.pop_back_val()),
        across(outer.pop_back_val()),
        width(cost::lanesPerVector(cpu.vectorBits, nest.element(output).getIntOrFloatBitWidth())) {}

  void emit() {
    Expr size = whole.sizes[across];
    int64_t jam = cost::slidingJam(size.constant().value_or(0), cpu.vectorRegisters);
    explain(builder.getLoc(), "vectorised by " + Twine(width) + ", for " + Twine(jam) +
                                  " neighbouring windows at once");
    Expr cycles = estimateCycles(whole, width).quotient(2), full = size.quotient(jam);
    SmallVector<Expr> counts = whole.sizesOf(outer);
    counts.push_back(size.ceilDiv(jam));
    Expr threads = whole.mayThread ? worthwhileThreads(cycles) : size.integer(1);
    emitParallelLoops(builder, counts, threads, [&](ArrayRef<Expr> at) {
      Expr first = at.back() * jam;
      auto emitRest = [&] {
        emitLoop(builder, size - full * jam,
                 [&](Expr i) { emitRows(at.drop_back(), first + i, 1); });
      };
      branch(
          builder, (full * jam == size) | (at.back() < full),
          [&] { emitRows(at.drop_back(), first, jam); }, emitRest);
    });
  }

private:
  void emitRows(ArrayRef<Expr> at, Expr first, int64_t rows) {
    Nest part = whole.at(outer, at);
    Expr length = whole.sizes[along], pitch = length.roundUp(width);
    Value scratch = whole.hasTemporaryOutput
                        ? allocateScratch(builder, pitch * rows, whole.element(output))
                        : nullptr;
    SmallVector<Nest, 0> lines;
    for (int64_t row = 0; row < rows; ++row) {
      lines.push_back(part.at(across, first + row));
      if (scratch)
        lines.back().redirect(whole.operands[output].buffer, scratch, pitch * row, along);
    }
    forEachVector(builder, length, width, width, [&](Expr start, Lanes lanes) {
      Values sums;
      for (const Nest &line : lines)
        sums.push_back(whole.initial[0] ? lanes.broadcast(whole.initial[0])
                                        : lanes.load(line.at(along, start), output, along));
      sums = addWindow(lines, whole.reductionLoops(), start, lanes, sums);
      for (auto [line, sum] : llvm::zip(lines, sums))
        lanes.store(line.at(along, start), output, along, sum);
    });
    for (const FusedOp &epilogue : epilogues) {
      auto own = llvm::map_to_vector(outer, [&](unsigned loop) { return *epilogue.loops[loop]; });
      emitLoop(builder, first.integer(rows), [&](Expr row) {
        Nest line = epilogue.nest.at(own, at).at(*epilogue.loops[across], first + row);
        if (scratch)
          line.redirect(whole.operands[output].buffer, scratch, pitch * row,
                        *epilogue.loops[along]);
        emitOptimized(line, cpu);
      });
    }
  }

  /// The terms go in the order written. Only the loop in which neighbours overlap needs unrolling.
  Values addWindow(ArrayRef<Nest> lines, ArrayRef<unsigned> loops, Expr start, Lanes lanes,
                   Values sums) const {
    if (loops.empty()) {
      for (auto [line, sum] : llvm::zip(lines, sums))
        sum = emitVectorBody(line.at(along, start), along, lanes, sum)[0];
      return sums;
    }
    auto step = [&](Expr tap, ValueRange before) {
      auto moved =
          llvm::map_to_vector<0>(lines, [&](const Nest &line) { return line.at(loops[0], tap); });
      return addWindow(moved, loops.drop_front(), start, lanes, before);
    };
    Expr taps = whole.sizes[loops[0]];
    bool overlaps = llvm::any_of(whole.operands[0].map.getResults(), [&](AffineExpr subscript) {
      return subscript.isFunctionOfDim(loops[0]) && subscript.isFunctionOfDim(across);
    });
    if (!overlaps)
      return emitLoop(builder, taps, sums, step);
    for (int64_t tap = 0; tap < *taps.constant(); ++tap)
      sums = step(taps.integer(tap), sums);
    return sums;
  }

  const Nest &whole;
  Builder &builder;
  ArrayRef<FusedOp> epilogues;
  const Cpu &cpu;
  Loops outer;
  unsigned output, along, across;
  int64_t width;
};

} // namespace

bool suitsSliding(const Nest &nest) {
  Loops loops = outputLoops(nest), window = nest.reductionLoops();
  unsigned output = nest.operands.size() - 1;
  if (nest.op.getNumDpsInits() != 1 || !output || loops.size() < 2 || window.empty() ||
      !nest.operands[output].map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
      nest.step(output, loops.back()) != 1 ||
      nest.likelySize(loops.back()) < cost::minVectorLoopLength ||
      !findVectorObstacle(nest, loops.back()).empty())
    return false;
  // A few long rows would leave threads idle.
  double rows = 1;
  for (unsigned loop : llvm::drop_end(loops))
    rows *= static_cast<double>(nest.likelySize(loop));
  if (rows < cost::enoughParallelIterations &&
      nest.likelySize(loops.back()) > cost::outputStripLength)
    return false;
  int64_t terms = 1;
  for (unsigned loop : window)
    if (terms *= nest.sizes[loop].constant().value_or(0);
        !terms || terms > cost::maxSlidingTerms || nest.operands[0].axisOf(loop) ||
        !nest.moves(0, loop) || nest.moves(output, loop))
      return false;
  return llvm::all_of(nest.inputs(), [&](unsigned input) {
    int64_t step = nest.step(input, loops.back()).value_or(-1);
    return !nest.isRead(input) || (step >= 0 && step <= cost::maxShuffledStride);
  });
}

void emitSliding(const Nest &nest, ArrayRef<FusedOp> epilogues, const Cpu &cpu) {
  SlidingEmitter(nest, epilogues, cpu).emit();
}

} // namespace mlirjit
