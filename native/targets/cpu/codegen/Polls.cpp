#include "targets/cpu/codegen/Polls.h"

#include "abi/mlirjit_abi.h"
#include "analysis/CostModel.h"
#include "support/Marks.h"
#include "support/Names.h"
#include "targets/cpu/codegen/Stack.h"

#include "llvm/ADT/SCCIterator.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

using namespace llvm;

namespace mlirjit {
namespace {

constexpr int64_t allFuel = 1 << 30;

/// Fuel to subtract before an instruction: `fixed + each * count`.
struct Charge {
  Instruction *before;
  int64_t fixed;
  /// A value handle, since adding the frame parameter to a function replaces its arguments.
  WeakTrackingVH count = nullptr;
  int64_t each = 0;
};

bool receivesFrame(const Function &function) {
  return function.hasFnAttribute(marks::entry) || function.hasFnAttribute(marks::task);
}

/// Whether the user's code calls an external function here, which may block or run for any time.
bool isExternalCall(const CallBase &call, const TargetLibraryInfo &library) {
  // Our calls of library routines say so. Before a long one, there is a poll.
  if (call.getAttributes().hasFnAttr(Attribute::WillReturn))
    return false;
  Function *callee = call.getCalledFunction();
  if (!callee)
    return !call.isInlineAsm();
  LibFunc known;
  StringRef name = callee->getName();
  if (!callee->isDeclaration() || callee->isIntrinsic() || name.starts_with("mlirjit_") ||
      name.starts_with("_mlir_apfloat") || call.doesNotAccessMemory())
    return false;
  return userName(name) != name || !library.getLibFunc(name, known);
}

class PollPlanner {
public:
  PollPlanner(Function &function, FunctionAnalysisManager &analyses, bool interruptible)
      : function(function), loops(analyses.getResult<LoopAnalysis>(function)),
        evolution(analyses.getResult<ScalarEvolutionAnalysis>(function)),
        library(analyses.getResult<TargetLibraryAnalysis>(function)),
        expander(evolution, "fuel", /*PreserveLCSSA=*/false), interruptible(interruptible) {}

  SmallVector<Charge> plan() {
    for (Loop *loop : loops)
      interruptible ? void(planLoop(loop)) : planOutermost(loop);
    SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> backEdges;
    FindFunctionBackedges(function, backEdges);
    for (auto [from, to] : backEdges)
      if (!loops.isLoopHeader(to) && interruptible) // a cycle with two ways in
        charges.push_back({const_cast<BasicBlock *>(from)->getTerminator(), 100});
    for (Instruction &instruction : instructions(function)) {
      auto *bulk = dyn_cast<MemIntrinsic>(&instruction);
      auto *fixed = bulk ? dyn_cast<ConstantInt>(bulk->getLength()) : nullptr;
      if (bulk && (!fixed || fixed->getZExtValue() > cost::negligibleWork) &&
          (interruptible || !loops.getLoopFor(bulk->getParent())))
        charges.push_back({bulk, 0, bulk->getLength(), 1});
    }
    return std::move(charges);
  }

private:
  int64_t ownCost(Loop *loop, bool &hasCalls) const {
    int64_t cost = 0;
    for (BasicBlock *block : loop->blocks()) {
      if (loops.getLoopFor(block) != loop)
        continue;
      for (Instruction &instruction : *block) {
        auto *call = dyn_cast<CallBase>(&instruction);
        bool isRealCall = call && !isa<IntrinsicInst>(call);
        hasCalls |= isRealCall;
        cost += !isRealCall                      ? 1
                : isExternalCall(*call, library) ? cost::foreignCallWork
                                                 : cost::ownCallWork;
      }
    }
    return cost;
  }

  /// Whether the loop steps through memory, whose size then bounds its trip count.
  bool walksMemory(Loop *loop) const {
    return any_of(loop->blocks(), [&](BasicBlock *block) {
      return any_of(*block, [&](Instruction &instruction) {
        Value *pointer = getLoadStorePointerOperand(&instruction);
        auto *walk = pointer ? dyn_cast<SCEVAddRecExpr>(evolution.getSCEV(pointer)) : nullptr;
        return walk && walk->getLoop() == loop &&
               isa<SCEVConstant>(walk->getStepRecurrence(evolution));
      });
    });
  }

  bool chargeAhead(Loop *loop, int64_t cost) {
    BasicBlock *before = loop->getLoopPredecessor();
    const SCEV *trips = evolution.getSymbolicMaxBackedgeTakenCount(loop);
    if (!before || isa<SCEVCouldNotCompute>(trips) ||
        !expander.isSafeToExpandAt(trips, before->getTerminator()))
      return false;
    // The predecessor may also branch around the loop, when the count means nothing.
    charges.push_back({before->getTerminator(), cost, nullptr, cost});
    charges.back().count = expander.expandCodeFor(trips, nullptr, before->getTerminator());
    if (auto *branch = dyn_cast<BranchInst>(before->getTerminator());
        branch && branch->isConditional()) {
      IRBuilder<> builder(branch);
      Value *count = charges.back().count, *zero = Constant::getNullValue(count->getType());
      bool entersIfTrue = branch->getSuccessor(0) == loop->getHeader();
      charges.back().count = builder.CreateSelect(
          branch->getCondition(), entersIfTrue ? count : zero, entersIfTrue ? zero : count);
    }
    return true;
  }

  /// Returns the cost that is left for the code around the loop to pay.
  int64_t planLoop(Loop *loop) {
    bool hasCalls = false;
    int64_t cost = ownCost(loop, hasCalls);
    for (Loop *inner : *loop)
      cost += planLoop(inner);
    if (int64_t trips = evolution.getSmallConstantMaxTripCount(loop);
        trips && trips * cost <= cost::negligibleWork)
      return trips * cost;
    unsigned mostTrips = evolution.getSmallConstantMaxTripCount(loop);
    bool isBrief = (mostTrips && mostTrips * cost <= cost::maxUnpolledWork) ||
                   (cost < 128 && walksMemory(loop));
    if (loop->isInnermost() && !hasCalls && isBrief && chargeAhead(loop, cost))
      return 0;
    charges.push_back({&*loop->getHeader()->getFirstInsertionPt(), cost});
    return 0;
  }

  void planOutermost(Loop *loop) {
    bool hasCalls = false;
    int64_t cost = ownCost(loop, hasCalls);
    if (loop->isInnermost() && !hasCalls && chargeAhead(loop, cost))
      return;
    for (BasicBlock *before : predecessors(loop->getHeader()))
      if (!loop->contains(before))
        charges.push_back({before->getTerminator(), allFuel});
  }

  Function &function;
  LoopInfo &loops;
  ScalarEvolution &evolution;
  const TargetLibraryInfo &library;
  SCEVExpander expander;
  bool interruptible;
  SmallVector<Charge> charges;
};

struct Plan {
  SmallVector<Charge> charges;
  bool checksStack = false;
};

class Instrumenter {
public:
  explicit Instrumenter(Module &module) : module(module), builder(module.getContext()) {}

  MapVector<Function *, Plan> plans;

  void run() {
    // Whoever calls a function that needs the frame needs it too.
    for (size_t i = 0; i < plans.size(); ++i)
      for (User *user : plans.begin()[i].first->users())
        if (auto *call = dyn_cast<CallBase>(user); call && !receivesFrame(*plans.begin()[i].first))
          plans.insert({call->getFunction(), {}});
    SmallVector<std::pair<Function *, Plan>> work(plans.begin(), plans.end());
    for (auto &[function, plan] : work)
      function = giveFrame(function);
    for (auto &[function, plan] : work)
      instrument(*function, plan);
  }

private:
  static bool canTakeParameter(Function &function) {
    return function.hasLocalLinkage() && !function.isVarArg() &&
           all_of(function.uses(), [&](Use &use) {
             auto *call = dyn_cast<CallInst>(use.getUser());
             return call && call->isCallee(&use) && !call->isMustTailCall() &&
                    call->getFunctionType() == function.getFunctionType();
           });
  }

  /// Internal functions get the frame as a last parameter. The others keep the C ABI, and call
  /// mlirjit_current_frame.
  Function *giveFrame(Function *function) {
    if (receivesFrame(*function)) {
      frames[function] = function->getArg(0);
      return function;
    }
    if (!canTakeParameter(*function)) {
      builder.SetInsertPoint(function->getEntryBlock().getFirstInsertionPt());
      frames[function] = builder.CreateCall(
          module.getOrInsertFunction("mlirjit_current_frame", builder.getPtrTy()));
      return function;
    }
    SmallVector<Type *> parameters(function->getFunctionType()->params());
    parameters.push_back(builder.getPtrTy());
    Function *wider =
        Function::Create(FunctionType::get(function->getReturnType(), parameters, false),
                         function->getLinkage(), "", module);
    wider->copyAttributesFrom(function);
    wider->copyMetadata(function, 0);
    wider->takeName(function);
    wider->splice(wider->begin(), function);
    for (auto [old, fresh] : zip(function->args(), wider->args()))
      old.replaceAllUsesWith(&fresh);
    function->replaceAllUsesWith(wider);
    function->eraseFromParent();
    widened.insert(wider);
    frames[wider] = wider->getArg(parameters.size() - 1);
    return wider;
  }

  void instrument(Function &function, const Plan &plan) {
    // What the optimiser inferred no longer holds.
    function.removeFnAttr(Attribute::Memory);
    function.removeFnAttr(Attribute::WillReturn);
    Value *frame = frames.lookup(&function);
    Type *i64 = builder.getInt64Ty();
    SmallVector<Instruction *> syncPoints;
    for (Instruction &instruction : instructions(function)) {
      auto *call = dyn_cast<CallInst>(&instruction);
      if (call ? frames.contains(dyn_cast<Function>(call->getCalledOperand())) || isLaunch(*call)
               : isa<ReturnInst>(instruction))
        syncPoints.push_back(&instruction);
    }

    BasicBlock &entry = function.getEntryBlock();
    builder.SetInsertPoint(entry.begin());
    AllocaInst *fuel = builder.CreateAlloca(i64);
    // Splitting the entry block must leave the static allocas in it.
    for (Instruction &instruction : make_early_inc_range(entry))
      if (auto *alloca = dyn_cast<AllocaInst>(&instruction);
          alloca && alloca != fuel && alloca->isStaticAlloca())
        alloca->moveBefore(fuel->getIterator());
    auto *asked = dyn_cast<Instruction>(frame);
    builder.SetInsertPoint((asked ? asked : fuel)->getNextNode());
    builder.CreateStore(builder.CreateLoad(i64, frame), fuel);
    if (plan.checksStack)
      checkStack(builder, frame, nullptr);
    for (const Charge &charge : plan.charges)
      emitCharge(charge, fuel, frame);
    for (Instruction *syncPoint : syncPoints)
      syncFuel(syncPoint, fuel, frame);
    DominatorTree dominators(function);
    PromoteMemToReg(fuel, dominators);
  }

  static bool isLaunch(CallInst &call) {
    return call.getCalledOperand()->getName() == "mlirjit_parallel_for";
  }

  void syncFuel(Instruction *syncPoint, Value *fuel, Value *frame) {
    Type *i64 = builder.getInt64Ty();
    auto *call = dyn_cast<CallInst>(syncPoint);
    if (!call && syncPoint->getParent()->getTerminatingMustTailCall())
      return;
    builder.SetInsertPoint(syncPoint);
    builder.CreateStore(builder.CreateLoad(i64, fuel), frame);
    if (!call || call->isMustTailCall())
      return;
    call->removeFnAttr(Attribute::Memory);
    if (auto *callee = cast<Function>(call->getCalledOperand()); widened.contains(callee)) {
      SmallVector<Value *> arguments(call->args());
      arguments.push_back(frame);
      CallInst *wider = builder.CreateCall(callee, arguments);
      wider->setCallingConv(call->getCallingConv());
      wider->setAttributes(call->getAttributes());
      call->replaceAllUsesWith(wider);
      call->eraseFromParent();
      call = wider;
    }
    builder.SetInsertPoint(call->getNextNode());
    builder.CreateStore(builder.CreateLoad(i64, frame), fuel);
  }

  void emitCharge(const Charge &charge, Value *fuel, Value *frame) {
    Type *i64 = builder.getInt64Ty();
    builder.SetInsertPoint(charge.before);
    Value *cost = builder.getInt64(charge.fixed);
    if (charge.count) {
      Value *count = builder.CreateBinaryIntrinsic(
          Intrinsic::umin, builder.CreateZExtOrTrunc(charge.count, i64), builder.getInt64(allFuel));
      cost = builder.CreateAdd(builder.CreateMul(count, builder.getInt64(charge.each)), cost);
    }
    Value *left = builder.CreateSub(builder.CreateLoad(i64, fuel), cost);
    builder.CreateStore(left, fuel);
    Value *isEmpty = builder.CreateIsNeg(left);
    MDNode *unlikely = MDBuilder(module.getContext()).createUnlikelyBranchWeights();
    builder.SetInsertPoint(
        SplitBlockAndInsertIfThen(isEmpty, builder.GetInsertPoint(), false, unlikely));
    CallInst *poll = builder.CreateCall(
        module.getOrInsertFunction("mlirjit_poll", i64, builder.getPtrTy()), frame);
    poll->addFnAttr(Attribute::Cold);
    builder.CreateStore(poll, fuel);
  }

  Module &module;
  IRBuilder<> builder;
  DenseMap<Function *, Value *> frames;
  DenseSet<Function *> widened;
};

} // namespace

void insertPolls(Module &module, FunctionAnalysisManager &analyses, bool interruptible) {
  Instrumenter instrumenter(module);
  CallGraph graph(module);
  DenseSet<Function *> mayBlock;
  // Callees come before their callers.
  for (auto component = scc_begin(&graph); !component.isAtEnd(); ++component) {
    bool blocks = component.hasCycle() && !interruptible;
    SmallVector<Function *> functions;
    for (CallGraphNode *node : *component)
      if (node->getFunction() && !node->getFunction()->isDeclaration())
        functions.push_back(node->getFunction());
    for (Function *function : functions) {
      auto &library = analyses.getResult<TargetLibraryAnalysis>(*function);
      for (Instruction &instruction : instructions(*function))
        if (auto *call = dyn_cast<CallBase>(&instruction))
          blocks |= isExternalCall(*call, library) || mayBlock.contains(call->getCalledFunction());
    }
    for (Function *function : functions) {
      Plan plan{PollPlanner(*function, analyses, interruptible).plan()};
      Instruction *start = function->getEntryBlock().getTerminator();
      for (Instruction &instruction : reverse(function->getEntryBlock()))
        if (isa<CallBase>(instruction) && !isa<IntrinsicInst>(instruction))
          start = &instruction;
      if (blocks)
        mayBlock.insert(function);
      if (blocks && function->hasFnAttribute(marks::entry))
        plan.charges.push_back({start, allFuel});
      // A function whose address is taken can recurse through a pointer, and a task through the
      // pool.
      bool callsOwnCode = any_of(*graph[function], [](const CallGraphNode::CallRecord &call) {
        Function *callee = call.second->getFunction();
        return callee && (!callee->isDeclaration() || callee->getName() == "mlirjit_parallel_for");
      });
      bool mayRecurse = component.hasCycle() || (function->hasAddressTaken() &&
                                                 (callsOwnCode || !receivesFrame(*function)));
      if (mayRecurse && interruptible) {
        plan.charges.push_back({start, int64_t(function->getInstructionCount())});
        plan.checksStack = true;
      }
      plan.checksStack |= interruptible && hasLargeFrame(*function);
      if (!plan.charges.empty() || plan.checksStack)
        instrumenter.plans[function] = std::move(plan);
    }
  }
  analyses.clear();
  instrumenter.run();
}

} // namespace mlirjit
