#include "analysis/Equivalence.h"

#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {

static bool areEquivalent(Value a, Value b, int &budget) {
  if (a == b || !a || !b)
    return a == b;
  Operation *x = a.getDefiningOp(), *y = b.getDefiningOp();
  if (--budget < 0 || !x || !y || x->getName() != y->getName() || a.getType() != b.getType() ||
      x->getNumResults() != 1 || x->getNumRegions() || x->getNumOperands() != y->getNumOperands() ||
      !(isMemoryEffectFree(x) || isa<memref::LoadOp>(x) || isNamed(x, marks::indexOp)) ||
      x->getPropertiesAsAttribute() != y->getPropertiesAsAttribute())
    return false;
  return llvm::all_of(llvm::zip(x->getOperands(), y->getOperands()), [&](auto both) {
    return areEquivalent(std::get<0>(both), std::get<1>(both), budget);
  });
}

bool areEquivalent(Value a, Value b) {
  int budget = 64;
  return areEquivalent(a, b, budget);
}

} // namespace mlirjit
