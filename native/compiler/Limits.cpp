#include "compiler/Limits.h"

#include "support/Weights.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Magic.h"

using namespace mlir;

namespace mlirjit {
namespace {

constexpr unsigned deepestNesting = 1000, mostOperators = 2000;
constexpr uint64_t longestExpansion = uint64_t(1) << 28;
constexpr int64_t largestVector = 16384;

bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_' || c == '.' || c == '$'; }

class Scanner {
public:
  Scanner(StringRef text, bool isLlvm) : text(text), isLlvm(isLlvm) {}

  /// Returns the first limit that is exceeded, or nothing, and leaves `position` there.
  std::string run() {
    for (; position < text.size(); ++position) {
      step(text[position]);
      if (reach > deepestNesting)
        return "nesting is limited to " + llvm::utostr(deepestNesting) +
               " levels of brackets and aliases";
      if (operators > mostOperators && !isLlvm)
        return "an affine expression is limited to " + llvm::utostr(mostOperators) + " operators";
      if (alias && alias->length > longestExpansion)
        return "an alias is limited to " + llvm::utostr(longestExpansion >> 20) +
               " MB when written out";
    }
    return "";
  }

  size_t position = 0;

private:
  struct Alias {
    unsigned depth = 0;
    uint64_t length = 1;
  };

  char at(size_t index) const { return index < text.size() ? text[index] : '\0'; }

  StringRef takeWord() {
    size_t start = position;
    while (isWordCharacter(at(position + 1)))
      ++position;
    return text.slice(start, position + 1);
  }

  void deepen(unsigned levels) {
    reach = depth + levels;
    if (alias)
      alias->depth = std::max(alias->depth, reach);
  }

  void step(char c) {
    if (c == '"') {
      for (++position; position < text.size() && text[position] != '"' && text[position] != '\n';)
        position += text[position] == '\\' && !isLlvm ? 2 : 1;
      // So starts an op in generic form, which ends the run of alias definitions as any op does.
      if (depth == 0 && at(text.find_first_not_of(" \t\n", position + 1)) == '(')
        alias = nullptr;
    } else if (isLlvm ? c == ';' : c == '/' && at(position + 1) == '/') {
      position = std::min(text.find('\n', position), text.size());
    } else if (c == '(' || c == '[' || c == '{' || (c == '<' && at(position + 1) != '=')) {
      ++depth;
      deepen(0);
    } else if (c == '-' && at(position + 1) == '>') {
      ++position;
    } else if (c == ')' || c == ']' || c == '}' || (c == '>' && at(position + 1) != '=')) {
      depth -= depth > 0;
    } else if ((c == '#' || c == '!') && !isLlvm) {
      noteAlias(takeWord());
    } else if (isWordCharacter(c)) {
      StringRef word = takeWord();
      operators += word == "floordiv" || word == "ceildiv" || word == "mod";
      // An op at the top level ends the run of alias definitions.
      if (depth == 0 && (word == "module" || word.contains('.')) && !llvm::isDigit(c))
        alias = nullptr;
    } else if (c == '+' || c == '-' || c == '*') {
      ++operators;
    } else if (c == ',' || c == '=' || c == ':') {
      operators = 0;
    }
  }

  void noteAlias(StringRef name) {
    if (depth == 0 && at(text.find_first_not_of(" \t\n", position + 1)) == '=') {
      alias = &(aliases[name] = Alias());
    } else if (auto used = aliases.find(name); used != aliases.end()) {
      deepen(used->second.depth);
      if (alias)
        alias->length += used->second.length + name.size();
    }
  }

  StringRef text;
  bool isLlvm;
  /// `reach` is `depth` plus the nesting inside the alias that was just used.
  unsigned depth = 0, reach = 0, operators = 0;
  llvm::StringMap<Alias> aliases;
  /// The alias that is being defined, if any.
  Alias *alias = nullptr;
};

uint64_t elementCount(ShapedType type) {
  uint64_t count = 1;
  for (int64_t size : type.getShape())
    count = llvm::SaturatingMultiply<uint64_t>(count, size);
  return count;
}

class SizeChecker {
public:
  explicit SizeChecker(bool splitsWeights) : splitsWeights(splitsWeights) {}

  LogicalResult check(Operation *op, unsigned depth) {
    if (depth > deepestNesting)
      return emitError(op->getLoc()) << "nesting is limited to " << deepestNesting << " levels";
    SmallVector<Type> types(op->getResultTypes());
    if (auto function = dyn_cast<FunctionOpInterface>(op))
      types.push_back(function.getFunctionType());
    for (Type type : types)
      if (seen.insert(type).second && failed(checkVectors(op, type)))
        return failure();
    if (llvm::is_contained({"vector.vscale", "llvm.intr.vscale"}, op->getName().getStringRef()))
      return emitError(op->getLoc(), noScalableVectors);
    constantBytes = llvm::SaturatingAdd(constantBytes, storageOf(op));
    if (constantBytes > mostConstantBytes)
      return emitError(op->getLoc())
             << "globals and repeated constants are limited to " << (mostConstantBytes >> 20)
             << " MB in all; pass larger ones as arguments";
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        if (failed(check(&inner, depth + 1)))
          return failure();
    return success();
  }

private:
  static constexpr const char *noScalableVectors = "scalable vectors are not supported";

  static LogicalResult checkVectors(Operation *op, Type type) {
    WalkResult result = type.walk([&](VectorType vector) -> WalkResult {
      if (vector.isScalable())
        return emitError(op->getLoc(), noScalableVectors);
      if (elementCount(vector) > largestVector)
        return emitError(op->getLoc()) << "a vector is limited to " << largestVector
                                       << " elements, which " << vector << " exceeds";
      return WalkResult::advance();
    });
    return failure(result.wasInterrupted());
  }

  bool isWeight(Attribute value) const {
    return weightNumber(value) || (splitsWeights && !isa<SplatElementsAttr, UnitAttr>(value));
  }

  uint64_t storageOf(Operation *op) {
    StringRef name = op->getName().getStringRef();
    if (name == "memref.global")
      return op->getAttr("initial_value") &&
                     !(op->getAttr("constant") && isWeight(op->getAttr("initial_value")))
                 ? byteCount(op->getAttrOfType<TypeAttr>("type").getValue())
                 : 0;
    if (!op->hasTrait<OpTrait::ConstantLike>() && !name.ends_with(".global"))
      return 0;
    for (NamedAttribute attribute : op->getAttrDictionary())
      if (auto elements = dyn_cast<ElementsAttr>(attribute.getValue());
          elements && !isWeight(elements) && seenValues.insert(elements).second)
        return byteCount(elements.getShapedType());
    return 0;
  }

  bool splitsWeights;
  DenseSet<Type> seen;
  DenseSet<Attribute> seenValues;
  uint64_t constantBytes = 0;
};

} // namespace

bool checkTextLimits(const Source &source, bool isLlvm, Diagnostics &diagnostics) {
  if (llvm::identify_magic(source.text) == llvm::file_magic::bitcode ||
      isBytecode({source.text, source.name}))
    return true;
  Scanner scanner(source.text, isLlvm);
  std::string problem = scanner.run();
  if (problem.empty())
    return true;
  StringRef before = StringRef(source.text).take_front(scanner.position);
  diagnostics.add({Diagnostic::Error, problem, source.name, unsigned(before.count('\n') + 1),
                   unsigned(before.size() - before.rfind('\n'))});
  return false;
}

LogicalResult checkSizeLimits(ModuleOp module, bool splitsWeights) {
  return SizeChecker(splitsWeights).check(module, 0);
}

} // namespace mlirjit
