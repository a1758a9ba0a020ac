#include "analysis/Census.h"

#include "dialect/ArrayOps.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

namespace mlirjit {

Census::Census(Operation *root) {
  DenseSet<OperationName> kinds;
  DenseSet<Type> types;
  root->walk([&](Operation *op) {
    ++operations;
    if (kinds.insert(op->getName()).second)
      hasArrayOps |= isArrayOp(op);
    types.insert_range(op->getResultTypes());
    types.insert_range(op->getOperandTypes());
    if (auto function = dyn_cast<FunctionOpInterface>(op)) {
      types.insert_range(function.getArgumentTypes());
      types.insert_range(function.getResultTypes());
    }
  });
  for (OperationName kind : kinds) {
    names.insert(kind.getStringRef());
    names.insert(kind.getDialectNamespace());
  }
  for (Type type : types)
    note(type);
}

void Census::note(Type type) {
  hasTensors |= isa<TensorType>(type);
  hasUnrankedTensors |= isa<UnrankedTensorType>(type);
  if (auto memref = dyn_cast<BaseMemRefType>(type))
    hasMemorySpaces |= bool(memref.getMemorySpace());
  if (Type element = getElementTypeOrSelf(type); !isa<BuiltinDialect>(element.getDialect()))
    names.insert(element.getDialect().getNamespace());
  hasVectors |= isa<VectorType>(type);
  if (auto tensor = dyn_cast<RankedTensorType>(type); tensor && tensor.getEncoding())
    hasSparseTensors |= tensor.getEncoding().getDialect().getNamespace() == "sparse_tensor";
  if (auto memref = dyn_cast<MemRefType>(type))
    hasUnstridedMemRefs |= !memref.isStrided();
}

bool Census::hasAny(std::initializer_list<StringRef> candidates) const {
  return llvm::any_of(candidates, [&](StringRef name) { return has(name); });
}

} // namespace mlirjit
