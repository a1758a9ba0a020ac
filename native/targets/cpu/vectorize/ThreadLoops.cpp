// Vectorises the loops over a kernel's threads. The threads are unordered between barriers, so no
// dependence test is needed.
#include "targets/cpu/vectorize/ThreadLoops.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "targets/cpu/vectorize/Spmd.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool fitsLanes(Type type) { return type.isInteger(1) || fitsVectorsInMemory(type); }

/// Why the loop cannot be vectorised, for the report. Empty if it can.
std::string findObstacle(scf::ForOp loop, const Uniformity &uniformity) {
  std::string obstacle;
  size_t size = 0;
  loop.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<CallOpInterface, RoutineOp, vector::PrintOp>(op))
      obstacle = "it calls a function or prints";
    Values values(op->getResults());
    for (Region &region : isIfForOrWhile(op) ? op->getRegions() : MutableArrayRef<Region>())
      llvm::append_range(values, region.getArguments());
    if (llvm::any_of(values,
                     [&](Value v) { return uniformity.varies(v) && !fitsLanes(v.getType()); }))
      obstacle = "each thread has an array, a vector or a complex number of its own";
    if (++size > cost::maxThreadLoopOps)
      obstacle = "it is too long";
    return isIfForOrWhile(op) || !op->getNumRegions() ? WalkResult::advance() : WalkResult::skip();
  });
  return obstacle;
}

void vectorizeThreadLoop(scf::ForOp loop, const Uniformity &uniformity, int64_t width,
                         const Cpu &cpu, bool checks) {
  Builder builder(loop.getLoc(), loop);
  Expr count(builder, loop.getUpperBound());
  bool divides = count.constant() && *count.constant() % width == 0;
  // Where masks are slow, the threads that do not fill a vector stay in the scalar loop.
  bool keepsRemainder = !divides && !cpu.hasMaskRegisters, isWhole = divides || keepsRemainder;
  Expr steps = isWhole ? count.quotient(width) : count.ceilDiv(width);
  emitLoop(builder, steps, [&](Expr step) {
    Expr first = step * width;
    Lanes lanes{builder, width, isWhole ? std::nullopt : std::optional(count - first)};
    emitOnLanes(loop, uniformity, {lanes, first}, cpu, {checks});
  });
  if (!keepsRemainder)
    return loop.erase();
  loop.setLowerBound(steps * width);
  loop.walk([&](scf::ForOp inner) { leftAsWritten(inner); });
}

} // namespace

void vectorizeThreads(ModuleOp module, const Cpu &cpu, bool checks) {
  module.getContext()->loadDialect<math::MathDialect, vector::VectorDialect>();
  for (auto loop : collect<scf::ForOp>(module)) {
    if (!loop->removeAttr(marks::lanes))
      continue;
    Uniformity uniformity(loop, loop.getInductionVar());
    int64_t width = cost::threadsPerVector(cpu.vectorBits);
    std::string obstacle = findObstacle(loop, uniformity);
    explain(loop.getLoc(), obstacle.empty()
                               ? "vectorised by " + std::to_string(width) + " across its threads"
                               : "its threads take turns: " + obstacle);
    if (obstacle.empty())
      vectorizeThreadLoop(loop, uniformity, width, cpu, checks);
  }
}

} // namespace mlirjit
