// All that the Python side sees of the compiler and the loader. No MLIR or LLVM type crosses it,
// and nothing here throws or ends the process.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace mlirjit {

/// The forms that a program takes, in order.
enum class Stage {
  Input,
  Simplified,
  Fused,
  Buffers,
  Loops,
  Lowered,
  Translated,
  /// LLVM IR with the entry functions added, before optimisation.
  Prepared,
  Optimized,
  Assembly,
  Object,
};

inline const std::vector<std::string> stageNames = {"input", "simplified", "fused",      "buffers",
                                                    "loops", "lowered",    "translated", "prepared",
                                                    "llvm",  "asm",        "object"};

enum class Tracing { None, Time, Ir };

struct Options {
  int optLevel = 3;
  std::string pipeline;
  bool checks = true;
  bool fastmath = false;
  bool checkRaces = false;
  bool parallel = true;
  bool debug = false;
  Tracing trace = Tracing::None;
  /// Add remarks on what was optimised to the diagnostics.
  bool explain = false;
  /// Whether the source is LLVM IR, not MLIR.
  bool isLlvm = false;
  /// Behave as mlir-runner does: add no polls, and ignore nested modules.
  bool standalone = false;
  bool implicitModule = true;
  /// A function that can be called even if it is private.
  std::string entry;
  /// Keep the program's own symbols, under their own names, for a linker to use.
  bool exportSymbols = false;
  /// If set, the object is for a C program, which calls function NAME as PREFIX_NAME.
  std::string cPrefix;
  /// The target. An empty triple or CPU means the host's.
  std::string triple, cpu;
  /// Added to the CPU's, as in "+avx2,-fma".
  std::string features;
  /// Whether to assume nothing of the processor. Such a program goes no further than Prepared.
  bool isPortable = false;
  /// Whether the source is read only for `splitWeights`.
  bool splitsWeights = false;
  /// Whether the source is the bitcode of a portable program.
  bool isPrepared = false;

  /// Whether the object is for our own loader, in Python.
  bool bindsOnLoad() const { return !standalone && !exportSymbols && cPrefix.empty(); }
};

struct Diagnostic {
  enum Severity { Note, Warning, Error, Remark } severity;
  std::string message, file;
  unsigned line = 0, column = 0;
};

/// A source without its weights. They are numbered: those that were given, those that have been
/// extracted, and those that `folding` computes.
struct Split {
  /// Empty if the source is as it was.
  std::string text;
  /// These live as long as the Compilation.
  std::vector<std::string_view> extracted;
  /// A program whose function `fold` writes to a memref of bytes, and each weight's offset and
  /// size.
  std::string folding;
  std::vector<std::pair<uint64_t, uint64_t>> places;
};

class Compilation {
public:
  Compilation(std::string source, std::string name, Options options);
  ~Compilation();

  /// The weights that the source names. They must outlive this.
  void setWeights(std::vector<std::string_view> weights);
  /// Parses MLIR and takes out its large constants. With `folds`, what follows from them is worked
  /// out once. Nothing may follow.
  bool splitWeights(bool folds, Split &split);

  /// Compiles as far as `stage`. After a failure, only the diagnostics are valid.
  bool advance(Stage stage);
  /// Parses MLIR and runs `Options::pipeline` on it, with no built-in pass or check. Only `print`
  /// may follow.
  bool runPipelineOnly();
  /// Sets `output` to the current stage as text; at Object, to the bytes of the file; and for a
  /// portable program at Prepared, to bitcode.
  bool print(std::string &output);
  /// From Lowered or Translated, carries on with this LLVM IR as the translation.
  bool resumeFromLlvm(std::string text);

  /// JSON for what the object exports and imports. Complete from Prepared on.
  std::string interface() const;
  const std::vector<Diagnostic> &diagnostics() const;
  /// What `Options::trace` asked for. Call it once, after the last step.
  std::string takeTrace();

  struct State;

private:
  std::unique_ptr<State> state;
};

struct PassDescription {
  std::string name, description;
  /// The description of each boolean option, by its name.
  std::map<std::string, std::string> options;
};
/// Our own passes, which a pipeline may name as it does upstream's.
std::vector<PassDescription> describePasses();

/// The name of each op that a dialect registers. StableHLO registers none, so for it these are the
/// names of its rules.
std::vector<std::string> registeredOps(const std::string &dialect);

/// One input of `combine`.
struct Part {
  std::string source, name;
  bool isLlvm = false;
  /// Maps each name in the result to a symbol of this source. One that starts with "linked." is
  /// private there.
  std::map<std::string, std::string> exports;
  /// Maps declarations of this source to the names in the result that define them.
  std::map<std::string, std::string> links;
  /// Whether an exported global becomes a declaration, to be bound to the original's memory.
  bool sharesGlobals = false;
  /// Whether to export each public symbol, and link declarations by name, as a C linker does.
  bool isWhole = false;
};

/// Sets `text` to one program of all the parts. Returns diagnostics if that fails.
std::vector<Diagnostic> combine(std::vector<Part> parts, std::string &text);

/// An object file, loaded. Its code and data live as long as this does.
class Library {
public:
  Library();
  ~Library();

  /// Sets `names` to the symbols that `object` needs. Returns an error message, or nothing.
  static std::string imports(const std::string &object, std::vector<std::string> &names);

  /// Returns an error message, or nothing. Nothing but `symbols` is ever bound.
  std::string load(const std::string &object, const std::map<std::string, uintptr_t> &symbols,
                   bool debug);

  /// Zero if there is no such export.
  uintptr_t address(const std::string &name) const;
  /// Whether `address` is in this library's memory and must not be written.
  bool isReadOnly(uintptr_t address) const;

private:
  struct State;
  std::unique_ptr<State> state;
};

/// A file's bytes, which stay as they are whatever happens to the file.
class MappedFile {
public:
  MappedFile() = default;
  MappedFile(const MappedFile &) = delete;
  ~MappedFile();

  /// False where that cannot be promised, as for another user's file.
  bool map(int descriptor);

  char *data = nullptr;
  size_t size = 0;

private:
  struct Leases;
  int lease = -1;
};

/// The 64-bit XXH3.
uint64_t checksum(std::string_view bytes);

struct Host {
  std::string llvmVersion, triple, cpu, features;
};
Host describeHost();

/// Bytes that differ between any two builds of the compiler.
std::string buildId();

struct RunnerFlags {
  bool isValid = false, probe = false, implicitModule = true;
  int optLevel = 0;
  std::string input, entry, result, features;
  /// Each is empty unless asked for.
  std::string objectFile, foreignTriple;
  std::vector<std::string> libraries;
};

/// Returns an error message, or nothing. This is the only function that may end the process, which
/// it does for --help and --version.
std::string parseRunnerFlags(const std::vector<std::string> &arguments, const std::string &version,
                             RunnerFlags &flags);

/// The part of the standard runtime that needs LLVM's or MLIR's own code.
struct SupportSymbol {
  std::string name;
  uintptr_t address;
  std::string signature;
};
std::vector<SupportSymbol> supportSymbols();

} // namespace mlirjit
