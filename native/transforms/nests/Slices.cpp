// An operation on a slice is a loop too. Written out, it forms a nest with the loops around it.
#include "transforms/nests/Rewrites.h"

#include "analysis/Aliases.h"
#include "analysis/CostModel.h"
#include "analysis/Dependence.h"
#include "analysis/Sizes.h"
#include "support/Accumulators.h"
#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

using Indexed = function_ref<void(ValueRange indices)>;

Operation *emitLoopsOver(Builder &builder, ArrayRef<Polynomial> sizes, Indexed body) {
  SmallVector<Value> lower(sizes.size(), Expr::index(builder, 0)),
      steps(sizes.size(), Expr::index(builder, 1));
  auto upper = llvm::map_to_vector(sizes, [&](const Polynomial &size) {
    return size.emit(builder, builder.getIndexType()).get();
  });
  scf::LoopNest nest = scf::buildLoopNest(builder, builder.getLoc(), lower, upper, steps,
                                          [&](OpBuilder &, Location, ValueRange at) { body(at); });
  return nest.loops.empty() ? nullptr : nest.loops.front().getOperation();
}

class SliceExpander {
public:
  explicit SliceExpander(linalg::LinalgOp op) : op(op), builder(op.getLoc(), op) {
    for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
      auto [operand, axis] = loopSizeSource(op, loop);
      sizes.push_back(sizeOfAxis(operand, axis));
    }
  }

  /// Whether the loops are as accurate as the op must be.
  bool expand() {
    SmallVector<unsigned> summed;
    int64_t terms = 1;
    for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
      if (isParallelLoop(op, loop))
        continue;
      summed.push_back(loop);
      terms *= std::min(sizes[loop].constant().value_or(INT32_MAX), cost::termsPerSumBlock + 1);
      terms = std::min(terms, cost::termsPerSumBlock + 1);
    }
    Type element = getElementTypeOrSelf(op.getDpsInits()[0]);
    bool isLongSum =
        terms > cost::termsPerSumBlock && llvm::any_of(llvm::seq<unsigned>(op.getNumDpsInits()),
                                                       [&](unsigned i) { return isSum(op, i); });
    if (isLongSum && summed.size() == 1 && op.getNumDpsInits() == 1 &&
        (element.isF32() || element.isF64()))
      return emitLongSum(summed[0]), true;
    nest = emitLoopsOver(builder, sizes, [&](ValueRange at) {
      SmallVector<Value> outputs = llvm::map_to_vector(
          op.getDpsInitsMutable(), [&](OpOperand &output) { return load(output, at); });
      for (auto [output, value] : llvm::zip(op.getDpsInitsMutable(), emitBody(at, outputs)))
        store(output, at, value);
    });
    return !isLongSum && !accumulatesNarrowly(op, builder.getF32Type());
  }

  /// The outermost loop, if there is one.
  Operation *nest = nullptr;

private:
  SmallVector<Value> indicesOf(OpOperand &operand, ValueRange at) {
    return llvm::map_to_vector(
        op.getMatchingIndexingMap(&operand).getResults(), [&](AffineExpr index) -> Value {
          auto loop = dyn_cast<AffineDimExpr>(index);
          return loop ? at[loop.getPosition()]
                      : Expr::index(builder, cast<AffineConstantExpr>(index).getValue()).get();
        });
  }

  Value load(OpOperand &operand, ValueRange at) {
    if (!isa<MemRefType>(operand.get().getType()))
      return operand.get();
    return marked(memref::LoadOp::create(builder, operand.get(), indicesOf(operand, at)),
                  marks::safe);
  }

  void store(OpOperand &operand, ValueRange at, Value value) {
    marked(memref::StoreOp::create(builder, value, operand.get(), indicesOf(operand, at)),
           marks::safe);
  }

  SmallVector<Value> emitBody(ValueRange at, ValueRange outputs) {
    IRMapping mapping;
    mapping.map(op.getRegionOutputArgs(), outputs);
    for (OpOperand *input : op.getDpsInputOperands())
      mapping.map(op.getMatchingBlockArgument(input), load(*input, at));
    for (Operation &inner : op.getBlock()->without_terminator())
      if (auto index = dyn_cast<linalg::IndexOp>(inner))
        mapping.map(index.getResult(), at[index.getDim()]);
      else
        builder.clone(inner, mapping);
    return llvm::map_to_vector(op.getBlock()->getTerminator()->getOperands(),
                               [&](Value value) { return mapping.lookupOrDefault(value); });
  }

  /// Sums blocks of terms, and keeps the rounding error of adding each block to the total.
  void emitLongSum(unsigned loop) {
    Expr count = sizes[loop].emit(builder, builder.getIndexType());
    sizes.erase(sizes.begin() + loop);
    OpOperand &output = op.getDpsInitsMutable()[0];
    emitLoopsOver(builder, sizes, [&](ValueRange kept) {
      SmallVector<Value> at(kept);
      at.insert(at.begin() + loop, count.integer(0));
      Expr first(builder, load(output, at)), zero = first.real(-0.0);
      auto addTerm = [&](OpBuilder &, Location, Value term, ValueRange sum) {
        SmallVector<Value> here = at;
        here[loop] = term;
        Value next = emitBody(here, sum)[0];
        if (auto add = next.getDefiningOp<arith::AddFOp>())
          add.setFastmath(add.getFastmath() | arith::FastMathFlags::reassoc);
        scf::YieldOp::create(builder, next);
      };
      auto addBlock = [&](OpBuilder &, Location, Value start, ValueRange state) {
        Expr end = (Expr(builder, start) + cost::termsPerSumBlock).min(count);
        Expr block(builder, scf::ForOp::create(builder, start, end.get(), count.integer(1).get(),
                                               zero.get(), addTerm)
                                .getResult(0));
        Expr before(builder, state[0]), total = before + block, taken = total - before;
        Expr error = (before - (total - taken)) + (block - taken);
        scf::YieldOp::create(builder, ValueRange{total, Expr(builder, state[1]) + error});
      };
      auto blocks = scf::ForOp::create(builder, count.integer(0).get(), count.get(),
                                       count.integer(cost::termsPerSumBlock).get(),
                                       ValueRange{first, zero}, addBlock);
      // The error of an infinite sum is NaN.
      Expr total(builder, blocks.getResult(0)), error(builder, blocks.getResult(1));
      store(output, at, ((error < 0) | (error > 0)).select(total + error, total));
    });
  }

  linalg::LinalgOp op;
  Builder builder;
  SmallVector<Polynomial> sizes;
};

/// The frontend computes `x[...] = f(x)` into a temporary, which it then copies.
memref::CopyOp copyOfResult(linalg::LinalgOp op) {
  auto copy = dyn_cast<memref::CopyOp>(op->getNextNode());
  Value temporary = op.getDpsInits()[0];
  return copy && copy->hasAttr(marks::apart) && copy.getSource() == temporary &&
                 temporary.getDefiningOp<memref::AllocOp>() && op.getNumDpsInits() == 1 &&
                 llvm::hasNItems(temporary.getUses(), 2) && isElementwise(op) &&
                 !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0))
             ? copy
             : nullptr;
}

/// For a loop from zero, in steps of one.
void reverse(scf::ForOp loop) {
  Builder builder = Builder::atBlockBegin(loop.getLoc(), loop.getBody());
  auto flipped = arith::SubIOp::create(builder, (Expr(builder, loop.getUpperBound()) - 1).get(),
                                       loop.getInductionVar());
  loop.getInductionVar().replaceAllUsesExcept(flipped, flipped);
}

bool isExpandable(linalg::LinalgOp op) {
  return op.hasPureBufferSemantics() && op.getNumDpsInits() &&
         op.getBlock()->getNumArguments() == op->getNumOperands() &&
         llvm::all_of(llvm::seq(op.getNumLoops()),
                      [&](unsigned loop) { return bool(loopSizeSource(op, loop).first); }) &&
         llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
           return llvm::all_of(map.getResults(), llvm::IsaPred<AffineDimExpr, AffineConstantExpr>);
         });
}

} // namespace

std::optional<bool> expandSlices(Candidate &candidate) {
  bool isFaithful = true;
  SmallVector<Operation *> direct;
  for (auto op : collect<linalg::LinalgOp>(candidate.scope)) {
    if (!isExpandable(op))
      return std::nullopt;
    memref::CopyOp copy = copyOfResult(op);
    SliceExpander expander(op);
    // A few elements go through their temporary, which then becomes registers.
    if (copy && cast<MemRefType>(copy.getSource().getType()).hasStaticShape() &&
        cast<MemRefType>(copy.getSource().getType()).getNumElements() <= cost::maxUnrolledTrips)
      copy = nullptr;
    if (copy) {
      op.getDpsInitOperand(0)->set(copy.getTarget());
      copy.erase();
    }
    isFaithful &= expander.expand();
    if (copy && expander.nest)
      direct.push_back(expander.nest);
    op.erase();
  }
  for (auto copy : collect<memref::CopyOp>(candidate.scope)) {
    Builder builder(copy.getLoc(), copy);
    SmallVector<Polynomial> sizes;
    for (int64_t axis = 0; axis < cast<MemRefType>(copy.getSource().getType()).getRank(); ++axis)
      sizes.push_back(sizeOfAxis(copy.getSource(), axis));
    emitLoopsOver(builder, sizes, [&](ValueRange at) {
      Value element = marked(memref::LoadOp::create(builder, copy.getSource(), at), marks::safe);
      marked(memref::StoreOp::create(builder, element, copy.getTarget(), at), marks::safe);
    });
    isFaithful &=
        copy->hasAttr(marks::apart) || areDistinctAllocations(copy.getSource(), copy.getTarget());
    copy.erase();
  }
  if (direct.empty() || !isFaithful)
    return isFaithful;
  // With no temporary, no element may be read after it has been overwritten.
  for (Operation *nest : direct) {
    for (auto load : collect<memref::LoadOp>(nest))
      if (load.use_empty())
        load.erase();
    References references = candidate.referencesOf(nest);
    const Reference &store = references.all().back();
    auto anyLoad = [&](function_ref<bool(const Reference &)> matches) {
      return llvm::any_of(references.all().drop_back(), matches);
    };
    bool readsAhead = anyLoad([&](const Reference &load) {
      return llvm::any_of(collect<scf::ForOp>(nest), [&](scf::ForOp loop) {
        return mayConflict(load, store, loop, isEarlierIn(loop));
      });
    });
    bool readsBehind =
        anyLoad([&](const Reference &load) { return mayFollow(store, load, nest->getParentOp()); });
    if (readsAhead && readsBehind)
      return false;
    if (readsBehind)
      nest->walk(reverse);
    if (readsAhead || readsBehind) {
      candidate.remark(
          nest, "writes in place with no temporary, in an order that reads each element first");
      candidate.dropsTemporary = true;
    }
  }
  return true;
}

} // namespace mlirjit
