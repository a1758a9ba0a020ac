#include "analysis/Work.h"

#include "abi/mlirjit_abi.h"
#include "analysis/CostModel.h"
#include "analysis/Facts.h"
#include "analysis/ValueFlow.h"
#include "support/Faults.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

class Estimator {
public:
  Estimator(Builder &builder, Operation *root, int64_t unknownTrips)
      : builder(builder), root(root), unknownTrips(unknownTrips) {}

  Expr ofLoop(LoopLikeOpInterface loop) {
    Expr work = ofRegions(loop);
    auto lower = loop.getLoopLowerBounds(), upper = loop.getLoopUpperBounds(),
         steps = loop.getLoopSteps();
    if (!lower || !upper || !steps)
      return work * unknownTrips;
    for (auto [from, to, step] : llvm::zip(*lower, *upper, *steps)) {
      std::optional<Expr> end = largest(to);
      if (std::optional<Expr> length = meanSegmentLength(loop, from, to))
        work = work * *length;
      else if (std::optional<Expr> length = fixedLength(from, to))
        work = work * length->max(0).min(1 << 30).ceilDiv(known(step).value_or(index(1)).max(1));
      else if (end)
        work = work * tripCount(known(from).value_or(index(0)), *end,
                                known(step).value_or(index(1)).max(index(1)));
      else
        work = work * unknownTrips;
      // Saturates far above any threshold, so that the next product cannot overflow.
      work = work.min(index(1 << 30));
    }
    return work;
  }

private:
  Expr index(int64_t number) { return Expr::index(builder, number); }

  Expr ofRegions(Operation *parent) {
    int64_t fixed = 0;
    Expr total = index(0);
    for (Region &region : parent->getRegions()) {
      for (Operation &op : region.getOps()) {
        if (auto loop = dyn_cast<LoopLikeOpInterface>(op))
          total = total + ofLoop(loop);
        else if (op.getNumRegions() && !isFault(&op))
          total = total + ofRegions(&op);
        else
          fixed += cost::workOf(&op);
      }
    }
    return total + fixed;
  }

  /// The vector from outside the loop that `value` is an element of, or null.
  Value vectorBehind(OpFoldResult bound) {
    Operation *op = isa<Value>(bound) ? cast<Value>(bound).getDefiningOp() : nullptr;
    while (isa_and_nonnull<CastOpInterface>(op))
      op = op->getOperand(0).getDefiningOp();
    auto load = dyn_cast_or_null<memref::LoadOp>(op);
    return load && load.getIndices().size() == 1 && !isDefinedIn(load.getMemRef(), root)
               ? load.getMemRef()
               : Value();
  }

  /// For a loop over one row of a compressed matrix: the number of entries over that of rows.
  std::optional<Expr> meanSegmentLength(LoopLikeOpInterface loop, OpFoldResult from,
                                        OpFoldResult to) {
    Value starts = vectorBehind(from);
    std::optional<Value> position = loop.getSingleInductionVar();
    if (!starts || starts != vectorBehind(to) || !position)
      return std::nullopt;
    for (Operation *user : position->getUsers())
      if (Value entries = isa<memref::LoadOp>(user) ? vectorBehind(user->getResult(0)) : Value())
        return Expr::dim(builder, entries, 0).ceilDiv(Expr::dim(builder, starts, 0).max(1));
    return std::nullopt;
  }

  /// For a window that moves, such as `range(i - r, i + r + 1)`.
  std::optional<Expr> fixedLength(OpFoldResult from, OpFoldResult to) {
    auto isKnown = [&](Value value) { return !isDefinedIn(value, root); };
    if (!isa<Value>(from) || isKnown(cast<Value>(from)) || !isWideInteger(cast<Value>(from)))
      return std::nullopt;
    Polynomial length = Polynomial::of(to) - Polynomial::of(from);
    // The last tile of a tiled loop is clipped.
    if (Value end = Polynomial::of(to).asAtom(); end && !llvm::all_of(length.atoms(), isKnown))
      for (const Case &each : casesOf(end))
        if (llvm::all_of((each.value - Polynomial::of(from)).atoms(), isKnown))
          length = each.value - Polynomial::of(from);
    if (!llvm::all_of(length.atoms(), isKnown))
      return std::nullopt;
    return length.emit(builder, builder.getIndexType());
  }

  std::optional<Expr> known(OpFoldResult bound) {
    if (std::optional<int64_t> constant = getConstantIntValue(bound))
      return index(*constant);
    auto value = cast<Value>(bound);
    if (isDefinedIn(value, root))
      return std::nullopt;
    return Expr(builder, value).cast(builder.getIndexType());
  }

  /// Estimates the greatest value of a bound, from values that are defined outside the loop.
  std::optional<Expr> largest(OpFoldResult bound, int depth = 0) {
    if (std::optional<Expr> exact = known(bound); exact || depth > 8)
      return exact;
    auto value = cast<Value>(bound);
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      auto loop = dyn_cast<LoopLikeOpInterface>(argument.getOwner()->getParentOp());
      auto upper = loop ? loop.getLoopUpperBounds() : std::nullopt;
      if (!upper || argument.getArgNumber() >= upper->size())
        return std::nullopt;
      return largest((*upper)[argument.getArgNumber()], depth + 1);
    }
    Operation *op = value.getDefiningOp();
    if (isa<arith::SubIOp, arith::IndexCastOp, arith::MaxSIOp>(op))
      return largest(op->getOperand(0), depth + 1);
    if (isa<arith::MulIOp>(op) && getConstantIntValue(op->getOperand(1)).value_or(0) < 0)
      return index(0);
    if (!isa<arith::AddIOp, arith::MinSIOp, arith::DivUIOp>(op))
      return std::nullopt;
    auto a = largest(op->getOperand(0), depth + 1), b = largest(op->getOperand(1), depth + 1);
    if (isa<arith::MinSIOp>(op))
      return a && b ? a->min(*b) : a ? a : b;
    if (!a || !b)
      return std::nullopt;
    return isa<arith::AddIOp>(op) ? *a + *b : *a / b->max(index(1));
  }

  Builder &builder;
  Operation *root;
  int64_t unknownTrips;
};

} // namespace

Expr estimateWork(Builder &builder, LoopLikeOpInterface loop, int64_t unknownTrips) {
  return Estimator(builder, loop, unknownTrips).ofLoop(loop);
}

} // namespace mlirjit
