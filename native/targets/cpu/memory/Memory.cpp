#include "targets/cpu/memory/Memory.h"

#include "analysis/BufferUses.h"
#include "analysis/Calls.h"
#include "analysis/CostModel.h"
#include "support/Marks.h"
#include "support/Structure.h"
#include "support/Walk.h"
#include "targets/cpu/llvm/Runtime.h"
#include "targets/cpu/memory/StackBuffers.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/PostOrderIterator.h"

#include <map>

using namespace mlir;

namespace mlirjit {
namespace {

bool isOpenMP(Operation *op) { return op->getName().getDialectNamespace() == "omp"; }

/// Asynchronous code may use a buffer after the op that mentions it has finished.
bool isAsynchronous(Operation *op) {
  return op->getName().getDialectNamespace() == "async" || isNamed(op, "omp.task") ||
         isNamed(op, "omp.taskloop");
}

bool isUnderOpenMP(Operation *op) {
  while (op && !isOpenMP(op))
    op = op->getParentOp();
  return op;
}

void inlineScope(memref::AllocaScopeOp scope) {
  if (contains<LLVM::AllocaOp>(scope)) {
    Builder builder(scope.getLoc(), scope);
    Value top = LLVM::StackSaveOp::create(builder, builder.getType<LLVM::LLVMPointerType>());
    builder.setInsertionPoint(scope.getBodyRegion().front().getTerminator());
    LLVM::StackRestoreOp::create(builder, top);
  }
  inlineRegion(scope);
}

bool holdsMemRefs(Type type) {
  return isa<BaseMemRefType>(type) &&
         isa<BaseMemRefType>(cast<BaseMemRefType>(type).getElementType());
}

bool mayBeTapeOfTask(Value operand, Operation *call) {
  if (!isMemRef(operand) || !getElementTypeOrSelf(operand).isInteger(8))
    return false;
  Operation *callee = cast<CallOpInterface>(call).resolveCallable();
  return callee && callee->hasAttr(marks::task) &&
         anyOp(callee, [](Operation *op) { return op->hasAttr(marks::keeps); });
}

/// Whether memory that `scope` allocates may be kept in a memref that outlives it, as on a tape.
bool keepsBuffers(Operation *scope, bool anywhere = false) {
  auto isOutside = [&](Value container) {
    while (isa_and_nonnull<ViewLikeOpInterface, memref::LoadOp>(container.getDefiningOp()))
      container = container.getDefiningOp()->getOperand(0);
    Operation *definition = container.getDefiningOp();
    return anywhere || !isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(definition) ||
           !scope->isAncestor(definition);
  };
  auto function = dyn_cast<FunctionOpInterface>(scope);
  // A task gets a tape as bytes, so its type does not show what that holds.
  if (function && !anywhere && !function->hasAttr(marks::task))
    return llvm::any_of(
        llvm::concat<const Type>(function.getArgumentTypes(), function.getResultTypes()),
        holdsMemRefs);
  return llvm::any_of(scope->getResultTypes(), holdsMemRefs) || anyOp(scope, [&](Operation *op) {
           if (op->hasAttr(marks::keeps))
             return isOutside(op->getOperand(1));
           return isa<CallOpInterface>(op) && llvm::any_of(op->getOperands(), [&](Value v) {
                    return (holdsMemRefs(v.getType()) || mayBeTapeOfTask(v, op)) && isOutside(v);
                  });
         });
}

class MemoryPlanner {
public:
  MemoryPlanner(ModuleOp module, bool checksFrees, bool listsBuffers)
      : module(module), symbols(module), uses(module), runtime(module),
        isConcurrent(module, isAsynchronous), checksFrees(checksFrees), listsBuffers(listsBuffers) {
  }

  void run() {
    for (OpOperand *use : uses.escapes()) {
      Builder builder(use->getOwner()->getLoc(), use->getOwner());
      bool isCollected = use->getOwner()->hasAttr(marks::collected);
      runtime.call(builder, isCollected ? "mlirjit_keep" : "mlirjit_disown",
                   address(builder, use->get()));
    }
    auto functions = llvm::to_vector(module.getOps<FunctionOpInterface>());
    auto written = collect<memref::DeallocOp>(module);
    // Not with containers or asynchronous code, whose buffers would then stay until the call ends.
    defersFrees = checksFrees && !written.empty() && !anyOp(module, [](Operation *op) {
                    return op->hasAttr(marks::local) || isAsynchronous(op);
                  });
    // A Python function may keep an array that it is given, whose memory then cannot be reused.
    lendsBuffers = contains<func::CallIndirectOp>(module) ||
                   llvm::any_of(module.getOps<func::FuncOp>(), [](func::FuncOp function) {
                     return function.isExternal() && llvm::any_of(function.getArgumentTypes(),
                                                                  llvm::IsaPred<BaseMemRefType>);
                   });
    if (checksFrees && !written.empty())
      checkFrees(written);
    // The runtime must see these, to take their buffers off its list.
    for (memref::DeallocOp free : written)
      if (Operation *alloc = free.getMemref().getDefiningOp<memref::AllocOp>();
          listsBuffers && !(alloc && isFreedInBlock(alloc)))
        setFlags(free, 0);
    llvm::erase_if(functions, [&](FunctionOpInterface function) {
      return function.isExternal() || isConcurrent(function);
    });
    for (FunctionOpInterface function : functions)
      placeBuffers(function);
    if (defersFrees)
      llvm::for_each(functions, checkResults);
    if (unfreed.empty())
      return;

    Reaches mayLeaveUnfreed(module, [&](Operation *op) { return unfreed.contains(op); });
    DenseSet<Attribute> called = calledFunctions(module);
    for (FunctionOpInterface function : functions) {
      if (!mayLeaveUnfreed(function))
        continue;
      function.walk([&](Operation *op) {
        if (isa<scf::ForOp, scf::WhileOp>(op) && mayLeaveUnfreed(op) && !keepsBuffers(op))
          sweepIterations(op, frames.at(function), mayLeaveUnfreed);
        for (Region &region : op->getRegions())
          if (!region.empty() && !region.hasOneBlock() && !keepsBuffers(op, /*anywhere=*/true))
            sweepCycles(region);
      });
      if ((listsBuffers || called.contains(function.getNameAttr())) && !keepsBuffers(function))
        sweepOnReturn(function);
    }
  }

private:
  static Value address(Builder &builder, Value buffer) {
    return memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer);
  }

  /// Makes the program's own frees checked. With `defersFrees` they only mark the buffer, and we
  /// free it later, so a use after free is harmless and a double free is always detected.
  void checkFrees(ArrayRef<memref::DeallocOp> frees) {
    bool hasForeignMemory = anyOp(module, [&](Operation *op) {
      auto call = dyn_cast<func::CallOp>(op);
      return llvm::any_of(op->getResults(), isMemRef) &&
             (call ? symbols.lookup<func::FuncOp>(call.getCallee()).isExternal()
                   : isa<CallOpInterface>(op) ||
                         (isa<UnrealizedConversionCastOp>(op) &&
                          llvm::none_of(op->getOperands(), isMemRef)) ||
                         op->getName().getDialectNamespace() == "ptr");
    });
    for (memref::DeallocOp free : frees)
      setFlags(free, (hasForeignMemory ? 0 : MLIRJIT_DEALLOC_ALL_KNOWN) |
                         (defersFrees ? MLIRJIT_DEALLOC_LATER : 0));
  }

  static void setFlags(memref::DeallocOp free, int64_t flags) {
    free->setAttr(marks::deallocFlags, OpBuilder(free).getI64IntegerAttr(flags));
  }

  static void checkResults(FunctionOpInterface function) {
    for (auto exit :
         function.isPublic() ? collect<func::ReturnOp>(function) : SmallVector<func::ReturnOp>()) {
      Builder builder(exit.getLoc(), exit);
      for (Value result : llvm::make_filter_range(exit.getOperands(), isMemRef))
        setFlags(memref::DeallocOp::create(builder, result), MLIRJIT_DEALLOC_CHECK_ONLY);
    }
  }

  void placeBuffers(FunctionOpInterface function) {
    StackFrame &frame = frames.try_emplace(function, function.front()).first->second;
    bool hasTeams = anyOp(function, isOpenMP);
    SmallVector<std::pair<memref::AllocOp, memref::DeallocOp>> temporaries;
    for (Operation *op : collect<Operation *>(function)) {
      // A Python callable or another module's function allocates its results for this call.
      if (auto call = dyn_cast<func::CallOp>(op);
          call && llvm::any_of(op->getResults(), isMemRef) &&
          symbols.lookup<func::FuncOp>(call.getCallee()).isExternal())
        unfreed.insert(op);
      if (!isa<memref::AllocOp, memref::AllocaOp>(op))
        continue;
      Value buffer = op->getResult(0);
      auto type = cast<MemRefType>(buffer.getType());
      auto alignment = op->getAttrOfType<IntegerAttr>("alignment");
      bool isAlloca = isa<memref::AllocaOp>(op), escapes = uses.mayBe(buffer, BufferUses::Escapes);
      bool isFreed = uses.mayBe(buffer, BufferUses::Freed);
      bool isYielded = uses.mayBe(buffer, BufferUses::Yielded);
      if (isFreed || escapes || !uses.mayBe(buffer, BufferUses::Kept))
        op->removeAttr(marks::taped);
      // Each thread of a team has a frame of its own, which is not the function's.
      bool isInTeam = hasTeams && isUnderOpenMP(op);
      if (!isAlloca && uses.mayBe(buffer, BufferUses::Collected))
        unfreed.insert(op);
      if (isAlloca ? (escapes || isInTeam) && !isYielded : escapes)
        continue;

      Builder builder(op->getLoc(), op);
      uint64_t bytes = staticBytes(type);
      if (bytes <= (isAlloca ? cost::maxAllocaBytes : cost::maxPromotedBytes) && !isYielded &&
          !isFreed && !isInTeam) {
        if (Value stack = frame.allocate(op->getLoc(), type, alignment)) {
          replace(op, stack);
          continue;
        }
      }
      if (auto alloca = dyn_cast<memref::AllocaOp>(op)) {
        op = memref::AllocOp::create(builder, type, alloca.getDynamicSizes(),
                                     alloca.getSymbolOperands(), alignment);
        replace(alloca, op->getResults());
      }
      bool isKept = uses.mayBe(buffer, BufferUses::Kept);
      bool mayBeGone = isFreed && !defersFrees;
      Operation *last = mayBeGone || escapes || isKept ? nullptr : lastUse(op);
      bool suitsStack = !isFreed && !hasTeams && !escapes && !isKept;
      if (suitsStack && isYielded && (!last || type.hasStaticShape())) {
        if (auto onHeap = frame.rotate(cast<memref::AllocOp>(op))) {
          for (Operation *spill : *onHeap)
            leaveToRuntime(spill);
          continue;
        }
      }
      if (last) {
        builder.setInsertionPointAfter(last);
        auto release = memref::DeallocOp::create(builder, op->getResult(0));
        // Bufferization aligns its temporaries so. LLVM knows less of those that share an
        // allocation, which would slow the user's own loops.
        if (suitsStack && op->getBlock() == &function.front() &&
            bytes < cost::maxArenaBufferBytes && alignment && alignment.getInt() == 64 &&
            op->getDiscardableAttrDictionary().empty())
          temporaries.emplace_back(cast<memref::AllocOp>(op), release);
        else if (suitsStack)
          frame.useIfSmall(cast<memref::AllocOp>(op), release);
      } else if (defersFrees || !isFreedInBlock(op)) {
        // An object's runtime cannot take a buffer off its list when the address escapes.
        if (escapes)
          unfreed.insert(op);
        else
          leaveToRuntime(op);
      }
    }
    if (!lendsBuffers)
      placeInArena(temporaries);
  }

  void leaveToRuntime(Operation *alloc) {
    unfreed.insert(listsBuffers ? marked(alloc, marks::listed) : alloc);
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
    sweep(builder, mark, survivors);
  }

  void sweep(Builder &builder, Value mark, ValueRange survivors) {
    for (Value buffer : llvm::make_filter_range(survivors, isMemRef))
      runtime.call(builder, "mlirjit_retain", {mark, address(builder, buffer)});
    runtime.call(builder, "mlirjit_sweep", mark);
  }

  void sweepIterations(Operation *loop, const StackFrame &frame, const Reaches &mayLeaveUnfreed) {
    Operation *yield = loop->getRegions().back().front().getTerminator();
    bool onlySpills = !anyOp(loop, [&](Operation *op) {
      return !op->getNumRegions() && !frame.isSpill(op) && mayLeaveUnfreed(op);
    });
    Value mark = markBefore(loop);
    Builder builder(yield->getLoc(), yield);
    branch(builder, onlySpills ? frame.hasSpilled(builder) : Expr::boolean(builder, true),
           [&] { sweep(builder, mark, yield->getOperands()); });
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
  Reaches isConcurrent;
  bool checksFrees, listsBuffers, defersFrees = false, lendsBuffers = false;
  /// Heap allocations with no free that is sure to run.
  DenseSet<Operation *> unfreed;
  std::map<Operation *, StackFrame> frames;
};

} // namespace

void planMemory(ModuleOp module, bool checksFrees, bool listsBuffers) {
  // Upstream cannot lower a memref.alloca_scope that holds a loop, and planning leaves it nothing
  // to free.
  for (auto function : module.getOps<FunctionOpInterface>())
    if (!anyOp(function, [](Operation *op) { return isOpenMP(op) || isAsynchronous(op); }))
      function.walk(inlineScope);
  MemoryPlanner(module, checksFrees, listsBuffers).run();
}

void markLocalContainers(ModuleOp module) {
  module.walk([](memref::StoreOp store) {
    Value container = store.getMemRef();
    auto staysHere = [&](OpOperand &use) {
      return isa<memref::LoadOp, memref::DimOp, memref::DeallocOp>(use.getOwner()) ||
             (isa<memref::StoreOp>(use.getOwner()) && use.getOperandNumber() == 1);
    };
    if (isMemRef(store.getValue()) && !store->hasAttr(marks::keeps) &&
        isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(container.getDefiningOp()) &&
        llvm::all_of(container.getUses(), staysHere))
      marked(marked(store, marks::keeps), marks::local);
  });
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

void ownCoroutineFrames(ModuleOp module) {
  Runtime runtime(module);
  for (auto call : collect<LLVM::CallOp>(module)) {
    Builder builder(call.getLoc(), call);
    // The user's own declarations of these have other link names.
    if (call.getCallee() == "aligned_alloc" &&
        llvm::any_of(call->getUsers(), llvm::IsaPred<LLVM::CoroBeginOp>)) {
      replace(call, runtime.call(builder, "mlirjit_alloc_coroutine", call.getArgOperands(),
                                 call.getResult().getType()));
    } else if (call.getCallee() == "free" && call.getOperand(0).getDefiningOp<LLVM::CoroFreeOp>()) {
      runtime.call(builder, "mlirjit_free_coroutine", call.getArgOperands());
      call.erase();
    }
  }
}

} // namespace mlirjit
