#include "targets/cpu/memory/StackBuffers.h"

#include "analysis/Aliases.h"
#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Addresses.h"
#include "support/Explain.h"
#include "support/Structure.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {
namespace {

using Buffers = SmallVector<Value>;

/// The type of a stack buffer that can stand for the allocation, or null.
MemRefType stackTypeFor(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  if (!type.getLayout().isIdentity() || alloc.getAlignment().value_or(0) > 64)
    return nullptr;
  if (type.hasStaticShape())
    return staticBytes(type) <= cost::maxPromotedBytes ? type : nullptr;
  uint64_t each = staticBytes(type.clone({1}));
  return each <= 16 ? type.clone({int64_t(cost::inlineBufferBytes / each)}) : nullptr;
}

/// Replaces a dynamic allocation with `stack` if it fits, and otherwise with what `onHeap` gives.
/// Returns whether it fits.
Expr replaceIfSmall(Builder &builder, memref::AllocOp alloc, Value stack,
                    function_ref<Value()> onHeap) {
  MemRefType type = alloc.getType();
  int64_t room = cast<MemRefType>(stack.getType()).getNumElements();
  SmallVector<OpFoldResult> sizes = alloc.getMixedSizes(), strides(sizes.size());
  Expr count = Expr::index(builder, 1), fits = Expr::boolean(builder, true);
  auto fixed = type.getStridesAndOffset().first;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    strides[axis] = staticOr(fixed[axis], count);
    Expr size = Expr::index(builder, sizes[axis]);
    count = count * size;
    fits = fits & size.below(size.integer(room + 1)) & (count <= room);
  }
  auto onStack = [&] {
    return Buffers{memref::ReinterpretCastOp::create(builder, type, stack, builder.getIndexAttr(0),
                                                     sizes, strides)};
  };
  replace(alloc, choose(builder, fits, onStack, [&] { return Buffers{onHeap()}; }));
  return fits;
}

bool isAccess(Operation *op) {
  return !op->getNumRegions() && !op->hasTrait<OpTrait::IsTerminator>() &&
         llvm::none_of(op->getResults(), isMemRef);
}

/// All that may be the buffer, or a view of it with the same base address. Nothing if it goes where
/// that cannot be followed.
std::optional<SetVector<Value>> aliasesOf(Value buffer) {
  SetVector<Value> aliases;
  aliases.insert(buffer);
  for (size_t i = 0; i < aliases.size(); ++i) {
    Value alias = aliases[i];
    for (Operation *user : alias.getUsers()) {
      Operation *owner = user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp() : user;
      auto results = llvm::make_filter_range(user->getResults(), isMemRef);
      if (isIfForOrWhile(owner))
        forEachForwardedValue(owner, [&](Value from, Value to) {
          if (from == alias)
            aliases.insert(to);
        });
      else if ((owner->getNumRegions() && !isa<func::ReturnOp>(user)) ||
               isa<memref::ViewOp>(user) || isContainer(alias) ||
               (isa<CallOpInterface>(user) && !results.empty()))
        return std::nullopt;
      else if (!isa<UnrealizedConversionCastOp>(user))
        aliases.insert_range(results);
      else if (!llvm::all_of(user->getUsers(), isAccess))
        return std::nullopt;
    }
  }
  auto isStrided = [](Value alias) {
    auto type = dyn_cast<MemRefType>(alias.getType());
    return type && type.isStrided();
  };
  return llvm::all_of(aliases, isStrided) ? std::optional(aliases) : std::nullopt;
}

/// A loop's variable that is not yet bound holds poison, which must not decide anything.
Expr baseAddress(Builder &builder, Value buffer) {
  Expr address(builder, memref::ExtractAlignedPointerAsIndexOp::create(builder, buffer));
  return {builder, LLVM::FreezeOp::create(builder, address.cast(builder.getI64Type()).get())};
}

Expr isAnyOf(Builder &builder, Value buffer, ValueRange others) {
  Expr any = Expr::boolean(builder, false), address = baseAddress(builder, buffer);
  for (Value other : others)
    any = any | (address == baseAddress(builder, other));
  return any;
}

/// The same view as `view`, of other memory.
Value rebased(Builder &builder, Value view, Value memory) {
  auto type = cast<MemRefType>(view.getType());
  auto layout = memref::ExtractStridedMetadataOp::create(builder, view);
  auto [fixedStrides, fixedOffset] = type.getStridesAndOffset();
  SmallVector<OpFoldResult> sizes, strides;
  for (int64_t axis = 0; axis < type.getRank(); ++axis) {
    sizes.push_back(staticOr(type.getDimSize(axis), layout.getSizes()[axis]));
    strides.push_back(staticOr(fixedStrides[axis], layout.getStrides()[axis]));
  }
  return memref::ReinterpretCastOp::create(
      builder, type, memory, staticOr(fixedOffset, layout.getOffset()), sizes, strides);
}

/// Copies to the heap each result that lies in one of `slots`. Results that share a slot still
/// share memory. Returns the allocations.
SmallVector<Operation *> moveResultsToHeap(func::ReturnOp exit, const SetVector<Value> &aliases,
                                           ValueRange slots) {
  Builder builder(exit.getLoc(), exit);
  SmallVector<OpOperand *> uses;
  Buffers results;
  for (OpOperand &use : exit->getOpOperands()) {
    if (aliases.contains(use.get())) {
      uses.push_back(&use);
      results.push_back(use.get());
    }
  }
  SmallVector<Operation *> copies;
  for (size_t i = 0; i < results.size(); ++i) {
    auto move = [&] {
      auto heap = memref::AllocOp::create(builder, cast<MemRefType>(slots[0].getType()));
      copies.push_back(heap);
      memref::CopyOp::create(builder, rebased(builder, slots[0], results[i]), heap);
      Buffers moved = results;
      for (Value &other : llvm::drop_begin(moved, i))
        other = isAnyOf(builder, other, results[i])
                    .select({builder, rebased(builder, other, heap)}, {builder, other});
      return moved;
    };
    results = choose(builder, isAnyOf(builder, results[i], slots), move, [&] { return results; });
  }
  for (auto [use, result] : llvm::zip(uses, results))
    use->set(result);
  return copies;
}

} // namespace

uint64_t staticBytes(MemRefType type) {
  Type element = type.getElementType();
  if (!type.hasStaticShape() || !type.getLayout().isIdentity() || type.getMemorySpace() ||
      (isa<VectorType>(element) && cast<VectorType>(element).isScalable()))
    return UINT64_MAX;
  bool hasLayout = element.isIntOrIndexOrFloat() || isa<VectorType, ComplexType>(element);
  uint64_t bytes = hasLayout ? bytesOf(element) : 128;
  for (int64_t size : type.getShape())
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, size);
  return bytes;
}

Value StackFrame::allocate(Location location, MemRefType type, IntegerAttr alignment) {
  if (bytes + staticBytes(type) > cost::maxFrameBytes)
    return nullptr;
  bytes += staticBytes(type);
  Builder builder = Builder::atBlockBegin(location, &entry);
  return memref::AllocaOp::create(builder, type, alignment);
}

void StackFrame::useIfSmall(memref::AllocOp alloc, memref::DeallocOp release) {
  MemRefType type = stackTypeFor(alloc);
  if (!type || alloc.getType().hasStaticShape() || !alloc->getParentOfType<LoopLikeOpInterface>())
    return;
  Builder builder(alloc.getLoc(), alloc);
  Value stack = allocate(alloc.getLoc(), type, builder.getI64IntegerAttr(64));
  if (!stack)
    return;
  Expr fits =
      replaceIfSmall(builder, alloc, stack, [&] { return builder.clone(*alloc)->getResult(0); });
  builder.setInsertionPoint(release);
  branch(builder, !fits, [&] { builder.clone(*release); });
  release.erase();
}

std::optional<SmallVector<Operation *>> StackFrame::rotate(memref::AllocOp alloc) {
  MemRefType type = stackTypeFor(alloc);
  if (!type || !alloc->getParentOfType<LoopLikeOpInterface>() || !entry.getParent()->hasOneBlock())
    return std::nullopt;
  std::optional<SetVector<Value>> aliases = aliasesOf(alloc);
  if (!aliases)
    return std::nullopt;
  // An earlier instance can reach this point only as a variable of a loop around it.
  Buffers carried;
  for (Block *block = alloc->getBlock(); block != &entry;
       block = block->getParentOp()->getBlock()) {
    if (!isIfForOrWhile(block->getParentOp()))
      return std::nullopt;
    llvm::copy_if(block->getArguments(), std::back_inserter(carried),
                  [&](Value argument) { return aliases->contains(argument); });
  }
  size_t count = carried.size() + 1;
  if (count > cost::maxRotatingBuffers || bytes + count * staticBytes(type) > cost::maxFrameBytes)
    return std::nullopt;

  explain(alloc.getLoc(), "its array is kept on the stack while it is small");
  Builder builder(alloc.getLoc(), alloc);
  Buffers slots;
  while (slots.size() < count)
    slots.push_back(allocate(alloc.getLoc(), type, builder.getI64IntegerAttr(64)));
  Expr free(builder, slots.front());
  for (Value slot : llvm::drop_begin(slots))
    free = isAnyOf(builder, slot, carried).select(free, {builder, slot});
  SmallVector<Operation *> onHeap;
  if (auto exit = dyn_cast<func::ReturnOp>(entry.getTerminator()))
    onHeap = moveResultsToHeap(exit, *aliases, slots);
  if (alloc.getType().hasStaticShape())
    replace(alloc, free.get());
  else
    replaceIfSmall(builder, alloc, free, [&] {
      Value buffer = spill(builder, alloc);
      onHeap.push_back(buffer.getDefiningOp());
      return buffer;
    });
  return onHeap;
}

Value StackFrame::spill(Builder &builder, memref::AllocOp alloc) {
  if (!spillFlag) {
    Builder top = Builder::atBlockBegin(alloc.getLoc(), &entry);
    spillFlag = memref::AllocaOp::create(top, MemRefType::get({}, top.getI1Type()));
    memref::StoreOp::create(top, Expr::boolean(top, false).get(), spillFlag);
  }
  memref::StoreOp::create(builder, Expr::boolean(builder, true).get(), spillFlag);
  Operation *copy = builder.clone(*alloc);
  spills.insert(copy);
  return copy->getResult(0);
}

Expr StackFrame::hasSpilled(Builder &builder) const {
  return {builder, memref::LoadOp::create(builder, spillFlag)};
}

} // namespace mlirjit
