#include "targets/cpu/linalg/ContractionPlan.h"

#include "analysis/CostModel.h"
#include "targets/cpu/linalg/Words.h"

#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;

namespace mlirjit {
namespace {

std::optional<Factor> matchFactor(linalg::LinalgOp op, Value value) {
  Operation *conversion = value.getDefiningOp();
  if (conversion) {
    using namespace arith;
    if (!isa<ExtFOp, TruncFOp, ExtSIOp, ExtUIOp, TruncIOp, SIToFPOp, UIToFPOp>(conversion) ||
        conversion->getBlock() != op.getBlock())
      return std::nullopt;
    value = conversion->getOperand(0);
  }
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBlock() ||
      argument.getArgNumber() >= op.getNumDpsInputs())
    return std::nullopt;
  return Factor{argument.getArgNumber(), conversion};
}

bool matchBody(linalg::LinalgOp op, Plan &plan) {
  if (op.getNumDpsInits() != 1 || op.getRegionOutputArgs().size() != 1 ||
      !llvm::all_of(*op.getBlock(), [](Operation &inner) { return isPure(&inner); }))
    return false;
  Value accumulator = op.getRegionOutputArgs().front();
  Type type = accumulator.getType();
  Operation *sum = op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  if (auto parts = dyn_cast<ComplexType>(type))
    type = parts.getElementType();
  if (!(isa<Float32Type, Float64Type>(type) || type.isInteger(32) || type.isInteger(64)) ||
      !isa_and_nonnull<arith::AddFOp, arith::AddIOp, complex::AddOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), accumulator))
    return false;
  Operation *product = sum->getOperand(sum->getOperand(0) == accumulator).getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp, complex::MulOp>(product))
    return false;
  auto a = matchFactor(op, product->getOperand(0)), b = matchFactor(op, product->getOperand(1));
  if (!a || !b)
    return false;
  plan.a = *a;
  plan.b = *b;
  plan.c = op.getNumDpsInputs();
  return true;
}

bool chooseLoops(const Nest &nest, Plan &plan) {
  auto isOnlyIn = [&](Factor factor, Factor other, unsigned loop) {
    return nest.moves(factor.operand, loop) && !nest.moves(other.operand, loop);
  };
  Loops parallel = nest.parallelLoops(), reductions = nest.reductionLoops();
  if (reductions.empty() || !nest.accesses[plan.a.operand].memory ||
      llvm::any_of(reductions, [&](unsigned loop) { return nest.moves(plan.c, loop); }))
    return false;

  // The last of the output's axes that is in one factor only, and can fill part of a vector.
  std::optional<unsigned> n;
  for (AffineExpr result : llvm::reverse(nest.operands[plan.c].map.getResults())) {
    auto axis = dyn_cast<AffineDimExpr>(result);
    if (n || !axis || nest.likelySize(axis.getPosition()) < cost::minVectorLoopLength)
      continue;
    if (isOnlyIn(plan.a, plan.b, axis.getPosition()))
      std::swap(plan.a, plan.b);
    if (isOnlyIn(plan.b, plan.a, axis.getPosition()))
      n = axis.getPosition();
  }
  auto isLinear = [&](unsigned operand) { return bool(nest.accesses[operand].memory); };
  if (!n || !llvm::all_of(ArrayRef{plan.a.operand, plan.b.operand, plan.c}, isLinear) ||
      !(isa<ComplexType>(nest.element(plan.c)) || findVectorObstacle(nest, *n).empty()))
    return false;
  plan.n = *n;
  plan.k = reductions.back();
  double rows = 1, products = static_cast<double>(nest.likelySize(plan.n));
  for (unsigned loop : reductions) {
    products *= static_cast<double>(nest.likelySize(loop));
    if (nest.likelySize(loop) > cost::blockedReductionRatio * nest.likelySize(plan.k))
      plan.k = loop;
  }
  const std::optional<PanelLayout> &panels = nest.accesses[plan.b.operand].panels;
  if (panels)
    plan.k = panels->depth;
  llvm::copy_if(reductions, std::back_inserter(plan.window),
                [&](unsigned i) { return i != plan.k; });
  for (unsigned loop : parallel) {
    if (loop == plan.n)
      continue;
    bool isRow = isOnlyIn(plan.a, plan.b, loop);
    (isRow ? plan.rows : plan.outer).push_back(loop);
    rows *= isRow ? static_cast<double>(nest.likelySize(loop)) : 1;
  }
  if (panels || nest.accesses[plan.a.operand].panels)
    return panels && !nest.accesses[plan.a.operand].panels && panels->column == plan.n &&
           llvm::is_contained(reductions, plan.k) &&
           fitsVectorsInMemory(nest.element(plan.b.operand)) &&
           !isa<ComplexType>(nest.element(plan.c)) &&
           panels->width * nest.element(plan.c).getIntOrFloatBitWidth() % 512 == 0 &&
           (panels->group == 1 || panels->group == termsPerWord(nest, plan));
  // One real row is better done as any other reduction, which complex outputs cannot be.
  bool isComplexRow = isa<ComplexType>(nest.element(plan.c)) && nest.step(plan.b.operand, *n) == 1;
  return (rows >= 2 || isComplexRow) && rows * products >= cost::minContractionProducts;
}

} // namespace

std::optional<Plan> makePlan(const Nest &nest) {
  Plan plan;
  return matchBody(nest.op, plan) && chooseLoops(nest, plan) ? std::optional(plan) : std::nullopt;
}

bool isContraction(linalg::LinalgOp op) {
  if (Plan plan; !matchBody(op, plan))
    return false;
  // Building a Nest emits index arithmetic, which goes into a block that is thrown away.
  Block unused;
  Builder builder = atEndOf(unused, op.getLoc());
  Nest nest(builder, op, Nest::ByStrides);
  nest.addressPanels();
  return makePlan(nest).has_value();
}

} // namespace mlirjit
