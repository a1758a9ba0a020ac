#include "targets/cpu/kernels/Kernels.h"

#include "support/Walk.h"
#include "targets/cpu/kernels/Launch.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlirjit::kernels;

namespace mlirjit {
namespace {

constexpr int64_t maxGridAxis = INT32_MAX, maxBlocks = int64_t(1) << 48, maxSharedBytes = 1 << 30;

/// Returns the number of blocks.
Expr checkGeometry(Builder &builder, gpu::LaunchOp launch) {
  auto require = [&](Expr holds, StringRef message, Value detail) {
    emitRequire(builder, holds, MLIRJIT_FAULT_VALUE, message, detail);
  };
  for (Value axis : axesOf(launch.getGridSizeOperandValues()))
    require(Expr(builder, axis).below(Expr::index(builder, maxGridAxis + 1)),
            "an axis of the grid has size {0}, but must have 0 to 2147483647", axis);
  for (Value axis : axesOf(launch.getBlockSizeOperandValues()))
    require((Expr(builder, axis) - 1).below(Expr::index(builder, maxThreads)),
            "an axis of the block has size {0}, but must have 1 to 1024", axis);
  for (unsigned axis = 0; launch.hasClusterSize() && axis < 3; ++axis) {
    Expr blocks(builder, axesOf(launch.getGridSizeOperandValues())[axis]),
        size(builder, axesOf(*launch.getClusterSizeOperandValues())[axis]);
    require((size > 0) & (blocks.quotient(size.max(1)) * size == blocks),
            "an axis of the cluster has size {0}, which does not divide the grid's", size);
  }
  Expr threads = threadCount(builder, launch);
  require(threads <= maxThreads, "the block has {0} threads, but can have at most 1024", threads);
  if (Value bytes = launch.getDynamicSharedMemorySize())
    require(Expr(builder, bytes).below(Expr(builder, bytes).integer(maxSharedBytes + 1)),
            "dynamic shared memory must be 0 to 2^30 bytes", bytes);
  Expr plane = Expr(builder, launch.getGridSizeX()) * Expr(builder, launch.getGridSizeY()),
       depth(builder, launch.getGridSizeZ());
  auto roughly = [&](Expr size) {
    return size.cast(builder.getI64Type()).cast(builder.getF64Type());
  };
  Expr rough = roughly(plane) * roughly(depth);
  require(rough <= rough.real(maxBlocks), "the grid can have at most 2^48 blocks", plane);
  return plane * depth;
}

LogicalResult lower(gpu::LaunchOp launch, ModuleOp module, bool checksRaces) {
  SymbolTable symbols(module);
  if (failed(flatten(launch, symbols)))
    return failure();
  Runtime runtime(module);
  for (auto assertion : collect<cf::AssertOp>(launch)) {
    Builder builder(assertion.getLoc(), assertion);
    emitRequire(builder, assertion.getArg(), MLIRJIT_FAULT_ASSERTION, assertion.getMsg());
    assertion.erase();
  }
  limitSpins(launch);
  std::optional<RaceDetector> detector;
  if (checksRaces)
    detector.emplace(launch, runtime);
  relaxAtomics(launch);

  Builder builder(launch.getLoc(), launch);
  Expr count = checkGeometry(builder, launch);
  auto blocks =
      scf::ParallelOp::create(builder, count.integer(0).get(), count.get(), count.integer(1).get());
  for (StringRef mark : {marks::rolled, marks::scalar})
    marked(blocks, mark);
  builder.setInsertionPointToStart(blocks.getBody());
  Expr rest(builder, blocks.getInductionVars().front());
  Values ids;
  for (Value size : {launch.getGridSizeX(), launch.getGridSizeY()}) {
    Expr next = rest.quotient(Expr(builder, size).max(1));
    ids.push_back(rest - next * Expr(builder, size));
    rest = next;
  }
  ids.push_back(rest);
  if (failed(emitBlock(builder, launch, ids, detector ? &*detector : nullptr)))
    return failure();
  launch.erase();
  return success();
}

Operation *placeAround(Operation *op) {
  for (; !isa<FunctionOpInterface>(op); op = op->getParentOp())
    for (Operation *before = op->getPrevNode(); before; before = before->getPrevNode())
      if (isNamed(before, marks::placeOp))
        return before;
  return nullptr;
}

} // namespace

LogicalResult lowerKernels(ModuleOp module, bool checksRaces) {
  module.getContext()->loadDialect<vector::VectorDialect>();
  for (auto launch : collect<gpu::LaunchOp>(module)) {
    if (launch->getParentOfType<gpu::LaunchOp>())
      return emitError(launch.getLoc()) << "a kernel cannot launch another";
    if (failed(lower(launch, module, checksRaces)))
      return failure();
  }
  SymbolTable symbols(module);
  for (auto print : collect<gpu::PrintfOp>(module))
    lowerPrint(print, symbols);
  return success();
}

void placeFaults(ModuleOp module) {
  Runtime runtime(module);
  SmallVector<Operation *> places = collect<Operation *>(module);
  llvm::erase_if(places, [](Operation *op) { return !isNamed(op, marks::placeOp); });
  SetVector<Operation *> functions(
      llvm::from_range, llvm::map_range(places, [](Operation *op) {
        return op->getParentOfType<FunctionOpInterface>().getOperation();
      }));
  for (Operation *function : functions) {
    for (auto check : collect<RequireOp>(function)) {
      Operation *place = placeAround(check);
      if (!place)
        continue;
      Builder builder(check.getLoc(), check);
      branch(builder, !Expr(builder, check.getCondition()), [&] {
        runtime.call(builder, "mlirjit_note_place", place->getOperands());
        emitRequire(builder, Expr::boolean(builder, false), mlirjit_status(check.getStatus()),
                    check.getMessage(), check.getDetails());
      });
      check.erase();
    }
  }
  for (Operation *place : places)
    place->erase();
}

} // namespace mlirjit
