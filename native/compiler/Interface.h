// The functions and globals that a program exports and imports, with their source-level types.
#pragma once

#include "compiler/Descriptions.h"
#include "compiler/Parse.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

namespace mlirjit {

class BufferUses;

struct Signature {
  /// The user's name, and the symbol that is called.
  std::string name, symbol;
  std::string text;
  /// One JSON object for each argument and each result.
  llvm::json::Array arguments, results;
  /// JSON for how the results nest in the Python return value; empty for a flat tuple.
  std::string returns;
  /// Whether its last seven arguments are those of a launch.
  bool isKernel = false;
  /// Whether it may write to a global.
  bool changesState = false;
  /// Whether its calls must not overlap, as they share its globals.
  bool takesTurns = false;
  /// Whether it takes or returns a type that its caller passes as a dense array: see
  /// `boundaryType`.
  bool needsWrapper = false;
  /// Why the function cannot be called from Python; empty if it can.
  std::string obstacle;
  /// The exported name, in an object for C.
  std::string cName;
  /// For a function that was lowered elsewhere: its signature with memrefs. See CInterface.h.
  llvm::json::Object withDescriptors;
};

struct Interface {
  /// Whether our own loader binds the imports and Python calls the functions.
  bool isForPython = false;
  /// Public functions; and external ones, by the name that the object file needs.
  std::vector<Signature> functions;
  std::map<std::string, Signature> externals;
  /// The names of the other functions.
  llvm::json::Array hidden;
  /// Public and external globals.
  llvm::json::Array globals;
  /// Every symbol of the user's that is not defined, with its LLVM type if it is a function.
  llvm::json::Array imports;
  /// The link names of those symbols, as the source has them.
  llvm::StringSet<> declared;
  /// Private globals with no value. Upstream gives each storage of its own; our loader does so if
  /// the user has none for it.
  llvm::StringSet<> optional;
  /// The externals that a derivative takes for libm's, so that nothing else may be bound to them.
  std::vector<std::string> differentiatedLibm;
  /// Whether a constant global may reach a function that writes to it.
  bool lendsConstants = false;
  /// Whether arguments escape only into globals, where the host can look for their addresses.
  bool keepsOnlyInGlobals = false;
  bool hasThreadState = false;
  /// Every other global that may change, public or not.
  llvm::json::Array state;
  bool hasConstructors = false, hasDestructors = false;

  /// Describes a module whose symbols have their link names already.
  void describe(mlir::ModuleOp module, const Source &source);
  /// Updates the signatures after a pass that may have changed them.
  void update(mlir::ModuleOp module);
  /// For when sparse tensors have become buffers. The host lends those that are only read, and
  /// copies the rest.
  void noteUnwrittenSparseArguments(mlir::ModuleOp module);
  /// Describes LLVM IR from the user, and gives its symbols their link names.
  void describe(llvm::Module &module);
  /// Adds the imports, and what only the LLVM module has: its globals, and declarations that a pass
  /// or a hook has added.
  void complete(llvm::Module &module);
  /// Fills `state` and exports those globals, so that a pickle can carry what they hold.
  void exposeState(llvm::Module &module);

  std::string toJson() const;
};

} // namespace mlirjit
