// Enzyme's caches and gradients, as memrefs.
#include "transforms/autodiff/Autodiff.h"

#include "dialect/Enzyme.h"
#include "support/Walk.h"
#include "transforms/autodiff/Stack.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;
using namespace mlirjit::autodiff;

namespace mlirjit {
namespace {

Type lowered(Type type) {
  auto storage = dyn_cast<StorageType>(type);
  if (!storage)
    return type;
  Type element = lowered(storage.element());
  if (auto tensor = dyn_cast<RankedTensorType>(element))
    element = MemRefType::get(tensor.getShape(), tensor.getElementType());
  if (!MemRefType::isValidElementType(element))
    return nullptr;
  return storage.isCache() ? Stack::typeFor(element) : MemRefType::get({}, element);
}

struct Use {
  Operation *op;
  StringRef name;
  StorageType type;
};

FailureOr<Use> verified(Operation *op) {
  StringRef name = op->getName().stripDialect();
  bool stores = name == "push" || name == "set", isInit = name == "init";
  if (op->getNumOperands() != (isInit ? 0u : stores ? 2u : 1u) || op->getNumResults() != !stores)
    return op->emitOpError("has the wrong number of operands or results");
  auto type = dyn_cast<StorageType>((isInit ? op->getResult(0) : op->getOperand(0)).getType());
  if (!type || !lowered(type))
    return op->emitOpError("needs an !enzyme.Cache or !enzyme.Gradient of what a memref can hold");
  if (name == "set" && type.isCache())
    return op->emitOpError("cannot take a Cache; pop the old value and push the new one");
  if ((name == "push" || name == "pop") && !type.isCache())
    return op->emitOpError("cannot take a Gradient; use enzyme.set or enzyme.get");
  if (!isInit && (stores ? op->getOperand(1) : op->getResult(0)).getType() != type.element())
    return op->emitOpError("needs a value of type ") << type.element();
  return Use{op, name, type};
}

void store(Builder &builder, const Use &use) {
  Value handle = use.op->getOperand(0), value = use.op->getOperand(1);
  if (auto tensor = dyn_cast<RankedTensorType>(value.getType())) {
    auto type = MemRefType::get(tensor.getShape(), tensor.getElementType());
    value = copyOf(builder, bufferization::ToBufferOp::create(builder, type, value, true));
  }
  Operation *before = use.op->getPrevNode();
  if (use.type.isCache())
    Stack{handle}.push(builder, value);
  else
    storeInContainer(builder, value, handle, {});
  // The program may write through a memref that it loads back, so the store cannot promise
  // otherwise.
  for (Operation *op = use.op->getPrevNode(); op != before; op = op->getPrevNode())
    if (isa<memref::StoreOp>(op) && op->getOperand(0) == value && isMemRef(value))
      op->removeAttr(marks::safe);
}

Value load(Builder &builder, const Use &use) {
  Stack stack{use.op->getOperand(0)};
  Value value;
  if (use.type.isCache()) {
    cf::AssertOp::create(builder, (stack.size(builder) > 0).get(),
                         (use.name + " on empty cache").str());
    value = use.name == "pop" ? stack.pop(builder, 1).front() : stack.top(builder);
  } else {
    value = memref::LoadOp::create(builder, stack.handle);
  }
  if (!isa<TensorType>(use.type.element()))
    return value;
  return bufferization::ToTensorOp::create(builder, use.type.element(), copyOf(builder, value),
                                           true, true);
}

Value create(Builder &builder, StorageType type) {
  auto handle = cast<MemRefType>(lowered(type));
  if (type.isCache())
    return Stack::create(builder, cast<MemRefType>(handle.getElementType()).getElementType())
        .handle;
  Value cell = memref::AllocOp::create(builder, handle);
  if (Type element = handle.getElementType();
      getElementTypeOrSelf(element).isSignlessIntOrIndexOrFloat() && !isa<BaseMemRefType>(element))
    storeInContainer(builder, placeholder(builder, element), cell, {});
  return cell;
}

} // namespace

LogicalResult convertEnzymeToMemRef(ModuleOp module) {
  if (!module.getContext()->getLoadedDialect("enzyme"))
    return success();
  module.getContext()->loadDialect<bufferization::BufferizationDialect>();
  SmallVector<Use> uses;
  for (Operation *op : collect<Operation *>(module)) {
    if (op->getName().getDialectNamespace() != "enzyme" ||
        !llvm::is_contained({"init", "push", "pop", "get", "set"}, op->getName().stripDialect()))
      continue;
    FailureOr<Use> use = verified(op);
    if (failed(use))
      return failure();
    uses.push_back(*use);
  }
  AttrTypeReplacer replacer;
  replacer.addReplacement([](StorageType type) { return lowered(type) ? lowered(type) : type; });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  for (const Use &use : uses) {
    Builder builder(use.op->getLoc(), use.op);
    if (use.op->getNumResults())
      use.op->getResult(0).replaceAllUsesWith(use.name == "init" ? create(builder, use.type)
                                                                 : load(builder, use));
    else
      store(builder, use);
    use.op->erase();
  }
  return success();
}

} // namespace mlirjit
