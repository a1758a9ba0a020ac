// Branches and loops on lanes. Those that are uniform stay as they are, and the others get masks.
#include "targets/cpu/vectorize/SpmdVectorizer.h"

#include "support/Faults.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {

Values SpmdVectorizer::emitUnder(Value narrower, Block &block, ValueRange targets) {
  Value outer = std::exchange(mask, narrower);
  if (place)
    recordThread(
        Expr(builder, math::CountTrailingZerosOp::create(builder, lanes.bitsOf(mask).get()))
            .cast(builder.getIndexType()));
  Values results = emitBlock(block, targets);
  mask = outer;
  return results;
}

void SpmdVectorizer::emitIf(scf::IfOp choice) {
  ValueRange results = choice.getResults();
  if (!uniformity.diverges(choice)) {
    auto side = [&](Region &region) {
      return region.empty() ? Values() : emitBlock(region.front(), results);
    };
    return mapping.map(results, choose(
                                    builder, scalar(choice.getCondition()),
                                    [&] { return side(choice.getThenRegion()); },
                                    [&] { return side(choice.getElseRegion()); }));
  }
  Expr holds = vector(choice.getCondition());
  if (isFault(choice))
    return faultIf(any(whereActive(holds)), choice);
  auto side = [&](Region &region, Expr taken) {
    if (region.empty())
      return Values();
    Expr narrower = whereActive(taken);
    bool isSpeculatable = llvm::all_of(region.front().without_terminator(), [](Operation &op) {
      return (isVectorizable(op) || op.hasTrait<OpTrait::ConstantLike>()) &&
             !op.hasAttr(marks::exact);
    });
    if (isSpeculatable)
      return emitBlock(region.front(), results);
    return choose(
        builder, any(narrower), [&] { return emitUnder(narrower, region.front(), results); },
        [&] {
          return llvm::map_to_vector(results,
                                     [&](Value result) { return lanes.zeros(result.getType()); });
        });
  };
  Values ifTrue = side(choice.getThenRegion(), holds),
         ifFalse = side(choice.getElseRegion(), !holds);
  for (auto [result, a, b] : llvm::zip(results, ifTrue, ifFalse))
    mapping.map(result, holds.select({builder, a}, {builder, b}).get());
}

void SpmdVectorizer::emitFor(scf::ForOp inner) {
  ValueRange carried = inner.getRegionIterArgs();
  Value index = inner.getInductionVar(), lower = inner.getLowerBound(), step = inner.getStep();
  Values initial = converted(inner.getInitArgs(), carried);
  if (!uniformity.diverges(inner)) {
    auto body = [&](OpBuilder &, Location, Value at, ValueRange values) {
      mapping.map(index, at);
      mapping.map(carried, values);
      scf::YieldOp::create(builder, emitBlock(*inner.getBody(), carried));
    };
    Value start = emitTransposedTiles(inner, initial);
    auto made = scf::ForOp::create(builder, start, scalar(inner.getUpperBound()).get(),
                                   scalar(step).get(), initial, body, inner.getUnsignedCmp());
    for (StringRef mark : {marks::rolled, marks::scalar})
      made->setAttr(mark, builder.getUnitAttr());
    return mapping.map(inner.getResults(), made.getResults());
  }
  if (varies(lower) && !varies(index)) {
    Expr starts = active().select(vector(lower), vector(inner.getUpperBound()));
    auto body = [&](OpBuilder &, Location, Value at, ValueRange values) {
      mapping.map(index, at);
      mapping.map(carried, values);
      Value running = starts <= vector(index);
      scf::YieldOp::create(builder,
                           selectEach(builder, {builder, running},
                                      emitUnder(running, *inner.getBody(), carried), values));
    };
    auto made = scf::ForOp::create(
        builder, vector::ReductionOp::create(builder, vector::CombiningKind::MINSI, starts.get()),
        scalar(inner.getUpperBound()).get(), scalar(step).get(), initial, body);
    return mapping.map(inner.getResults(), leftAsWritten(made).getResults());
  }
  // A divergent loop runs until no lane is active, and a lane that has left keeps its last values.
  // The loop also carries the trip number and the mask.
  Expr end = vector(inner.getUpperBound());
  auto indexAt = [&](Value trip) {
    return vector(lower) + Expr(builder, lanes.broadcast(trip)) * vector(step);
  };
  auto stillRunning = [&](Expr running, Value trip) {
    return running & (inner.getUnsignedCmp() ? indexAt(trip).below(end) : indexAt(trip) < end);
  };
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(index.getType()));
  initial.insert(initial.begin(), {zero, stillRunning(active(), zero)});
  auto test = [&](OpBuilder &, Location, ValueRange values) {
    scf::ConditionOp::create(builder, any({builder, values[1]}).get(), values);
  };
  auto body = [&](OpBuilder &, Location, ValueRange values) {
    Expr trip(builder, values[0]);
    mapping.map(index, (varies(index) ? indexAt(trip) : scalar(lower) + trip * scalar(step)).get());
    if (auto known = consecutive.find(lower); known != consecutive.end() && !varies(step))
      consecutive[index] = Consecutive{Expr(builder, known->second.start) + trip * scalar(step),
                                       known->second.holds};
    mapping.map(carried, values.drop_front(2));
    Values next = selectEach(builder, {builder, values[1]},
                             emitUnder(values[1], *inner.getBody(), carried), values.drop_front(2));
    next.insert(next.begin(), {trip + 1, stillRunning({builder, values[1]}, trip + 1)});
    scf::YieldOp::create(builder, next);
  };
  mapping.map(inner.getResults(),
              scf::WhileOp::create(builder, ValueRange(initial).getTypes(), initial, test, body)
                  .getResults()
                  .drop_front(2));
}

void SpmdVectorizer::emitWhile(scf::WhileOp inner) {
  ValueRange carried = inner.getBeforeArguments(), passed = inner.getAfterArguments();
  Value condition = inner.getConditionOp().getCondition();
  bool diverges = uniformity.diverges(inner);
  Values initial = converted(inner.getInits(), carried);
  SmallVector<Type> types = llvm::map_to_vector(
      passed, [&](Value v) { return varies(v) ? Type(lanes.of(v.getType())) : v.getType(); });
  // In a divergent loop, each region also takes the results so far and the mask.
  if (diverges) {
    for (Value value : passed)
      initial.push_back(lanes.zeros(value.getType()));
    initial.push_back(active());
    types.push_back(initial.back().getType());
  }
  auto test = [&](OpBuilder &, Location, ValueRange values) {
    mapping.map(carried, values);
    if (!diverges) {
      Values results = emitBlock(*inner.getBeforeBody(), passed);
      return void(scf::ConditionOp::create(builder, scalar(condition).get(), results));
    }
    Values results = selectEach(builder, {builder, values.back()},
                                emitUnder(values.back(), *inner.getBeforeBody(), passed),
                                values.drop_front(carried.size()));
    results.push_back(
        Expr(builder, values.back()).select(vector(condition), vector(condition).integer(0)));
    scf::ConditionOp::create(builder, any({builder, results.back()}).get(), results);
  };
  auto body = [&](OpBuilder &, Location, ValueRange values) {
    mapping.map(passed, values);
    Values next = diverges ? emitUnder(values.back(), *inner.getAfterBody(), carried)
                           : emitBlock(*inner.getAfterBody(), carried);
    llvm::append_range(next, diverges ? values : ValueRange());
    scf::YieldOp::create(builder, next);
  };
  mapping.map(inner.getResults(),
              scf::WhileOp::create(builder, types, initial, test, body).getResults());
}

} // namespace mlirjit
