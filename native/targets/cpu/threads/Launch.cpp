#include "targets/cpu/threads/Threads.h"

#include "support/Marks.h"
#include "support/Walk.h"
#include "targets/cpu/llvm/Runtime.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// A task function's parameters are begin, end and work, and then its captures.
constexpr unsigned firstCapture = 3;

Value field(Builder &builder, Type layout, Value captures, int32_t position) {
  return LLVM::GEPOp::create(builder, captures.getType(), layout, captures,
                             ArrayRef<LLVM::GEPArg>{0, position});
}

/// Gives `task` the signature of an mlirjit_task, which loads its captures from a struct.
void takeCapturesByPointer(LLVM::LLVMFuncOp task, LLVM::LLVMStructType layout) {
  Block &entry = task.front();
  Builder builder = Builder::atBlockBegin(task.getLoc(), &entry);
  Type pointer = builder.getType<LLVM::LLVMPointerType>();
  Value captures = entry.insertArgument(0u, pointer, task.getLoc());
  entry.insertArgument(0u, pointer, task.getLoc());
  for (auto [i, type] : llvm::enumerate(layout.getBody()))
    entry.getArgument(2 + firstCapture + i)
        .replaceAllUsesWith(
            LLVM::LoadOp::create(builder, type, field(builder, layout, captures, i)));
  entry.eraseArguments(4, entry.getNumArguments() - 4);
  task.setFunctionType(LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                                   llvm::to_vector(entry.getArgumentTypes())));
  task.removeArgAttrsAttr();
  task.setPassthroughAttr(builder.getStrArrayAttr({marks::task}));
}

} // namespace

void launchTasks(ModuleOp module) {
  Runtime runtime(module);
  SymbolTable symbols(module);
  for (auto call : collect<LLVM::CallOp>(module)) {
    auto task = call.getCallee() ? symbols.lookup<LLVM::LLVMFuncOp>(*call.getCallee()) : nullptr;
    if (!task || !task->hasAttr(marks::task))
      continue;
    OperandRange operands = call.getArgOperands(), values = operands.drop_front(firstCapture);
    auto layout =
        LLVM::LLVMStructType::getLiteral(module.getContext(), llvm::to_vector(values.getTypes()));
    if (task.getNumArguments() == operands.size() && !task.getPassthrough())
      takeCapturesByPointer(task, layout);

    Builder builder =
        Builder::atBlockBegin(call.getLoc(), &call->getParentOfType<LLVM::LLVMFuncOp>().front());
    Type pointer = builder.getType<LLVM::LLVMPointerType>();
    Value one = LLVM::ConstantOp::create(builder, builder.getI64Type(), 1);
    Value captures = LLVM::AllocaOp::create(builder, pointer, layout, one);
    builder.setInsertionPoint(call);
    for (auto [i, value] : llvm::enumerate(values))
      LLVM::StoreOp::create(builder, value, field(builder, layout, captures, i));
    runtime.call(builder, "mlirjit_parallel_for",
                 {LLVM::AddressOfOp::create(builder, task), captures, operands[1], operands[2]});
    call.erase();
  }
}

} // namespace mlirjit
