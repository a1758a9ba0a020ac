// Only what it takes to parse the ops that torch-mlir and IREE leave beside linalg's. They are
// checked and lowered at once, so they need no classes.
#include "dialect/LinalgExt.h"

#include "dialect/Partial.h"
#include "dialect/Yield.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Parses `KEYWORD(%a, %b : type, type)`, if it is there.
ParseResult parseOperandGroup(OpAsmParser &parser, OperationState &state, StringRef keyword) {
  if (failed(parser.parseOptionalKeyword(keyword)))
    return success();
  return failure(parser.parseLParen() || parseYield(parser, state) || parser.parseRParen());
}

/// Parses the attributes, which come as dictionaries, as `name(value)` and as `name = [0, 1]`.
ParseResult parseClauses(OpAsmParser &parser, OperationState &state) {
  while (true) {
    StringRef name;
    if (parser.parseOptionalAttrDict(state.attributes))
      return failure();
    if (failed(parser.parseOptionalKeyword(
            &name, {"dimension", "dimension_map", "inclusive", "is_stable", "unique_indices"})))
      return success();
    Attribute value;
    if (succeeded(parser.parseOptionalEqual()))
      value = DenseI64ArrayAttr::parse(parser, {});
    else if (parser.parseLParen() || parser.parseAttribute(value) || parser.parseRParen())
      return failure();
    if (!value)
      return failure();
    state.attributes.set(name, value);
  }
}

ParseResult parseStructured(OpAsmParser &parser, OperationState &state) {
  if (parseClauses(parser, state) || parseOperandGroup(parser, state, "ins"))
    return failure();
  int32_t inputs = state.operands.size();
  if (parseOperandGroup(parser, state, "outs"))
    return failure();
  state.attributes.set(
      "operandSegmentSizes",
      parser.getBuilder().getDenseI32ArrayAttr({inputs, int32_t(state.operands.size()) - inputs}));
  if (parseOperandGroup(parser, state, "index_base"))
    return failure();
  std::unique_ptr<Region> region;
  if (OptionalParseResult parsed = parser.parseOptionalRegion(region); parsed.has_value()) {
    if (failed(*parsed))
      return failure();
    state.addRegion(std::move(region));
  }
  if (failed(parser.parseOptionalArrow()) && failed(parser.parseOptionalColon()))
    return success();
  return parser.parseTypeList(state.types);
}

ParseResult parseBarrier(OpAsmParser &parser, OperationState &state) {
  if (parseYield(parser, state))
    return failure();
  state.addTypes(ValueRange(state.operands).getTypes());
  return success();
}

class LinalgExtDialect : public PartialDialect {
public:
  using PartialDialect::PartialDialect;

  std::optional<ParseOpHook> getParseOperationHook(StringRef name) const override {
    if (name == "util.optimization_barrier")
      return ParseOpHook(parseBarrier);
    if (name == "tm_tensor.yield" || name == "iree_linalg_ext.yield")
      return ParseOpHook(parseYield);
    if (llvm::is_contained({"tm_tensor.attention", "tm_tensor.scan", "tm_tensor.scatter",
                            "tm_tensor.sort", "tm_tensor.topk", "iree_linalg_ext.arg_compare",
                            "iree_linalg_ext.fft", "iree_linalg_ext.gather", "iree_linalg_ext.scan",
                            "iree_linalg_ext.scatter", "iree_linalg_ext.sort",
                            "iree_linalg_ext.topk"},
                           name))
      return ParseOpHook(parseStructured);
    return std::nullopt;
  }
};

} // namespace

void registerLinalgExtDialects(DialectRegistry &registry) {
  registerPartialDialects<LinalgExtDialect>(registry, {"tm_tensor", "iree_linalg_ext", "util"});
}

} // namespace mlirjit
