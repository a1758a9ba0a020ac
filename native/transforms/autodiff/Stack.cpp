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

bool Stack::isStorage(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
    return user->hasAttr(marks::keeps) && user->getOperand(0) == buffer &&
           user->getOperand(1).getType() == typeFor(getElementTypeOrSelf(buffer));
  });
}

Expr Stack::size(Builder &builder) const {
  return Expr::dim(builder, get(builder, handle, Used), 0);
}

void Stack::push(Builder &builder, ValueRange values) const {
  Expr count = size(builder), larger = count + values.size();
  Value old = get(builder, handle, Memory);
  branch(builder, larger > Expr::dim(builder, old, 0), [&] {
    Value grown =
        memref::AllocOp::create(builder, cast<MemRefType>(old.getType()), (larger * 2).get());
    marked(
        memref::CopyOp::create(builder, prefix(builder, old, count), prefix(builder, grown, count)),
        marks::safe);
    memref::DeallocOp::create(builder, old);
    set(builder, handle, Memory, grown);
  });
  Value memory = get(builder, handle, Memory);
  for (auto [i, value] : llvm::enumerate(values))
    storeInContainer(builder, value, memory, (count + i).get());
  set(builder, handle, Used, prefix(builder, memory, larger));
}

Value Stack::top(Builder &builder) const {
  Value last = size(builder) - 1;
  return marked(memref::LoadOp::create(builder, get(builder, handle, Memory), last), marks::safe);
}

Values Stack::pop(Builder &builder, size_t count) const {
  Expr first = size(builder) - count;
  Value memory = get(builder, handle, Memory);
  set(builder, handle, Used, prefix(builder, memory, first));
  return llvm::map_to_vector(llvm::seq(count), [&](size_t i) -> Value {
    return marked(memref::LoadOp::create(builder, memory, (first + i).get()), marks::safe);
  });
}

void Stack::resize(Builder &builder, Expr size) const {
  set(builder, handle, Used, prefix(builder, get(builder, handle, Memory), size));
}

} // namespace mlirjit::autodiff
