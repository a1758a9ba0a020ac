#include "compiler/NewerSyntax.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OperationSupport.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The tokens of a text, without its comments. A string is one token.
class Tokens {
public:
  explicit Tokens(StringRef text) {
    SmallVector<size_t> open;
    for (text = text.ltrim(); !text.empty(); text = text.ltrim()) {
      if (text.starts_with("//")) {
        text = text.substr(text.find_first_of("\n\r"));
        continue;
      }
      if (StringRef("([{").contains(text.front()))
        open.push_back(all.size());
      else if (StringRef(")]}").contains(text.front()) && !open.empty())
        closers[open.pop_back_val()] = all.size();
      all.push_back(text.take_front(lengthOfFirst(text)));
      text = text.drop_front(all.back().size());
    }
  }

  size_t size() const { return all.size(); }
  /// Empty beyond either end.
  StringRef operator[](size_t at) const { return at < all.size() ? all[at] : ""; }

  /// The last token of the bracketed group that starts here, or else this token.
  size_t endOfGroup(size_t at) const { return closers.lookup_or(at, at); }

  /// Whether the op before this token must have ended.
  bool endsOp(size_t at) const {
    StringRef token = (*this)[at];
    return token.empty() || StringRef(")]}").contains(token.front()) || isOpName(at) ||
           (token.front() == '"' && (*this)[at + 1] == "(");
  }

  bool isOpName(size_t at) const {
    return all[at] == "call" || (llvm::isAlpha(all[at].front()) && all[at].contains('.'));
  }

  /// The `>` for the `<` here. They are not paired in advance, as they are also comparisons.
  std::optional<size_t> endOfAngles(size_t at) const {
    for (int depth = 0; !endsOp(at); at = endOfGroup(at) + 1)
      if ((depth += (all[at] == "<") - (all[at] == ">")) == 0)
        return at;
    return std::nullopt;
  }

private:
  static size_t lengthOfFirst(StringRef text) {
    auto inWord = [](char c) { return llvm::isAlnum(c) || c == '_' || c == '.' || c == '$'; };
    size_t length = 1;
    if (text.front() == '"') {
      while (length < text.size() && text[length] != '"' && text[length] != '\n')
        length += 1 + (text[length] == '\\');
      return length + 1;
    }
    if (text.starts_with("->"))
      return 2;
    bool hasSigil = StringRef("%#!@^").contains(text.front());
    if (hasSigil || inWord(text.front()))
      while (length < text.size() && (inWord(text[length]) || (hasSigil && text[length] == '-')))
        ++length;
    return length;
  }

  std::vector<StringRef> all;
  DenseMap<size_t, size_t> closers;
};

/// An attribute that has left the dictionary for a clause: `name = 4`, `name(4)` or `name<X>`.
struct Clause {
  StringRef opPrefix, name;
  /// Our name for it, if that differs, and what its value needs on either side.
  StringRef attribute = "", before = "", after = "";
};

constexpr Clause clauses[] = {
    {"memref.", "alignment"},
    {"memref.", "invariant"},
    {"memref.", "nontemporal"},
    {"vector.", "alignment"},
    {"vector.", "nontemporal"},
    {"vector.", "offsets"},
    {"vector.", "sizes"},
    {"vector.", "strides"},
    {"vector.scan", "inclusive"},
    {"vector.scan", "reduction_dim"},
    {"llvm.", "fastmath", "fastmathFlags", "#llvm.fastmath<", ">"},
    {"llvm.intr.masked.", "alignment", "", "", " : i32"},
    {"llvm.intr.matrix.", "columns", "", "", " : i32"},
    {"llvm.intr.matrix.", "is_volatile", "isVolatile"},
    {"llvm.intr.matrix.", "lhs_columns", "", "", " : i32"},
    {"llvm.intr.matrix.", "lhs_rows", "", "", " : i32"},
    {"llvm.intr.matrix.", "rhs_columns", "", "", " : i32"},
    {"llvm.intr.matrix.", "rows", "", "", " : i32"},
    {"llvm.intr.ubsantrap", "failureKind", "", "", " : i8"},
    {"tosa.", "axis", "", "", " : i32"},
};

class Respeller {
public:
  Respeller(StringRef text, MLIRContext &context) : text(text), tokens(text), context(context) {}

  std::optional<Respelling> run() {
    for (size_t at = 0; at < tokens.size(); ++at) {
      if (tokens.isOpName(at))
        respellCustomOp(at);
      else if (tokens[at].starts_with('"') && tokens[at + 1] == "(")
        respellGenericOp(at);
      else if (tokens[at].starts_with('#') && tokens[at + 1] == "<" && tokens[at + 3] == ">")
        respellEnum(at);
      else if (tokens[at] == "sourceLanguage" && tokens[at + 2].starts_with("DW_LANG_"))
        completeCompileUnit(at);
      else if (tokens[at] == "dense" && tokens[at + 2].starts_with("\"0x") &&
               tokens[at + 7].ends_with("xi1"))
        packBooleans(at + 2, tokens[at + 7]);
    }
    return edits.empty() ? std::nullopt : std::optional(applyEdits());
  }

private:
  /// In hex, a newer MLIR gives each i1 a byte, and not a bit.
  void packBooleans(size_t at, StringRef shape) {
    std::string bytes;
    uint64_t count = 1, size;
    while (!shape.consumeInteger(10, size) && shape.consume_front("x"))
      count = llvm::SaturatingMultiply(count, size);
    if (!llvm::tryGetFromHex(tokens[at].drop_front(3).drop_back(), bytes) ||
        bytes.size() != count || count < 2)
      return;
    std::string bits(llvm::divideCeil(count, 8), 0);
    for (auto [i, byte] : llvm::enumerate(bytes))
      bits[i / 8] |= (byte != 0) << i % 8;
    put(at, "\"0x" + llvm::toHex(bits) + "\"");
  }

  /// Edits replace whole tokens and move none, which keeps the lines.
  void put(size_t at, const Twine &replacement) {
    if (at < tokens.size())
      edits[at] = replacement.str();
  }
  std::string current(size_t at) const { return edits.lookup_or(at, tokens[at].str()); }
  void prepend(size_t at, const Twine &more) { put(at, more + current(at)); }
  void append(size_t at, const Twine &more) { put(at, current(at) + more); }
  void erase(size_t first, size_t last) {
    for (size_t at = first; at <= last; ++at)
      put(at, "");
  }

  static bool hasAttribute(RegisteredOperationName op, StringRef name) {
    return llvm::is_contained(op.getAttributeNames(), name);
  }

  void respellCustomOp(size_t start) {
    StringRef name = tokens[start] == "call" ? "func.call" : tokens[start];
    context.getOrLoadDialect(name.split('.').first);
    auto op = RegisteredOperationName::lookup(name, &context);
    if (!op)
      return;
    respellOpening(start);
    // The last token of the attributes that have been gathered into a dictionary.
    std::optional<size_t> gathered;
    bool typeComesFirst = name == "memref.global";
    for (size_t at = start + 1; !tokens.endsOp(at) && (typeComesFirst || tokens[at] != ":");
         at = tokens.endOfGroup(at) + 1) {
      if (std::optional<size_t> last = respellAttributes(*op, at)) {
        bool followsComma = tokens[at - 1] == ",";
        if (followsComma)
          put(at - 1, "");
        bool continues = gathered == at - 1 - followsComma;
        if (gathered && !continues)
          append(*gathered, "}");
        prepend(at, continues ? ", " : "{");
        gathered = at = *last;
      } else if (tokens[at] == "{" && gathered == at - 1) {
        put(at, tokens[at + 1] == "}" ? "" : ",");
        gathered.reset();
      } else if (tokens[at] == "nneg" && name.starts_with("arith.")) {
        // This and the next only permit an optimisation, so they can go.
        put(at, "");
      } else if (tokens[at] == "fastmath" && tokens[at + 1] == "<" &&
                 (name == "vector.multi_reduction" || name == "vector.contract")) {
        std::optional<size_t> last = tokens.endOfAngles(at + 1);
        if (!last)
          return;
        erase(at, *last);
        at = *last;
      }
    }
    if (gathered)
      append(*gathered, "}");
    if (gathered && name == "llvm.intr.ubsantrap") {
      prepend(start + 1, "<");
      append(*gathered, ">");
    }
  }

  /// Handles the ops whose name or operands are written differently.
  void respellOpening(size_t at) {
    StringRef name = tokens[at], next = tokens[at + 1];
    if (name == "tosa.const") {
      put(at, "\"tosa.const\"()");
    } else if (name == "linalg.elementwise" && next == "<") {
      put(at + 1, "kind=#linalg.elementwise_kind<");
    } else if ((name == "llvm.intr.vector.reduce.fadd" || name == "llvm.intr.vector.reduce.fmul") &&
               next == "(") {
      put(at, "\"" + name + "\"");
    } else if (name.starts_with("llvm.intr.masked.") && next == "(") {
      put(at + 1, " ");
      put(tokens.endOfGroup(at + 1), "");
    }
  }

  /// Turns a clause or a list of properties into a dictionary's entries, and gives its last token.
  std::optional<size_t> respellAttributes(RegisteredOperationName op, size_t at) {
    if (tokens[at] == "<")
      return respellProperties(op, at);
    StringRef opener = tokens[at + 1];
    if (opener != "=" && opener != "(" && opener != "<")
      return std::nullopt;
    const Clause *known = llvm::find_if(clauses, [&](const Clause &clause) {
      return tokens[at] == clause.name && op.getStringRef().starts_with(clause.opPrefix);
    });
    bool isTosa = op.getDialectNamespace() == "tosa";
    if (known == std::end(clauses) && !(isTosa && opener != "=" && hasAttribute(op, tokens[at])))
      return std::nullopt;
    Clause clause = known == std::end(clauses) ? Clause() : *known;
    std::optional<size_t> last =
        opener == "<" ? endOfAnglesOnce(at + 1) : tokens.endOfGroup(at + 1 + (opener == "="));
    if (!last || *last < at + 2)
      return std::nullopt;
    if (!clause.attribute.empty())
      put(at, clause.attribute);
    put(at + 1, " = " + clause.before);
    if (opener != "=")
      put(*last, "");
    append(*last, clause.after);
    if (isTosa && tokens[at + 2] == "[") {
      put(at + 2, Twine(tokens[at] == "perms" ? "array<i32" : "array<i64") +
                      (tokens[at + 3] == "]" ? "" : ": "));
      put(tokens.endOfGroup(at + 2), ">");
    }
    return last;
  }

  /// `<name = value, flag>` or `<{name = value}>`.
  std::optional<size_t> respellProperties(RegisteredOperationName op, size_t at) {
    bool hasBraces = tokens[at + 1] == "{";
    // The `<` of a type or an attribute touches its name.
    if (tokens[at - 1].end() == tokens[at].begin() || op.getStringRef() == "llvm.intr.ubsantrap" ||
        !hasAttribute(op, tokens[at + 1 + hasBraces]))
      return std::nullopt;
    std::optional<size_t> last = endOfAnglesOnce(at);
    if (last) {
      erase(at, at + hasBraces);
      erase(*last - hasBraces, *last);
    }
    return last;
  }

  /// Gives up for good at an unclosed `<`, since searching on from each would be quadratic.
  std::optional<size_t> endOfAnglesOnce(size_t at) {
    std::optional<size_t> last = isMalformed ? std::nullopt : tokens.endOfAngles(at);
    isMalformed = !last;
    return last;
  }

  void respellGenericOp(size_t start) {
    StringRef name = tokens[start].trim('"');
    size_t open = tokens.endOfGroup(start + 1) + 2, close = tokens.endOfGroup(open);
    if (tokens[open - 1] != "<" || tokens[open] != "{")
      return;
    if (hasOnlyNewHints(name, open, close))
      return erase(open - 1, close + 1);
    std::string moved;
    for (size_t first = open + 1, end; first < close; first = end + 1) {
      for (end = first; end < close && tokens[end] != ",";)
        end = tokens.endOfGroup(end) + 1;
      StringRef key = tokens[first], value = tokens[first + 2];
      if ((name == "gpu.func" || name == "gpu.launch") &&
          llvm::is_contained({"kernel", "sym_name", "workgroup_attributions"}, key)) {
        // Ours has these among the discardable attributes, and ignores them as properties.
        moved += moved.empty() ? "" : ", ";
        moved += key == "kernel" ? "gpu.kernel" : (key + " = " + value).str();
      } else if (name == "gpu.launch" && key == "operandSegmentSizes") {
        // The newer op has a twelfth group of operands, which is empty unless it names a stream.
        constexpr size_t twelfth = 6 + 2 * 11;
        if (tokens[first + twelfth] == "0" && tokens[first + twelfth + 1] == ">")
          erase(first + twelfth - 1, first + twelfth);
      } else if (key == "tls_mode" && value != "0" && name.starts_with("llvm.mlir.")) {
        put(first, "thread_local_");
        erase(first + 1, end - 1);
      } else if (name.starts_with("llvm.intr.masked.") && key == "alignment" &&
                 tokens[end - 1] == "i64") {
        put(end - 1, "i32");
      }
    }
    if (moved.empty())
      return;
    size_t regionsEnd = tokens.endOfGroup(close + 2);
    if (tokens[regionsEnd + 1] == "{")
      append(regionsEnd + 1, moved + (tokens[regionsEnd + 2] == "}" ? "" : ", "));
    else
      append(regionsEnd, " {" + moved + "}");
  }

  /// Whether ours has no properties, and those given ask for nothing that it does not do.
  bool hasOnlyNewHints(StringRef name, size_t open, size_t close) const {
    if (name != "gpu.barrier")
      return llvm::is_contained(
          {"arith.extui", "arith.index_castui", "arith.uitofp", "llvm.fpext", "llvm.fptrunc"},
          name);
    return close > open + 5 && tokens[close - 2] == "workgroup" && tokens[close - 6] == "scope";
  }

  /// A newer MLIR leaves out a compile unit's `isOptimized` where that is false.
  void completeCompileUnit(size_t language) {
    size_t at = language + 1;
    for (int depth = 0; depth >= 0 && !tokens.endsOp(at) && tokens[at] != "sourceLanguage"; ++at) {
      if (tokens[at] == "isOptimized")
        return;
      depth += (tokens[at] == "<") - (tokens[at] == ">");
    }
    prepend(language, "isOptimized = false, ");
  }

  /// Turns `#gpu.dim<x>` into `#gpu<dim x>`, if only that parses.
  void respellEnum(size_t at) {
    auto [dialect, mnemonic] = tokens[at].split('.');
    if (mnemonic.empty() || edits.contains(at))
      return;
    std::string written = (tokens[at] + "<" + tokens[at + 2] + ">").str();
    auto [entry, isNew] = isNewerEnum.try_emplace(written);
    if (isNew) {
      ScopedDiagnosticHandler silence(&context, [](mlir::Diagnostic &) { return success(); });
      std::string older = (dialect + "<" + mnemonic + " " + tokens[at + 2] + ">").str();
      entry->second = !parses(written) && parses(older);
    }
    if (entry->second) {
      put(at, dialect);
      put(at + 1, "<" + mnemonic + " ");
    }
  }

  bool parses(StringRef attribute) { return bool(parseAttribute(attribute, &context)); }

  Respelling applyEdits() const {
    Respelling result;
    const char *copied = text.begin();
    unsigned line = 1;
    size_t lineStart = 0;
    int shift = 0;
    for (size_t at = 0; at < tokens.size(); ++at) {
      auto edit = edits.find(at);
      if (edit == edits.end())
        continue;
      StringRef kept(copied, tokens[at].begin() - copied);
      if (size_t breaks = kept.count('\n')) {
        line += breaks;
        lineStart = result.text.size() + kept.rfind('\n') + 1;
        shift = 0;
      }
      result.text.append(kept).append(edit->second);
      copied = tokens[at].end();
      shift += int(tokens[at].size()) - int(edit->second.size());
      result.shiftsByLine[line].push_back({unsigned(result.text.size() - lineStart + 1), shift});
    }
    result.text.append(copied, text.end());
    return result;
  }

  StringRef text;
  Tokens tokens;
  MLIRContext &context;
  DenseMap<size_t, std::string> edits;
  llvm::StringMap<bool> isNewerEnum;
  bool isMalformed = false;
};

} // namespace

unsigned Respelling::originalColumn(unsigned line, unsigned column) const {
  auto found = shiftsByLine.find(line);
  if (found == shiftsByLine.end())
    return column;
  const Shift *next =
      llvm::partition_point(found->second, [&](Shift each) { return each.column <= column; });
  return next == found->second.begin() ? column : column + next[-1].shift;
}

std::optional<Respelling> respellNewerSyntax(StringRef text, MLIRContext &context) {
  return Respeller(text, context).run();
}

bool mayHaveNewerProperties(StringRef text) {
  return text.contains("workgroup_attributions") || text.contains("tls_mode");
}

} // namespace mlirjit
