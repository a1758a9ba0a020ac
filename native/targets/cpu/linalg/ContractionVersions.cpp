// Chooses, by its sizes, between the tiled kernel and plainer code for a contraction.
#include "targets/cpu/linalg/Emitters.h"

#include "analysis/CostModel.h"
#include "targets/cpu/linalg/ContractionPlan.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The micro-kernel sums a window in order, so a very long one takes the compensated path instead.
void emitWithWindow(const Nest &nest, const Plan &plan, ArrayRef<FusedOp> fusedOps,
                    const Cpu &cpu) {
  Expr terms = Expr::index(*nest.builder, 1);
  for (Expr size : nest.sizesOf(plan.window))
    terms = terms * size;
  auto emitFusedOps = [&](bool prologues) {
    for (const FusedOp &fusedOp : fusedOps)
      if (fusedOp.isPrologue == prologues)
        emitOptimized(fusedOp.nest, cpu);
  };
  auto compensated = [&] {
    Nest widened = nest;
    widened.hasLongWindows = true;
    emitFusedOps(true);
    emitOptimized(widened, cpu);
    emitFusedOps(false);
  };
  bool isExact = nest.element(plan.c).isInteger();
  branch(
      *nest.builder,
      isExact ? Expr::boolean(*nest.builder, true) : terms <= cost::maxContractionWindowTerms,
      [&] { emitTiledProduct(nest, plan, fusedOps, cpu); }, compensated);
}

/// Some shapes need no packing, and so get versions of their own: one row, a stack of tiny
/// matrices, and a few rows times a transposed matrix.
void emitPlan(const Nest &nest, const Plan &plan, ArrayRef<FusedOp> fusedOps, const Cpu &cpu) {
  auto tiled = [&] { emitTiledProduct(nest, plan, fusedOps, cpu); };
  if (nest.accesses[plan.b.operand].panels)
    return tiled();
  if (!plan.window.empty())
    return emitWithWindow(nest, plan, fusedOps, cpu);
  if (plan.rows.size() != 1)
    return tiled();
  Builder &builder = *nest.builder;
  unsigned row = plan.rows[0];
  Expr rows = nest.sizes[row], depth = nest.sizes[plan.k], never = Expr::boolean(builder, false);
  bool isComplex = isa<ComplexType>(nest.element(plan.c));
  Expr isSingle = isComplex && nest.step(plan.b.operand, plan.n) == 1 ? never : rows == 1;
  Expr isSmall = never;
  if (!plan.outer.empty() && !rows.constant())
    isSmall = rows * nest.sizes[plan.n] * depth < cost::minContractionProducts;
  if (!isComplex && nest.step(plan.a.operand, plan.k) == 1 &&
      nest.step(plan.b.operand, plan.k) == 1 &&
      nest.likelySize(plan.k) >= cost::minDotProductLength &&
      rows.constant().value_or(0) <= cost::maxDotProductRows)
    isSmall = isSmall | ((rows <= cost::maxDotProductRows) & (depth >= cost::minDotProductLength));
  auto plain = [&](bool hasOneRow) {
    auto emit = [&](const Nest &own, unsigned loop) {
      emitOptimized(hasOneRow ? own.at(loop, rows.integer(0)) : own, cpu);
    };
    auto emitFusedOps = [&](bool prologues) {
      for (const FusedOp &other : fusedOps)
        if (other.isPrologue == prologues)
          emit(other.nest, *other.loops[row]);
    };
    emitFusedOps(true);
    emit(nest, row);
    emitFusedOps(false);
  };
  branch(
      builder, isSingle, [&] { plain(true); },
      [&] { branch(builder, isSmall, [&] { plain(false); }, tiled); });
}

} // namespace

void emitContraction(Nest nest, SmallVector<FusedOp, 0> fusedOps, const Cpu &cpu) {
  nest.addressPanels();
  Nest merged = nest;
  SmallVector<FusedOp, 0> mergedOps = fusedOps;
  for (const Loops &loops : {nest.parallelLoops(), nest.reductionLoops()}) {
    for (size_t i = 1; i < loops.size(); ++i) {
      unsigned outer = loops[i - 1], inner = loops[i];
      auto objects = [&](const FusedOp &other) {
        return other.loops[inner] && !other.nest.canMerge(*other.loops[outer], *other.loops[inner]);
      };
      if (!merged.canMerge(outer, inner) || llvm::any_of(mergedOps, objects))
        continue;
      merged.merge(outer, inner);
      for (FusedOp &other : mergedOps)
        if (other.loops[inner])
          other.nest.merge(*other.loops[outer], *other.loops[inner]);
    }
  }
  if (std::optional<Plan> plan = makePlan(merged))
    emitPlan(merged, *plan, mergedOps, cpu);
  else
    emitPlan(nest, *makePlan(nest), fusedOps, cpu);
}

} // namespace mlirjit
