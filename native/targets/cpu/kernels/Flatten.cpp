#include "targets/cpu/kernels/Launch.h"

#include "analysis/Calls.h"
#include "analysis/CostModel.h"
#include "support/Names.h"
#include "support/Structure.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlirjit::kernels {
namespace {

bool isSyncCube(Operation *op, SymbolTable &symbols) {
  StringAttr name = calleeName(op);
  auto callee =
      name && userName(name) == "sync_cube" ? symbols.lookup<FunctionOpInterface>(name) : nullptr;
  return callee && callee.isExternal() && op->use_empty();
}

class Inliner {
public:
  explicit Inliner(SymbolTable &symbols)
      : symbols(symbols), needsThread(cast<ModuleOp>(symbols.getOp()), [&](Operation *op) {
          return isa_and_nonnull<gpu::GPUDialect>(op->getDialect()) || op->hasAttr(marks::shared) ||
                 isSyncCube(op, symbols);
        }) {}

  LogicalResult run(Operation *root) {
    if (failed(liftBlocks(root)))
      return failure();
    for (auto call : collect<CallOpInterface>(root)) {
      auto callee =
          calleeName(call) ? symbols.lookup<FunctionOpInterface>(calleeName(call)) : nullptr;
      if (!callee || callee.isExternal())
        continue;
      bool isRecursive = llvm::is_contained(active, callee);
      if (isRecursive && needsThread(callee))
        return emitError(call.getLoc()) << "a function that calls itself cannot use a thread's "
                                           "ids, barriers or shared memory";
      if (isRecursive || (!needsThread(callee) &&
                          (!isa<func::FuncOp>(callee) || !callee.getFunctionBody().hasOneBlock() ||
                           collect<Operation *>(callee).size() > cost::maxInlinedKernelOps)))
        continue;
      OwningOpRef<Operation *> copy = callee->clone();
      active.push_back(callee);
      if (failed(run(*copy)))
        return failure();
      active.pop_back();
      Block &body = copy.get()->getRegion(0).front();
      for (auto [parameter, operand] : llvm::zip(body.getArguments(), call.getArgOperands()))
        parameter.replaceAllUsesWith(operand);
      Operation *end = body.getTerminator();
      call->getBlock()->getOperations().splice(call->getIterator(), body.getOperations(),
                                               body.begin(), end->getIterator());
      replace(call, end->getOperands());
    }
    return success();
  }

private:
  SymbolTable &symbols;
  Reaches needsThread;
  SmallVector<FunctionOpInterface> active;
};

/// The value of a query such as gpu.thread_id or gpu.block_dim, or null for any other op.
Value valueOfQuery(Builder &builder, Operation *op, gpu::LaunchOp launch) {
  auto along = [](auto query, gpu::KernelDim3 three) {
    return axesOf(three)[unsigned(query.getDimension())];
  };
  if (Value bytes = launch.getDynamicSharedMemorySize();
      isa<gpu::BlockDimOp>(op) && op->hasAttr(marks::dynamicShared))
    return bytes ? Expr(builder, bytes).cast(builder.getIndexType()) : Expr::index(builder, 0);
  // Without clusters, each block is one.
  auto clusterSize = [&](auto query) {
    auto sizes = launch.getClusterSizeOperandValues();
    return sizes ? Expr(builder, along(query, *sizes)).max(1) : Expr::index(builder, 1);
  };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](gpu::ClusterDimBlocksOp size) { return clusterSize(size); })
      .Case([&](gpu::ClusterDimOp size) {
        return Expr(builder, along(size, launch.getGridSizeOperandValues()))
            .quotient(clusterSize(size));
      })
      .Case([&](gpu::ClusterIdOp id) {
        return Expr(builder, along(id, launch.getBlockIds())).quotient(clusterSize(id));
      })
      .Case([&](gpu::ClusterBlockIdOp id) {
        Expr block(builder, along(id, launch.getBlockIds())), size = clusterSize(id);
        return block - block.quotient(size) * size;
      })
      .Case([&](gpu::ThreadIdOp id) { return along(id, launch.getThreadIds()); })
      .Case([&](gpu::BlockIdOp id) { return along(id, launch.getBlockIds()); })
      .Case([&](gpu::BlockDimOp size) { return along(size, launch.getBlockSizeOperandValues()); })
      .Case([&](gpu::GridDimOp size) { return along(size, launch.getGridSizeOperandValues()); })
      .Case([&](gpu::GlobalIdOp id) {
        Expr first = Expr(builder, along(id, launch.getBlockIds())) *
                     Expr(builder, along(id, launch.getBlockSizeOperandValues()));
        return first + Expr(builder, along(id, launch.getThreadIds()));
      })
      .Case([&](gpu::LaneIdOp) {
        return threadNumber(builder, launch) & Expr::index(builder, subgroupSize - 1);
      })
      .Case([&](gpu::SubgroupIdOp) { return threadNumber(builder, launch).quotient(subgroupSize); })
      .Case([&](gpu::NumSubgroupsOp) { return threadCount(builder, launch).ceilDiv(subgroupSize); })
      .Case([&](gpu::SubgroupSizeOp) { return Expr::index(builder, subgroupSize); })
      .Default(Value());
}

/// Replaces all references to one shared global, or to dynamic shared memory, by one allocation.
void unifySharedMemory(gpu::LaunchOp launch) {
  DenseMap<Attribute, Value> buffers;
  for (Operation *op : collect<Operation *>(launch)) {
    auto global = dyn_cast<memref::GetGlobalOp>(op);
    if (!op->hasAttr(marks::shared) || !(global || op->hasAttr(marks::dynamicShared)))
      continue;
    Builder builder = Builder::atBlockBegin(op->getLoc(), &launch.getBody().front());
    Value &buffer = buffers[global ? global.getNameAttr() : Attribute()];
    if (!buffer && !global) {
      IRMapping mapping;
      mapping.map(op->getOperand(0),
                  valueOfQuery(builder, op->getOperand(0).getDefiningOp(), launch));
      buffer = builder.clone(*op, mapping)->getResult(0);
    }
    buffer = buffer ? buffer
                    : marked(memref::AllocaOp::create(builder, global.getType()), marks::shared);
    replace(op, buffer);
  }
}

} // namespace

Expr threadNumber(Builder &builder, gpu::LaunchOp launch) {
  auto [x, y, z] = launch.getThreadIds();
  Expr row = Expr(builder, z) * Expr(builder, launch.getBlockSizeY()) + Expr(builder, y);
  return Expr(builder, x) + row * Expr(builder, launch.getBlockSizeX());
}

Expr threadCount(Builder &builder, gpu::LaunchOp launch) {
  return Expr(builder, launch.getBlockSizeX()) * Expr(builder, launch.getBlockSizeY()) *
         Expr(builder, launch.getBlockSizeZ());
}

LogicalResult flatten(gpu::LaunchOp launch, SymbolTable &symbols) {
  if (failed(Inliner(symbols).run(launch)))
    return failure();
  unifySharedMemory(launch);
  for (auto [inside, given] :
       {std::pair(launch.getGridSize(), launch.getGridSizeOperandValues()),
        std::pair(launch.getBlockSize(), launch.getBlockSizeOperandValues())})
    for (auto [argument, size] : llvm::zip(axesOf(inside), axesOf(given)))
      argument.replaceAllUsesWith(size);
  for (unsigned axis = 0; launch.hasClusterSize() && axis < 3; ++axis) {
    Builder builder = Builder::atBlockBegin(launch.getLoc(), &launch.getBody().front());
    axesOf(*launch.getClusterIds())[axis].replaceAllUsesWith(
        gpu::ClusterIdOp::create(builder, gpu::Dimension(axis)));
    axesOf(*launch.getClusterSize())[axis].replaceAllUsesWith(
        axesOf(*launch.getClusterSizeOperandValues())[axis]);
  }
  for (Operation *op : collect<Operation *>(launch)) {
    Builder builder(op->getLoc(), op);
    if (Value identity = valueOfQuery(builder, op, launch)) {
      replace(op, identity);
    } else if (isSyncCube(op, symbols)) {
      gpu::BarrierOp::create(builder);
      op->erase();
    } else if (auto print = dyn_cast<gpu::PrintfOp>(op)) {
      lowerPrint(print, symbols);
    } else if (isa<linalg::LinalgOp>(op)) {
      marked(op, marks::serial);
    }
  }
  expandCollectives(launch);
  return failure(anyOp(launch, [&](Operation *op) {
    if (op == launch || !isa_and_nonnull<gpu::GPUDialect>(op->getDialect()) ||
        isa<gpu::BarrierOp, gpu::TerminatorOp>(op))
      return false;
    emitError(op->getLoc()) << "cannot run '" << op->getName() << "' inside a kernel on the CPU";
    return true;
  }));
}

void lowerPrint(gpu::PrintfOp print, SymbolTable &symbols) {
  Builder builder(print.getLoc(), print);
  OpBuilder detached(print.getContext());
  Type pointer = builder.getType<LLVM::LLVMPointerType>();
  // A printf that the user declares has another link name.
  auto function = symbols.lookup<LLVM::LLVMFuncOp>("printf");
  if (!function)
    symbols.insert(
        function = LLVM::LLVMFuncOp::create(
            detached, print.getLoc(), "printf",
            LLVM::LLVMFunctionType::get(builder.getI32Type(), pointer, /*isVarArg=*/true)));
  std::string text = print.getFormat().str() + '\0';
  StringAttr format = symbols.insert(LLVM::GlobalOp::create(
      detached, print.getLoc(), LLVM::LLVMArrayType::get(builder.getI8Type(), text.size()),
      /*isConstant=*/true, LLVM::Linkage::Private, "mlirjit_format", builder.getStringAttr(text),
      1));
  Values arguments = {LLVM::AddressOfOp::create(builder, pointer, format.getValue())};
  for (Value value : print.getArgs()) {
    Type type = value.getType();
    if (type.isInteger(1))
      arguments.push_back(arith::ExtUIOp::create(builder, builder.getI64Type(), value));
    else
      arguments.push_back(
          Expr(builder, value)
              .cast(isa<FloatType>(type) ? Type(builder.getF64Type()) : builder.getI64Type()));
  }
  LLVM::CallOp::create(builder, function, arguments);
  print.erase();
}

} // namespace mlirjit::kernels
