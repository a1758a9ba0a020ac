// If-conversion of branches that load and store. LLVM cannot know that the loads are in bounds, or
// that an element may be stored to though the program only reads it.
#include "transforms/nests/Rewrites.h"

#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool dependsOnData(Value value, Operation *loop, int depth = 0) {
  Operation *op = value.getDefiningOp();
  if (!isDefinedIn(value, loop) || countedLoopOf(value))
    return false;
  return !op || isa<memref::LoadOp>(op) || depth > 8 ||
         llvm::any_of(op->getOperands(),
                      [&](Value operand) { return dependsOnData(operand, loop, depth + 1); });
}

class Predicator {
public:
  Predicator(Candidate &candidate, scf::IfOp choice, scf::ForOp loop)
      : candidate(candidate), choice(choice), loop(loop), references(candidate.referencesOf(loop)) {
  }

  bool run() {
    for (auto [side, arm] : llvm::enumerate(choice->getRegions()))
      for (Operation &op : arm.getOps())
        if (isa<memref::LoadOp>(op)
                ? !noteLoad(references.of(&op), side)
                : isa<memref::StoreOp>(op) && !noteStore(references.of(&op), side))
          return false;
    for (Target &target : targets)
      if (!(target.stores[0] && target.stores[1]) && !allowsExtraStore(target))
        return false;
    candidate.preconditions.add(needed);
    convert();
    return true;
  }

private:
  /// An element that one arm or both store to.
  struct Target {
    const Reference *first;
    Operation *stores[2] = {};
  };

  /// Whether `access` may touch what its arm has already stored to `target`.
  bool follows(const Target &target, const Reference &access, unsigned side) const {
    return target.stores[side] && mayConflict(references.of(target.stores[side]), access, nullptr);
  }

  /// A view that is made in the nest may be in bounds only under the condition.
  bool isValidAnyway(Value memref) const {
    return !isDefinedIn(memref, candidate.scope) || baseOf(memref) == memref ||
           llvm::any_of(references.all(), [&](const Reference &other) {
             Operation *later = other.op->getBlock()->findAncestorOpInBlock(*choice);
             return accessedMemRef(other.op) == memref && later && other.op->isBeforeInBlock(later);
           });
  }

  bool noteLoad(const Reference &load, unsigned side) {
    if (!isValidAnyway(accessedMemRef(load.op)) ||
        llvm::any_of(targets, [&](Target &each) { return follows(each, load, side); }))
      return false;
    for (const Polynomial &claim : load.bounds) {
      std::optional<Facts> proof = proveNonNegative(claim, choice, candidate.scope);
      if (!proof || llvm::any_of(*proof, isDoubtful))
        return false;
      llvm::append_range(needed, *proof);
    }
    return true;
  }

  bool noteStore(const Reference &store, unsigned side) {
    Target *same = nullptr;
    for (Target &target : targets) {
      if (target.first->buffer == store.buffer && target.first->address == store.address)
        same = &target;
      else if (follows(target, store, side))
        return false;
    }
    (same ? *same : targets.emplace_back(Target{&store})).stores[side] = store.op;
    return true;
  }

  /// Storing an element's own value is harmless if the iteration reads it anyway. It pays where the
  /// store would otherwise be a masked scatter.
  bool allowsExtraStore(const Target &target) {
    return target.first->address.split(loop.getInductionVar()).first != 1 &&
           llvm::any_of(references.all(),
                        [&](const Reference &other) {
                          return other.buffer == target.first->buffer &&
                                 other.address == target.first->address &&
                                 other.op->getBlock()->findAncestorOpInBlock(*choice);
                        }) &&
           reductionsOf(loop) && !findCarriedConflict(references, loop);
  }

  void convert() {
    Builder builder(choice.getLoc(), choice);
    Expr condition(builder, choice.getCondition());
    for (auto [side, arm] : llvm::enumerate(choice->getRegions())) {
      for (Operation &op : llvm::make_early_inc_range(arm.getOps())) {
        if (auto warning = dyn_cast<WarnOp>(op))
          warning.setOperand(
              (side ? !condition : condition)
                  .select({builder, warning.getCondition()}, Expr::boolean(builder, false)));
        if (!isa<memref::StoreOp, scf::YieldOp>(op))
          op.moveBefore(choice);
      }
    }
    for (Target &target : targets) {
      Operation *model = target.first->op;
      auto valueIn = [&](unsigned side) -> Expr {
        return {builder, target.stores[side]
                             ? target.stores[side]->getOperand(0)
                             : marked(memref::LoadOp::create(builder, accessedMemRef(model),
                                                             accessedIndices(model)),
                                      marks::safe)};
      };
      Value chosen = condition.select(valueIn(0), valueIn(1));
      builder.clone(*model)->setOperand(0, chosen);
    }
    SmallVector<Value> results;
    for (unsigned i = 0; i < choice.getNumResults(); ++i)
      results.push_back(condition.select({builder, choice.thenYield().getOperand(i)},
                                         {builder, choice.elseYield().getOperand(i)}));
    replace(choice, results);
  }

  Candidate &candidate;
  mutable scf::IfOp choice;
  scf::ForOp loop;
  References references;
  SmallVector<Target> targets;
  Facts needed;
};

bool isSmallAndSafe(scf::IfOp choice) {
  int64_t work = 0;
  for (Region &arm : choice->getRegions()) {
    for (Operation &op : arm.getOps()) {
      if (!isa<memref::LoadOp, memref::StoreOp, WarnOp, scf::YieldOp>(op) && !canSpeculate(&op))
        return false;
      work += isa<CastOpInterface>(op) ? 0 : cost::workOf(&op);
    }
  }
  return work <= cost::maxPredicatedOps;
}

} // namespace

bool predicateBranches(Candidate &candidate) {
  bool changed = false;
  for (auto choice : collect<scf::IfOp>(candidate.scope)) {
    auto loop =
        dyn_cast_or_null<scf::ForOp>(choice->getParentOfType<LoopLikeOpInterface>().getOperation());
    if (!loop || !candidate.scope->isAncestor(loop) || !asCountedLoop(loop) || isCold(loop) ||
        !isInnermost(loop) || !isSmallAndSafe(choice) ||
        !dependsOnData(choice.getCondition(), loop) ||
        !anyOp(choice, llvm::IsaPred<memref::LoadOp, memref::StoreOp, WarnOp>))
      continue;
    Location location = choice.getLoc();
    if (Predicator(candidate, choice, loop).run()) {
      candidate.remarks.emplace_back(location, "this branch is a select");
      changed = true;
    }
  }
  return changed;
}

} // namespace mlirjit
