#include "compiler/Descriptions.h"

#include "transforms/import/Import.h"

#include "mlir/Dialect/LLVMIR/LLVMTypes.h"
#include "mlir/Dialect/Ptr/IR/PtrTypes.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorStorageLayout.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensorType.h"
#include "llvm/IR/DerivedTypes.h"

using namespace mlir;
namespace json = llvm::json;

namespace mlirjit {
namespace {

/// Each scalar of a struct is described, so a long array in one would swell the interface.
constexpr uint64_t maxStructSlots = 1024;

json::Value orNull(int64_t number) {
  return ShapedType::isDynamic(number) ? json::Value(nullptr) : json::Value(number);
}

/// Leaves `description` as it is unless every member is a scalar, a pointer or such a struct.
template <typename Members> void describeStruct(json::Object &description, const Members &members) {
  json::Array parts;
  uint64_t slots = 0;
  for (auto member : members) {
    parts.push_back(describeType(member, /*allowsComposites=*/true));
    slots += slotCount(parts.back());
    if (slots > maxStructSlots ||
        !llvm::is_contained({"scalar", "pointer", "struct"}, kindOf(parts.back())))
      return;
  }
  description["kind"] = "struct";
  description["parts"] = std::move(parts);
}

template <typename T> SmallVector<T> arrayMembers(T element, uint64_t count) {
  return SmallVector<T>(std::min(count, maxStructSlots + 1), element);
}

/// Nothing unless the level's coordinate is an axis, or its quotient or remainder by a constant.
std::optional<json::Object> describeLevel(sparse_tensor::LevelType type, AffineExpr coordinate) {
  using namespace sparse_tensor;
  if (isBatchLT(type))
    return std::nullopt;
  json::Object level{{"format", toFormatString(type.getLvlFmt())},
                     {"unique", isUniqueLT(type)},
                     {"ordered", isOrderedLT(type)}};
  if (isNOutOfMLT(type))
    level["stored"] = getN(type);
  if (auto block = dyn_cast<AffineBinaryOpExpr>(coordinate)) {
    auto size = dyn_cast<AffineConstantExpr>(block.getRHS());
    bool isQuotient = block.getKind() == AffineExprKind::FloorDiv;
    if (!size || (!isQuotient && block.getKind() != AffineExprKind::Mod))
      return std::nullopt;
    level[isQuotient ? "divisor" : "modulus"] = size.getValue();
    coordinate = block.getLHS();
  }
  auto axis = dyn_cast<AffineDimExpr>(coordinate);
  if (!axis)
    return std::nullopt;
  level["axis"] = axis.getPosition();
  return level;
}

/// The parts are what upstream's code generation passes: each buffer, then the size of each level,
/// then how much of each buffer is in use.
void describeSparse(json::Object &description, sparse_tensor::SparseTensorType type) {
  using namespace sparse_tensor;
  if (type.getEncoding().isSlice())
    return;
  json::Array levels, parts;
  for (auto [format, coordinate] :
       llvm::zip(type.getLvlTypes(), type.getExpandedDimToLvl().getResults())) {
    std::optional<json::Object> level = describeLevel(format, coordinate);
    if (!level)
      return;
    levels.push_back(std::move(*level));
  }
  foreachFieldAndTypeInSparseTensor(
      type, [&](Type field, FieldIndex, SparseTensorFieldKind kind, Level level, LevelType) {
        if (kind == SparseTensorFieldKind::StorageSpec)
          return true;
        json::Object buffer = describeType(field);
        buffer["kind"] = "tensor";
        buffer["role"] = kind == SparseTensorFieldKind::PosMemRef   ? "positions"
                         : kind == SparseTensorFieldKind::CrdMemRef ? "coordinates"
                                                                    : "values";
        if (kind != SparseTensorFieldKind::ValMemRef)
          buffer["level"] = int64_t(level);
        parts.push_back(std::move(buffer));
        return true;
      });
  for (size_t sizes = levels.size() + parts.size(); sizes; --sizes)
    parts.push_back(describeType(IntegerType::get(type.getContext(), 64)));
  description["kind"] = "sparse";
  description["element"] = toText(type.getElementType());
  description["shape"] = listOf(type.getDimShape());
  description["levels"] = std::move(levels);
  description["parts"] = std::move(parts);
}

json::Array describeAll(TypeRange types) {
  return json::Array(llvm::map_range(types, [](Type type) -> json::Value {
    // A callback gets no wrapper that would convert these.
    if (boundaryType(type, /*densifies=*/true) != type)
      return json::Object{{"text", toText(type)}, {"kind", "other"}};
    return describeType(type);
  }));
}

void describeComposite(json::Object &description, Type type) {
  if (auto record = dyn_cast<LLVM::LLVMStructType>(type); record && !record.isOpaque()) {
    describeStruct(description, record.getBody());
  } else if (auto array = dyn_cast<LLVM::LLVMArrayType>(type)) {
    describeStruct(description, arrayMembers(array.getElementType(), array.getNumElements()));
  } else if (auto function = dyn_cast<FunctionType>(type)) {
    description["kind"] = "function";
    description["arguments"] = describeAll(function.getInputs());
    description["results"] = describeAll(function.getResults());
  }
}

} // namespace

json::Array listOf(ArrayRef<int64_t> numbers) {
  return json::Array(llvm::map_range(numbers, orNull));
}

json::Object describeType(Type written, bool allowsComposites) {
  Type type = boundaryType(written, /*densifies=*/!allowsComposites);
  json::Object description{{"text", toText(written)}, {"kind", "other"}};
  if (sparse_tensor::getSparseTensorEncoding(type)) {
    describeSparse(description, sparse_tensor::SparseTensorType(cast<RankedTensorType>(type)));
    return description;
  }
  if (type.isIntOrIndexOrFloat() || isa<ComplexType>(type)) {
    description["kind"] = "scalar";
    description["element"] = toText(type);
  } else if (isa<LLVM::LLVMPointerType, ptr::PtrType>(type)) {
    description["kind"] = "pointer";
  } else if (allowsComposites) {
    describeComposite(description, type);
  }
  auto shaped = dyn_cast<ShapedType>(type);
  auto memref = dyn_cast<MemRefType>(type);
  if (!shaped || isa<VectorType>(type) || (memref && !memref.isStrided()))
    return description;
  description["kind"] = isa<TensorType>(type) ? "tensor" : "memref";
  description["element"] = toText(shaped.getElementType());
  if (shaped.hasRank())
    description["shape"] = listOf(shaped.getShape());
  if (memref && !memref.getLayout().isIdentity()) {
    auto [strides, offset] = memref.getStridesAndOffset();
    description["strides"] = listOf(strides);
    description["offset"] = orNull(offset);
  }
  return description;
}

json::Object describeType(llvm::Type *type, bool allowsComposites) {
  const char *element = type->isHalfTy()     ? "f16"
                        : type->isBFloatTy() ? "bf16"
                        : type->isFloatTy()  ? "f32"
                        : type->isDoubleTy() ? "f64"
                                             : nullptr;
  std::string text = toText(*type);
  json::Object description{{"text", text}, {"kind", type->isPointerTy() ? "pointer" : "other"}};
  if (element || type->isIntegerTy()) {
    description["kind"] = "scalar";
    description["element"] = element ? element : text;
  } else if (allowsComposites && type->isStructTy() && type->isSized()) {
    describeStruct(description, type->subtypes());
  } else if (allowsComposites && type->isArrayTy()) {
    describeStruct(description,
                   arrayMembers(type->getArrayElementType(), type->getArrayNumElements()));
  }
  return description;
}

StringRef kindOf(const json::Value &description) {
  return *description.getAsObject()->getString("kind");
}

bool isArray(const json::Value &description) {
  return kindOf(description) == "memref" || kindOf(description) == "tensor";
}

uint64_t slotCount(const json::Value &description) {
  const json::Object &fields = *description.getAsObject();
  if (const json::Array *parts = fields.getArray("parts"))
    return slotCount(*parts);
  if (isArray(description)) {
    const json::Array *shape = fields.getArray("shape");
    return shape ? 3 + 2 * shape->size() : 2;
  }
  return fields.getString("element").value_or("").starts_with("complex") ? 2 : 1;
}

uint64_t slotCount(const json::Array &descriptions) {
  uint64_t total = 0;
  for (const json::Value &description : descriptions)
    total += slotCount(description);
  return total;
}

} // namespace mlirjit
