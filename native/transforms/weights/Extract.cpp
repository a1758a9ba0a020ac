#include "transforms/weights/Weights.h"

#include "support/Walk.h"
#include "support/Weights.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The name of the attribute in which a constant or a global holds its elements, or nothing.
StringRef valueKey(Operation *op) {
  // Each thread's copy needs the value, and vectors may be padded.
  if (auto global = op->getAttrOfType<TypeAttr>("global_type");
      global &&
      (op->hasAttr("thread_local_") ||
       global.getValue().walk([](VectorType) { return WalkResult::interrupt(); }).wasInterrupted()))
    return "";
  return llvm::StringSwitch<StringRef>(op->getName().getStringRef())
      .Cases({"arith.constant", "stablehlo.constant", "chlo.constant"}, "value")
      .Cases({"llvm.mlir.global", "ml_program.global"}, "value")
      .Case("memref.global", "initial_value")
      .Case("tosa.const", "values")
      .Default("");
}

/// Empty unless the attribute holds its elements as memory does.
ArrayRef<char> bytesOf(Attribute value) {
  auto elements = dyn_cast_or_null<ElementsAttr>(value);
  auto type = elements ? dyn_cast<RankedTensorType>(elements.getType()) : nullptr;
  if (!type || type.getEncoding())
    return {};
  Type part = type.getElementType();
  if (auto complex = dyn_cast<ComplexType>(part))
    part = complex.getElementType();
  if (!part.isIntOrFloat() ||
      !llvm::is_contained({8u, 16u, 32u, 64u}, part.getIntOrFloatBitWidth()))
    return {};
  ArrayRef<char> bytes;
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value))
    bytes = dense.getRawData();
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    bytes = resource.getData();
  return bytes.size() == byteCount(type) ? bytes : ArrayRef<char>();
}

} // namespace

LogicalResult checkWeights(ModuleOp module, ArrayRef<uint64_t> sizes) {
  return failure(anyOp(module, [&](Operation *op) {
    Attribute value = valueKey(op).empty() ? nullptr : op->getAttr(valueKey(op));
    std::optional<size_t> number = weightNumber(value);
    if (!number || *number >= sizes.size())
      return false;
    Type type = cast<TypedAttr>(value).getType();
    if (sizes[*number] == byteCount(type))
      return false;
    emitError(op->getLoc()) << "this constant has " << sizes[*number] << " bytes, but " << type
                            << " needs " << byteCount(type);
    return true;
  }));
}

std::vector<ArrayRef<char>> extractWeights(ModuleOp module, size_t first, uint64_t leastBytes) {
  std::vector<ArrayRef<char>> found;
  DenseMap<Attribute, Attribute> weights;
  module.walk([&](Operation *op) {
    Attribute value = valueKey(op).empty() ? nullptr : op->getAttr(valueKey(op));
    ArrayRef<char> bytes = bytesOf(value);
    if (bytes.size() < leastBytes)
      return;
    Attribute &weight = weights[value];
    if (!weight) {
      weight = weightAttr(cast<ElementsAttr>(value).getShapedType(), first + found.size());
      found.push_back(bytes);
    }
    op->setAttr(valueKey(op), weight);
  });
  return found;
}

} // namespace mlirjit
