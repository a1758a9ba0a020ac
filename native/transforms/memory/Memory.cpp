#include "transforms/memory/Memory.h"

#include "analysis/BufferUses.h"
#include "analysis/Calls.h"
#include "support/Marks.h"
#include "support/Runtime.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "llvm/ADT/PostOrderIterator.h"

using namespace mlir;

namespace mlirjit {
namespace {

constexpr uint64_t largestAlloca = 32 << 10, largestPromotion = 1 << 10, frameBudget = 64 << 10,
                   smallBuffer = 512;

uint64_t staticBytes(MemRefType type) {
  Type element = type.getElementType();
  if (!type.hasStaticShape() || !type.getLayout().isIdentity() || type.getMemorySpace() ||
      (isa<VectorType>(element) && cast<VectorType>(element).isScalable()))
    return UINT64_MAX;
  bool hasLayout = element.isIntOrIndexOrFloat() || isa<VectorType, ComplexType>(element);
  uint64_t bytes = hasLayout ? DataLayout().getTypeSize(element).getFixedValue() : 128;
  for (int64_t size : type.getShape())
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
  return bytes;
}

bool runsOnOtherThreads(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  return dialect == "async" || dialect == "omp";
}

void inlineScope(memref::AllocaScopeOp scope) {
  Block &body = scope.getBodyRegion().front();
  Operation *exit = body.getTerminator();
  if (contains<LLVM::AllocaOp>(scope)) {
    Builder builder(scope.getLoc(), scope);
    Value top = LLVM::StackSaveOp::create(builder, builder.getType<LLVM::LLVMPointerType>());
    builder.setInsertionPoint(exit);
    LLVM::StackRestoreOp::create(builder, top);
  }
  scope->getBlock()->getOperations().splice(scope->getIterator(), body.getOperations(),
                                            body.begin(), exit->getIterator());
  replace(scope, exit->getOperands());
}

bool holdsMemRefs(Type type) {
  return isa<BaseMemRefType>(type) &&
         isa<BaseMemRefType>(cast<BaseMemRefType>(type).getElementType());
}

/// Whether memory that `scope` allocates may be kept in a memref that outlives it, as on a tape.
bool keepsBuffers(Operation *scope, bool anywhere = false) {
  auto isOutside = [&](Value container) {
    while (isa_and_nonnull<ViewLikeOpInterface, memref::LoadOp>(container.getDefiningOp()))
      container = container.getDefiningOp()->getOperand(0);
    Operation *maker = container.getDefiningOp();
    return anywhere || !isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(maker) ||
           !scope->isAncestor(maker);
  };
  auto function = dyn_cast<FunctionOpInterface>(scope);
  if (function && !anywhere)
    return llvm::any_of(
        llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes()),
        holdsMemRefs);
  return llvm::any_of(scope->getResultTypes(), holdsMemRefs) || anyOp(scope, [&](Operation *op) {
           if (op->hasAttr(marks::keeps))
             return isOutside(op->getOperand(1));
           return isa<CallOpInterface>(op) && llvm::any_of(op->getOperands(), [&](Value v) {
                    return holdsMemRefs(v.getType()) && isOutside(v);
                  });
         });
}

class Planner {
public:
  explicit Planner(ModuleOp module)
      : module(module), symbols(module), uses(module), runtime(module) {}

  void run() {
    for (OpOperand *use : uses.escapes()) {
      Builder builder(use->getOwner()->getLoc(), use->getOwner());
      runtime.call(builder, "mlirjit_disown", address(builder, use->get()));
    }
    auto functions = llvm::to_vector(module.getOps<FunctionOpInterface>());
    // Such code uses buffers after the op that mentions them, so they live until the call ends.
    bool isConcurrent = anyOp(module, runsOnOtherThreads);
    for (FunctionOpInterface function : functions)
      if (!function.isExternal() && !isConcurrent)
        place(function);
    if (leftovers.empty())
      return;

    Reaches leavesBuffers(module, [&](Operation *op) { return leftovers.contains(op); });
    DenseSet<Attribute> called;
    module.walk([&](CallOpInterface call) { called.insert(calleeName(call)); });
    for (FunctionOpInterface function : functions) {
      if (!leavesBuffers(function))
        continue;
      function.walk([&](Operation *op) {
        if (isa<scf::ForOp, scf::WhileOp>(op) && leavesBuffers(op) && !keepsBuffers(op))
          sweepIterations(op);
        for (Region &region : op->getRegions())
          if (!region.empty() && !region.hasOneBlock() && !keepsBuffers(op, /*anywhere=*/true))
            sweepCycles(region);
      });
      if (called.contains(function.getNameAttr()) && !keepsBuffers(function))
        sweepOnReturn(function);
    }
  }

private:
  static Value address(Builder &builder, Value buffer) {
    return memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer);
  }

  void place(FunctionOpInterface function) {
    uint64_t frameBytes = 0;
    Block &entry = function.front();
    for (Operation *op : collect<Operation *>(function)) {
      // A Python callable or another module's function allocates its results for this call.
      if (auto call = dyn_cast<func::CallOp>(op);
          call && llvm::any_of(op->getResults(), isMemRef) &&
          symbols.lookup<func::FuncOp>(call.getCallee()).isExternal())
        leftovers.insert(op);
      if (!isa<memref::AllocOp, memref::AllocaOp>(op))
        continue;
      Value buffer = op->getResult(0);
      auto type = cast<MemRefType>(buffer.getType());
      auto alignment = op->getAttrOfType<IntegerAttr>("alignment");
      bool isAlloca = isa<memref::AllocaOp>(op), escapes = uses.mayBe(buffer, BufferUses::Escapes);
      bool isFreed = uses.mayBe(buffer, BufferUses::Freed);
      bool isYielded = uses.mayBe(buffer, BufferUses::Yielded);
      if (escapes && !(isAlloca && isYielded))
        continue;

      Builder builder(op->getLoc(), op);
      uint64_t bytes = staticBytes(type);
      if (bytes <= (isAlloca ? largestAlloca : largestPromotion) && !isYielded && !isFreed &&
          frameBytes + bytes <= frameBudget) {
        frameBytes += bytes;
        builder.setInsertionPointToStart(&entry);
        replace(op, memref::AllocaOp::create(builder, type, alignment).getResult());
        continue;
      }
      if (auto alloca = dyn_cast<memref::AllocaOp>(op)) {
        op = memref::AllocOp::create(builder, type, alloca.getDynamicSizes(),
                                     alloca.getSymbolOperands(), alignment);
        replace(alloca, op->getResults());
      }
      bool isKept = uses.mayBe(buffer, BufferUses::Kept);
      if (Operation *last = isFreed || escapes || isKept ? nullptr : lastUse(op)) {
        builder.setInsertionPointAfter(last);
        auto release = memref::DeallocOp::create(builder, op->getResult(0));
        if (!isYielded && frameBytes + smallBuffer <= frameBudget &&
            useStackIfSmall(cast<memref::AllocOp>(op), release, entry))
          frameBytes += smallBuffer;
      } else if (!isFreedInBlock(op)) {
        leftovers.insert(op);
      }
    }
  }

  /// In a loop, the allocator would take longer than the work on a few elements does.
  static bool useStackIfSmall(memref::AllocOp alloc, memref::DeallocOp release, Block &entry) {
    MemRefType type = alloc.getType();
    uint64_t bytes = staticBytes(type.clone({1}));
    if (type.hasStaticShape() || !type.getLayout().isIdentity() || bytes > 16 ||
        alloc.getAlignment().value_or(0) > 64 || !alloc->getParentOfType<LoopLikeOpInterface>())
      return false;
    int64_t room = smallBuffer / bytes;
    Builder builder = Builder::atBlockBegin(alloc.getLoc(), &entry);
    Value stack =
        memref::AllocaOp::create(builder, type.clone({room}), builder.getI64IntegerAttr(64));
    builder.setInsertionPoint(alloc);
    SmallVector<OpFoldResult> sizes = alloc.getMixedSizes(), strides(sizes.size());
    Expr count = Expr::index(builder, 1), fits = Expr::boolean(builder, true);
    auto fixed = type.getStridesAndOffset().first;
    for (size_t axis = sizes.size(); axis-- > 0;) {
      strides[axis] = ShapedType::isStatic(fixed[axis]) ? builder.getIndexAttr(fixed[axis])
                                                        : OpFoldResult(count.get());
      Expr size = Expr::index(builder, sizes[axis]);
      count = count * size;
      fits = fits & size.below(size.integer(room + 1)) & (count <= room);
    }
    auto onStack = [&] {
      return SmallVector<Value>{memref::ReinterpretCastOp::create(
          builder, type, stack, builder.getIndexAttr(0), sizes, strides)};
    };
    replace(alloc, choose(builder, fits, onStack,
                          [&] { return SmallVector<Value>{builder.clone(*alloc)->getResult(0)}; }));
    builder.setInsertionPoint(release);
    branch(builder, !fits, [&] { builder.clone(*release); });
    release.erase();
    return true;
  }

  static bool isFreedInBlock(Operation *alloc) {
    return llvm::any_of(alloc->getUsers(), [&](Operation *user) {
      return isa<memref::DeallocOp>(user) && user->getBlock() == alloc->getBlock();
    });
  }

  /// The last op of its block that may touch the buffer, or null if the buffer may outlive it.
  static Operation *lastUse(Operation *alloc) {
    Block *block = alloc->getBlock();
    Operation *last = alloc;
    SetVector<Value> aliases;
    aliases.insert(alloc->getResult(0));
    for (size_t i = 0; i < aliases.size(); ++i) {
      for (Operation *user : aliases[i].getUsers()) {
        Operation *op = block->findAncestorOpInBlock(*user);
        if (!op || op->hasTrait<OpTrait::IsTerminator>())
          return nullptr;
        last = last->isBeforeInBlock(op) ? op : last;
        bool carriesAddress =
            BufferUses::exposesAddress(op) ||
            (!isMemRef(aliases[i]) && isMemoryEffectFree(op) && !isa<arith::CmpIOp>(op));
        for (Value result : op->getResults())
          if (isMemRef(result) || carriesAddress)
            aliases.insert(result);
      }
    }
    return last;
  }

  Value markBefore(Operation *op) {
    Builder builder(op->getLoc(), op);
    return runtime.call(builder, "mlirjit_mark", {}, builder.getI64Type());
  }

  void sweepBefore(Operation *op, Value mark, ValueRange survivors) {
    Builder builder(op->getLoc(), op);
    for (Value buffer : llvm::make_filter_range(survivors, isMemRef))
      runtime.call(builder, "mlirjit_retain", {mark, address(builder, buffer)});
    runtime.call(builder, "mlirjit_sweep", mark);
  }

  void sweepIterations(Operation *loop) {
    Operation *yield = loop->getRegions().back().front().getTerminator();
    sweepBefore(yield, markBefore(loop), yield->getOperands());
  }

  /// What was allocated since a block's dominator ended can reach the block only as an argument.
  void sweepCycles(Region &region) {
    DominanceInfo dominance;
    auto &tree = dominance.getDomTree(&region);
    DenseSet<Block *> visited;
    for (Block *block : llvm::ReversePostOrderTraversal<Block *>(&region.front())) {
      bool startsCycle = llvm::any_of(block->getPredecessors(),
                                      [&](Block *from) { return !visited.contains(from); });
      if (startsCycle) {
        Block *dominator = tree.getNode(block)->getIDom()->getBlock();
        sweepBefore(&block->front(), markBefore(dominator->getTerminator()), block->getArguments());
      }
      visited.insert(block);
    }
  }

  void sweepOnReturn(FunctionOpInterface function) {
    Value mark = markBefore(&function.front().front());
    for (Block &block : function.getFunctionBody())
      if (Operation *exit = block.getTerminator(); exit->hasTrait<OpTrait::ReturnLike>())
        sweepBefore(exit, mark, exit->getOperands());
  }

  ModuleOp module;
  SymbolTable symbols;
  BufferUses uses;
  Runtime runtime;
  /// Heap allocations with no free that is sure to run.
  DenseSet<Operation *> leftovers;
};

} // namespace

void planMemory(ModuleOp module) {
  // A scope cannot be lowered once it holds a loop, and after planning it has nothing to free.
  if (!anyOp(module, runsOnOtherThreads))
    module.walk(inlineScope);
  Planner(module).run();
}

void ownLoweredAllocations(ModuleOp module) {
  Runtime runtime(module);
  for (auto call : collect<LLVM::CallOp>(module)) {
    // The user's own declarations of these have other link names.
    if (call.getCallee() != "malloc" && call.getCallee() != "aligned_alloc")
      continue;
    Builder builder(call.getLoc(), call->getNextNode());
    Value bytes = Expr(builder, call.getArgOperands().back()).cast(builder.getI64Type());
    Value site = runtime.site(builder, "cannot allocate {0} bytes");
    if (call.getCallee() == "malloc")
      replace(call,
              runtime.call(builder, "mlirjit_alloc", {bytes, site}, call.getResult().getType()));
    else
      runtime.call(builder, "mlirjit_own", {call.getResult(), bytes, site});
  }
}

} // namespace mlirjit
