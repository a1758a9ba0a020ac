// A norm `r = sqrt(s)` has no slope at zero, so the chain rule finds no curvature in `g(r)` there.
// But `g(r) = g(0) + g'(0) r + g''(0) s / 2 + ...`, and `s` is smooth. So the norm's square follows
// it through memory and control flow, as a tangent would, and each op adds its part of that term.
#include "transforms/autodiff/Curvature.h"

#include "dialect/ArrayOps.h"
#include "support/Walk.h"
#include "transforms/autodiff/Corners.h"
#include "transforms/autodiff/Forward.h"
#include "transforms/autodiff/Rules.h"
#include "transforms/autodiff/Structured.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// Whether the op's result is this operand, perhaps scaled.
bool keepsMultiple(OpOperand &use) {
  using namespace arith;
  Operation *op = use.getOwner();
  if (isa<DivFOp>(op))
    return !use.getOperandNumber();
  return isa<MulFOp, NegFOp, ExtFOp, TruncFOp, SelectOp, math::AbsFOp>(op) ||
         !(hasRule(op) || isArrayOp(op) || isa<func::CallOp>(op));
}

/// One operand's term in the chain rule, with the partial derivative raised to `power`.
Expr chained(Builder &builder, OpOperand &use, Value derivative, int power) {
  Operation *op = use.getOwner();
  Partial partial = partialOf(builder, op, use.getOperandNumber());
  // An abs is taken from the right, which is where a norm lies.
  partial.isFlat = nullptr;
  Expr term = Expr(builder, derivative).cast(getElementTypeOrSelf(op->getResult(0).getType()));
  for (int i = 0; i < power; ++i)
    term = partial.times(builder, term, /*isReverse=*/false);
  return partial.gate ? Expr(builder, partial.gate).select(term, term.real(0)) : term;
}

/// The squares are zeros. Where their value is a multiple of a norm that is zero, they have the
/// derivatives of its square, and elsewhere they have none.
class Squares : public Forward {
public:
  Squares(Activity &activity, const SetVector<Operation *> &roots)
      : Forward(activity, /*shadowsOnly=*/false), roots(roots) {}

private:
  void visit(Operation *op) override {
    auto call = dyn_cast<func::CallOp>(op);
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      visitInPlace(generic, /*withOutputs=*/formOf(generic) == Form::Elementwise);
    else if (hasRule(op))
      follow(op);
    else if (!isArrayOp(op) && (!call || activity.calleeOf(call)))
      Forward::visit(op);
  }

  void follow(Operation *op) {
    Value result = op->getResult(0), square;
    if (!activity(result))
      return;
    Builder builder(op->getLoc(), op->getNextNode());
    if (roots.contains(op))
      square = zeroWithSlopeOf(builder, op->getOperand(0));
    for (OpOperand &use : op->getOpOperands()) {
      if (!tangents.contains(use.get()) || !keepsMultiple(use))
        continue;
      Expr term = chained(builder, use, tangents[use.get()], 2);
      square = square ? Expr(builder, square) + term : term;
    }
    if (Expr own(builder, result); square)
      tangents[result] = (own == 0).select({builder, square}, own.real(0));
  }

  const SetVector<Operation *> &roots;
};

/// The chain rule for one op, in forward mode. Null if none of its operands has a slope.
Value slopeAfter(Builder &builder, Operation *op, const DenseMap<Value, Value> &slopes) {
  Value sum;
  for (OpOperand &use : op->getOpOperands()) {
    if (!slopes.lookup(use.get()) || !hasRule(op) || isIgnored(use))
      continue;
    Expr term = chained(builder, use, slopes.at(use.get()), 1);
    sum = sum ? Expr(builder, sum) + term : term;
  }
  return sum;
}

/// The Taylor series, in one value that has a square, of the arithmetic that depends on it. It is
/// taken at a constant zero, so that most of it folds.
class Series {
public:
  Series(Value variable, Value square) : variable(variable), square(square) {}

  void addAlias(Value value) { aliases.insert(value); }

  /// Emits the second-order term that this op adds to those of its operands. Null if it is linear.
  Value extend(Builder &builder, Operation *op) {
    IRMapping mapping;
    DenseMap<Value, Value> slopes;
    for (OpOperand &use : op->getOpOperands()) {
      Value operand = use.get();
      if (isIgnored(use) || !(aliases.contains(operand) || known.contains(operand)))
        continue;
      Type type = operand.getType();
      // The zero must not fold until its uses have been differentiated.
      auto [atZero, slope] =
          known.contains(operand)
              ? known.at(operand)
              : Term{StopGradientOp::create(builder, type, real(builder, type, 0)),
                     real(builder, type, 1)};
      mapping.map(operand, atZero);
      slopes[atZero] = slope;
    }
    if (slopes.empty())
      return nullptr;
    Operation *copy = builder.clone(*op, mapping);
    Value slope = slopeAfter(builder, copy, slopes);
    known[op->getResult(0)] = {copy->getResult(0), slope};
    // One of these may be a reduction's last op, which nothing can follow.
    if (isa<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp>(op))
      return nullptr;
    slopes[copy->getResult(0)] = slope;
    for (Operation *made : llvm::to_vector(llvm::make_pointer_range(
             llvm::make_range(std::next(copy->getIterator()), builder.getInsertionPoint()))))
      if (Value next = slopeAfter(builder, made, slopes))
        slopes[made->getResult(0)] = next;
    return isNew(slope, copy) && slopes.lookup(slope) ? termFor({builder, slopes[slope]}, builder)
                                                      : nullptr;
  }

  Value variable;

private:
  struct Term {
    Value atZero, slope;
  };

  static bool isNew(Value value, Operation *after) {
    Operation *op = value.getDefiningOp();
    return op && op->getBlock() == after->getBlock() && after->isBeforeInBlock(op);
  }

  Value termFor(Expr curvature, Builder &builder) const {
    Type element = getElementTypeOrSelf(curvature.type());
    Expr term = Expr(builder, square).cast(element) * curvature * curvature.real(0.5);
    Expr isFinite = curvature.apply<math::AbsFOp>(curvature.get()) < curvature.real(HUGE_VAL);
    return ((Expr(builder, variable) == 0) & isFinite).select(term, term.real(0));
  }

  Value square;
  DenseSet<Value> aliases;
  DenseMap<Value, Term> known;
};

/// One series for each value that has a square, and is not computed from another that does.
SmallVector<Series, 0> findSeries(func::FuncOp function, const DenseMap<Value, Value> &squares,
                                  const SetVector<Operation *> &roots) {
  SmallVector<Series, 0> all;
  DominanceInfo dominance;
  auto add = [&](Value value) {
    Value square = squares.lookup(value);
    if (!square || !isReal(value.getType()))
      return;
    Operation *op = value.getDefiningOp();
    auto same = llvm::find_if(all, [&](const Series &series) {
      return op && dominance.properlyDominates(series.variable, op) &&
             areEqual(series.variable, value);
    });
    (same == all.end() ? all.emplace_back(value, square) : *same).addAlias(value);
  };
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!hasRule(op) || roots.contains(op))
      llvm::for_each(op->getResults(), add);
    for (Region &region : op->getRegions())
      if (!region.empty())
        llvm::for_each(region.getArguments(), add);
  });
  return all;
}

void addSecondOrderTerms(ArrayRef<Operation *> arithmetic, MutableArrayRef<Series> all) {
  SmallVector<std::pair<Operation *, Operation *>> sums;
  for (Operation *op : arithmetic) {
    Builder builder(op->getLoc(), op);
    Value total;
    for (Series &series : all)
      if (Value term = series.extend(builder, op))
        total = total ? Expr(builder, total) + Expr(builder, term) : term;
    if (total)
      sums.emplace_back(op, zeroWithSlopeOf(builder, total).get().getDefiningOp());
  }
  for (auto [op, zero] : sums) {
    Builder builder(op->getLoc(), op->getNextNode());
    auto sum = arith::AddFOp::create(builder, op->getResult(0), zero->getResult(0));
    op->getResult(0).replaceAllUsesExcept(sum, sum);
  }
}

} // namespace

bool keepCurvatureOfNorms(ArrayRef<func::FuncOp> functions, const Activity &activity,
                          bool argumentsMayAlias) {
  SetVector<Operation *> roots;
  SmallVector<SmallVector<Operation *>> arithmetic;
  Values norms, operands;
  for (func::FuncOp function : functions) {
    arithmetic.push_back(llvm::filter_to_vector(collect<Operation *>(function), [&](Operation *op) {
      return hasRule(op) && activity(op);
    }));
    for (Operation *op : arithmetic.back()) {
      llvm::append_range(operands, op->getOperands());
      // The mark keeps a further derivative from adding the same terms again.
      if (isCurvedNorm(op) && !op->hasAttr(marks::curved)) {
        roots.insert(marked(op, marks::curved));
        // A weighted root has an infinite slope, whose product with zero is in these terms.
        if (!isNorm(op))
          marked(op, marks::strongZero);
        norms.push_back(op->getResult(0));
      }
    }
  }
  if (roots.empty())
    return false;
  Activity multiples(functions, norms, operands, argumentsMayAlias, keepsMultiple);
  Squares squares(multiples, roots);
  for (Value argument : func::FuncOp(functions.front()).getArguments()) {
    Builder builder = Builder::atBlockBegin(argument.getLoc(), argument.getParentBlock());
    if (isMemRef(argument) && multiples(argument))
      squares.tangents[argument] = squares.newShadow(builder, argument, 0);
  }
  squares.run(functions);
  for (auto [function, ops] : llvm::zip(functions, arithmetic)) {
    auto all = findSeries(function, squares.tangents, roots);
    addSecondOrderTerms(ops, all);
    function->walk([](Operation *op) { op->removeDiscardableAttr(marks::clears); });
    eraseUnused(function->getRegion(0).front());
  }
  return true;
}

} // namespace mlirjit::autodiff
