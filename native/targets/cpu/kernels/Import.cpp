#include "targets/cpu/kernels/Kernels.h"

#include "analysis/Calls.h"
#include "support/Walk.h"
#include "targets/cpu/kernels/Launch.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;
using namespace mlirjit::kernels;

namespace mlirjit {
namespace {

/// A launcher's last arguments: the sizes of the grid and the block, and the dynamic shared bytes.
constexpr unsigned geometry = 7;

bool isWorkgroupMemory(Type type) {
  Attribute space = cast<BaseMemRefType>(type).getMemorySpace();
  auto number = dyn_cast_or_null<IntegerAttr>(space);
  auto name = dyn_cast_or_null<gpu::AddressSpaceAttr>(space);
  return number ? number.getInt() == 3 : name && name.getValue() == gpu::AddressSpace::Workgroup;
}

/// The arguments of the region's first block from `first` on are attributions.
LogicalResult allocateAttributions(Block &entry, unsigned first, unsigned sharedCount) {
  for (auto [i, buffer] : llvm::enumerate(entry.getArguments().drop_front(first))) {
    auto type = cast<MemRefType>(buffer.getType());
    if (!type.hasStaticShape())
      return emitError(buffer.getLoc())
             << "this memory needs a fixed size; or use gpu.dynamic_shared_memory";
    Builder builder = Builder::atBlockBegin(buffer.getLoc(), &entry);
    auto memory = memref::AllocaOp::create(builder, type);
    Value(buffer).replaceAllUsesWith(i < sharedCount ? marked(memory, marks::shared) : memory);
  }
  entry.eraseArguments(first, entry.getNumArguments() - first);
  return success();
}

/// Creates a gpu.launch with an empty body.
gpu::LaunchOp createLaunch(Builder &builder, ValueRange sizes, Value sharedBytes) {
  return gpu::LaunchOp::create(builder, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5],
                               sharedBytes);
}

/// Upstream's builder does not give the body the arguments that clusters need.
void addClusters(gpu::LaunchOp launch, ValueRange sizes) {
  launch.getClusterSizeXMutable().assign(sizes[0]);
  launch.getClusterSizeYMutable().assign(sizes[1]);
  launch.getClusterSizeZMutable().assign(sizes[2]);
  while (launch.getBody().getNumArguments() < launch.getNumConfigRegionAttributes())
    launch.getBody().addArgument(sizes[0].getType(), launch.getLoc());
}

class Importer {
public:
  explicit Importer(ModuleOp module) : module(module), symbols(module) {}

  LogicalResult run() {
    if (failed(rejectVendorOps(module)))
      return failure();
    module.getContext()
        ->loadDialect<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
                      linalg::LinalgDialect, memref::MemRefDialect>();
    if (failed(lowerMatrixOps(module)))
      return failure();
    for (auto device : llvm::to_vector(module.getOps<gpu::GPUModuleOp>()))
      if (failed(inlineGpuModule(device)))
        return failure();
    for (Operation *op : collect<Operation *>(module))
      if (failed(rewrite(op)))
        return failure();
    for (func::CallOp call : clusteredCalls)
      call.setCallee(clusteredCopy(call.getCalleeAttr().getAttr()));
    dropSpacesAndTokens();
    Reaches needsThread(module, [](Operation *op) {
      return isa_and_nonnull<gpu::GPUDialect>(op->getDialect()) &&
             !isa<gpu::LaunchOp, gpu::PrintfOp>(op) && !op->getParentOfType<gpu::LaunchOp>();
    });
    // A function that needs a thread's ids or barriers cannot be called from Python.
    for (auto function : module.getOps<func::FuncOp>())
      if (needsThread(function) && !SymbolTable::symbolKnownUseEmpty(function, module) &&
          !contains<gpu::LaunchOp>(function))
        function.setPrivate();
    module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
    return success();
  }

private:
  LogicalResult inlineGpuModule(gpu::GPUModuleOp device) {
    SmallVector<Operation *> members;
    for (auto symbol : llvm::to_vector(device.getOps<SymbolOpInterface>())) {
      auto original =
          SymbolRefAttr::get(device.getNameAttr(), FlatSymbolRefAttr::get(symbol.getNameAttr()));
      Operation *other = symbols.lookup(symbol.getName());
      auto function = dyn_cast<FunctionOpInterface>(*symbol);
      if (other && other != device && function && function.isExternal()) {
        symbol.erase();
        continue;
      }
      if (other && other != device) {
        auto name = StringAttr::get(module.getContext(), device.getName() + "." + symbol.getName());
        if (failed(SymbolTable::replaceAllSymbolUses(symbol.getNameAttr(), name,
                                                     &device.getBodyRegion())))
          return failure();
        symbol.setName(name);
      }
      launchers[original] = symbol.getNameAttr();
      members.push_back(symbol);
    }
    symbols.remove(device);
    for (Operation *member : members) {
      member->moveBefore(device);
      auto function = dyn_cast<FunctionOpInterface>(member);
      if (function && !function.isExternal() && failed(convert(function, member)))
        return failure();
      symbols.insert(member);
    }
    device.erase();
    return success();
  }

  /// Turns a kernel into a func.func that launches it, and a gpu.func into a plain one. `made` is
  /// set to the replacement.
  LogicalResult convert(FunctionOpInterface function, Operation *&made) {
    auto own = dyn_cast<gpu::GPUFuncOp>(*function);
    bool isKernel =
        own ? own.isKernel() : isa<func::FuncOp>(function) && function->hasAttr("gpu.kernel");
    if (!own && !isKernel)
      return function.setPrivate(), success();
    Block &entry = function.front();
    unsigned count = function.getNumArguments();
    if (failed(allocateAttributions(entry, count, own ? own.getNumWorkgroupAttributions() : 0)))
      return failure();
    Builder builder(function.getLoc(), function);
    SmallVector<Type> inputs(function.getArgumentTypes());
    inputs.append(isKernel ? geometry : 0, builder.getIndexType());
    auto host = func::FuncOp::create(builder, function.getName(),
                                     builder.getFunctionType(inputs, function.getResultTypes()));
    for (Block &block : function.getFunctionBody()) {
      if (Operation *end = block.getTerminator(); isa<gpu::ReturnOp, func::ReturnOp>(end)) {
        Builder at(end->getLoc(), end);
        isKernel ? void(gpu::TerminatorOp::create(at))
                 : void(func::ReturnOp::create(at, end->getOperands()));
        end->erase();
      }
    }
    if (isKernel) {
      builder.setInsertionPointToStart(marked(host, marks::kernel).addEntryBlock());
      ValueRange sizes = host.getArguments().drop_front(count);
      Expr bytes(builder, sizes.back());
      gpu::LaunchOp launch =
          createLaunch(builder, sizes, bytes.min(INT32_MAX).max(-1).cast(builder.getI32Type()));
      builder.setInsertionPointAfter(launch);
      func::ReturnOp::create(builder);
      for (auto [old, argument] : llvm::zip(entry.getArguments(), host.getArguments())) {
        argument.setLoc(old.getLoc());
        old.replaceAllUsesWith(argument);
      }
      moveBody(function.getFunctionBody(), launch);
    } else {
      host.setPrivate();
      host.getBody().takeBody(function.getFunctionBody());
    }
    function.erase();
    made = host;
    return success();
  }

  /// The arguments of `body`'s entry block must have no uses.
  static void moveBody(Region &body, gpu::LaunchOp launch) {
    Region &own = launch.getBody();
    own.front().getOperations().splice(own.front().end(), body.front().getOperations());
    own.getBlocks().splice(own.end(), body.getBlocks(), std::next(body.begin()), body.end());
  }

  LogicalResult normalize(Builder &builder, gpu::LaunchOp old) {
    Block &entry = old.getBody().front();
    if (failed(allocateAttributions(entry, old.getNumConfigRegionAttributes(),
                                    old.getNumWorkgroupAttributions())))
      return failure();
    Values sizes = axesOf(old.getGridSizeOperandValues());
    sizes.append(axesOf(old.getBlockSizeOperandValues()));
    gpu::LaunchOp launch = createLaunch(builder, sizes, old.getDynamicSharedMemorySize());
    if (old.hasClusterSize())
      addClusters(launch, axesOf(*old.getClusterSizeOperandValues()));
    for (auto [before, after] : llvm::zip(entry.getArguments(), launch.getBody().getArguments()))
      before.replaceAllUsesWith(after);
    moveBody(old.getBody(), launch);
    return success();
  }

  LogicalResult call(Builder &builder, gpu::LaunchFuncOp launch) {
    StringAttr name = launchers.lookup(launch.getKernel());
    Operation *callee = name ? symbols.lookup(name) : nullptr;
    if (!callee || !callee->hasAttr(marks::kernel))
      return launch.emitOpError("must name a gpu.func in a gpu.module");
    Values operands(launch.getKernelOperands());
    for (gpu::KernelDim3 sizes :
         {launch.getGridSizeOperandValues(), launch.getBlockSizeOperandValues()})
      for (Value size : axesOf(sizes))
        operands.push_back(Expr(builder, size).cast(builder.getIndexType()));
    Value bytes = launch.getDynamicSharedMemorySize();
    operands.push_back(bytes ? Expr(builder, bytes).cast(builder.getIndexType())
                             : Expr::index(builder, 0));
    if (launch.hasClusterSize())
      for (Value size : axesOf(launch.getClusterSizeOperandValues()))
        operands.push_back(Expr(builder, size).cast(builder.getIndexType()));
    auto made = func::CallOp::create(builder, cast<func::FuncOp>(callee), operands);
    if (launch.hasClusterSize())
      clusteredCalls.push_back(made);
    return success();
  }

  /// Copies a launcher, and has the copy take a cluster's sizes as three more arguments.
  StringAttr clusteredCopy(StringAttr launcher) {
    func::FuncOp copy = symbols.lookup<func::FuncOp>(launcher).clone();
    copy.setPrivate();
    copy->removeAttr(marks::kernel);
    for (int axis = 0; axis < 3; ++axis)
      (void)copy.insertArgument(copy.getNumArguments(), IndexType::get(copy.getContext()), {},
                                copy.getLoc());
    addClusters(*copy.getOps<gpu::LaunchOp>().begin(), copy.getArguments().take_back(3));
    return symbols.insert(copy);
  }

  LogicalResult rewrite(Operation *op) {
    if (isa<memref::AllocOp, memref::AllocaOp, memref::GetGlobalOp>(op) &&
        isWorkgroupMemory(op->getResult(0).getType()))
      marked(op, marks::shared);
    Builder builder(op->getLoc(), op);
    if (auto launch = dyn_cast<gpu::LaunchOp>(op)) {
      if (failed(normalize(builder, launch)))
        return failure();
    } else if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op)) {
      if (failed(call(builder, launch)))
        return failure();
    } else if (auto alloc = dyn_cast<gpu::AllocOp>(op)) {
      alloc.getMemref().replaceAllUsesWith(memref::AllocOp::create(
          builder, alloc.getType(), alloc.getDynamicSizes(), alloc.getSymbolOperands()));
    } else if (auto release = dyn_cast<gpu::DeallocOp>(op)) {
      memref::DeallocOp::create(builder, release.getMemref());
    } else if (auto copy = dyn_cast<gpu::MemcpyOp>(op)) {
      memref::CopyOp::create(builder, copy.getSrc(), copy.getDst());
    } else if (auto fill = dyn_cast<gpu::MemsetOp>(op)) {
      linalg::FillOp::create(builder, fill.getValue(), fill.getDst());
    } else if (!isa<gpu::WaitOp, gpu::HostRegisterOp, gpu::HostUnregisterOp,
                    gpu::SetDefaultDeviceOp>(op)) {
      return success();
    }
    // Every op here is synchronous, so an async token is a dummy i1.
    builder.setInsertionPoint(op);
    for (Value token : op->getResults())
      if (!token.use_empty())
        token.replaceAllUsesWith(Expr::boolean(builder, true));
    op->erase();
    return success();
  }

  void dropSpacesAndTokens() {
    AttrTypeReplacer replacer;
    replacer.addReplacement([](MemRefType type) -> Type {
      return MemRefType(MemRefType::Builder(type).setMemorySpace(nullptr));
    });
    replacer.addReplacement([](UnrankedMemRefType type) -> Type {
      return UnrankedMemRefType::get(type.getElementType(), nullptr);
    });
    replacer.addReplacement(
        [](gpu::AsyncTokenType type) -> Type { return IntegerType::get(type.getContext(), 1); });
    // The verifier of gpu.dynamic_shared_memory requires the memory space, so that op goes first.
    for (auto dynamic : collect<gpu::DynamicSharedMemoryOp>(module)) {
      Builder builder(dynamic.getLoc(), dynamic);
      // This op stands for the size, which only the launch knows.
      Value size =
          marked(gpu::BlockDimOp::create(builder, gpu::Dimension::x), marks::dynamicShared);
      auto memory =
          memref::AllocOp::create(builder, dynamic.getType(), size, builder.getI64IntegerAttr(64));
      replace(dynamic, marked(marked(memory, marks::shared), marks::dynamicShared).getResult());
    }
    replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                          /*replaceTypes=*/true);
    for (auto cast : collect<memref::MemorySpaceCastOp>(module))
      replace(cast, cast.getSource());
  }

  ModuleOp module;
  SymbolTable symbols;
  DenseMap<SymbolRefAttr, StringAttr> launchers;
  SmallVector<func::CallOp> clusteredCalls;
};

} // namespace

LogicalResult importKernels(ModuleOp module) {
  return module.getContext()->getLoadedDialect<gpu::GPUDialect>() ? Importer(module).run()
                                                                  : success();
}

} // namespace mlirjit
