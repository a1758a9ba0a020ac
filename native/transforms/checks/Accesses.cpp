#include "transforms/checks/Checks.h"

#include "analysis/Polynomial.h"
#include "analysis/Sizes.h"
#include "analysis/ValueFlow.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// `index` must lie in [0, limit) when `before` is reached, unless `skip` is true.
struct Bound {
  Value index, limit, skip;
  Operation *before;
};

/// How a value changes with one induction variable, from the best case to the worst. `Wraps` is a
/// 32-bit sum that wraps at most once, and is then negative in the last iteration.
enum class Evolution { Invariant, Linear, Monotonic, Wraps, Unknown };

/// Whether `op` may be computed ahead of its loop.
bool isHoistable(Operation *op) {
  return op && op->getName().getDialectNamespace() == "arith" && isPure(op) &&
         !mayTrapThoughPure(op);
}

bool isSmallConstant(Value factor) {
  return llvm::isInt<32>(getConstantIntValue(factor).value_or(INT64_MAX));
}

/// Whether a product in it may wrap many times within a loop of a feasible length.
bool mayWrapOften(Value value, Operation *loop) {
  Operation *op = value.getDefiningOp();
  if (!op || !isDefinedIn(value, loop))
    return false;
  auto product = dyn_cast<arith::MulIOp>(op);
  return (product && !product.hasNoSignedWrap() &&
          llvm::none_of(op->getOperands(), isSmallConstant)) ||
         llvm::any_of(op->getOperands(),
                      [&](Value operand) { return mayWrapOften(operand, loop); });
}

Evolution evolutionOf(Value value, LoopLikeOpInterface loop, Value variable, int &budget) {
  if (value == variable)
    return Evolution::Linear;
  if (!isDefinedIn(value, loop) || llvm::is_contained(*loop.getLoopInductionVars(), value))
    return Evolution::Invariant;
  Operation *op = value.getDefiningOp();
  if (--budget < 0 || !isHoistable(op))
    return Evolution::Unknown;
  SmallVector<Evolution> varying;
  for (Value operand : op->getOperands())
    if (Evolution evolution = evolutionOf(operand, loop, variable, budget);
        evolution != Evolution::Invariant)
      varying.push_back(evolution);
  if (varying.empty())
    return Evolution::Invariant;
  Evolution worst = *llvm::max_element(varying);
  // In narrower integers, a value could wrap around and be back in range by the last iteration.
  bool isWide = isWideInteger(value);
  auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
  if (isa<arith::AddIOp, arith::SubIOp>(op) && (isWide || flags.hasNoSignedWrap()))
    return varying.size() == 1 || worst == Evolution::Linear ? worst : Evolution::Unknown;
  if (varying.size() > 1)
    return Evolution::Unknown;
  if (isa<arith::AddIOp, arith::SubIOp>(op)) {
    auto lower = loop.getSingleLowerBound();
    return value.getType().isInteger(32) && lower && getConstantIntValue(*lower).value_or(-1) >= 0
               ? std::max(worst, Evolution::Wraps)
               : Evolution::Unknown;
  }
  bool widens = isa<arith::ExtSIOp>(op) || (isa<arith::IndexCastOp>(op) && isWide);
  if (widens || (isa<arith::MulIOp>(op) && isWide))
    return worst;
  bool isMonotonic = isa<arith::MinSIOp, arith::MaxSIOp>(op) ||
                     (isa<arith::DivSIOp>(op) && getConstantIntValue(op->getOperand(1)));
  // These would bring a saturated product back into range.
  return isMonotonic && worst < Evolution::Wraps && !mayWrapOften(value, loop)
             ? std::max(worst, Evolution::Monotonic)
             : Evolution::Unknown;
}

Evolution evolutionOf(Value value, LoopLikeOpInterface loop, Value variable) {
  int budget = 64;
  return evolutionOf(value, loop, variable, budget);
}

/// Marks a product that is recomputed for a loop's last iteration. It must saturate: if it wrapped,
/// it could be in bounds there though earlier iterations are not.
constexpr llvm::StringLiteral saturating = "saturating";

/// Recomputes `value` before `loop`, with the induction variables replaced as in `mapping`.
Value recompute(Builder &builder, Value value, LoopLikeOpInterface loop, IRMapping &mapping) {
  if (Value known = mapping.lookupOrNull(value))
    return known;
  if (!isDefinedIn(value, loop))
    return value;
  Operation *op = value.getDefiningOp();
  for (Value operand : op->getOperands())
    recompute(builder, operand, loop, mapping);
  Operation *copy = builder.clone(*op, mapping);
  if (isa<arith::MulIOp>(op) && llvm::any_of(*loop.getLoopInductionVars(), [&](Value variable) {
        return evolutionOf(value, loop, variable) != Evolution::Invariant;
      }))
    marked(copy, saturating);
  auto isSmall = [](Value factor) {
    return llvm::isInt<32>(getConstantIntValue(factor).value_or(0));
  };
  if (copy->hasAttr(saturating) && !llvm::all_of(copy->getOperands(), isSmall))
    return copy->getResult(0);
  if (SmallVector<Value> folded; succeeded(builder.tryFold(copy, folded)) && !folded.empty())
    mapping.map(op->getResults(), folded);
  return mapping.lookup(value);
}

void saturate(arith::MulIOp op) {
  if (!op->removeAttr(saturating) || op.use_empty())
    return;
  Builder builder(op.getLoc(), op);
  Type i64 = builder.getI64Type();
  auto halves = arith::MulSIExtendedOp::create(builder, Expr(builder, op.getLhs()).cast(i64).get(),
                                               Expr(builder, op.getRhs()).cast(i64).get());
  Expr product(builder, halves.getLow());
  Expr overflows = Expr(builder, halves.getHigh()) != product.ashr(63);
  Expr far =
      (product < 0).select(product.integer(-(int64_t(1) << 62)), product.integer(int64_t(1) << 62));
  replace(op, overflows.select(far, product).cast(op.getType()).get());
}

class AccessChecker {
public:
  explicit AccessChecker(ModuleOp module) {
    // No check is hoisted out of a loop that may exit early or has a visible effect, since a later
    // iteration's fault would then come first.
    module.walk([&](Operation *op) {
      if (!isa<PlaceOp, CallOpInterface, cf::AssertOp, vector::PrintOp>(op))
        return;
      while ((op = op->getParentOp()) && observable.insert(op).second) {
      }
    });
  }

  void check(Operation *op) {
    access = op;
    llvm::TypeSwitch<Operation *>(op)
        .Case<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(
            [&](auto scalar) { checkIndices(scalar.getMemref(), scalar.getIndices()); })
        .Case<vector::LoadOp, vector::StoreOp>([&](auto whole) {
          checkVector(whole.getBase(), whole.getIndices(), whole.getVectorType());
        })
        .Case<vector::MaskedLoadOp, vector::MaskedStoreOp>([&](auto masked) {
          checkLanes(masked.getBase(), masked.getIndices(), masked.getMask(), nullptr);
        })
        .Case<vector::GatherOp, vector::ScatterOp>([&](auto indexed) {
          checkLanes(indexed.getBase(), indexed.getOffsets(), indexed.getMask(),
                     indexed.getIndices());
        })
        .Case<vector::ExpandLoadOp, vector::CompressStoreOp>([&](auto packed) {
          checkPacked(packed.getBase(), packed.getIndices(), packed.getMask());
        })
        .Case([&](VectorTransferOpInterface transfer) { checkTransfer(transfer); })
        .Case([&](vector::ExtractOp extract) {
          checkPosition(extract.getSourceVectorType(), extract.getMixedPosition());
        })
        .Case([&](vector::InsertOp insert) {
          checkPosition(insert.getDestVectorType(), insert.getMixedPosition());
        });
  }

private:
  Builder here() { return Builder(access->getLoc(), access); }

  Value size(Value buffer, int64_t axis) { return sizes.dim(buffer, axis); }

  void checkIndex(Value buffer, int64_t axis, Value index, Value skip = nullptr) {
    insertCheck({index, size(buffer, axis), skip, access},
                ("index {0} is out of bounds for axis " + Twine(axis) + " of size {1}").str());
  }

  void checkIndices(Value buffer, ValueRange indices, Value skip = nullptr) {
    for (auto [axis, index] : llvm::enumerate(indices))
      checkIndex(buffer, axis, index, skip);
  }

  /// The linear position of `indices`, and the size to check it against. Upstream lets a vector run
  /// on into the next row, which is valid in a contiguous memref.
  std::pair<Expr, Expr> linearize(Builder &builder, Value buffer, ValueRange indices,
                                  Value skip = nullptr) {
    int64_t last = indices.size() - 1;
    bool isDense = cast<MemRefType>(buffer.getType()).getLayout().isIdentity();
    int64_t first = isDense ? 0 : last;
    checkIndices(buffer, indices.take_front(first), skip);
    Expr position(builder, indices[first]), end(builder, size(buffer, first));
    for (int64_t axis = first + 1; axis <= last; ++axis) {
      position = position * Expr(builder, size(buffer, axis)) + Expr(builder, indices[axis]);
      end = end * Expr(builder, size(buffer, axis));
    }
    return {position, end};
  }

  static constexpr llvm::StringLiteral pastTheEnd = "element {0} is out of bounds for size {1}";

  void checkVector(Value buffer, ValueRange indices, VectorType type) {
    checkIndices(buffer, indices);
    if (indices.empty() || type.getRank() == 0 || type.isScalable() ||
        isa<VectorType>(cast<MemRefType>(buffer.getType()).getElementType()))
      return;
    Builder builder = here();
    for (int64_t i = 2; i <= std::min<int64_t>(type.getRank(), indices.size()); ++i) {
      int64_t axis = indices.size() - i;
      checkIndex(buffer, axis,
                 Expr(builder, indices[axis]) + (type.getDimSize(type.getRank() - i) - 1));
    }
    auto [position, end] = linearize(builder, buffer, indices);
    insertCheck({position + (type.getShape().back() - 1), end, nullptr, access}, pastTheEnd);
  }

  /// Finds the lowest and highest element that an active lane touches.
  void checkLanes(Value buffer, ValueRange indices, Value mask, Value offsets) {
    auto maskType = cast<VectorType>(mask.getType());
    if (indices.empty() || maskType.isScalable() || (maskType.getRank() != 1 && !offsets))
      return;
    Builder builder = here();
    auto flat = [&](Value lanes) {
      auto type = VectorType::get(maskType.getNumElements(), getElementTypeOrSelf(lanes));
      return Expr(builder, builder.createOrFold<vector::ShapeCastOp>(type, lanes));
    };
    Type index = builder.getIndexType();
    Expr lanes = offsets ? flat(offsets).cast(index)
                         : Expr(builder, vector::StepOp::create(builder, maskType.clone(index)));
    auto extreme = [&](vector::CombiningKind kind, int64_t inactive) {
      Value candidates = flat(mask).select(lanes, lanes.integer(inactive));
      return Expr(builder, vector::ReductionOp::create(builder, kind, candidates));
    };
    Expr lowest = extreme(vector::CombiningKind::MINSI, INT64_MAX);
    Expr highest = extreme(vector::CombiningKind::MAXSI, INT64_MIN);
    auto [position, end] = linearize(builder, buffer, indices, highest < lowest);
    for (Expr lane : {lowest, highest})
      insertCheck({position + lane, end, highest < lowest, access}, pastTheEnd);
  }

  void checkPacked(Value buffer, ValueRange indices, Value mask) {
    auto maskType = cast<VectorType>(mask.getType());
    if (indices.empty() || maskType.getRank() != 1 || maskType.isScalable())
      return;
    Builder builder = here();
    Value ones =
        arith::IndexCastUIOp::create(builder, maskType.clone(builder.getIndexType()), mask);
    Expr count(builder, vector::ReductionOp::create(builder, vector::CombiningKind::ADD, ones));
    auto [position, end] = linearize(builder, buffer, indices, count == 0);
    for (Expr element : {position, position + (count - 1)})
      insertCheck({element, end, count == 0, access}, pastTheEnd);
  }

  /// By now a transfer is at most one-dimensional, along the last axis. Unless it is `in_bounds` it
  /// may run past the end, but it may never start before the beginning.
  void checkTransfer(VectorTransferOpInterface transfer) {
    Value buffer = transfer.getBase();
    ValueRange indices = transfer.getIndices();
    VectorType type = transfer.getVectorType();
    if (!isa<MemRefType>(buffer.getType()) || type.getRank() > 1)
      return;
    if (type.getRank() == 0 || indices.empty() || !transfer.getPermutationMap().isMinorIdentity())
      return checkIndices(buffer, indices);
    if (transfer.isDimInBounds(0))
      return transfer.getMask() ? checkLanes(buffer, indices, transfer.getMask(), nullptr)
                                : checkVector(buffer, indices, type);
    Builder builder = here();
    Value mask = transfer.getMask(), skip;
    if (mask)
      skip = !Expr(builder, vector::ReductionOp::create(builder, vector::CombiningKind::OR, mask));
    checkIndices(buffer, indices.drop_back(), skip);
    Expr first(builder, indices.back());
    if (mask) {
      Expr lanes(builder, vector::StepOp::create(builder, type.clone(builder.getIndexType())));
      Value active = Expr(builder, mask).select(lanes, lanes.integer(type.getNumElements()));
      first =
          first +
          Expr(builder, vector::ReductionOp::create(builder, vector::CombiningKind::MINSI, active));
    }
    insertCheck({first, Expr::index(builder, INT64_MAX), skip, access}, "index {0} is negative");
  }

  void checkPosition(VectorType type, ArrayRef<OpFoldResult> position) {
    Builder builder = here();
    for (auto [axis, at] : llvm::enumerate(position))
      if (auto index = dyn_cast<Value>(at); index && !type.isScalable())
        insertCheck({index, Expr::index(builder, type.getDimSize(axis)), nullptr, access},
                    pastTheEnd);
  }

  static bool isSameNumber(Value a, Value b) {
    auto x = a.getDefiningOp<memref::DimOp>(), y = b.getDefiningOp<memref::DimOp>();
    return a == b || (x && y && x.getSource() == y.getSource() && x.getConstantIndex() &&
                      x.getConstantIndex() == y.getConstantIndex());
  }

  /// Whether `index` is an induction variable whose loop stays within [0, limit).
  static bool isTriviallyInBounds(Value index, Value limit) {
    auto variable = dyn_cast<BlockArgument>(index);
    Operation *owner = variable ? variable.getOwner()->getParentOp() : nullptr;
    if (!isa_and_nonnull<scf::ForOp, scf::ParallelOp>(owner))
      return false;
    auto loop = cast<LoopLikeOpInterface>(owner);
    unsigned axis = variable.getArgNumber();
    if (axis >= loop.getLoopInductionVars()->size() ||
        getConstantIntValue((*loop.getLoopLowerBounds())[axis]).value_or(-1) < 0)
      return false;
    Value upper = cast<Value>((*loop.getLoopUpperBounds())[axis]);
    return isSameNumber(upper, limit) || getConstantIntValue(upper).value_or(INT64_MAX) <=
                                             getConstantIntValue(limit).value_or(-1);
  }

  void insertCheck(Bound bound, StringRef message, int copiesLeft = 16) {
    if (isTriviallyInBounds(bound.index, bound.limit) ||
        !checked.insert({bound.before->getBlock(), bound.index, bound.limit, bound.skip}).second)
      return;
    SmallVector<Bound> ends = hoist(bound, copiesLeft);
    for (Bound end : ends)
      insertCheck(end, message, copiesLeft / ends.size());
    if (!ends.empty())
      return;
    Builder builder(access->getLoc(), bound.before);
    Expr inside = holds(builder, bound);
    if (matchPattern(inside.get(), m_One()))
      return;
    if (Value always = proveForWholeLoop(bound))
      inside = inside | Expr(builder, always);
    emitRequire(builder, inside, MLIRJIT_FAULT_INDEX,
                (access->getName().getStringRef() + ": " + message).str(),
                {bound.index, bound.limit});
  }

  static Expr holds(Builder &builder, Bound bound) {
    Expr inside = Expr(builder, bound.index).below({builder, bound.limit});
    return bound.skip ? inside | Expr(builder, bound.skip) : inside;
  }

  /// The check of a conditional access cannot be hoisted, since the access may be out of bounds in
  /// just the iterations that skip it. This returns an i1 that holds if all such accesses of the
  /// loop are in bounds in every iteration. LLVM unswitches on it, to give a loop with no checks.
  Value proveForWholeLoop(Bound bound) {
    while (isa<scf::IfOp>(bound.before->getParentOp()))
      bound.before = bound.before->getParentOp();
    SmallVector<Bound> ends = hoist(bound, 16);
    if (ends.empty())
      return nullptr;
    Operation *loop = bound.before->getParentOp();
    Builder builder(access->getLoc(), loop);
    Value before = proofs.lookup(loop);
    Expr all = before ? Expr(builder, before) : Expr::boolean(builder, true);
    for (Bound end : ends)
      all = all & holds(builder, end);
    // Not folded, so that the proof is a distinct op whose uses can all be replaced.
    Value proof = arith::AndIOp::create(builder, all.get(), all.get());
    if (before)
      before.replaceUsesWithIf(
          proof, [&](OpOperand &use) { return loop->isProperAncestor(use.getOwner()); });
    return proofs[loop] = proof;
  }

  /// The equivalent bounds before the enclosing loop, one for each corner of its iteration space.
  /// Empty if the bound cannot be hoisted.
  SmallVector<Bound> hoist(Bound bound, int mostCopies) {
    Operation *parent = bound.before->getParentOp();
    auto plain = dyn_cast<scf::ForOp>(parent);
    if (!isa<scf::ForOp, scf::ParallelOp>(parent) || observable.contains(parent) ||
        (plain && plain.getUnsignedCmp()))
      return {};
    auto loop = cast<LoopLikeOpInterface>(parent);
    SmallVector<Value> variables = *loop.getLoopInductionVars();
    SmallVector<bool> moves;
    for (Value variable : variables) {
      Evolution evolution = evolutionOf(bound.index, loop, variable);
      if (evolution == Evolution::Unknown ||
          evolutionOf(bound.limit, loop, variable) != Evolution::Invariant ||
          (bound.skip && evolutionOf(bound.skip, loop, variable) != Evolution::Invariant))
        return {};
      moves.push_back(evolution != Evolution::Invariant);
    }
    if (int count = llvm::count(moves, true); count > 4 || 1 << count > mostCopies)
      return {};

    const LoopRange &ends = rangeOf(loop);
    Builder builder(access->getLoc(), parent);
    SmallVector<IRMapping, 2> corners(1);
    for (auto [axis, variable] : llvm::enumerate(variables)) {
      if (!moves[axis])
        continue;
      for (size_t i = 0, count = corners.size(); i < count; ++i) {
        corners.push_back(IRMapping(corners[i]));
        corners[i].map(variable, ends.first[axis]);
        corners.back().map(variable, ends.last[axis]);
      }
    }
    IRMapping fixed;
    Value limit = recompute(builder, bound.limit, loop, fixed), skip = ends.isEmpty;
    if (bound.skip)
      skip = Expr(builder, skip) | Expr(builder, recompute(builder, bound.skip, loop, fixed));
    return llvm::map_to_vector(corners, [&](IRMapping &corner) {
      return Bound{recompute(builder, bound.index, loop, corner), limit, skip, parent};
    });
  }

  struct LoopRange {
    SmallVector<Value> first, last;
    Value isEmpty;
  };

  const LoopRange &rangeOf(LoopLikeOpInterface loop) {
    LoopRange &ends = corners[loop];
    if (ends.isEmpty)
      return ends;
    Builder builder(loop.getLoc(), loop);
    Expr isEmpty = Expr::boolean(builder, false);
    auto lowers = *loop.getLoopLowerBounds(), uppers = *loop.getLoopUpperBounds(),
         steps = *loop.getLoopSteps();
    for (auto [from, to, by] : llvm::zip(lowers, uppers, steps)) {
      Expr lower = Expr::index(builder, from), upper = Expr::index(builder, to);
      Expr step = Expr::index(builder, by);
      step = step.max(step.integer(1));
      Expr last = upper - 1;
      if (step.constant() != 1)
        last = lower + step.apply<arith::DivUIOp>((last - lower).get(), step.get()) * step;
      isEmpty = isEmpty | (upper <= lower);
      ends.first.push_back(lower);
      ends.last.push_back(last);
    }
    ends.isEmpty = isEmpty;
    return ends;
  }

  Operation *access = nullptr;
  DenseSet<Operation *> observable;
  Sizes sizes;
  DenseMap<Operation *, LoopRange> corners;
  DenseMap<Operation *, Value> proofs;
  DenseSet<std::tuple<Block *, Value, Value, Value>> checked;
};

} // namespace

void checkAccesses(ModuleOp module) {
  AccessChecker checker(module);
  for (Operation *op : collect<Operation *>(module))
    if (!op->hasAttr(marks::safe))
      checker.check(op);
  module.walk(saturate);
}

} // namespace mlirjit
