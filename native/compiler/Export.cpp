#include "compiler/Export.h"

#include "support/Names.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace mlirjit {
namespace {

/// One thread, malloc, and abort on a fault. Weak, so that a fuller runtime can replace it.
constexpr StringLiteral minimalRuntime = R"(
declare ptr @malloc(i64)
declare i32 @dprintf(i32, ptr, ...)
declare i64 @strlen(ptr)
declare void @abort()
@format = private constant [8 x i8] c"%s: %s\0A\00"

define weak void @mlirjit_fault(i32 %status, ptr %site, i64 %first, i64 %second) {
  %length = call i64 @strlen(ptr %site)
  %end = getelementptr i8, ptr %site, i64 %length
  %message = getelementptr i8, ptr %end, i64 1
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @format, ptr %site, ptr %message)
  call void @abort()
  unreachable
}
define weak void @mlirjit_own(ptr %allocated, i64 %bytes, ptr %site) {
  %failed = icmp eq ptr %allocated, null
  br i1 %failed, label %fault, label %done
fault:
  call void @mlirjit_fault(i32 6, ptr %site, i64 %bytes, i64 0)
  unreachable
done:
  ret void
}
define weak ptr @mlirjit_alloc(i64 %bytes, ptr %site) {
  %allocated = call ptr @malloc(i64 %bytes)
  call void @mlirjit_own(ptr %allocated, i64 %bytes, ptr %site)
  ret ptr %allocated
}
define weak ptr @mlirjit_alloc_in_arena(i64 %bytes, ptr %site) {
  %allocated = call ptr @mlirjit_alloc(i64 %bytes, ptr %site)
  ret ptr %allocated
}
define weak void @mlirjit_parallel_for(ptr %task, ptr %captures, i64 %count, i64 %work) {
  call void %task(ptr null, ptr %captures, i64 0, i64 %count)
  ret void
}
define weak void @mlirjit_warn(ptr %site) { ret void }
define weak void @mlirjit_note_call(ptr %site) { ret void }
define weak i64 @mlirjit_thread_count() { ret i64 1 }
define weak i64 @mlirjit_mark() { ret i64 0 }
define weak void @mlirjit_retain(i64 %mark, i64 %address) { ret void }
define weak void @mlirjit_sweep(i64 %mark) { ret void }
define weak void @mlirjit_disown(i64 %address) { ret void }
)";

void addMinimalRuntime(Module &module) {
  SMDiagnostic error;
  std::unique_ptr<Module> runtime = parseAssemblyString(minimalRuntime, error, module.getContext());
  runtime->setTargetTriple(module.getTargetTriple());
  runtime->setDataLayout(module.getDataLayout());
  Linker::linkModules(module, std::move(runtime), Linker::LinkOnlyNeeded);
}

/// mlir-runner's `void _mlir_NAME(void **)`, whose pointers lead to the arguments and the result.
void addPackedWrapper(Function &function) {
  IRBuilder<> builder(function.getContext());
  Type *pointer = builder.getPtrTy();
  Function *wrapper = Function::Create(FunctionType::get(builder.getVoidTy(), pointer, false),
                                       GlobalValue::ExternalLinkage, "_mlir_" + function.getName(),
                                       function.getParent());
  builder.SetInsertPoint(BasicBlock::Create(function.getContext(), "", wrapper));
  auto place = [&](unsigned i) {
    return builder.CreateLoad(pointer, builder.CreateConstGEP1_32(pointer, wrapper->getArg(0), i));
  };
  SmallVector<Value *> arguments;
  for (Argument &parameter : function.args())
    arguments.push_back(builder.CreateLoad(parameter.getType(), place(parameter.getArgNo())));
  CallInst *result = builder.CreateCall(&function, arguments);
  result->setCallingConv(function.getCallingConv());
  if (!result->getType()->isVoidTy())
    builder.CreateStore(result, place(arguments.size()));
  builder.CreateRetVoid();
}

} // namespace

void restoreName(GlobalValue &value) {
  std::string name = userName(value.getName()).str();
  GlobalValue *holder = value.getParent()->getNamedValue(name);
  // LLVM may yet call the library's function of that name.
  if (!value.isDeclaration() && isLibraryFunction(name))
    return;
  if (!holder) {
    value.setName(name);
  } else if (holder != &value && holder->isDeclaration() && value.isDeclaration()) {
    value.replaceAllUsesWith(holder);
    value.eraseFromParent();
  }
}

void prepareForLinker(Module &module, const Options &options) {
  for (GlobalValue &value : make_early_inc_range(module.global_values()))
    restoreName(value);
  if (options.standalone)
    for (Function *function : to_vector(make_pointer_range(module)))
      if (!function->isDeclaration() && !function->hasLocalLinkage())
        addPackedWrapper(*function);
  if (any_of(module,
             [](Function &f) { return f.isDeclaration() && f.getName().starts_with("mlirjit_"); }))
    addMinimalRuntime(module);
}

} // namespace mlirjit
