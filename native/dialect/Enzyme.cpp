// Only what it takes to parse Enzyme's ops. They are lowered at once, so they need no classes.
#include "dialect/Enzyme.h"

#include "dialect/Yield.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace mlirjit::autodiff {

struct StorageTypeData : TypeStorage {
  using KeyTy = std::pair<unsigned, Type>;
  explicit StorageTypeData(KeyTy key) : key(key) {}
  bool operator==(const KeyTy &other) const { return key == other; }
  static StorageTypeData *construct(TypeStorageAllocator &allocator, const KeyTy &key) {
    return new (allocator.allocate<StorageTypeData>()) StorageTypeData(key);
  }

  KeyTy key;
};

StorageType StorageType::get(bool isCache, Type element) {
  return Base::get(element.getContext(), unsigned(isCache), element);
}

bool StorageType::isCache() const { return getImpl()->key.first; }
Type StorageType::element() const { return getImpl()->key.second; }

/// Parses `<{...}>` or `<name = value, ...>`, and then `{...}` or `attributes {...}`.
static ParseResult parseSettings(OpAsmParser &parser, NamedAttrList &settings) {
  auto parseEntry = [&]() -> ParseResult {
    StringRef name;
    Attribute value = parser.getBuilder().getUnitAttr();
    if (parser.parseKeyword(&name) ||
        (succeeded(parser.parseOptionalEqual()) && parser.parseAttribute(value)))
      return failure();
    settings.set(name, value);
    return success();
  };
  if (succeeded(parser.parseOptionalLess())) {
    if (parser.parseOptionalAttrDict(settings))
      return failure();
    if (failed(parser.parseOptionalGreater()) &&
        (parser.parseCommaSeparatedList(parseEntry) || parser.parseGreater()))
      return failure();
  }
  return failure(parser.parseOptionalAttrDictWithKeyword(settings) ||
                 parser.parseOptionalAttrDict(settings));
}

static ParseResult parseRequest(OpAsmParser &parser, OperationState &state) {
  bool hasRegion = state.name.getStringRef().ends_with("_region");
  SymbolRefAttr function;
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  FunctionType type;
  if ((!hasRegion && parser.parseAttribute(function, "fn", state.attributes)) ||
      parser.parseOperandList(operands, OpAsmParser::Delimiter::Paren) ||
      (hasRegion && parser.parseRegion(*state.addRegion())) ||
      parseSettings(parser, state.attributes) || parser.parseColonType(type))
    return failure();
  state.addTypes(type.getResults());
  return parser.resolveOperands(operands, type.getInputs(), parser.getNameLoc(), state.operands);
}

static ParseResult parseIgnoreDerivatives(OpAsmParser &parser, OperationState &state) {
  return failure(parseYield(parser, state) || parser.parseArrowTypeList(state.types));
}

class EnzymeDialect : public Dialect {
public:
  static StringRef getDialectNamespace() { return "enzyme"; }

  explicit EnzymeDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<EnzymeDialect>()) {
    addTypes<StorageType>();
    allowUnknownOperations();
  }

  std::optional<ParseOpHook> getParseOperationHook(StringRef name) const override {
    if (name == "enzyme.yield")
      return ParseOpHook(parseYield);
    if (name == "enzyme.ignore_derivatives")
      return ParseOpHook(parseIgnoreDerivatives);
    name.consume_back("_region");
    if (name == "enzyme.autodiff" || name == "enzyme.fwddiff")
      return ParseOpHook(parseRequest);
    return std::nullopt;
  }

  /// Parses `#enzyme<activity NAME>` as the string NAME.
  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    StringRef activity;
    if (parser.parseKeyword("activity"))
      return nullptr;
    bool hasBrackets = succeeded(parser.parseOptionalLess());
    if (parser.parseKeyword(&activity) || (hasBrackets && parser.parseGreater()))
      return nullptr;
    return StringAttr::get(getContext(), activity);
  }

  Type parseType(DialectAsmParser &parser) const override {
    bool isCache = succeeded(parser.parseOptionalKeyword("Cache"));
    Type element;
    if ((!isCache && parser.parseKeyword("Gradient", " or 'Cache'")) || parser.parseLess() ||
        parser.parseType(element) || parser.parseGreater())
      return nullptr;
    return StorageType::get(isCache, element);
  }

  void printType(Type type, DialectAsmPrinter &printer) const override {
    auto storage = cast<StorageType>(type);
    printer << (storage.isCache() ? "Cache<" : "Gradient<") << storage.element() << '>';
  }
};

void registerEnzymeDialect(DialectRegistry &registry) { registry.insert<EnzymeDialect>(); }

} // namespace mlirjit::autodiff
