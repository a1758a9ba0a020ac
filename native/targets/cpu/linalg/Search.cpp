// Vectorises an argmax or an argmin along its reduction. Each lane keeps its best term and the step
// at which it met that. A step is a number as wide as the term, so narrow terms fill the vector.
#include "targets/cpu/linalg/Emitters.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "targets/cpu/linalg/Lanes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// A body that takes a term and its index whenever the term strictly beats the best so far.
struct Search {
  Value term;
  /// Which of the two outputs is the best term. The other is its index.
  unsigned best = 0;
  bool isMaximum = false, isSigned = false, nanWins = false;
};

/// The value of a condition that only compares `term` and `best`, when they hold these numbers.
std::optional<bool> evaluateOrder(Value condition, Value term, Value best, double a, double b) {
  Operation *op = condition.getDefiningOp();
  if (isa_and_nonnull<arith::AndIOp, arith::OrIOp>(op)) {
    auto left = evaluateOrder(op->getOperand(0), term, best, a, b);
    auto right = evaluateOrder(op->getOperand(1), term, best, a, b);
    if (!left || !right)
      return std::nullopt;
    return isa<arith::AndIOp>(op) ? *left && *right : *left || *right;
  }
  if (!isa_and_nonnull<arith::CmpFOp, arith::CmpIOp>(op) ||
      llvm::any_of(op->getOperands(), [&](Value side) { return side != term && side != best; }))
    return std::nullopt;
  double left = op->getOperand(0) == term ? a : b, right = op->getOperand(1) == term ? a : b;
  if (auto floats = dyn_cast<arith::CmpFOp>(op))
    return arith::applyCmpPredicate(floats.getPredicate(), APFloat(left), APFloat(right));
  auto integer = [](double x) { return APInt(64, static_cast<int64_t>(x), /*isSigned=*/true); };
  return arith::applyCmpPredicate(cast<arith::CmpIOp>(op).getPredicate(), integer(left),
                                  integer(right));
}

/// Finds the order that `condition` tests, by trying it on each way that two numbers can relate.
bool matchOrder(Search &search, Value condition, Value best) {
  auto wins = [&](double a, double b) { return evaluateOrder(condition, search.term, best, a, b); };
  if (wins(0, 0) != false || wins(1, 0) == wins(0, 1) || wins(-1, 0) == wins(0, -1))
    return false;
  search.isMaximum = *wins(1, 0);
  search.isSigned = wins(0, -1) == search.isMaximum;
  if (!isa<FloatType>(best.getType()))
    return true;
  search.nanWins = *wins(NAN, 0);
  return !*wins(0, NAN) && !*wins(NAN, NAN);
}

bool isIndexOf(Value value, unsigned loop) {
  if (auto cast = value.getDefiningOp<arith::IndexCastOp>())
    value = cast.getIn();
  auto index = value.getDefiningOp<linalg::IndexOp>();
  return index && index.getDim() == loop;
}

std::optional<Search> matchSearch(linalg::LinalgOp op, unsigned loop) {
  auto before = op.getRegionOutputArgs();
  if (op.getNumDpsInits() != 2 || before.size() != 2 ||
      !llvm::all_of(*op.getBlock(), [](Operation &inner) { return isPure(&inner); }))
    return std::nullopt;
  SmallVector<arith::SelectOp> choices;
  for (auto [old, next] : llvm::zip(before, op.getBlock()->getTerminator()->getOperands())) {
    choices.push_back(next.getDefiningOp<arith::SelectOp>());
    if (!choices.back() || choices.back().getFalseValue() != old)
      return std::nullopt;
  }
  Search search;
  search.best = isIndexOf(choices[0].getTrueValue(), loop);
  search.term = choices[search.best].getTrueValue();
  SetVector<Value> slice = sliceOfBody(op, search.term);
  bool matches = isIndexOf(choices[1 - search.best].getTrueValue(), loop) &&
                 choices[0].getCondition() == choices[1].getCondition() &&
                 search.term.getType().isIntOrFloat() && !slice.contains(before[0]) &&
                 !slice.contains(before[1]) &&
                 matchOrder(search, choices[0].getCondition(), before[search.best]);
  return matches ? std::optional(search) : std::nullopt;
}

class SearchEmitter {
public:
  SearchEmitter(const Nest &nest, const Search &search, unsigned loop, const Cpu &cpu)
      : whole(nest), builder(*nest.builder), search(search), loop(loop),
        stepType(builder.getIntegerType(search.term.getType().getIntOrFloatBitWidth())) {
    unsigned widestBits = stepType.getWidth();
    for (Value value : sliceOfBody(nest.op, search.term))
      if (Type type = value.getType(); type.isIntOrIndexOrFloat())
        widestBits = std::max(widestBits, bitWidthOf(type));
    // Halves are compared as singles.
    if (isa<FloatType>(search.term.getType()))
      widestBits = std::max(widestBits, 32u);
    width = cpu.vectorBits / std::min(widestBits, 64u);
    wide = width * std::min(cost::searchInterleave(cpu.vectorRegisters),
                            cost::interleaveCount(cost::codeSizeOf(*nest.op.getBlock()), true, 0));
  }

  void emit() {
    explain(builder.getLoc(), "vectorised by " + Twine(width) + " along its search");
    Expr threads =
        whole.mayThread ? worthwhileThreads(estimateCycles(whole, width)) : Expr::index(builder, 1);
    Loops rows = whole.parallelLoops();
    if (rows.empty() && threads.constant() != 1)
      return emitInChunks(threads.min(cost::maxScalarReductionChunks));
    emitParallelLoops(builder, whole.sizesOf(rows), threads, [&](ArrayRef<Expr> at) {
      Nest row = whole.at(rows, at);
      store(row, searchRow(row, start(row)));
    });
  }

private:
  // A state is the best term so far, and then its index.
  unsigned outputOf(unsigned part) const { return part ^ search.best; }

  Values start(const Nest &row) const {
    Values state;
    for (unsigned output : {outputOf(0), outputOf(1)})
      state.push_back(row.initial[output] ? row.initial[output]
                                          : row.load(*row.outputs().begin() + output));
    return state;
  }

  void store(const Nest &row, ValueRange state) const {
    for (auto [part, value] : llvm::enumerate(state))
      row.store(*row.outputs().begin() + outputOf(part), value);
  }

  /// False with a NaN.
  Expr exceeds(Value term, Value best) const {
    Expr high(builder, search.isMaximum ? term : best),
        low(builder, search.isMaximum ? best : term);
    return search.isSigned ? low < high : low.below(high);
  }

  Expr beats(Value term, Value best) const {
    if (!search.nanWins)
      return exceeds(term, best);
    Expr x(builder, term), y(builder, best);
    return (!(search.isMaximum ? x <= y : x >= y)) & (y == y);
  }

  /// The order of the chunks is that of their indices, so the first of several ties stays.
  void emitInChunks(Expr most) {
    Expr size = whole.sizes[loop], length = size.ceilDiv(most).max(1).roundUp(wide);
    Expr chunks = size.ceilDiv(length);
    Values initial = start(whole), partials;
    for (Value value : initial)
      partials.push_back(
          allocateScratch(builder, size.integer(cost::maxScalarReductionChunks), value.getType()));
    emitParallelLoops(builder, {chunks}, chunks, [&](ArrayRef<Expr> at) {
      Values found = searchRow(whole.within(loop, chunkOf(size, length, at[0])), initial);
      for (auto [value, memory] : llvm::zip(found, partials))
        unchecked<memref::StoreOp>(builder, value, memory, Values{at[0]});
    });
    store(whole, emitLoop(builder, chunks, initial, [&](Expr chunk, ValueRange state) {
            Values found;
            for (Value memory : partials)
              found.push_back(unchecked<memref::LoadOp>(builder, memory, Values{chunk}));
            return selectEach(builder, beats(found[0], state[0]), found, state);
          }));
  }

  Values searchRow(const Nest &row, ValueRange initial) const {
    // A short row needs only the remainder loop, if that can count its steps.
    bool skipsBlocks = row.isShort && stepType.getWidth() > 8;
    Expr size = row.sizes[loop], steps = skipsBlocks ? size.integer(0) : size.quotient(wide);
    // The steps of a block are counted in `stepType`.
    Expr most = size.integer(llvm::maxIntN(std::min(stepType.getWidth(), 32u)));
    Values state = emitLoop(builder, steps.ceilDiv(most), initial, [&](Expr i, ValueRange before) {
      Span block = chunkOf(steps, most, i);
      auto scan = [&] {
        return searchBlock(row.within(loop, {block.start * wide, block.length * wide}),
                           block.length, wide, /*isMasked=*/false, before);
      };
      return choose(builder, mayImprove(before[0]), scan, [&] { return Values(before); });
    });
    Expr rest = size - steps * wide;
    auto scanRest = [&] {
      return searchBlock(row.within(loop, {steps * wide, rest}), rest.ceilDiv(width), width,
                         /*isMasked=*/true, state);
    };
    return choose(builder, rest > 0, scanRest, [&] { return state; });
  }

  /// A search among booleans ends at the first that is true, or false.
  Expr mayImprove(Value best) const {
    auto widened = search.term.getDefiningOp<arith::ExtUIOp>();
    if (!widened || !widened.getIn().getType().isInteger(1))
      return Expr::boolean(builder, true);
    return beats(Expr(builder, best).integer(search.isMaximum), best);
  }

  Values searchBlock(const Nest &block, Expr steps, int64_t count, bool isMasked,
                     ValueRange state) const {
    Lanes all{builder, count};
    Values lanes = {all.broadcast(state[0]), all.zeros(stepType)};
    lanes = emitLoop(builder, steps, lanes, [&](Expr step, ValueRange before) {
      Lanes some = isMasked ? Lanes{builder, count, block.sizes[loop] - step * count} : all;
      Value term = emitVectorTerm(block.at(loop, step * count), loop, some, search.term);
      Expr wins = beats(term, before[0]);
      if (Value mask = some.mask())
        wins = wins & Expr(builder, mask);
      return selectEach(builder, wins, {term, all.broadcast(step.cast(stepType))}, before);
    });
    Value top = bestLane(all, lanes[0]);
    auto locate = [&] {
      Expr ties = !beats(all.broadcast(top), lanes[0]);
      auto earliest = [&] {
        Expr when(builder, lanes[1]);
        when = ties.select(when, when.integer(-1));
        Value step = vector::ReductionOp::create(builder, vector::CombiningKind::MINUI, when.get());
        return Values{step, all.bitsOf(when == Expr(builder, all.broadcast(step)))};
      };
      Values first =
          choose(builder, isMasked ? steps > 1 : Expr::boolean(builder, true), earliest,
                 [&] { return Values{steps.integer(0).cast(stepType), all.bitsOf(ties)}; });
      Expr step(builder, first[0]), found(builder, first[1]);
      Expr lane = found.apply<arith::IndexCastUIOp>(
          builder.getIndexType(), found.apply<math::CountTrailingZerosOp>(found.get()).get());
      Expr index = block.origin[loop] + step.cast(builder.getIndexType()) * count + lane;
      // Of two zeros that tie, `top` may have the wrong sign.
      Value best = unchecked<vector::ExtractOp>(builder, lanes[0], OpFoldResult(lane.get()));
      return Values{best, index.cast(state[1].getType())};
    };
    return choose(builder, beats(top, state[0]), locate, [&] { return Values(state); });
  }

  Value bestLane(Lanes lanes, Value terms) const {
    Value vector = terms;
    for (int64_t half = lanes.width / 2; half; half /= 2) {
      auto part = [&](int64_t first) {
        return Expr(builder,
                    vector::ShuffleOp::create(builder, vector, vector,
                                              llvm::to_vector(llvm::seq(first, first + half))));
      };
      Expr low = part(0), high = part(half);
      vector = exceeds(high, low).select(high, low);
    }
    Expr top(builder, vector::ExtractOp::create(builder, vector, 0)), all(builder, terms);
    return search.nanWins ? (lanes.bitsOf(all != all) != 0).select(top.real(NAN), top) : top;
  }

  const Nest &whole;
  Builder &builder;
  const Search &search;
  unsigned loop;
  IntegerType stepType;
  /// The lanes of one register, and of the vectors in the main loop.
  int64_t width, wide;
};

} // namespace

bool emitSearch(const Nest &nest, const Cpu &cpu) {
  Loops reductions = nest.reductionLoops();
  if (reductions.size() != 1 || nest.likelySize(reductions[0]) < cost::minVectorReductionLength)
    return false;
  unsigned loop = reductions[0];
  std::optional<Search> search = matchSearch(nest.op, loop);
  if (!search || !findVectorObstacle(nest, loop).empty() ||
      llvm::any_of(nest.outputs(), [&](unsigned i) { return nest.moves(i, loop); }))
    return false;
  // Across the rows of a wide array, it is better to give each output a lane.
  bool isScattered = llvm::any_of(nest.inputs(), [&](unsigned i) {
    int64_t step = nest.step(i, loop).value_or(-1);
    return nest.isRead(i) && (step < 0 || step > cost::maxShuffledStride);
  });
  if (isScattered && !nest.parallelLoops().empty())
    return false;
  SearchEmitter(nest, *search, loop, cpu).emit();
  return true;
}

} // namespace mlirjit
