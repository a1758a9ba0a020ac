#include "targets/cpu/codegen/Stack.h"

#include "abi/mlirjit_abi.h"
#include "support/Marks.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace mlirjit {
namespace {

/// The runtime keeps 128 KB below the limit, and a frame is set up before it can be checked.
constexpr uint64_t frameBudget = 80 << 10, largeFrame = 4 << 10;

Value *site(IRBuilderBase &builder, StringRef message) {
  StringRef position =
      builder.GetInsertBlock()->getParent()->getFnAttribute(marks::position).getValueAsString();
  return builder.CreateGlobalString((position.empty() ? "0:0:" : position.str()) + '\0' +
                                    message.str());
}

CallInst *callRuntime(IRBuilderBase &builder, StringRef name, Type *result,
                      ArrayRef<Value *> arguments) {
  auto types = map_to_vector(arguments, [](Value *argument) { return argument->getType(); });
  Module &module = *builder.GetInsertBlock()->getModule();
  return builder.CreateCall(
      module.getOrInsertFunction(name, FunctionType::get(result, types, false)), arguments);
}

uint64_t staticBytes(const AllocaInst &alloca) {
  std::optional<TypeSize> bytes = alloca.getAllocationSize(alloca.getDataLayout());
  return bytes ? bytes->getKnownMinValue() : UINT64_MAX / 4;
}

void moveToHeap(AllocaInst *alloca) {
  IRBuilder<> builder(alloca);
  uint64_t alignment = alloca->getAlign().value();
  Value *bytes = builder.getInt64(staticBytes(*alloca) + alignment);
  Value *allocated = callRuntime(builder, "mlirjit_alloc", builder.getPtrTy(),
                                 {bytes, site(builder, "cannot allocate {0} bytes for an alloca")});
  Value *padding = builder.CreateAnd(
      builder.CreateNeg(builder.CreatePtrToInt(allocated, builder.getInt64Ty())), alignment - 1);
  Value *aligned = builder.CreatePtrAdd(allocated, padding);
  for (User *user : make_early_inc_range(alloca->users()))
    if (auto *marker = dyn_cast<LifetimeIntrinsic>(user))
      marker->eraseFromParent();
  alloca->replaceAllUsesWith(aligned);
  for (BasicBlock &block : *alloca->getFunction()) {
    if (!isa<ReturnInst>(block.getTerminator()))
      continue;
    Instruction *tailCall = block.getTerminatingMustTailCall();
    builder.SetInsertPoint(tailCall ? tailCall : block.getTerminator());
    callRuntime(builder, "mlirjit_free", builder.getVoidTy(), allocated);
  }
  alloca->eraseFromParent();
}

void checkBefore(AllocaInst *alloca) {
  IRBuilder<> builder(alloca);
  uint64_t each = alloca->getDataLayout().getTypeAllocSize(alloca->getAllocatedType());
  Value *count = builder.CreateZExtOrTrunc(alloca->getArraySize(), builder.getInt64Ty());
  count = builder.CreateBinaryIntrinsic(Intrinsic::umin, count,
                                        builder.getInt64(INT64_MAX / std::max<uint64_t>(each, 1)));
  checkStack(builder, callRuntime(builder, "mlirjit_current_frame", builder.getPtrTy(), {}),
             builder.CreateMul(count, builder.getInt64(each)));
}

} // namespace

void checkStack(IRBuilderBase &builder, Value *frame, Value *bytes) {
  Type *i64 = builder.getInt64Ty();
  Value *limit = builder.CreateLoad(
      i64, builder.CreatePtrAdd(frame, builder.getInt64(offsetof(mlirjit_frame, stack_limit))));
  Value *here = builder.CreatePtrToInt(builder.CreateStackSave(), i64);
  Value *overflows = builder.CreateICmpULT(here, bytes ? builder.CreateAdd(limit, bytes) : limit);
  Instruction *rest = &*builder.GetInsertPoint();
  MDNode *unlikely = MDBuilder(builder.getContext()).createUnlikelyBranchWeights();
  builder.SetInsertPoint(
      SplitBlockAndInsertIfThen(overflows, rest, /*Unreachable=*/true, unlikely));
  Value *message = site(builder, bytes ? "an alloca of {0} bytes does not fit on the stack"
                                       : "the calls are too deep for the stack");
  callRuntime(builder, "mlirjit_fault", builder.getVoidTy(),
              {builder.getInt32(bytes ? MLIRJIT_FAULT_MEMORY : MLIRJIT_FAULT_RECURSION), message,
               bytes ? bytes : builder.getInt64(0), builder.getInt64(0)})
      ->setDoesNotReturn();
  builder.SetInsertPoint(rest);
}

void guardAllocas(Function &function) {
  if (function.isPresplitCoroutine())
    return;
  SmallVector<AllocaInst *> fixed, varying;
  for (Instruction &instruction : instructions(function))
    if (auto *alloca = dyn_cast<AllocaInst>(&instruction); alloca && alloca->getAddressSpace() == 0)
      (alloca->isStaticAlloca() ? fixed : varying).push_back(alloca);
  // A check splits its block, and the static allocas must stay in the entry block.
  for (AllocaInst *alloca : varying.empty() ? SmallVector<AllocaInst *>() : fixed)
    alloca->moveBefore(function.getEntryBlock().begin());
  uint64_t frameBytes = 0;
  for (AllocaInst *alloca : fixed) {
    uint64_t bytes = staticBytes(*alloca);
    if (bytes > largeFrame && frameBytes + bytes > frameBudget)
      moveToHeap(alloca);
    else
      frameBytes += bytes;
  }
  for_each(varying, checkBefore);
}

void replaceTraps(Function &function) {
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    auto *trap = dyn_cast<IntrinsicInst>(&instruction);
    if (!trap || !is_contained({Intrinsic::trap, Intrinsic::debugtrap, Intrinsic::ubsantrap},
                               trap->getIntrinsicID()))
      continue;
    IRBuilder<> builder(trap);
    callRuntime(builder, "mlirjit_fault", builder.getVoidTy(),
                {builder.getInt32(MLIRJIT_FAULT_ASSERTION), site(builder, "the program trapped"),
                 builder.getInt64(0), builder.getInt64(0)});
    trap->eraseFromParent();
  }
}

bool hasLargeFrame(const Function &function) {
  uint64_t bytes = 0;
  for (const Instruction &instruction : function.getEntryBlock())
    if (auto *alloca = dyn_cast<AllocaInst>(&instruction); alloca && alloca->isStaticAlloca())
      bytes += staticBytes(*alloca);
  return bytes > largeFrame;
}

} // namespace mlirjit
