// The syntax of StableHLO. Its ops are checked and lowered at once, so they need no classes. An
// enum becomes a string, and a record a dictionary.
#include "dialect/Stablehlo.h"

#include "dialect/Partial.h"
#include "dialect/Yield.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace mlirjit {
namespace {

using Delimiter = AsmParser::Delimiter;

ParseResult parseFields(AsmParser &parser, NamedAttrList &fields);

/// Parses a number, a word, a string, or a list or a record of such.
ParseResult parseField(AsmParser &parser, Attribute &field) {
  mlir::Builder &builder = parser.getBuilder();
  int64_t number;
  std::string word;
  if (OptionalParseResult parsed = parser.parseOptionalInteger(number); parsed.has_value())
    return field = builder.getI64IntegerAttr(failed(*parsed) ? 0 : number), *parsed;
  if (succeeded(parser.parseOptionalKeywordOrString(&word)))
    return field = builder.getStringAttr(word), success();
  if (succeeded(parser.parseOptionalLess())) {
    NamedAttrList fields;
    ParseResult parsed = parseFields(parser, fields);
    return field = builder.getDictionaryAttr(fields), failure(parsed || parser.parseGreater());
  }
  SmallVector<Attribute> items;
  ParseResult parsed = parser.parseCommaSeparatedList(
      Delimiter::Square, [&] { return parseField(parser, items.emplace_back()); });
  return failed(parsed) ? parsed : (field = builder.getArrayAttr(items), parsed);
}

/// Parses `name = field, ...`, which may be empty.
ParseResult parseFields(AsmParser &parser, NamedAttrList &fields) {
  for (StringRef name; succeeded(parser.parseOptionalKeyword(&name));) {
    Attribute field;
    if (parser.parseEqual() || parseField(parser, field))
      return failure();
    fields.set(name, field);
    if (failed(parser.parseOptionalComma()))
      break;
  }
  return success();
}

/// Parses one operand's `[b, 0, 1, f]`. `roles` has each of its two letters, and what that means.
ParseResult parseConvolutionAxes(AsmParser &parser, NamedAttrList &fields, StringRef operand,
                                 ArrayRef<std::pair<StringRef, StringRef>> roles) {
  SMLoc start = parser.getCurrentLocation();
  Attribute field;
  if (parseField(parser, field))
    return failure();
  auto labels = dyn_cast<ArrayAttr>(field);
  if (!labels || labels.size() < 2)
    return parser.emitError(start, "expected a list of axes, such as [b, 0, 1, f]");
  mlir::Builder &builder = parser.getBuilder();
  auto axisOf = [&](Attribute label) { return llvm::find(labels, label) - labels.begin(); };
  for (auto [letter, role] : roles)
    fields.set((operand + "_" + role + "_dimension").str(),
               builder.getI64IntegerAttr(axisOf(builder.getStringAttr(letter))));
  SmallVector<int64_t> spatial;
  for (size_t i = 0; i + 2 < labels.size(); ++i)
    spatial.push_back(axisOf(builder.getI64IntegerAttr(i)));
  fields.set((operand + "_spatial_dimensions").str(), builder.getDenseI64ArrayAttr(spatial));
  return success();
}

ParseResult parseConvolutionLayout(AsmParser &parser, NamedAttrList &fields) {
  if (succeeded(parser.parseOptionalKeyword("raw")))
    return parseFields(parser, fields);
  return failure(
      parseConvolutionAxes(parser, fields, "input", {{"b", "batch"}, {"f", "feature"}}) ||
      parser.parseKeyword("x") ||
      parseConvolutionAxes(parser, fields, "kernel",
                           {{"i", "input_feature"}, {"o", "output_feature"}}) ||
      parser.parseArrow() ||
      parseConvolutionAxes(parser, fields, "output", {{"b", "batch"}, {"f", "feature"}}));
}

/// The name that generic form has for a clause of the usual form.
StringRef attributeFor(StringRef op, StringRef clause) {
  return llvm::StringSwitch<StringRef>(clause)
      .Case("dim", op.ends_with("iota") ? "iota_dimension" : "dimension")
      .Case("dims", op == "transpose" ? "permutation"
                    : op == "reverse" ? "dimensions"
                                      : "broadcast_dimensions")
      .Case("sizes", op == "broadcast" ? "broadcast_sizes" : "slice_sizes")
      .Case("config", "einsum_config")
      .Case("low", "edge_padding_low")
      .Case("high", "edge_padding_high")
      .Case("interior", "interior_padding")
      .Case("type", "fft_type")
      .Case("length", "fft_length")
      .Case("algorithm", op == "rng_bit_generator" ? "rng_algorithm" : clause)
      .Case("distribution", "rng_distribution")
      .Case("stride", "window_strides")
      .Case("pad", "padding")
      .Case("lhs_dilate", "lhs_dilation")
      .Case("rhs_dilate", "rhs_dilation")
      .Case("reverse", "window_reversal")
      .Default(clause);
}

class OpSyntax {
public:
  OpSyntax(OpAsmParser &parser, OperationState &state)
      : parser(parser), state(state), builder(parser.getBuilder()),
        name(state.name.stripDialect()) {}

  ParseResult parse() {
    if (name == "return")
      return parseYield(parser, state);
    if (name == "constant")
      return parseConstant();
    if (name == "mesh")
      return parseMesh();
    if (name == "while")
      return parseWhile();
    if (name == "reduce")
      return parseReduce();
    return failure(parseOpening() || parseOperandsAndClauses() || parseClosing() ||
                   parser.parseOptionalAttrDict(state.attributes) || parseTypes());
  }

private:
  void set(StringRef attribute, Attribute value) { state.attributes.set(attribute, value); }

  ParseResult resolve(ArrayRef<Type> types) {
    return parser.resolveOperands(operands, types, parser.getNameLoc(), state.operands);
  }

  ParseResult parseOpening() {
    StringAttr symbol;
    std::string text;
    if (name == "custom_call")
      return parser.parseSymbolName(symbol) ? failure()
                                            : (set("call_target_name", symbol), success());
    if (name == "composite")
      return parser.parseString(&text) ? failure()
                                       : (set("name", builder.getStringAttr(text)), success());
    return success();
  }

  ParseResult parseOperandsAndClauses() {
    if (failed(parser.parseOptionalLParen()))
      return parseItems();
    return failure(parseItems() || parser.parseRParen() || parseItems());
  }

  ParseResult parseItems() {
    do {
      OpAsmParser::UnresolvedOperand operand;
      StringRef clause;
      if (OptionalParseResult parsed = parser.parseOptionalOperand(operand); parsed.has_value()) {
        if (failed(*parsed))
          return failure();
        operands.push_back(operand);
      } else if (succeeded(parser.parseOptionalKeyword(&clause)) && parseClause(clause)) {
        return failure();
      }
    } while (succeeded(parser.parseOptionalComma()));
    return success();
  }

  ParseResult parseClause(StringRef clause) {
    if (name == "compare") {
      set(operands.empty() ? "comparison_direction" : "compare_type",
          builder.getStringAttr(clause));
      return success();
    }
    Attribute field;
    if (parser.parseEqual())
      return failure();
    if (clause == "dim_numbers")
      return parseConvolutionLayout(parser, state.attributes);
    if (clause == "window")
      return failure(parser.parseLBrace() || parseItemsOfWindow() || parser.parseRBrace());
    if (parseField(parser, field))
      return failure();
    if (clause == "batching_dims" || clause == "contracting_dims") {
      std::string attribute = (clause.drop_back() + "ensions").str();
      set("lhs_" + attribute, field);
      if (parser.parseKeyword("x") || parseField(parser, field))
        return failure();
      return set("rhs_" + attribute, field), success();
    }
    if (clause == "format")
      return setFormat(dyn_cast<StringAttr>(field));
    return set(attributeFor(name, clause), field), success();
  }

  ParseResult parseItemsOfWindow() {
    NamedAttrList fields;
    if (parseFields(parser, fields))
      return failure();
    for (NamedAttribute field : fields)
      set(attributeFor(name, field.getName()), field.getValue());
    return success();
  }

  ParseResult setFormat(StringAttr format) {
    StringRef text = format ? format.getValue() : "";
    uint32_t exponent, mantissa;
    if (!text.consume_front("e") || text.consumeInteger(10, exponent) || !text.consume_front("m") ||
        text.getAsInteger(10, mantissa))
      return parser.emitError(parser.getNameLoc(), "expected a format such as e5m10");
    set("exponent_bits", builder.getI64IntegerAttr(exponent));
    set("mantissa_bits", builder.getI64IntegerAttr(mantissa));
    return success();
  }

  ParseResult parseClosing() {
    if (name == "slice")
      return parseRanges();
    if (name == "sharding_constraint" || name == "reshard")
      return skipSharding();
    Attribute index;
    if (name == "get_tuple_element")
      return parseField(parser, index) ? failure() : (set("index", index), success());
    return success();
  }

  /// Parses `[start:limit:stride, ...]`.
  ParseResult parseRanges() {
    SmallVector<int64_t> starts, limits, strides;
    auto parseRange = [&] {
      strides.push_back(1);
      return failure(
          parser.parseInteger(starts.emplace_back()) || parser.parseColon() ||
          parser.parseInteger(limits.emplace_back()) ||
          (succeeded(parser.parseOptionalColon()) && parser.parseInteger(strides.back())));
    };
    if (parser.parseCommaSeparatedList(Delimiter::Square, parseRange))
      return failure();
    set("start_indices", builder.getDenseI64ArrayAttr(starts));
    set("limit_indices", builder.getDenseI64ArrayAttr(limits));
    set("strides", builder.getDenseI64ArrayAttr(strides));
    return success();
  }

  /// Passes over `<...>`, which says how to spread a tensor over devices.
  ParseResult skipSharding() {
    if (parser.parseLess())
      return failure();
    for (std::string word; failed(parser.parseOptionalGreater());) {
      StringAttr symbol;
      int64_t number;
      if (parser.parseOptionalLSquare() && parser.parseOptionalRSquare() &&
          parser.parseOptionalLBrace() && parser.parseOptionalRBrace() &&
          parser.parseOptionalLParen() && parser.parseOptionalRParen() &&
          parser.parseOptionalComma() && parser.parseOptionalColon() &&
          parser.parseOptionalEqual() && parser.parseOptionalQuestion() &&
          parser.parseOptionalKeywordOrString(&word) && parser.parseOptionalSymbolName(symbol) &&
          parser.parseInteger(number))
        return failure();
    }
    return success();
  }

  ParseResult parseMesh() {
    StringAttr symbol;
    return failure(parser.parseSymbolName(symbol) || parser.parseEqual() || skipSharding() ||
                   parser.parseOptionalAttrDict(state.attributes));
  }

  /// The usual form leaves out each type that follows from the others.
  ParseResult parseTypes() {
    if (name == "optimization_barrier" && operands.empty())
      return success();
    SmallVector<Type> types;
    if (parser.parseColonTypeList(types))
      return failure();
    if (auto function = dyn_cast<FunctionType>(types[0]); function && types.size() == 1)
      return state.addTypes(function.getResults()), resolve(function.getInputs());
    if (parser.parseOptionalArrowTypeList(state.types))
      return failure();
    if (!state.types.empty())
      return resolve(types);
    state.addTypes(name == "optimization_barrier" ? ArrayRef(types) : ArrayRef(types).take_back());
    if (auto tuple = dyn_cast<TupleType>(types[0]); tuple && name == "tuple")
      return resolve(tuple.getTypes());
    if (auto whole = dyn_cast<TensorType>(types[0]); whole && name == "complex")
      if (auto element = dyn_cast<ComplexType>(whole.getElementType()))
        types[0] = whole.clone(element.getElementType());
    types.resize(operands.size(), Type(types.back()));
    return resolve(types);
  }

  ParseResult parseConstant() {
    if (succeeded(parser.parseOptionalLParen())) {
      DictionaryAttr properties;
      if (parser.parseRParen() ||
          (succeeded(parser.parseOptionalLess()) &&
           (parser.parseAttribute(properties) || parser.parseGreater())) ||
          parser.parseOptionalAttrDict(state.attributes))
        return failure();
      if (properties && properties.get("value"))
        set("value", properties.get("value"));
      return parseTypes();
    }
    TypedAttr value;
    if (parser.parseOptionalAttrDict(state.attributes) || parser.parseAttribute(value))
      return failure();
    return set("value", value), state.addTypes(value.getType()), success();
  }

  ParseResult parseWhile() {
    SmallVector<OpAsmParser::Argument> carried;
    if (parser.parseAssignmentList(carried, operands) ||
        (!operands.empty() && parser.parseColonTypeList(state.types)) || resolve(state.types))
      return failure();
    for (auto [argument, type] : llvm::zip(carried, state.types))
      argument.type = type;
    return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                   parser.parseKeyword("cond") || parser.parseRegion(*state.addRegion(), carried) ||
                   parser.parseKeyword("do") || parser.parseRegion(*state.addRegion(), carried));
  }

  ParseResult parseReduce() {
    SmallVector<OpAsmParser::UnresolvedOperand> initial;
    auto parsePair = [&] {
      return failure(parser.parseLParen() || parser.parseOperand(operands.emplace_back()) ||
                     parser.parseKeyword("init") || parser.parseColon() ||
                     parser.parseOperand(initial.emplace_back()) || parser.parseRParen());
    };
    StringRef combiner;
    if (parser.parseCommaSeparatedList(parsePair))
      return failure();
    operands.append(initial);
    if ((succeeded(parser.parseOptionalKeyword("applies")) && parser.parseKeyword(&combiner)) ||
        parser.parseKeyword("across") || parser.parseKeyword("dimensions") ||
        parseClause("dimensions") || parser.parseOptionalAttrDict(state.attributes) || parseTypes())
      return failure();
    if (!combiner.empty())
      return addReducer(combiner, state.operands.back().getType()), success();
    // Each pair has a total and an element, but the block has all the totals first.
    SmallVector<OpAsmParser::Argument> totals, elements;
    if (parser.parseKeyword("reducer"))
      return failure();
    while (succeeded(parser.parseOptionalLParen()))
      if (parser.parseArgument(totals.emplace_back(), true) || parser.parseComma() ||
          parser.parseArgument(elements.emplace_back(), true) || parser.parseRParen())
        return failure();
    totals.append(elements);
    return parser.parseRegion(*state.addRegion(), totals);
  }

  void addReducer(StringRef combiner, Type type) {
    OpBuilder inside(state.getContext());
    Location place = state.location;
    Block *body = inside.createBlock(state.addRegion(), {}, {type, type}, {place, place});
    Operation *total =
        inside.create(place, builder.getStringAttr(combiner), body->getArguments(), type);
    inside.create(place, builder.getStringAttr("stablehlo.return"), total->getResults());
  }

  OpAsmParser &parser;
  OperationState &state;
  mlir::Builder &builder;
  StringRef name;
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
};

ParseResult parseStablehloOp(OpAsmParser &parser, OperationState &state) {
  return OpSyntax(parser, state).parse();
}

class StablehloDialect : public PartialDialect {
public:
  using PartialDialect::PartialDialect;

  Attribute parseAttribute(DialectAsmParser &parser, Type type) const override {
    mlir::Builder &builder = parser.getBuilder();
    StringRef kind, word;
    NamedAttrList fields;
    if (succeeded(parser.parseOptionalKeyword(&kind, {"dot", "gather", "scatter", "conv"})))
      return parser.parseLess() ||
                     (kind == "conv" ? parseConvolutionLayout(parser, fields)
                                     : parseFields(parser, fields)) ||
                     parser.parseGreater()
                 ? nullptr
                 : builder.getDictionaryAttr(fields);
    if (succeeded(parser.parseOptionalKeyword(&kind, {"comparison_direction", "comparison_type",
                                                      "fft_type", "rng_algorithm",
                                                      "rng_distribution", "transpose"})))
      return parser.parseKeyword(&word) ? nullptr : builder.getStringAttr(word);
    return PartialDialect::parseAttribute(parser, type);
  }

  std::optional<ParseOpHook> getParseOperationHook(StringRef) const override {
    return ParseOpHook(parseStablehloOp);
  }
};

} // namespace

void registerStablehloDialects(DialectRegistry &registry) {
  registerPartialDialects<StablehloDialect>(registry, {"stablehlo", "chlo", "sdy"});
}

} // namespace mlirjit
