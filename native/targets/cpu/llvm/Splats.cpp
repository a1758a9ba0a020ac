#include "targets/cpu/llvm/ToLLVM.h"

#include "abi/mlirjit_abi.h"
#include "analysis/CostModel.h"
#include "support/Expr.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Adds a loop that fills `global` to the end of a function, and leaves the builder after it.
void emitFill(Builder &builder, LLVM::GlobalOp global, TypedAttr value, int64_t count) {
  Type i64 = builder.getI64Type();
  Value base = LLVM::AddressOfOp::create(builder, global);
  Value element = LLVM::ConstantOp::create(builder, value.getType(), value);
  Value zero = LLVM::ConstantOp::create(builder, i64, int64_t(0));
  Value one = LLVM::ConstantOp::create(builder, i64, 1),
        end = LLVM::ConstantOp::create(builder, i64, count);
  Block *before = builder.getBlock();
  Block *loop =
      builder.createBlock(before->getParent(), before->getParent()->end(), i64, builder.getLoc());
  Block *after = builder.createBlock(before->getParent(), before->getParent()->end());

  builder.setInsertionPointToEnd(before);
  LLVM::BrOp::create(builder, zero, loop);
  builder.setInsertionPointToEnd(loop);
  Value index = loop->getArgument(0);
  LLVM::StoreOp::create(builder, element,
                        LLVM::GEPOp::create(builder, base.getType(), value.getType(), base, index));
  Value next = LLVM::AddOp::create(builder, index, one);
  LLVM::CondBrOp::create(builder,
                         LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ult, next, end), loop,
                         next, after, ValueRange());
  builder.setInsertionPointToEnd(after);
}

LLVM::LLVMFuncOp addConstructor(ModuleOp module, Builder &builder) {
  builder.setInsertionPointToEnd(module.getBody());
  auto type = LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(), {});
  auto function =
      LLVM::LLVMFuncOp::create(builder, "mlirjit_fill_globals", type, LLVM::Linkage::Internal);
  auto list = LLVM::GlobalCtorsOp::create(
      builder, builder.getArrayAttr(SymbolRefAttr::get(function)), builder.getI32ArrayAttr(0),
      builder.getArrayAttr(builder.getAttr<LLVM::ZeroAttr>()));
  // Ahead of the program's own, which may read what this writes.
  list->moveBefore(&module.getBody()->front());
  builder.setInsertionPointToEnd(function.addEntryBlock(builder));
  return function;
}

} // namespace

void fillSplatsOnLoad(ModuleOp module) {
  Builder builder(module.getLoc(), module.getContext());
  LLVM::LLVMFuncOp constructor;
  for (auto global : llvm::to_vector(module.getOps<LLVM::GlobalOp>())) {
    auto splat = dyn_cast_or_null<SplatElementsAttr>(global.getValueOrNull());
    if (!splat || splat.getNumElements() < cost::minFilledSplatElements ||
        global.getThreadLocal_() || global.getSection() ||
        !isa<LLVM::LLVMArrayType>(global.getGlobalType()))
      continue;
    Type element = global.getGlobalType();
    while (auto array = dyn_cast<LLVM::LLVMArrayType>(element))
      element = array.getElementType();
    if (llvm::any_of(splat.getRawData(), [](char byte) { return byte != 0; })) {
      if (!element.isIntOrFloat())
        continue;
      TypedAttr value = splat.getSplatValue<TypedAttr>();
      if (auto integer = dyn_cast<IntegerAttr>(value))
        value = IntegerAttr::get(element, integer.getValue());
      if (value.getType() != element)
        continue;
      constructor = constructor ? constructor : addConstructor(module, builder);
      emitFill(builder, global, value, splat.getNumElements());
    }
    global.removeValueAttr();
    Builder initializer(global.getLoc(), module.getContext());
    initializer.createBlock(&global.getInitializerRegion());
    LLVM::ReturnOp::create(initializer,
                           LLVM::ZeroOp::create(initializer, global.getGlobalType()).getResult());
    if (global.getConstant())
      global.setSection(MLIRJIT_FILLED_SECTION);
    global.setConstant(false);
  }
  if (constructor)
    LLVM::ReturnOp::create(builder, ValueRange());
}

} // namespace mlirjit
