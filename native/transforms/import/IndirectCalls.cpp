// Bufferization cannot see the callee of an indirect call. So such calls follow a fixed convention:
// the callee only reads its arguments' buffers, and returns new ones.
#include "transforms/import/Import.h"

#include "support/Walk.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

Type passedType(Type type);

/// The type of a value, which changes only if it is a function.
Type heldType(Type type) { return isa<FunctionType>(type) ? passedType(type) : type; }

FunctionType mapSignature(FunctionType type, Type (*change)(Type)) {
  return type.clone(llvm::map_to_vector(type.getInputs(), change),
                    llvm::map_to_vector(type.getResults(), change));
}

/// The type in which an indirect call passes a value.
Type passedType(Type type) {
  if (auto function = dyn_cast<FunctionType>(type))
    return mapSignature(function, passedType);
  if (MemRefType buffer = denseBufferType(type))
    return buffer;
  return type;
}

Value passAsBuffer(Builder &builder, Value value, bool isResult) {
  Type type = passedType(value.getType());
  if (type == value.getType())
    return value;
  if (isResult)
    return copyToBuffer(builder, value);
  return bufferization::ToBufferOp::create(builder, type, value, /*read_only=*/true);
}

Value receiveAs(Builder &builder, Type type, Value value, bool isResult) {
  if (type == value.getType())
    return value;
  return viewAsTensor(builder, type, value, /*isWritable=*/isResult);
}

func::FuncOp createThunk(func::FuncOp callee, FunctionType type) {
  auto thunk =
      func::FuncOp::create(callee.getLoc(), ("mlirjit_thunk_" + callee.getName()).str(), type);
  thunk.setPrivate();
  Builder builder = Builder::atBlockBegin(callee.getLoc(), thunk.addEntryBlock());
  SmallVector<Value> arguments, results;
  for (auto [argument, inner] : llvm::zip(thunk.getArguments(), callee.getArgumentTypes()))
    arguments.push_back(receiveAs(builder, inner, argument, /*isResult=*/false));
  for (Value result : func::CallOp::create(builder, callee, arguments).getResults())
    results.push_back(passAsBuffer(builder, result, /*isResult=*/true));
  func::ReturnOp::create(builder, results);
  return thunk;
}

void callWithBuffers(func::CallIndirectOp call) {
  Builder builder(call.getLoc(), call);
  for (OpOperand &operand : call.getCalleeOperandsMutable())
    operand.set(passAsBuffer(builder, operand.get(), /*isResult=*/false));
  builder.setInsertionPointAfter(call);
  for (Value result : call.getResults()) {
    Type type = result.getType();
    result.setType(passedType(type));
    if (Value tensor = receiveAs(builder, type, result, /*isResult=*/true); tensor != result)
      result.replaceAllUsesExcept(tensor, tensor.getDefiningOp());
  }
}

} // namespace

void bufferizeIndirectCalls(ModuleOp module) {
  module.getContext()->loadDialect<bufferization::BufferizationDialect, memref::MemRefDialect>();
  module.walk([](Operation *op) {
    if (auto function = dyn_cast<func::FuncOp>(op))
      function.setFunctionType(mapSignature(function.getFunctionType(), heldType));
    for (Value result : op->getResults())
      result.setType(heldType(result.getType()));
  });
  module.walk([](Block *block) {
    for (Value argument : block->getArguments())
      argument.setType(heldType(argument.getType()));
  });
  SymbolTable symbols(module);
  DenseMap<Operation *, StringAttr> thunks;
  for (auto address : collect<func::ConstantOp>(module)) {
    auto callee = symbols.lookup<func::FuncOp>(address.getValue());
    if (callee.getFunctionType() == address.getType())
      continue;
    StringAttr &thunk = thunks[callee];
    if (!thunk)
      thunk = symbols.insert(createThunk(callee, cast<FunctionType>(address.getType())));
    address.setValue(thunk);
  }
  module.walk(callWithBuffers);
}

} // namespace mlirjit
