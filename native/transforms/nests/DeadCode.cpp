// Slicing and dead code elimination by marking what is live, which also finds the values that a
// loop carries only for their own sake.
#include "transforms/nests/Rewrites.h"

#include "analysis/ValueFlow.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"

using namespace mlir;

namespace mlirjit {
namespace {

class Liveness {
public:
  Liveness(Operation *scope, function_ref<bool(Operation *)> isNeeded) : scope(scope) {
    scope->walk([&](Operation *op) {
      if (op != scope && isNeeded(op))
        mark(op);
    });
    for (Region &region : scope->getRegions())
      if (!region.empty())
        mark(region.front().getTerminator());
    while (!pending.empty())
      visit(pending.pop_back_val());
  }

  void sweep() {
    for (Operation *op : collect<Operation *>(scope)) {
      if (op == scope || op->hasTrait<OpTrait::IsTerminator>())
        continue;
      if (!ops.contains(op)) {
        op->dropAllUses();
        op->erase();
      } else if (isa<scf::ForOp, scf::IfOp>(op)) {
        dropDeadResults(op);
      }
    }
  }

  DenseSet<Operation *> ops;

private:
  void mark(Value value) {
    if (isDefinedIn(value, scope) && values.insert(value).second)
      pending.push_back(value);
  }

  void mark(Operation *op) {
    if (op == scope || !ops.insert(op).second)
      return;
    mark(op->getParentOp());
    for (Value operand :
         op->getOperands().take_front(isa<scf::ForOp>(op) ? 3 : op->getNumOperands()))
      mark(operand);
    if (!isa<scf::ForOp, scf::IfOp>(op))
      for (Region &region : op->getRegions())
        for (Block &block : region)
          mark(block.getTerminator());
  }

  void visit(Value value) {
    Operation *owner =
        isa<OpResult>(value) ? value.getDefiningOp() : value.getParentBlock()->getParentOp();
    if (owner == scope)
      return;
    mark(owner);
    if (auto loop = dyn_cast<scf::ForOp>(owner); loop && value != loop.getInductionVar()) {
      unsigned i = isa<OpResult>(value) ? cast<OpResult>(value).getResultNumber()
                                        : cast<BlockArgument>(value).getArgNumber() - 1;
      Value yielded = loop.getBody()->getTerminator()->getOperand(i);
      for (Value tied : std::array<Value, 3>{loop.getResult(i), loop->getOperand(3 + i), yielded})
        mark(tied);
    } else if (isa<scf::IfOp>(owner)) {
      for (Region &arm : owner->getRegions())
        mark(arm.front().getTerminator()->getOperand(cast<OpResult>(value).getResultNumber()));
    }
  }

  void dropDeadResults(Operation *op) {
    BitVector dead(op->getNumResults());
    SmallVector<Type> types;
    for (OpResult result : op->getResults())
      values.contains(result) ? types.push_back(result.getType())
                              : void(dead.set(result.getResultNumber()));
    if (dead.none())
      return;
    for (Region &region : op->getRegions())
      region.front().getTerminator()->eraseOperands(dead);
    for (size_t i = dead.size(); i-- > 0;) {
      if (auto loop = dyn_cast<scf::ForOp>(op); loop && dead[i]) {
        loop.getBody()->getArgument(1 + i).dropAllUses();
        loop.getBody()->eraseArgument(1 + i);
        op->eraseOperand(3 + i);
      }
    }
    OperationState state(op->getLoc(), op->getName(), op->getOperands(), types, op->getAttrs());
    for (Region &region : op->getRegions())
      state.addRegion()->takeBody(region);
    Operation *smaller = OpBuilder(op).create(state);
    unsigned next = 0;
    for (OpResult result : op->getResults()) {
      values.erase(result);
      if (!dead[result.getResultNumber()])
        result.replaceAllUsesWith(smaller->getResult(next++));
    }
    op->dropAllUses();
    op->erase();
  }

  Operation *scope;
  DenseSet<Value> values;
  SmallVector<Value> pending;
};

} // namespace

bool isScratch(Value buffer, Operation *scope, ArrayRef<Operation *> originals) {
  if (!isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(buffer.getDefiningOp()))
    return false;
  return llvm::all_of(usesThroughViews(buffer), [&](OpOperand *use) {
    Operation *op = use->getOwner();
    if (llvm::any_of(originals, [&](Operation *each) { return each->isAncestor(op); }))
      return true;
    if (isa<memref::LoadOp>(op))
      return scope->isAncestor(op) && baseOf(use->get()) == buffer;
    // A test for overlap only compares the address.
    if (isa<memref::ExtractAlignedPointerAsIndexOp>(op))
      return op->hasAttr(marks::safe);
    if (auto generic = dyn_cast<linalg::LinalgOp>(op))
      return !scope->isAncestor(op) && generic.isDpsInit(use) &&
             !generic.payloadUsesValueFromOperand(use);
    return isa<memref::DimOp, memref::DeallocOp>(op) ||
           (isa<memref::StoreOp>(op) && use->getOperandNumber() == 1);
  });
}

DenseSet<Operation *> backwardSlice(Operation *scope, function_ref<bool(Operation *)> isNeeded) {
  return std::move(Liveness(scope, isNeeded).ops);
}

void keepOnly(Operation *scope, function_ref<bool(Operation *)> isNeeded) {
  Liveness(scope, isNeeded).sweep();
}

void eraseDeadCode(Operation *scope, ArrayRef<Operation *> originals) {
  DenseMap<Value, bool> scratch;
  DenseSet<Value> read;
  auto hasEffect = [&](Operation *op) {
    if (isa<memref::StoreOp>(op)) {
      Value buffer = baseOf(accessedMemRef(op));
      auto [known, isNew] = scratch.try_emplace(buffer);
      if (isNew)
        known->second = isScratch(buffer, scope, originals);
      return !known->second || read.contains(buffer) || !op->hasAttr(marks::safe);
    }
    // An access that may be out of bounds, or a division that may be by zero, is yet to be checked.
    if (isa<memref::LoadOp>(op) || isIntegerDivision(op))
      return !op->hasAttr(marks::safe) && !canSpeculate(op);
    return !isa<scf::ForOp, scf::IfOp>(op) && !op->hasTrait<OpTrait::IsTerminator>() &&
           (isa<scf::WhileOp>(op) || op->hasAttr(marks::canonical) || !wouldOpBeTriviallyDead(op));
  };
  // The stores to a scratch buffer are live once a load of it is.
  while (true) {
    Liveness live(scope, hasEffect);
    size_t before = read.size();
    for (Operation *op : live.ops)
      if (isa<memref::LoadOp>(op) && scratch.lookup(baseOf(accessedMemRef(op))))
        read.insert(baseOf(accessedMemRef(op)));
    if (read.size() == before)
      return live.sweep();
  }
}

} // namespace mlirjit
