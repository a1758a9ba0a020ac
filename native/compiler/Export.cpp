#include "compiler/Export.h"

#include "support/Names.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace mlirjit {
namespace {

/// One thread, malloc, and abort on a fault. Weak, so that a fuller runtime can replace it. The
/// buffers that a sweep may free are on a list for each thread, newest first.
constexpr StringLiteral minimalRuntime = R"(
declare ptr @malloc(i64)
declare ptr @aligned_alloc(i64, i64)
declare void @free(ptr)
declare i32 @dprintf(i32, ptr, ...)
declare i64 @strlen(ptr)
declare void @abort()
@format = private constant [8 x i8] c"%s: %s\0A\00"
; The next node, the buffer, its bytes, a serial number, and whether the next sweep retains it.
%node = type {ptr, ptr, i64, i64, i1}
@mlirjit_listed = weak thread_local global ptr null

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
define weak ptr @mlirjit_alloc_coroutine(i64 %alignment, i64 %bytes) {
  %frame = call ptr @aligned_alloc(i64 %alignment, i64 %bytes)
  ret ptr %frame
}
define weak void @mlirjit_free_coroutine(ptr %frame) {
  call void @free(ptr %frame)
  ret void
}
define weak void @mlirjit_parallel_for(ptr %task, ptr %captures, i64 %count, i64 %work) {
  call void %task(ptr null, ptr %captures, i64 0, i64 %count)
  ret void
}
define weak void @mlirjit_warn(ptr %site) { ret void }
define weak void @mlirjit_note_call(ptr %site) { ret void }
define weak void @mlirjit_note_place(i64, i64, i64, i64, i64, i64) { ret void }
define weak i64 @mlirjit_thread_count() { ret i64 1 }
define weak ptr @mlirjit_alloc_listed(i64 %bytes, ptr %site) {
  %buffer = call ptr @mlirjit_alloc(i64 %bytes, ptr %site)
  %node = call ptr @mlirjit_alloc(i64 40, ptr %site)
  %next = load ptr, ptr @mlirjit_listed
  %mark = call i64 @mlirjit_mark()
  %serial = add i64 %mark, 1
  %a = insertvalue %node zeroinitializer, ptr %next, 0
  %b = insertvalue %node %a, ptr %buffer, 1
  %c = insertvalue %node %b, i64 %bytes, 2
  %d = insertvalue %node %c, i64 %serial, 3
  store %node %d, ptr %node
  store ptr %node, ptr @mlirjit_listed
  ret ptr %buffer
}
define private i64 @serial_at(ptr %link) {
  %node = load ptr, ptr %link
  %is_end = icmp eq ptr %node, null
  br i1 %is_end, label %end, label %found
found:
  %field = getelementptr %node, ptr %node, i64 0, i32 3
  %serial = load i64, ptr %field
  ret i64 %serial
end:
  ret i64 0
}
define weak i64 @mlirjit_mark() {
  %serial = call i64 @serial_at(ptr @mlirjit_listed)
  ret i64 %serial
}
define weak void @mlirjit_retain(i64 %mark, i64 %address) {
entry:
  br label %test
test:
  %link = phi ptr [@mlirjit_listed, %entry], [%node, %visit]
  %serial = call i64 @serial_at(ptr %link)
  %is_newer = icmp sgt i64 %serial, %mark
  br i1 %is_newer, label %visit, label %done
visit:
  %node = load ptr, ptr %link
  %fields = load %node, ptr %node
  %buffer = extractvalue %node %fields, 1
  %bytes = extractvalue %node %fields, 2
  %start = ptrtoint ptr %buffer to i64
  %offset = sub i64 %address, %start
  %holds = icmp ule i64 %offset, %bytes
  br i1 %holds, label %found, label %test
found:
  %flag = getelementptr %node, ptr %node, i64 0, i32 4
  store i1 true, ptr %flag
  ret void
done:
  ret void
}
; Takes off the list what is newer than the mark, and not retained.
define weak void @mlirjit_unlist(i64 %mark, i1 %frees) {
entry:
  br label %test
test:
  %link = phi ptr [@mlirjit_listed, %entry], [%node, %keep], [%link, %drop]
  %serial = call i64 @serial_at(ptr %link)
  %is_newer = icmp sgt i64 %serial, %mark
  br i1 %is_newer, label %visit, label %done
visit:
  %node = load ptr, ptr %link
  %fields = load %node, ptr %node
  %is_retained = extractvalue %node %fields, 4
  br i1 %is_retained, label %keep, label %drop
keep:
  %flag = getelementptr %node, ptr %node, i64 0, i32 4
  store i1 false, ptr %flag
  br label %test
drop:
  %next = extractvalue %node %fields, 0
  store ptr %next, ptr %link
  %buffer = extractvalue %node %fields, 1
  %unused = select i1 %frees, ptr %buffer, ptr null
  call void @free(ptr %unused)
  call void @free(ptr %node)
  br label %test
done:
  ret void
}
define weak void @mlirjit_dealloc(ptr %allocated, i64 %flags, ptr %site) {
entry:
  br label %test
test:
  %link = phi ptr [@mlirjit_listed, %entry], [%node, %visit]
  %node = load ptr, ptr %link
  %is_end = icmp eq ptr %node, null
  br i1 %is_end, label %done, label %visit
visit:
  %fields = load %node, ptr %node
  %buffer = extractvalue %node %fields, 1
  %is_found = icmp eq ptr %buffer, %allocated
  br i1 %is_found, label %drop, label %test
drop:
  %next = extractvalue %node %fields, 0
  store ptr %next, ptr %link
  call void @free(ptr %node)
  br label %done
done:
  call void @free(ptr %allocated)
  ret void
}
define weak void @mlirjit_sweep(i64 %mark) {
  call void @mlirjit_unlist(i64 %mark, i1 true)
  ret void
}
define weak void @mlirjit_disown(i64 %address) { ret void }
)";

void addMinimalRuntime(Module &module) {
  SMDiagnostic error;
  std::unique_ptr<Module> runtime = parseAssemblyString(minimalRuntime, error, module.getContext());
  runtime->setTargetTriple(module.getTargetTriple());
  runtime->setDataLayout(module.getDataLayout());
  Linker::linkModules(module, std::move(runtime), Linker::LinkOnlyNeeded);
}

/// Puts a function in this one's place for callers outside the object. `body` emits its code, and
/// is given a function that emits the call.
void addWrapper(Function &function, function_ref<void(IRBuilder<> &, function_ref<void()>)> body) {
  Module &module = *function.getParent();
  Function *wrapper =
      Function::Create(function.getFunctionType(), function.getLinkage(), "", module);
  wrapper->copyAttributesFrom(&function);
  wrapper->takeName(&function);
  function.setLinkage(GlobalValue::InternalLinkage);
  IRBuilder<> builder(BasicBlock::Create(module.getContext(), "", wrapper));
  CallInst *result = nullptr;
  body(builder, [&] {
    result =
        builder.CreateCall(&function, to_vector_of<Value *>(make_pointer_range(wrapper->args())));
  });
  result->setCallingConv(function.getCallingConv());
  result->setAttributes(function.getAttributes().removeFnAttributes(module.getContext()));
  result->getType()->isVoidTy() ? builder.CreateRetVoid() : builder.CreateRet(result);
}

/// What is still listed when the function returns is the caller's to free.
void addUnlistingWrapper(Function &function) {
  Module &module = *function.getParent();
  addWrapper(function, [&](IRBuilder<> &builder, function_ref<void()> call) {
    Type *word = builder.getInt64Ty();
    Value *mark = builder.CreateCall(module.getOrInsertFunction("mlirjit_mark", word));
    call();
    builder.CreateCall(module.getOrInsertFunction("mlirjit_unlist", builder.getVoidTy(), word,
                                                  builder.getInt1Ty()),
                       {mark, builder.getFalse()});
  });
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

void addLockingWrapper(Function &function) {
  Module &module = *function.getParent();
  addWrapper(function, [&](IRBuilder<> &builder, function_ref<void()> call) {
    // Room for a pthread_mutex_t of any target, which on Linux starts as zeros.
    Type *type = ArrayType::get(builder.getInt64Ty(), 8);
    GlobalVariable *mutex = module.getOrInsertGlobal("mlirjit.turn", type);
    mutex->setInitializer(Constant::getNullValue(type));
    mutex->setLinkage(GlobalValue::InternalLinkage);
    auto apply = [&](StringRef name) {
      builder.CreateCall(module.getOrInsertFunction(name, builder.getInt32Ty(), mutex->getType()),
                         mutex);
    };
    apply("pthread_mutex_lock");
    call();
    apply("pthread_mutex_unlock");
  });
}

void prepareForLinker(Module &module, const Options &options, const Interface &interface) {
  for (const Signature &signature : interface.functions)
    for (StringRef prefix : {StringRef(), StringRef(cInterfacePrefix)})
      if (Function *function = module.getFunction(prefix.str() + signature.symbol);
          function && signature.takesTurns)
        addLockingWrapper(*function);
  for (GlobalValue &value : make_early_inc_range(module.global_values()))
    restoreName(value);
  auto exported = [&] {
    return filter_to_vector(make_pointer_range(module), [](Function *function) {
      return !function->isDeclaration() && !function->hasLocalLinkage();
    });
  };
  if (module.getFunction("mlirjit_alloc_listed"))
    for (Function *function : exported())
      if (!function->isVarArg())
        addUnlistingWrapper(*function);
  if (options.standalone)
    for (Function *function : exported())
      addPackedWrapper(*function);
  if (any_of(module,
             [](Function &f) { return f.isDeclaration() && f.getName().starts_with("mlirjit_"); }))
    addMinimalRuntime(module);
}

} // namespace mlirjit
