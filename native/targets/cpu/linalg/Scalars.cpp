#include "targets/cpu/linalg/Emitters.h"

#include "analysis/CostModel.h"
#include "targets/cpu/linalg/Sums.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {
namespace {

Values loadOutputs(const Nest &nest) {
  Values values;
  for (auto [output, initial] : llvm::zip(nest.outputs(), nest.initial))
    values.push_back(initial ? initial : nest.load(output));
  return values;
}

void storeOutputs(const Nest &nest, ValueRange values) {
  for (auto [output, value] : llvm::zip(nest.outputs(), values))
    nest.store(output, value);
}

/// Lets LLVM vectorise a sum or product that has been moved into a register.
void allowReordering(Value accumulator, Value next) {
  Operation *combiner = next.getDefiningOp();
  if (!isa_and_nonnull<arith::AddFOp, arith::MulFOp>(combiner) || !accumulator.hasOneUse() ||
      !next.use_empty() || *accumulator.user_begin() != combiner ||
      !isa<Float32Type, Float64Type>(next.getType()))
    return;
  auto flags = cast<arith::ArithFastMathInterface>(combiner);
  combiner->setAttr(flags.getFastMathAttrName(),
                    arith::FastMathFlagsAttr::get(combiner->getContext(),
                                                  flags.getFastMathFlagsAttr().getValue() |
                                                      arith::FastMathFlags::reassoc));
}

Values emitBody(const Nest &nest, ValueRange outputs) {
  IRMapping mapping;
  Block *body = nest.op.getBlock();
  size_t inputs = nest.op.getNumDpsInputs();
  for (BlockArgument argument : body->getArguments()) {
    if (unsigned operand = argument.getArgNumber(); operand >= inputs)
      mapping.map(argument, outputs[operand - inputs]);
    else if (!argument.use_empty())
      mapping.map(argument, nest.load(operand));
  }
  for (Operation &original : body->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(original))
      mapping.map(index.getResult(), nest.origin[index.getDim()].get());
    else
      nest.builder->clone(original, mapping);
  }
  return llvm::map_to_vector(body->getTerminator()->getOperands(),
                             [&](Value value) { return mapping.lookupOrDefault(value); });
}

/// Fully unrolls `loops`, whose sizes are static.
void unroll(const Nest &nest, ArrayRef<unsigned> loops, function_ref<void(const Nest &)> body) {
  if (loops.empty())
    return body(nest);
  for (int64_t i = 0; i < nest.likelySize(loops.front()); ++i)
    unroll(nest.at(loops.front(), Expr::index(*nest.builder, i)), loops.drop_front(), body);
}

/// Reduces over `loops` into one element of each output, with the accumulators in registers.
Values accumulate(const Nest &nest, ArrayRef<unsigned> loops, bool mayReorder) {
  // A short loop gains nothing from reassociation, so it keeps its order.
  bool reorders = mayReorder && !loops.empty() &&
                  nest.likelySize(loops.back()) >= cost::minVectorReductionLength;
  auto step = [&](const Nest &point, ValueRange carried) {
    Values next = emitBody(point, carried);
    for (auto [accumulator, value] : llvm::zip(carried, next))
      if (reorders)
        allowReordering(accumulator, value);
    return next;
  };
  if (loops.empty() || !hasLongSum(nest))
    return forEach(nest, loops, loadOutputs(nest), step, marks::rolled);
  // Compensation happens outside the innermost loop, so that LLVM can vectorise that.
  CarriedSums sums(nest, /*isLong=*/true);
  unsigned last = loops.back();
  auto addRow = [&](const Nest &row, ValueRange state) {
    Expr size = row.sizes[last], length = size.integer(2 * cost::termsPerSumBlock);
    return emitLoop(*nest.builder, size.ceilDiv(length), state, [&](Expr i, ValueRange before) {
      Span run = size.constant() <= 2 * cost::termsPerSumBlock && size.constant()
                     ? Span{i, size}
                     : chunkOf(size, length, i);
      return sums.after(
          before,
          forEach(row.within(last, run), last, sums.accumulators(before), step, marks::rolled),
          run.length);
    });
  };
  return sums.finish(forEach(nest, loops.drop_back(), sums.start(loadOutputs(nest)), addRow));
}

/// The `accumulating` loops are innermost and do not index the outputs, which stay in registers.
void emitSerial(const Nest &nest, ArrayRef<unsigned> loops, ArrayRef<unsigned> accumulating,
                StringRef mark, ArrayRef<unsigned> unrolled = {}, bool mayReorder = true) {
  auto update = [&](const Nest &part, ValueRange) {
    unroll(part, unrolled, [&](const Nest &point) {
      storeOutputs(point, accumulate(point, accumulating, mayReorder));
    });
    return Values();
  };
  forEach(nest, loops, {}, update, mark);
}

/// Long sums whose reduction loops are outside `inner`: a row of outputs accumulates in memory.
void emitSumsOfRows(const Nest &nest, ArrayRef<unsigned> reductions, unsigned inner) {
  Builder &builder = *nest.builder;
  StoredSums sums(nest, inner, cost::maxStoredSums, /*width=*/1);
  Expr rows = Expr::index(builder, 1);
  for (Expr size : nest.sizesOf(reductions))
    rows = rows * size;
  forEach(nest, reductions, rows.integer(0).get(), [&](const Nest &row, ValueRange done) {
    emitSerial(row, inner, {}, marks::independent);
    sums.afterStep({builder, done[0]}, rows, 2 * cost::termsPerSumBlock);
    return Values{Expr(builder, done[0]) + 1};
  });
}

/// Stores the initial values, for a loop order that accumulates in memory.
Nest withOutputsFilled(Nest nest) {
  auto fill = [&](const Nest &point, ValueRange) {
    for (auto [output, initial] : llvm::zip(nest.outputs(), nest.initial))
      if (initial)
        point.store(output, initial);
    return Values();
  };
  if (llvm::any_of(nest.initial, [](Value value) { return bool(value); }))
    forEach(nest, nest.parallelLoops(), {}, fill, marks::rolled);
  llvm::fill(nest.initial, Value());
  return nest;
}

/// How well `loop` would do as the innermost one.
int innermostScore(const Nest &nest, unsigned loop) {
  int score = 0;
  for (auto [i, operand] : llvm::enumerate(nest.operands)) {
    if (!nest.moves(i, loop))
      continue;
    auto isShort = [&, i = i](unsigned along) {
      int64_t step = nest.step(i, along).value_or(0);
      return step > 0 && step <= cost::maxShuffledStride;
    };
    // With dynamic strides, the last axis is the best guess, unless another is known to be near.
    auto isLast = [&, map = operand.map](unsigned along) {
      return map.getNumResults() && map.getResults().back().isFunctionOfDim(along);
    };
    Loops loops = nest.parallelLoops();
    bool isTransposed =
        llvm::any_of(loops, isShort) && llvm::any_of(loops, [&, i = i](unsigned along) {
          return isLast(along) && !nest.step(i, along);
        });
    bool isNear = nest.step(i, loop) == 1 || (isTransposed ? isShort(loop) : isLast(loop));
    score +=
        (operand.isWritten ? cost::storeStrideWeight : cost::loadStrideWeight) * (isNear ? 1 : -1);
  }
  return score - (nest.likelySize(loop) < cost::shortLoopLength ? cost::shortLoopPenalty : 0);
}

/// Whether an output's element is not one for each point of the parallel loops.
bool revisitsOutputs(const Nest &nest) {
  return llvm::any_of(nest.outputs(), [&](unsigned output) {
    return llvm::any_of(nest.reductionLoops(),
                        [&](unsigned loop) { return nest.moves(output, loop); }) ||
           llvm::any_of(nest.parallelLoops(),
                        [&](unsigned loop) { return !nest.operands[output].axisOf(loop); });
  });
}

/// The outermost loop of a reduction that is small without it, as a stack of 3 by 3 products is.
std::optional<unsigned> batchOfSmallOps(const Nest &nest) {
  Loops loops = nest.parallelLoops();
  if (loops.size() < 2 || nest.reductionLoops().empty() || !isSmall(nest, loops.front()))
    return std::nullopt;
  return loops.front();
}

void emitBatch(const Nest &nest, unsigned batch) {
  Builder &builder = *nest.builder;
  Expr size = nest.sizes[batch];
  Expr threads = nest.mayThread ? worthwhileThreads(estimateCycles(nest, 2)) : size.integer(1);
  Expr length = size.ceilDiv(threads).max(1);
  Expr chunks = threads.constant() == 1 ? threads : size.ceilDiv(length);
  emitParallelLoops(builder, {chunks}, chunks, [&](ArrayRef<Expr> at) {
    Span span = chunkOf(size, length, at[0]);
    emitLoop(builder, span.length, [&](Expr i) { emitUnrolled(nest.at(batch, span.start + i)); });
  });
}

} // namespace

void emitWrittenOrder(const Nest &nest, StringRef mark) {
  emitSerial(withOutputsFilled(nest), llvm::to_vector(llvm::seq<unsigned>(nest.sizes.size())), {},
             mark);
}

void emitPlainSums(const Nest &nest, StringRef mark) {
  emitSerial(nest, nest.parallelLoops(), nest.reductionLoops(), mark, {}, /*mayReorder=*/false);
}

void emitShortLoops(const Nest &nest) {
  if (revisitsOutputs(nest))
    return emitWrittenOrder(nest, marks::scalar);
  forEach(nest, nest.parallelLoops(), {}, [&](const Nest &point, ValueRange) {
    storeOutputs(point, forEach(point, nest.reductionLoops(), loadOutputs(point), emitBody));
    return Values();
  });
}

void emitLadder(const Nest &nest, int64_t most) {
  if (revisitsOutputs(nest))
    return emitShortLoops(nest);
  unsigned loop = nest.reductionLoops().front();
  Expr size = nest.sizes[loop];
  std::function<Values(int64_t, Values)> from = [&](int64_t i, Values sums) {
    auto step = [&] { return from(i + 1, emitBody(nest.at(loop, size.integer(i)), sums)); };
    return i == most ? sums : choose(*nest.builder, size > i, step, [&] { return sums; });
  };
  storeOutputs(nest, from(0, loadOutputs(nest)));
}

bool isSmall(const Nest &nest, std::optional<unsigned> except) {
  int64_t points = 1;
  for (auto [loop, size] : llvm::enumerate(nest.sizes)) {
    int64_t length = loop == except ? 1 : size.constant().value_or(INT64_MAX);
    if (length > cost::maxSmallAxis || (points *= length) > cost::maxSmallPoints)
      return false;
  }
  return !revisitsOutputs(nest) &&
         (points <= 1 || points * cost::codeSizeOf(*nest.op.getBlock()) <= cost::maxSmallCodeSize);
}

void emitUnrolled(const Nest &nest) {
  SmallVector<std::pair<Nest, Values>, 0> results;
  unroll(nest, nest.parallelLoops(), [&](const Nest &point) {
    Values values = loadOutputs(point);
    unroll(point, nest.reductionLoops(),
           [&](const Nest &term) { values = emitBody(term, values); });
    results.emplace_back(point, values);
  });
  for (const auto &[point, values] : results)
    storeOutputs(point, values);
}

void emitInterchanged(const Nest &nest) {
  if (std::optional<unsigned> batch = batchOfSmallOps(nest))
    return emitBatch(nest, *batch);
  // Reduction loops keep their relative order, which an argmax, for one, relies on.
  Loops outer = nest.parallelLoops(), serial = nest.reductionLoops(), accumulating;
  std::optional<unsigned> inner;
  int bestScore = serial.empty() ? INT_MIN : innermostScore(nest, serial.back());
  for (unsigned loop : outer) {
    if (int score = innermostScore(nest, loop); score >= bestScore) {
      inner = loop;
      bestScore = score;
    }
  }
  auto movesOutput = [&](unsigned loop) {
    return llvm::any_of(nest.outputs(), [&](unsigned output) { return nest.moves(output, loop); });
  };
  while (!inner && !serial.empty() && !movesOutput(serial.back()))
    accumulating.insert(accumulating.begin(), serial.pop_back_val());

  Builder &builder = *nest.builder;
  llvm::erase_if(outer, [&](unsigned loop) { return loop == inner; });
  // LLVM's SLP vectoriser packs a few adjacent elements, such as a pixel's, once they are unrolled.
  Loops unrolled;
  if (inner && serial.empty() && !outer.empty() &&
      nest.likelySize(outer.back()) <= cost::maxTinyTripCount &&
      nest.op.getBlock()->getOperations().size() < cost::maxTinyLoopOps)
    unrolled.push_back(outer.pop_back_val());
  SmallVector<Expr> counts = nest.sizesOf(outer);
  bool sumsRows = inner && hasLongSum(nest);
  int64_t run = sumsRows ? cost::maxStoredSums : cost::scalarChunkLength;
  if (inner)
    counts.push_back(nest.sizes[*inner].ceilDiv(run));
  Expr threads =
      nest.mayThread ? worthwhileThreads(estimateCycles(nest, 2)) : Expr::index(builder, 1);
  emitParallelLoops(builder, counts, threads, [&](ArrayRef<Expr> at) {
    Nest part = nest.at(outer, at);
    Loops loops = serial;
    if (inner) {
      part = part.within(*inner, chunkOf(nest.sizes[*inner], threads.integer(run), at.back()));
      if (sumsRows)
        return emitSumsOfRows(withOutputsFilled(part), serial, *inner);
      loops.push_back(*inner);
    }
    emitSerial(serial.empty() ? part : withOutputsFilled(part), loops, accumulating,
               inner ? marks::independent : marks::rolled, unrolled);
  });
}

} // namespace mlirjit
