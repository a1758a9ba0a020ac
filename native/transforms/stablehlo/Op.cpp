#include "transforms/stablehlo/Op.h"

#include "support/Faults.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

/// Within these, no product of two numbers from attributes overflows.
constexpr int64_t largestAttribute = INT32_MAX, longestAttribute = 1024;
/// A sort emits its region twice, so the work doubles with each level.
constexpr unsigned deepestScalarRegion = 8;

bool appendIntegers(Attribute given, Integers &list) {
  auto append = [&](const APInt &number) {
    list.push_back(number.getBitWidth() == 1 ? number.getZExtValue()
                                             : number.trySExtValue().value_or(INT64_MAX));
    return true;
  };
  if (auto number = dyn_cast<IntegerAttr>(given))
    return append(number.getValue());
  if (auto array = dyn_cast<DenseI64ArrayAttr>(given))
    return llvm::append_range(list, array.asArrayRef()), true;
  if (auto array = dyn_cast<DenseBoolArrayAttr>(given))
    return llvm::append_range(list, array.asArrayRef()), true;
  if (auto dense = dyn_cast<DenseIntElementsAttr>(given))
    return dense.size() <= longestAttribute && llvm::all_of(dense, append);
  auto items = dyn_cast<ArrayAttr>(given);
  return items && llvm::all_of(items, [&](Attribute item) { return appendIntegers(item, list); });
}

} // namespace

Op::Op(Lowering &lowering, Operation *source, Builder &builder)
    : lowering(lowering), source(source), builder(builder), name(source->getName().getStringRef()),
      operands(lowering.flatten(builder, source->getOperands())),
      operandTypes(flatTypes(source->getOperandTypes(), /*keepsSigns=*/true)),
      resultTypes(flatTypes(source->getResultTypes(), /*keepsSigns=*/true)) {
  name.consume_front("stablehlo.");
}

bool Op::needs(bool holds, const Twine &what) {
  if (!holds && !std::exchange(lowering.hasFailed, true))
    emitError(source->getLoc()) << "'" << source->getName() << "' op "
                                << (name.starts_with("@") ? "of " + word("call_target_name") + " "
                                                          : Twine())
                                << "needs " << what;
  return !hasFailed();
}

bool Op::needs(Expr holds, const Twine &what) {
  if (!holds.constant())
    emitRequire(builder, holds, MLIRJIT_FAULT_VALUE,
                (source->getName().getStringRef() + " needs " + what).str());
  return needs(holds.constant() != 0, what);
}

bool Op::needsAxes(ArrayRef<int64_t> axes, size_t rank) {
  auto isAxis = [&](int64_t axis) { return size_t(axis) < rank && llvm::count(axes, axis) == 1; };
  return needs(llvm::all_of(axes, isAxis), "distinct axes that are less than " + Twine(rank));
}

bool Op::needsOneElementType(ValueRange tensors) {
  return needs(llvm::all_equal(llvm::map_range(tensors, elementOf)),
               "operands of one element type");
}

bool Op::needsSameSizes(ValueRange a, ValueRange b) {
  needs(a.size() == b.size(), "operands whose ranks agree");
  for (auto [x, y] : llvm::zip(a, b))
    needs(Expr(builder, x) == Expr(builder, y), "operands whose sizes agree");
  return !hasFailed();
}

Attribute Op::attribute(StringRef key) const {
  for (auto all : {dyn_cast_or_null<DictionaryAttr>(source->getPropertiesAsAttribute()),
                   source->getRawDictionaryAttrs()}) {
    if (Attribute own = all ? all.get(key) : nullptr)
      return own;
    for (NamedAttribute each : all ? all.getValue() : ArrayRef<NamedAttribute>())
      if (auto record = dyn_cast<DictionaryAttr>(each.getValue()); record && record.contains(key))
        return record.get(key);
  }
  return nullptr;
}

Integers Op::integers(StringRef key) {
  Integers list;
  Attribute given = attribute(key);
  auto isModest = [](int64_t x) { return x >= -largestAttribute && x <= largestAttribute; };
  bool isValid = !given || (appendIntegers(given, list) && list.size() <= longestAttribute &&
                            llvm::all_of(list, isModest));
  return needs(isValid, "integers of 32 bits in `" + key + "`") ? list : Integers();
}

Integers Op::integers(StringRef key, size_t count, std::optional<int64_t> usual) {
  Integers list = integers(key);
  needs(list.size() == count || (usual && list.empty()),
        Twine(count) + (count == 1 ? " integer" : " integers") + " in `" + key + "`");
  list.resize(count, usual.value_or(0));
  return list;
}

int64_t Op::integer(StringRef key, std::optional<int64_t> usual) {
  return integers(key, 1, usual).front();
}

StringRef Op::word(StringRef key) const {
  auto text = dyn_cast_or_null<StringAttr>(attribute(key));
  return text ? text.getValue() : "";
}

Values Op::indices(StringRef key, size_t count, std::optional<int64_t> usual) {
  return asIndices(builder, integers(key, count, usual));
}

Values Op::indicesIn(size_t operand, size_t count) {
  ShapedType type = typeOf(operands[operand]);
  if (!needs(type.hasStaticShape() && size_t(type.getNumElements()) == count &&
                 type.getElementType().isIntOrIndex(),
             Twine(count) + " integers in operand " + Twine(operand)))
    return Values(count, Expr::index(builder, 0));
  return llvm::map_to_vector(elementsOf(builder, operands[operand]), [&](Value number) -> Value {
    return asIndex(builder, number, isUnsigned(operand));
  });
}

Type Op::resultElement(size_t result) {
  return needs(result < resultTypes.size(), "more results")
             ? getElementTypeOrSelf(flatTypes(resultTypes[result]).front())
             : builder.getF32Type();
}

Values Op::resultSizes(size_t result, Values ifDynamic) {
  auto type = result < resultTypes.size() ? cast<ShapedType>(resultTypes[result]) : nullptr;
  if (type && type.hasRank() && size_t(type.getRank()) == ifDynamic.size()) {
    for (auto [size, declared] : llvm::zip(ifDynamic, type.getShape()))
      if (ShapedType::isStatic(declared))
        size = Expr::index(builder, declared);
    return ifDynamic;
  }
  return needs(type && type.hasStaticShape(), "a result of static shape")
             ? asIndices(builder, type.getShape())
             : Values();
}

bool Op::isUnsigned(size_t operand) const {
  return getElementTypeOrSelf(operandTypes[operand]).isUnsignedInteger();
}

bool Op::givesUnsigned(size_t result) const {
  return result < resultTypes.size() &&
         getElementTypeOrSelf(resultTypes[result]).isUnsignedInteger();
}

Block *Op::body(unsigned region) {
  Region *found = region < source->getNumRegions() ? &source->getRegion(region) : nullptr;
  auto called = dyn_cast_or_null<ArrayAttr>(attribute("called_computations"));
  if (auto symbol = called && !called.empty() ? dyn_cast<FlatSymbolRefAttr>(called[0]) : nullptr)
    if (auto function = lowering.symbols.lookup<func::FuncOp>(symbol.getAttr());
        function && function != lowering.current)
      found = &function.getBody();
  bool isValid = found && found->hasOneBlock() && !found->front().empty() &&
                 found->front().back().getName().stripDialect() == "return";
  return needs(isValid, "a region of one block that ends in a return") ? &found->front() : nullptr;
}

Values Op::callOnElements(Block &block, ValueRange elements, TypeRange results) {
  auto wrap = [](Type element) -> Type { return RankedTensorType::get({}, element); };
  auto takes = llvm::map_to_vector(elements.getTypes(), wrap),
       gives = llvm::map_to_vector(results, wrap);
  if (!hasFailed() && (flatTypes(block.getArgumentTypes()) != takes ||
                       flatTypes(block.back().getOperandTypes()) != gives)) {
    std::string type;
    llvm::raw_string_ostream(type) << builder.getFunctionType(takes, gives);
    needs(false, "a region of the type " + type);
  }
  Values found;
  if (needs(lowering.scalarDepth < deepestScalarRegion, "regions that nest less deeply")) {
    ++lowering.scalarDepth;
    found = lowering.emitBlock(builder, block, llvm::map_to_vector(elements, [&](Value element) {
                                 return tensorOf(builder, {}, element);
                               }));
    --lowering.scalarDepth;
  }
  return llvm::map_to_vector(llvm::seq(results.size()), [&](size_t i) {
    return hasFailed() ? constant(builder, results[i], 0) : elementAt(builder, found[i]);
  });
}

} // namespace mlirjit::stablehlo
