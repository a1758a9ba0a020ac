#include "targets/cpu/schedule/NestKinds.h"

#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Explain.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "transforms/nests/Rewrites.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlirjit {

bool isSlice(Operation *op) { return isa<linalg::LinalgOp, memref::CopyOp>(op); }

std::string findNestObstacle(Operation *loop, bool allowsSwaps) {
  std::string obstacle;
  size_t size = 0, accesses = 0;
  auto isPlain = [](Type type) {
    auto memref = dyn_cast<MemRefType>(type);
    type = memref ? memref.getElementType() : type;
    return (!memref || (memref.isStrided() && !memref.getMemorySpace())) &&
           (type.isIntOrIndexOrFloat() || isa<ComplexType>(type));
  };
  anyOp(loop, [&](Operation *op) {
    size_t depth = 0;
    for (Operation *around = op; around != loop && isa<LoopLikeOpInterface>(op);
         around = around->getParentOp())
      depth += isa<LoopLikeOpInterface>(around);
    // Inside a parallel loop, another gets no threads, and is as good as an ordinary one.
    bool isInnerParallel = isa<scf::ParallelOp>(loop) && !op->hasAttr(marks::lanes) &&
                           isa<scf::ParallelOp, scf::ReduceReturnOp>(op);
    bool isKnown =
        isInnerParallel ||
        llvm::is_contained({"arith", "math", "complex"}, op->getName().getDialectNamespace()) ||
        keepsBasePointer(op) || isSlice(op) || op == loop ||
        isa<memref::LoadOp, memref::StoreOp, memref::DimOp, memref::AllocOp, memref::AllocaOp,
            memref::GetGlobalOp, scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp,
            scf::ConditionOp, scf::ReduceOp, linalg::YieldOp, linalg::IndexOp, RequireOp, WarnOp,
            WrapIndexOp>(op);
    accesses += isa<memref::LoadOp, memref::StoreOp>(op);
    if (++size > cost::maxNestOps || accesses > cost::maxNestAccesses ||
        depth >= cost::maxNestDepth)
      obstacle = "it is too large";
    else if (isa<CallOpInterface, RoutineOp>(op))
      obstacle = "it calls a function or prints, at " + describePlace(op->getLoc());
    else if (!isKnown || !llvm::all_of(op->getOperandTypes(), isPlain) ||
             !llvm::all_of(op->getResultTypes(), isPlain) ||
             (isa<math::IPowIOp>(op) && !op->hasAttr(marks::safe)))
      obstacle =
          ("it has " + op->getName().getStringRef() + ", at " + describePlace(op->getLoc())).str();
    else if (isa<arith::SelectOp, scf::YieldOp, scf::ConditionOp>(op) &&
             llvm::any_of(op->getOperands(), isMemRef) &&
             !(allowsSwaps && isa<scf::YieldOp>(op) && op->getParentOp() == loop))
      obstacle = "a variable changes from one array to another in it";
    return !obstacle.empty();
  });
  return obstacle;
}

size_t longAxesOf(Operation *op) {
  // The frontend knows these to be short windows.
  if (op->hasAttr(marks::scalar) && op->hasAttr(marks::serial))
    return 0;
  auto generic = dyn_cast<linalg::LinalgOp>(op);
  SmallVector<int64_t> sizes =
      generic ? generic.getStaticLoopRanges()
              : to_vector(cast<MemRefType>(op->getOperand(0).getType()).getShape());
  return llvm::count_if(sizes, [](int64_t size) {
    return ShapedType::isDynamic(size) || size > cost::maxUnrolledTrips;
  });
}

bool mayBeTimeLoop(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  if (!loop || op->getParentOfType<LoopLikeOpInterface>() || !swapsValues(loop) ||
      getConstantIntValue(loop.getStep()) != 1 || !loop.getInductionVar().getType().isIndex() ||
      !loop.getOps<memref::StoreOp>().empty() || !loop.getOps<memref::AllocOp>().empty() ||
      (isInnermost(op) && !anyOp(op, isSlice)))
    return false;
  SetVector<Value> derived;
  derived.insert(loop.getInductionVar());
  for (size_t i = 0; i < derived.size(); ++i) {
    for (Operation *user : derived[i].getUsers()) {
      if (isa<memref::StoreOp, scf::ForOp>(user) &&
          llvm::is_contained(user->getOperands().drop_front(isa<memref::StoreOp>(user)),
                             derived[i]))
        return false;
      if (isSlice(user) && isMemRef(derived[i]))
        return false;
      if (!isa<memref::LoadOp>(user))
        derived.insert_range(user->getResults());
    }
  }
  return true;
}

SmallVector<Operation *> shiftAt(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  auto copy = generic ? dyn_cast<memref::CopyOp>(op->getNextNode()) : nullptr;
  Operation *temporary = copy ? copy.getSource().getDefiningOp<memref::AllocOp>() : nullptr;
  if (!temporary || temporary->getBlock() != op->getBlock() || !copy->hasAttr(marks::apart) ||
      op->hasAttr(marks::scalar) || !longAxesOf(op) || !llvm::hasNItems(temporary->getUses(), 2) ||
      generic.getOutputs()[0] != copy.getSource() || !findNestObstacle(op).empty())
    return {};
  bool overlaps = false;
  for (OpOperand *input : generic.getDpsInputOperands()) {
    if (!isMemRef(input->get()) || baseOf(input->get()) != baseOf(copy.getTarget()))
      continue;
    if (generic.getMatchingIndexingMap(input) != generic.getIndexingMapsArray().back())
      return {};
    overlaps = true;
  }
  temporary->moveBefore(op);
  return overlaps ? SmallVector<Operation *>{temporary, op, copy} : SmallVector<Operation *>();
}

} // namespace mlirjit
