// A sum of Python ints raises if any partial sum overflows, which fixes the order of its terms. But
// none can while the number of terms times the largest of them is small, and that can be checked
// once, afterwards. The largest term is bounded by an `or` of them all, which is a reduction too.
#include "transforms/nests/Speculation.h"

#include "analysis/Ranges.h"
#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// A term that is known to be below this is not worth looking at.
constexpr int64_t smallTermBits = 17;

class SumBounder {
public:
  explicit SumBounder(const Reduction &sum) : updates(sum.updates) {}

  /// Rewrites a loop of the sum. Returns a bound on how far it moves the sum, as a float.
  Expr boundLoop(Builder &builder, scf::ForOp &loop) {
    int64_t terms = 0;
    builder.setInsertionPoint(loop);
    Value zero = arith::ConstantIntOp::create(builder, 0, 64);
    loop = cast<scf::ForOp>(addResult(loop, zero, [&](Block &body, Value bits) {
      return boundBlock(builder, body, bits, terms);
    }));
    builder.setInsertionPointAfter(loop);
    Type real = builder.getF64Type();
    Expr trips = tripCount({builder, loop.getLowerBound()}, {builder, loop.getUpperBound()},
                           Expr(builder, loop.getStep()).max(1));
    Expr bits(builder, loop.getResults().back());
    Expr reach = (bits.cast(real) + (1 << smallTermBits)) * trips.cast(real) * terms;
    emitAssumption(builder, reach < reach.real(0x1p62));
    return reach;
  }

private:
  bool holdsUpdate(Operation *op) const {
    return anyOp(op, [&](Operation *inner) { return updates.contains(inner); });
  }

  Value boundBlock(Builder &builder, Block &block, Value bits, int64_t &terms) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      if (!holdsUpdate(op))
        continue;
      if (isa<scf::IfOp>(op)) {
        bits = addResult(
                   op, bits,
                   [&](Block &arm, Value first) { return boundBlock(builder, arm, first, terms); })
                   ->getResults()
                   .back();
        continue;
      }
      ++terms;
      if (auto inner = dyn_cast<scf::ForOp>(op)) {
        Expr reach = boundLoop(builder, inner);
        bits = Expr(builder, bits) | reach.apply<arith::FPToSIOp>(bits.getType(), reach.get());
        continue;
      }
      op->removeAttr(marks::exact);
      builder.setInsertionPoint(op);
      Expr term(builder, op->getOperand(updates.lookup(op)));
      llvm::ConstantRange range = Ranges().of(term);
      if (range.getMinSignedBits() <= smallTermBits)
        continue;
      if (!range.isAllNonNegative())
        term = term ^ term.ashr(63);
      bits = Expr(builder, bits) | term;
    }
    return bits;
  }

  llvm::MapVector<Operation *, unsigned> updates;
};

void boundSumsOf(scf::ForOp loop) {
  for (unsigned i = 0; asCountedLoop(loop) && i < loop.getNumResults(); ++i) {
    std::optional<Reduction> sum = reductionOf(loop, loop.getRegionIterArg(i));
    if (!sum || sum->kind != arith::AtomicRMWKind::addi || !sum->isChecked() ||
        llvm::any_of(sum->updates, [&](auto update) {
          for (Operation *op = update.first->getParentOp(); op != loop; op = op->getParentOp())
            if (!isa<scf::IfOp>(op) && !asCountedLoop(op))
              return true;
          return false;
        }))
      continue;
    Builder builder(loop.getLoc(), loop);
    Expr first = Expr(builder, loop.getInitArgs()[i]).cast(builder.getF64Type());
    emitAssumption(builder, (first < first.real(0x1.fp61)) & (first > first.real(-0x1.fp61)));
    SumBounder(*sum).boundLoop(builder, loop);
  }
  for (scf::ForOp inner : childLoops(loop))
    boundSumsOf(inner);
}

} // namespace

void boundSums(Operation *scope) { llvm::for_each(childLoops(scope), boundSumsOf); }

void assumeNoTies(Candidate &candidate) {
  for (auto loop : candidate.scope->getRegion(0).getOps<scf::ForOp>()) {
    for (auto [carried, first, last] :
         llvm::zip(loop.getRegionIterArgs(), loop.getInitArgs(), loop.getResults())) {
      std::optional<Reduction> extreme = reductionOf(loop, carried);
      if (!extreme || !extreme->mayTie() || !buffersToSave(candidate))
        continue;
      Builder builder(loop.getLoc(), loop->getNextNode());
      emitAssumption(builder, (Expr(builder, last) != 0) | (Expr(builder, first) == 0));
      for (Operation *update : llvm::make_first_range(extreme->updates))
        marked(update, marks::safe);
    }
  }
}

} // namespace mlirjit
