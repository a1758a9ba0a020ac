#include "analysis/CostModel.h"

#include "dialect/Dialect.h"

#include "abi/mlirjit_abi.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlirjit::cost {
namespace {

/// In simple operations, such as an addition.
constexpr int64_t divisionWork = 5, mathWork = 20, callInLoopWork = 100, allocationWork = 1000;
/// A call that is an iteration's whole work may be long: two of them are worth threads.
constexpr int64_t unknownCallWork = MLIRJIT_MIN_PARALLEL_WORK / 2;

bool isMath(Operation *op) { return isa_and_nonnull<math::MathDialect>(op->getDialect()); }
bool isSlowDivision(Operation *op) {
  return isa<arith::DivFOp, arith::DivSIOp, arith::RemSIOp>(op);
}

} // namespace

int64_t workOf(Operation *op) {
  if (op->hasTrait<OpTrait::ConstantLike>() || op->hasTrait<OpTrait::IsTerminator>())
    return 0;
  if (isa<CallOpInterface>(op))
    return op->getParentOfType<scf::ForOp>() ? callInLoopWork : unknownCallWork;
  if (isa<memref::AllocOp, memref::CopyOp>(op))
    return allocationWork;
  if (auto routine = dyn_cast<RoutineOp>(op))
    return routine.getCallee().value_or("").starts_with("heap.") ? 1 : callInLoopWork;
  return isMath(op) ? mathWork : isSlowDivision(op) ? divisionWork : 1;
}

int64_t sixteenthsPerElement(Block &body, size_t operands, int64_t lanes) {
  // Two simple operations issue in a cycle. On vectors, a division is as slow as a polynomial.
  int64_t halfCycles = 0;
  body.walk([&](Operation *op) {
    halfCycles +=
        isMath(op) || isSlowDivision(op) || isa<CallOpInterface, RoutineOp>(op) ? mathWork : 1;
  });
  // An operand costs its memory traffic, which vectors do not reduce.
  return 8 * halfCycles / lanes + 2 * static_cast<int64_t>(operands);
}

unsigned codeSizeOf(Block &body) {
  unsigned size = 0;
  for (Operation &op : body)
    size += isMath(&op) ? mathWork : 1;
  return size;
}

bool isCostlyToRecompute(Operation *op) {
  using namespace math;
  // These powers become a few multiplications or a division.
  if (APFloat exponent(0.0);
      isa<PowFOp>(op) && matchPattern(op->getOperand(1), m_ConstantFloat(&exponent)))
    return !llvm::is_contained({-1.0, 0.0, 1.0, 2.0, 3.0, 4.0}, exponent.convertToDouble());
  return isa<arith::RemFOp>(op) ||
         (isMath(op) && !isa<AbsFOp, AbsIOp, CopySignOp, FloorOp, CeilOp, TruncOp, RoundEvenOp,
                             FmaOp, SqrtOp, IsNaNOp, IsInfOp, IsFiniteOp>(op));
}

} // namespace mlirjit::cost
