#include "transforms/nests/Nests.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "support/Marks.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "transforms/nests/Rewrites.h"
#include "transforms/nests/Speculation.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool hasRemovableChecks(Operation *root) {
  return anyOp(root,
               [](Operation *op) { return isa<WrapIndexOp>(op) || op->hasAttr(marks::exact); });
}

/// No code is versioned twice. This is true if versioning an inner loop would remove a check that
/// versioning `scope` has left.
bool innerLoopsGainMore(Operation *scope) {
  return anyOp(scope, [&](Operation *op) {
    auto index = dyn_cast<WrapIndexOp>(op);
    auto nearest = index && index.getAxis() ? op->getParentOfType<LoopLikeOpInterface>() : nullptr;
    CountedLoop inner =
        nearest && nearest->getParentOp() != scope ? asCountedLoop(nearest) : CountedLoop();
    if (!inner)
      return false;
    Polynomial at = Polynomial::of(index.getPosition());
    return llvm::is_contained(at.atoms(), inner.variable) &&
           proveInRange(at, Polynomial::of(index.getSize()), op, inner.op);
  });
}

bool version(Operation *loop) {
  size_t size = 0;
  if (!hasRemovableChecks(loop) || anyOp(loop, [&](Operation *op) {
        return ++size > cost::maxVersionedLoopOps || isa<linalg::LinalgOp, memref::CopyOp>(op);
      }))
    return false;
  scf::ExecuteRegionOp scope = copyIntoScope(loop);
  Preconditions preconditions;
  tidy(scope);
  size_t removed = removeChecks(scope, preconditions, /*provesAccesses=*/false);
  if ((!removed && hasRemovableChecks(scope)) || innerLoopsGainMore(scope))
    return scope.erase(), false;
  tidy(scope);
  Builder builder(loop->getLoc(), loop);
  if (!preconditions.empty())
    explain(loop->getLoc(), "its checks are made once, ahead of it");
  markCold(loop);
  chooseVersion(builder, preconditions.emit(builder), scope, loop);
  inlineRegion(scope);
  return true;
}

void versionLoopsIn(Operation *op) {
  // A kernel is left alone, since its vectoriser checks a vector of indices at a time.
  if (isa<scf::ParallelOp>(op) &&
      anyOp(op, [](Operation *inner) { return inner->hasAttr(marks::lanes); }))
    return;
  if (asCountedLoop(op) && (isCold(op) || version(op)))
    return;
  for (Region &region : op->getRegions())
    for (Operation *inner : llvm::to_vector(llvm::make_pointer_range(region.getOps())))
      if (inner->getNumRegions())
        versionLoopsIn(inner);
}

} // namespace

void versionLoops(ModuleOp module) {
  for (auto index : collect<WrapIndexOp>(module))
    if (index->getParentOfType<LoopLikeOpInterface>() &&
        proveInRange(Polynomial::of(index.getPosition()), Polynomial::of(index.getSize()), index,
                     nullptr))
      replace(index, index.getPosition());
  versionLoopsIn(module);
  eraseUnusedArithmetic(module);
}

} // namespace mlirjit
