#include "transforms/autodiff/Stack.h"

#include "analysis/CostModel.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

enum Slot { Memory, Used };

Value get(Builder &builder, Value handle, Slot slot) {
  return marked(memref::LoadOp::create(builder, handle, Expr::index(builder, slot).get()),
                marks::safe);
}

void set(Builder &builder, Value handle, Slot slot, Value buffer) {
  storeInContainer(builder, buffer, handle, Expr::index(builder, slot).get());
}

Value prefix(Builder &builder, Value memory, Expr count) {
  OpFoldResult size = count.get(), one = builder.getIndexAttr(1);
  return marked(memref::ReinterpretCastOp::create(builder, cast<MemRefType>(memory.getType()),
                                                  memory, builder.getIndexAttr(0), ArrayRef(size),
                                                  ArrayRef(one)),
                marks::safe);
}

} // namespace

memref::StoreOp storeInContainer(Builder &builder, Value value, Value container,
                                 ValueRange indices) {
  auto store = marked(memref::StoreOp::create(builder, value, container, indices), marks::safe);
  return isMemRef(value) ? marked(store, marks::keeps) : store;
}

MemRefType Stack::typeFor(Type element) {
  return MemRefType::get(2, MemRefType::get(ShapedType::kDynamic, element));
}

Stack Stack::create(Builder &builder, Type element) {
  Value handle = memref::AllocOp::create(builder, typeFor(element));
  Value memory = memref::AllocOp::create(builder, MemRefType::get(ShapedType::kDynamic, element),
                                         Expr::index(builder, cost::initialStackCapacity).get());
  set(builder, handle, Memory, memory);
  set(builder, handle, Used, prefix(builder, memory, Expr::index(builder, 0)));
  return {handle};
}

Expr Stack::size(Builder &builder) const {
  return Expr::dim(builder, get(builder, handle, Used), 0);
}

void Stack::push(Builder &builder, Value value) const {
  Expr count = size(builder);
  Value old = get(builder, handle, Memory);
  branch(builder, count == Expr::dim(builder, old, 0), [&] {
    Value larger =
        memref::AllocOp::create(builder, cast<MemRefType>(old.getType()), (count * 2).get());
    marked(memref::CopyOp::create(builder, old, prefix(builder, larger, count)), marks::safe);
    memref::DeallocOp::create(builder, old);
    set(builder, handle, Memory, larger);
  });
  Value memory = get(builder, handle, Memory);
  storeInContainer(builder, value, memory, count.get());
  set(builder, handle, Used, prefix(builder, memory, count + 1));
}

Value Stack::top(Builder &builder) const {
  Value last = size(builder) - 1;
  return marked(memref::LoadOp::create(builder, get(builder, handle, Memory), last), marks::safe);
}

Value Stack::pop(Builder &builder) const {
  Value value = top(builder);
  set(builder, handle, Used, prefix(builder, get(builder, handle, Memory), size(builder) - 1));
  return value;
}

} // namespace mlirjit::autodiff
