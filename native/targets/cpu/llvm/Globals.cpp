// Keeps the contents of large globals out of the object file.
#include "targets/cpu/llvm/ToLLVM.h"

#include "abi/mlirjit_abi.h"
#include "analysis/CostModel.h"
#include "support/Expr.h"
#include "support/Weights.h"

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

void startConstructor(ModuleOp module, Builder &builder, StringRef name) {
  builder.setInsertionPointToEnd(module.getBody());
  auto type = LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(), {});
  auto function = LLVM::LLVMFuncOp::create(builder, name, type, LLVM::Linkage::Internal);
  auto list = LLVM::GlobalCtorsOp::create(
      builder, builder.getArrayAttr(SymbolRefAttr::get(function)), builder.getI32ArrayAttr(0),
      builder.getArrayAttr(builder.getAttr<LLVM::ZeroAttr>()));
  // Ahead of the program's own, which may read what this writes.
  list->moveBefore(&module.getBody()->front());
  builder.setInsertionPointToEnd(function.addEntryBlock(builder));
}

void leaveToConstructor(LLVM::GlobalOp global) {
  global.removeValueAttr();
  Builder initializer(global.getLoc(), global.getContext());
  initializer.createBlock(&global.getInitializerRegion());
  LLVM::ReturnOp::create(initializer,
                         LLVM::ZeroOp::create(initializer, global.getGlobalType()).getResult());
  if (global.getConstant())
    global.setSection(MLIRJIT_FILLED_SECTION);
  global.setConstant(false);
}

} // namespace

void fillSplatsOnLoad(ModuleOp module) {
  Builder builder(module.getLoc(), module.getContext());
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
      if (!builder.getBlock())
        startConstructor(module, builder, "mlirjit_fill_globals");
      emitFill(builder, global, value, splat.getNumElements());
    }
    leaveToConstructor(global);
  }
  if (builder.getBlock())
    LLVM::ReturnOp::create(builder, ValueRange());
}

void importWeights(ModuleOp module) {
  DenseMap<size_t, LLVM::GlobalOp> imports;
  DenseMap<StringAttr, StringRef> renamed;
  SmallVector<LLVM::GlobalOp> replaced;
  Builder constructor(module.getLoc(), module.getContext());
  for (auto global : llvm::to_vector(module.getOps<LLVM::GlobalOp>())) {
    std::optional<size_t> number = weightNumber(global.getValueOrNull());
    if (!number)
      continue;
    uint64_t bytes = byteCount(cast<TypedAttr>(global.getValueOrNull()).getType());
    LLVM::GlobalOp &weight = imports[*number];
    Builder builder(global.getLoc(), global);
    if (!weight)
      weight = LLVM::GlobalOp::create(builder, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes),
                                      /*isConstant=*/true, LLVM::Linkage::External,
                                      (weightPrefix + Twine(*number)).str(), Attribute());
    if (global.getConstant() && (global.getLinkage() == LLVM::Linkage::Private ||
                                 global.getLinkage() == LLVM::Linkage::Internal)) {
      renamed[global.getSymNameAttr()] = weight.getSymName();
      replaced.push_back(global);
      continue;
    }
    // A global that may change, or that others can see, gets a copy.
    if (!constructor.getBlock())
      startConstructor(module, constructor, "mlirjit_copy_weights");
    LLVM::MemcpyOp::create(constructor, LLVM::AddressOfOp::create(constructor, global),
                           LLVM::AddressOfOp::create(constructor, weight),
                           LLVM::ConstantOp::create(constructor, builder.getI64Type(), bytes),
                           /*isVolatile=*/false);
    leaveToConstructor(global);
  }
  if (constructor.getBlock())
    LLVM::ReturnOp::create(constructor, ValueRange());
  if (replaced.empty())
    return;
  module.walk([&](LLVM::AddressOfOp address) {
    if (StringRef name = renamed.lookup(address.getGlobalNameAttr().getAttr()); !name.empty())
      address.setGlobalName(name);
  });
  for (LLVM::GlobalOp global : replaced)
    global.erase();
}

} // namespace mlirjit
