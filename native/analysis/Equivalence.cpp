#include "analysis/Equivalence.h"

#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {

/// The operand that this argument of a linalg body is an element of, or null.
static Value bufferOf(Value element) {
  auto argument = dyn_cast<BlockArgument>(element);
  auto op = argument ? dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp()) : nullptr;
  return op ? op.getMatchingOpOperand(argument)->get() : nullptr;
}

static bool areEquivalent(Value a, Value b, bool acrossOps, int &budget) {
  if (a == b || !a || !b)
    return a == b;
  if (acrossOps && bufferOf(a) && bufferOf(b) && a.getParentBlock() != b.getParentBlock())
    return areEquivalent(bufferOf(a), bufferOf(b), acrossOps, budget);
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  if (--budget < 0 || !x || !y || x->getName() != y->getName() || a.getType() != b.getType() ||
      x->getNumResults() != 1 || x->getNumRegions() || x->getNumOperands() != y->getNumOperands() ||
      !(isMemoryEffectFree(x) || isa<memref::LoadOp>(x) || isNamed(x, marks::indexOp)) ||
      x->getPropertiesAsAttribute() != y->getPropertiesAsAttribute())
    return false;
  return llvm::all_of(llvm::zip(x->getOperands(), y->getOperands()), [&](auto both) {
    return areEquivalent(std::get<0>(both), std::get<1>(both), acrossOps, budget);
  });
}

bool areEquivalent(Value a, Value b) {
  int budget = 64;
  return areEquivalent(a, b, /*acrossOps=*/false, budget);
}

bool areEquivalentElements(Value a, Value b) {
  int budget = 64;
  return areEquivalent(a, b, /*acrossOps=*/true, budget);
}

} // namespace mlirjit
