// Normalises loops for reverse mode: trip counts and loop-carried buffers.
#include "transforms/autodiff/Normalize.h"

#include "analysis/Sizes.h"
#include "support/Walk.h"
#include "transforms/autodiff/Reverse.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

bool onlyTests(scf::WhileOp loop, const Activity &activity) {
  return llvm::equal(loop.getConditionOp().getArgs(), loop.getBeforeArguments()) &&
         !anyOp(loop, [&](Operation *op) {
           return loop.getBefore().isAncestor(op->getParentRegion()) &&
                  (activity(op) || !activity.writtenBy(op).empty() ||
                   (isa<func::CallOp>(op) && activity.calleeOf(cast<func::CallOp>(op))));
         });
}

void count(scf::WhileOp loop, bool keepsTest) {
  Builder builder(loop.getLoc(), loop);
  Values initial = {Expr::index(builder, 0)};
  llvm::append_range(initial, loop.getInits());
  size_t own = loop.getInits().size();
  // If the test has effects, both regions move into the body, which also carries the results and
  // the condition.
  for (Type type : keepsTest ? TypeRange() : TypeRange(loop.getResultTypes()))
    initial.push_back(placeholder(builder, type));
  if (!keepsTest)
    initial.push_back(Expr::boolean(builder, true));
  scf::ConditionOp test = loop.getConditionOp();
  auto before = [&](OpBuilder &, Location, ValueRange carried) {
    if (keepsTest)
      moveOps(*loop.getBeforeBody(), builder, carried.drop_front());
    scf::ConditionOp::create(builder, keepsTest ? test.getCondition() : carried.back(), carried);
  };
  auto after = [&](OpBuilder &, Location, ValueRange carried) {
    Values next = {Expr(builder, carried.front()) + 1};
    auto step = [&](ValueRange arguments) {
      moveOps(*loop.getAfterBody(), builder, arguments);
      return Values(loop.getYieldOp().getOperands());
    };
    if (keepsTest) {
      next.append(step(carried.drop_front()));
    } else {
      moveOps(*loop.getBeforeBody(), builder, carried.drop_front());
      next.append(choose(
          builder, {builder, test.getCondition()}, [&] { return step(test.getArgs()); },
          [&] { return Values(carried.slice(1, own)); }));
      llvm::append_range(next, test.getArgs());
      next.push_back(test.getCondition());
    }
    scf::YieldOp::create(builder, next);
  };
  auto counted =
      scf::WhileOp::create(builder, ValueRange(initial).getTypes(), initial, before, after);
  replace(loop, counted.getResults().slice(keepsTest ? 1 : 1 + own, loop.getNumResults()));
}

/// Looks through the flat cast by which the frontend passes an array round a loop.
Value stripFlatCast(Value buffer) {
  auto flat = buffer.getDefiningOp<memref::ReinterpretCastOp>();
  return flat && hasNoTrueSize(flat) ? flat.getSource() : buffer;
}

/// Whether `holds` is true of each use of the buffer or its views, other than by `exception`.
bool allUses(Value buffer, Operation *exception, function_ref<bool(OpOperand &)> holds) {
  return llvm::all_of(usesThroughViews(buffer),
                      [&](OpOperand *use) { return use->getOwner() == exception || holds(*use); });
}

class CarriedBuffers {
public:
  CarriedBuffers(LoopLikeOpInterface loop, const Activity &activity)
      : loop(loop), activity(activity), body(loop->getRegions().back().front()),
        end(body.getTerminator()), carried(body.getArguments().take_back(loop->getNumResults())) {
    for (auto [i, value] : llvm::enumerate(carried))
      if (isMemRef(value))
        positions.push_back(i);
  }

  bool onlySwaps() const {
    return llvm::all_of(positions, [&](unsigned i) {
      return llvm::is_contained(carried, stripFlatCast(end->getOperand(i)));
    });
  }

  bool canPin() {
    auto tested = dyn_cast<scf::WhileOp>(*loop);
    if (positions.empty() || (tested && !onlyTests(tested, activity)))
      return false;
    DenseSet<Value> seen;
    bool isOnlyRead = true, isExclusive = true;
    for (unsigned i : positions) {
      Value first = stripFlatCast(initial(i).get()), next = stripFlatCast(end->getOperand(i));
      auto made = next.getDefiningOp<memref::AllocOp>();
      auto type = cast<MemRefType>(carried[i].getType());
      auto ignoresSize = [&](Operation *user) {
        return user == end || isa<memref::ReinterpretCastOp, scf::ConditionOp>(user);
      };
      bool isFlat =
               first != initial(i).get() ||
               (type.getRank() == 1 &&
                (!tested || llvm::all_of(tested.getBeforeArguments()[i].getUsers(), ignoresSize)) &&
                llvm::all_of(carried[i].getUsers(), ignoresSize) &&
                llvm::all_of(loop->getResult(i).getUsers(), ignoresSize)),
           isLocal = first.getDefiningOp<memref::AllocOp>();
      if (!isReal(type.getElementType()) || !type.getLayout().isIdentity() ||
          !(type.hasStaticShape() || (isFlat && (isLocal || isFunctionArgument(first)))) ||
          !cast<MemRefType>(first.getType()).getLayout().isIdentity() ||
          !(made ? made->getBlock() == &body &&
                       llvm::all_of(made.getDynamicSizes(),
                                    [&](Value size) { return bool(cloneBeforeLoop(size, loop)); })
                 : llvm::is_contained(carried, next)))
        return false;
      auto reads = [&](OpOperand &use) {
        Operation *user = use.getOwner();
        return isa<func::ReturnOp, scf::ConditionOp>(user) ||
               (isa<linalg::LinalgOp, memref::LoadOp, memref::DimOp, memref::CopyOp,
                    vector::TransferReadOp>(user) &&
                !llvm::is_contained(activity.writtenBy(user), use.get()));
      };
      isOnlyRead &= allUses(carried[i], end, reads) &&
                    allUses(loop->getResult(i), nullptr, reads) &&
                    !activity.mayBeOverwritten(first, loop);
      auto isEarlier = [&](OpOperand &use) {
        Operation *user = loop->getBlock()->findAncestorOpInBlock(*use.getOwner());
        return &use == &initial(i) ||
               (user && user->isBeforeInBlock(loop) && llvm::none_of(user->getResults(), isMemRef));
      };
      isExclusive &= isLocal && first.getParentBlock() == loop->getBlock() &&
                     seen.insert(next).second && allUses(first, nullptr, isEarlier);
    }
    return isOnlyRead || isExclusive;
  }

  void pin() {
    Builder builder(loop.getLoc(), loop);
    Expr capacity = Expr::index(builder, 0);
    for (unsigned i : positions) {
      capacity = capacity.max(countOf(builder, sizesOf(builder, stripFlatCast(initial(i).get()))));
      if (auto made = stripFlatCast(end->getOperand(i)).getDefiningOp<memref::AllocOp>())
        capacity = capacity.max(productOf(
            builder, getMixedValues(made.getType().getShape(),
                                    llvm::map_to_vector(
                                        made.getDynamicSizes(),
                                        [&](Value size) { return cloneBeforeLoop(size, loop); }),
                                    builder)));
    }
    DenseMap<Value, Value> buffers;
    Values views;
    for (unsigned i : positions) {
      auto type = cast<MemRefType>(carried[i].getType());
      Value buffer = buffers[carried[i]] =
          type.hasStaticShape() ? memref::AllocOp::create(builder, type)
                                : allocate(builder, capacity.get(), type.getElementType());
      copyInto(builder, stripFlatCast(initial(i).get()), buffer);
      views.push_back(builder.createOrFold<memref::CastOp>(type, buffer));
    }
    builder.setInsertionPoint(end);
    Values sources;
    for (unsigned i : positions) {
      Value next = stripFlatCast(end->getOperand(i));
      bool isReplacedFirst =
          buffers.contains(next) &&
          cast<BlockArgument>(next).getArgNumber() < cast<BlockArgument>(carried[i]).getArgNumber();
      sources.push_back(isReplacedFirst ? copyOf(builder, buffers[next])
                                        : buffers.lookup_or(next, next));
    }
    for (auto [i, source] : llvm::zip(positions, sources))
      if (source != buffers[carried[i]])
        copyInto(builder, source, buffers[carried[i]]);
    // The loop keeps its signature, and carries a dummy.
    builder.setInsertionPoint(loop);
    for (auto [i, view] : llvm::zip(positions, views)) {
      Value nothing = placeholder(builder, view.getType());
      Value(carried[i]).replaceAllUsesWith(view);
      loop->getResult(i).replaceAllUsesWith(view);
      if (auto tested = dyn_cast<scf::WhileOp>(*loop))
        tested.getBeforeArguments()[i].replaceAllUsesExcept(view, tested.getConditionOp());
      initial(i).set(nothing);
      end->setOperand(i, nothing);
    }
  }

private:
  OpOperand &initial(unsigned i) { return loop.getInitsMutable()[i]; }

  static Expr productOf(Builder &builder, ArrayRef<OpFoldResult> sizes) {
    Expr count = Expr::index(builder, 1);
    for (OpFoldResult size : sizes)
      count = count * Expr::index(builder, size);
    return count;
  }

  static void copyInto(Builder &builder, Value source, Value buffer) {
    auto type = cast<MemRefType>(source.getType());
    if (type == buffer.getType() && type.hasStaticShape())
      return copy(builder, source, buffer);
    SmallVector<OpFoldResult> sizes = memref::getMixedSizes(builder, builder.getLoc(), source),
                              strides(sizes.size());
    auto fixed = type.getStridesAndOffset().first;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (type.isDynamicDim(axis))
        sizes[axis] = Expr::index(builder, sizes[axis]).get();
      strides[axis] =
          ShapedType::isStatic(fixed[axis])
              ? builder.getIndexAttr(fixed[axis])
              : OpFoldResult(productOf(builder, ArrayRef(sizes).drop_front(axis + 1)).get());
    }
    copy(builder, source,
         memref::ReinterpretCastOp::create(builder, type, buffer, builder.getIndexAttr(0), sizes,
                                           strides));
  }

  LoopLikeOpInterface loop;
  const Activity &activity;
  Block &body;
  Operation *end;
  ValueRange carried;
  SmallVector<unsigned> positions;
};

} // namespace

void dropUnchangedBuffers(func::FuncOp function) {
  // Inner ops come first, which may show that an outer one forwards its buffer unchanged too.
  for (Operation *op : collect<Operation *>(function)) {
    auto tested = dyn_cast<scf::WhileOp>(op);
    if (!isa<scf::ForOp, scf::IfOp>(op) &&
        !(tested && llvm::equal(tested.getConditionOp().getArgs(), tested.getBeforeArguments())))
      continue;
    for (auto [i, result] : llvm::enumerate(op->getResults())) {
      Block &last = op->getRegions().back().front();
      Value next = last.getTerminator()->getOperand(i);
      if (!isMemRef(result))
        continue;
      if (auto choice = dyn_cast<scf::IfOp>(op)) {
        if (choice.thenYield().getOperand(i) == next)
          result.replaceAllUsesWith(next);
        continue;
      }
      OpOperand &first = cast<LoopLikeOpInterface>(op).getInitsMutable()[i];
      Value carried = last.getArguments().take_back(op->getNumResults())[i];
      if (next != carried && next != first.get())
        continue;
      carried.replaceAllUsesWith(first.get());
      result.replaceAllUsesWith(first.get());
      if (tested)
        tested.getBeforeArguments()[i].replaceAllUsesExcept(first.get(), tested.getConditionOp());
      Builder builder(op->getLoc(), op);
      first.set(placeholder(builder, result.getType()));
      last.getTerminator()->setOperand(i, first.get());
    }
  }
}

bool pinCarriedBuffers(func::FuncOp function, const Activity &activity, bool evenSwaps) {
  // Outer loops first, since that gives the inner ones fixed buffers to start from.
  return llvm::any_of(
      llvm::reverse(collect<LoopLikeOpInterface>(function)), [&](LoopLikeOpInterface loop) {
        if (!isa<scf::ForOp, scf::WhileOp>(loop) ||
            llvm::none_of(loop->getResults(), [&](Value v) { return isMemRef(v) && activity(v); }))
          return false;
        CarriedBuffers buffers(loop, activity);
        return (evenSwaps || !buffers.onlySwaps()) && buffers.canPin() && (buffers.pin(), true);
      });
}

void countIterations(func::FuncOp function, const Activity &activity) {
  SmallVector<std::pair<scf::WhileOp, bool>> loops;
  for (auto loop : collect<scf::WhileOp>(function))
    if (activity(loop.getOperation()))
      loops.emplace_back(loop, onlyTests(loop, activity));
  for (auto [loop, keepsTest] : loops)
    count(loop, keepsTest);
}

} // namespace mlirjit::autodiff
