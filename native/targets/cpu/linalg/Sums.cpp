#include "targets/cpu/linalg/Sums.h"

#include "analysis/CostModel.h"
#include "support/Accumulators.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;

namespace mlirjit {
namespace {

SmallVector<unsigned> sumsOf(const Nest &nest) {
  return llvm::filter_to_vector(llvm::seq<unsigned>(nest.initial.size()),
                                [&](unsigned output) { return isSum(nest.op, output); });
}

/// Applies a function of floats to the operands, or to their real and imaginary parts in turn.
Values byParts(Builder &builder, ValueRange operands,
               function_ref<SmallVector<Expr>(ArrayRef<Expr>)> function) {
  auto onParts = [&](auto part) {
    return function(
        llvm::map_to_vector(operands, [&](Value operand) { return Expr(builder, part(operand)); }));
  };
  auto type = dyn_cast<ComplexType>(operands.front().getType());
  if (!type)
    return llvm::to_vector_of<Value>(onParts([](Value real) { return real; }));
  auto reals = onParts([&](Value z) { return complex::ReOp::create(builder, z); });
  auto imaginaries = onParts([&](Value z) { return complex::ImOp::create(builder, z); });
  Values results;
  for (auto [real, imaginary] : llvm::zip(reals, imaginaries))
    results.push_back(complex::CreateOp::create(builder, type, real.get(), imaginary.get()));
  return results;
}

Value emptySum(Builder &builder, Value like) {
  return byParts(builder, like,
                 [](ArrayRef<Expr> x) { return SmallVector<Expr>{x[0].real(-0.0)}; })[0];
}

/// Adds a partial sum to a total. Returns the new total, and the rounding error of that addition.
Values flushToTotal(Builder &builder, Value total, Value partial) {
  return byParts(builder, {total, partial}, [](ArrayRef<Expr> x) {
    Expr sum = x[0] + x[1], rest = x[1] - (sum - x[0]);
    // If the total is infinite, the error would be a NaN.
    Expr isFinite = rest.apply<math::AbsFOp>(rest.get()) < rest.real(HUGE_VAL);
    return SmallVector<Expr>{sum, isFinite.select(rest, rest.real(-0.0))};
  });
}

} // namespace

bool hasLongSum(const Nest &nest) {
  double terms = 1;
  for (unsigned loop : nest.reductionLoops()) {
    if (llvm::any_of(nest.outputs(), [&](unsigned output) { return nest.moves(output, loop); }))
      return false;
    terms *= static_cast<double>(nest.likelySize(loop));
  }
  return !nest.isShort && terms > 2 * cost::termsPerSumBlock && !sumsOf(nest).empty();
}

void versionByWindowSize(const Nest &nest, function_ref<void(const Nest &)> emit) {
  Nest widened = nest;
  widened.hasLongWindows = true;
  if (hasLongSum(nest) || !hasLongSum(widened))
    return emit(nest);
  Expr terms = Expr::index(*nest.builder, 1);
  for (Expr size : nest.sizesOf(nest.reductionLoops()))
    terms = terms * size;
  branch(
      *nest.builder, terms <= cost::maxPlainWindowTerms, [&] { emit(nest); },
      [&] { emit(widened); });
}

CarriedSums::CarriedSums(const Nest &nest, bool isLong, size_t copies)
    : builder(*nest.builder), count(copies * nest.initial.size()) {
  for (unsigned sum : isLong ? sumsOf(nest) : SmallVector<unsigned>())
    for (size_t copy = 0; copy < copies; ++copy)
      sums.push_back(copy * nest.initial.size() + sum);
}

Values CarriedSums::start(ValueRange accumulators) const {
  Values state(accumulators);
  for (unsigned sum : sums)
    state.push_back(emptySum(builder, accumulators[sum]));
  if (!sums.empty())
    state.push_back(Expr::index(builder, cost::termsPerSumBlock));
  return state;
}

Values CarriedSums::after(ValueRange state, ValueRange accumulators, Expr terms) const {
  if (sums.empty())
    return accumulators;
  Values next(state);
  llvm::copy(accumulators, next.begin());
  Expr room = Expr(builder, state.back()) - terms;
  next.back() = room;
  auto flush = [&] {
    Values moved = next;
    for (auto [k, sum] : llvm::enumerate(sums)) {
      Values both = flushToTotal(builder, next[count + k], next[sum]);
      moved[count + k] = both[0];
      moved[sum] = both[1];
    }
    moved.back() = room.integer(cost::termsPerSumBlock);
    return moved;
  };
  return choose(builder, room <= 0, flush, [&] { return next; });
}

Values CarriedSums::finish(ValueRange state) const {
  Values results(accumulators(state));
  for (auto [k, sum] : llvm::enumerate(sums))
    results[sum] = byParts(builder, {state[count + k], results[sum]},
                           [](ArrayRef<Expr> x) { return SmallVector<Expr>{x[0] + x[1]}; })[0];
  return results;
}

StoredSums::StoredSums(const Nest &nest, unsigned loop, int64_t longest, int64_t width)
    : nest(nest), loop(loop), width(width) {
  Builder &builder = *nest.builder;
  Expr size = Expr::index(builder, std::min(nest.likelySize(loop), longest));
  for (unsigned sum : hasLongSum(nest) ? sumsOf(nest) : SmallVector<unsigned>()) {
    unsigned output = *nest.outputs().begin() + sum;
    totals.emplace_back(output, allocateScratch(builder, size, nest.element(output)));
  }
}

void StoredSums::afterStep(Expr step, Expr steps, int64_t period) const {
  if (totals.empty())
    return;
  Builder &builder = *nest.builder;
  Expr done = step + 1, isFirst = done <= period, isLast = done == steps, one = step.integer(1);
  auto move = [&](Expr start, Lanes lanes) {
    Nest point = nest.at(loop, start);
    for (auto [output, memory] : totals) {
      Expr run(builder, width > 1 ? lanes.load(point, output, loop) : point.load(output));
      Expr total(builder, width > 1 ? lanes.load(memory, start, one)
                                    : unchecked<memref::LoadOp>(builder, memory, Values{start}));
      Values both =
          flushToTotal(builder, isFirst.select({builder, emptySum(builder, run)}, total), run);
      Value left = isLast.select({builder, both[0]}, {builder, both[1]});
      if (width > 1) {
        lanes.store(both[0], memory, start, one);
        lanes.store(point, output, loop, left);
      } else {
        unchecked<memref::StoreOp>(builder, both[0], memory, Values{start});
        point.store(output, left);
      }
    }
  };
  branch(builder, (steps > period) & (isLast | (done.quotient(period) * period == done)), [&] {
    if (width > 1)
      forEachVector(builder, nest.sizes[loop], width, width, move);
    else
      emitLoop(builder, nest.sizes[loop], [&](Expr i) { move(i, {builder, 1}); });
  });
}

} // namespace mlirjit
