#include "targets/cpu/libraries/Heap.h"

#include "analysis/Sizes.h"
#include "analysis/ValueFlow.h"
#include "support/Walk.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {

/// Type-based alias analysis then knows that a store to an item leaves a list's length alone.
static ArrayAttr tagsOfWord(Builder &builder, Value kind) {
  auto root = LLVM::TBAARootAttr::get(builder.getContext(), builder.getStringAttr("heap"));
  std::optional<int64_t> number = getConstantIntValue(kind);
  if (!number)
    return {};
  auto type = LLVM::TBAATypeDescriptorAttr::get(
      builder.getContext(), "word " + Twine(*number).str(), LLVM::TBAAMemberAttr::get(root, 0));
  return builder.getArrayAttr(LLVM::TBAATagAttr::get(type, type, 0));
}

void expandHeapAccess(Builder &builder, RoutineOp op) {
  Type pointer = builder.getType<LLVM::LLVMPointerType>(), word = builder.getI64Type();
  Value address = LLVM::IntToPtrOp::create(builder, pointer, op.getOperand(0));
  if (op.getCallee() == "heap.view") {
    LLVMTypeConverter converter(builder.getContext());
    Type type = op.getResult().getType();
    Location at = op.getLoc();
    auto view = MemRefDescriptor::poison(builder, at, converter.convertType(type));
    view.setAllocatedPtr(builder, at, address);
    view.setAlignedPtr(builder, at, address);
    view.setConstantOffset(builder, at, 0);
    view.setConstantSize(builder, at, 0, boundlessSize);
    view.setConstantStride(builder, at, 0, 1);
    return replace(op, UnrealizedConversionCastOp::create(builder, type, Value(view)).getResults());
  }
  address = LLVM::GEPOp::create(builder, pointer, word, address, op.getOperand(1),
                                LLVM::GEPNoWrapFlags::inbounds);
  ArrayAttr tags = tagsOfWord(builder, op.getOperand(2));
  if (op.getResult()) {
    auto load = LLVM::LoadOp::create(builder, word, address);
    load.setTbaaAttr(tags);
    return replace(op, load.getResult());
  }
  LLVM::StoreOp::create(builder, op.getOperand(3), address).setTbaaAttr(tags);
  op.erase();
}

void keepArraysInSight(ModuleOp module) {
  auto mayCollect = [](Operation *op) {
    auto routine = dyn_cast<RoutineOp>(op);
    return isa<CallOpInterface>(op) ||
           (routine && routine.getStateful() && routine.getCallee() != "heap.store");
  };
  module.walk([&](LoopLikeOpInterface loop) {
    if (!anyOp(loop, mayCollect))
      return;
    SetVector<Value> used;
    getUsedValuesDefinedAbove(loop->getRegions(), used);
    Builder builder(loop.getLoc(), loop->getNextNode());
    for (Value array : llvm::make_filter_range(used, isMemRef)) {
      Expr start(builder, memref::ExtractAlignedPointerAsIndexOp::create(builder, array));
      LLVM::CallIntrinsicOp::create(builder, builder.getStringAttr("llvm.fake.use"),
                                    start.cast(builder.getI64Type()).get());
    }
  });
}

} // namespace mlirjit
