#include "analysis/Segments.h"

#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// A closed interval, which is empty if `high` is below `low`.
struct Interval {
  Expr low, high;
};

/// The bounds of a counter, as in `while k < end: ...; k += 1`. Empty if it is not one.
SmallVector<Value> boundsOfCounter(scf::WhileOp loop, BlockArgument counter) {
  scf::ConditionOp condition = loop.getConditionOp();
  if (counter.getOwner() != loop.getAfterBody())
    return {};
  auto tested = dyn_cast<BlockArgument>(condition.getArgs()[counter.getArgNumber()]);
  auto test = condition.getCondition().getDefiningOp<arith::CmpIOp>();
  auto plain = [](Value value) {
    auto widening = value.getDefiningOp<arith::ExtSIOp>();
    return widening ? widening.getIn() : value;
  };
  if (!tested || tested.getOwner() != loop.getBeforeBody() || !test ||
      test.getPredicate() != arith::CmpIPredicate::slt || plain(test.getLhs()) != tested)
    return {};
  auto next = loop.getYieldOp().getOperand(tested.getArgNumber()).getDefiningOp<arith::AddIOp>();
  if (!next || next.getLhs() != counter || !isOneInteger(next.getRhs()))
    return {};
  return {loop.getInits()[tested.getArgNumber()], test.getRhs()};
}

/// The bounds of the loop whose induction variable is `value`. Empty if there is none.
SmallVector<Value> boundsOfIndex(Value value) {
  auto loop = dyn_cast<LoopLikeOpInterface>(value.getParentRegion()->getParentOp());
  if (!loop || !isa<BlockArgument>(value))
    return {};
  if (auto counted = dyn_cast<scf::WhileOp>(*loop))
    return boundsOfCounter(counted, cast<BlockArgument>(value));
  if (loop.getSingleInductionVar() != value)
    return {};
  return {cast<Value>(*loop.getSingleLowerBound()), cast<Value>(*loop.getSingleUpperBound())};
}

bool isCast(Operation *op) {
  return isa_and_nonnull<arith::IndexCastOp, arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op);
}

bool isBounded(Footprints &footprints, Value value, int &budget) {
  if (footprints.needsOf(value) != Footprints::Body)
    return true;
  Operation *op = value.getDefiningOp();
  SmallVector<Value> parts = boundsOfIndex(value);
  using namespace arith;
  if (isa_and_nonnull<AddIOp, SubIOp, MulIOp, MinSIOp, MaxSIOp>(op) || isCast(op) ||
      isNamed(op, marks::indexOp))
    parts = op->getOperands();
  else if (isa_and_nonnull<SelectOp>(op))
    parts = op->getOperands().drop_front();
  return --budget >= 0 && !parts.empty() && value.getType().isIntOrIndex() &&
         llvm::all_of(parts, [&](Value part) { return isBounded(footprints, part, budget); });
}

class IntervalEmitter {
public:
  IntervalEmitter(Builder &builder, Footprints &footprints, Value index, Value iteration)
      : builder(builder), footprints(footprints) {
    known.map(index, iteration);
  }

  Interval of(const Indices &indices) {
    Interval start = of(indices.start);
    if (!indices.count)
      return start;
    Interval count = of(indices.count);
    Interval reach = product({count.low.integer(0), count.high - 1}, of(indices.step));
    Expr low = start.low + reach.low;
    return {low, (count.high > 0).select(start.high + reach.high, low - 1)};
  }

private:
  static Interval product(Interval a, Interval b) {
    Expr corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
    Expr low = corners[0].min(corners[1]).min(corners[2].min(corners[3]));
    Expr high = corners[0].max(corners[1]).max(corners[2].max(corners[3]));
    return {low, ((a.high < a.low) | (b.high < b.low)).select(low - 1, high)};
  }

  /// If a narrow integer may overflow, its interval is the whole range of its type.
  Interval of(Value value) {
    Interval exact = unwrapped(value);
    unsigned bits = bitWidthOf(value.getType());
    if (bits >= 64 || footprints.needsOf(value) != Footprints::Body)
      return exact;
    Expr least = exact.low.integer(llvm::minIntN(bits)), most = least.integer(llvm::maxIntN(bits));
    Expr wraps = (exact.low <= exact.high) & ((exact.low < least) | (exact.high > most));
    return {wraps.select(least, exact.low), wraps.select(most, exact.high)};
  }

  Interval unwrapped(Value value) {
    if (footprints.needsOf(value) != Footprints::Body) {
      Expr only =
          Expr(builder, footprints.compute(builder, value, known)).cast(builder.getIndexType());
      return {only, only};
    }
    if (SmallVector<Value> bounds = boundsOfIndex(value); !bounds.empty())
      return {of(bounds[0]).low, of(bounds[1]).high - 1};
    Operation *op = value.getDefiningOp();
    if (isCast(op)) {
      Interval a = of(op->getOperand(0));
      if (!isa<arith::ExtUIOp>(op))
        return a;
      Expr most = a.high.integer(llvm::maxUIntN(op->getOperandTypes()[0].getIntOrFloatBitWidth()));
      Expr wraps = (a.low < 0) & (a.low <= a.high);
      return {wraps.select(a.low.integer(0), a.low), wraps.select(most, a.high)};
    }
    Interval a = of(op->getOperands().take_back(2).front()), b = of(op->getOperands().back());
    if (isa<arith::AddIOp>(op))
      return {a.low + b.low, a.high + b.high};
    if (isa<arith::SubIOp>(op))
      return {a.low - b.high, a.high - b.low};
    if (isa<arith::MulIOp>(op))
      return product(a, b);
    if (isa<arith::MinSIOp>(op))
      return {a.low.min(b.low), a.high.min(b.high)};
    if (isa<arith::MaxSIOp>(op))
      return {a.low.max(b.low), a.high.max(b.high)};
    if (isa<arith::SelectOp>(op))
      return {a.low.min(b.low), a.high.max(b.high)};
    // A Python index: if it may be negative, it may wrap to anywhere along the axis.
    Expr wraps = (a.low < 0) & (a.low <= a.high);
    return {wraps.select(a.low.integer(0), a.low), wraps.select(b.high - 1, a.high)};
  }

  Builder &builder;
  Footprints &footprints;
  IRMapping known;
};

} // namespace

bool areSegments(Footprints &footprints, ArrayRef<Indices> indices) {
  return llvm::all_of(indices, [&](const Indices &some) {
    int budget = 128;
    return some.start && llvm::all_of(ArrayRef{some.start, some.count, some.step}, [&](Value part) {
             return !part || isBounded(footprints, part, budget);
           });
  });
}

Expr segmentsAreInOrder(Builder &builder, scf::ParallelOp loop, Footprints &footprints,
                        ArrayRef<Indices> indices) {
  Expr least = Expr::index(builder, INT64_MIN), most = Expr::index(builder, INT64_MAX);
  Value yes = Expr::boolean(builder, true);
  auto step = [&](OpBuilder &, Location, Value iteration, ValueRange carried) {
    IntervalEmitter intervals(builder, footprints, loop.getInductionVars().front(), iteration);
    Expr low = most, high = least;
    for (const Indices &some : indices) {
      Interval own = intervals.of(some);
      low = (own.high < own.low).select(low, low.min(own.low));
      high = (own.high < own.low).select(high, high.max(own.high));
    }
    Expr lowest(builder, carried[0]), highest(builder, carried[1]);
    Expr rises = Expr(builder, carried[2]) & (low > highest);
    Expr falls = Expr(builder, carried[3]) & (high < lowest);
    scf::YieldOp::create(builder, ValueRange{lowest.min(low).get(), highest.max(high).get(),
                                             rises.get(), falls.get()});
  };
  auto pass = scf::ForOp::create(builder, loop.getLowerBound().front(),
                                 loop.getUpperBound().front(), loop.getStep().front(),
                                 ValueRange{most.get(), least.get(), yes, yes}, step);
  for (StringRef mark : {marks::rolled, marks::scalar, marks::safe})
    marked(pass, mark);
  return Expr(builder, pass.getResult(2)) | Expr(builder, pass.getResult(3));
}

} // namespace mlirjit
