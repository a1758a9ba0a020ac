// What a program offers and needs, in the terms of its source.
#pragma once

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
  /// How a Python function's value is made of the results, if not as a flat tuple; as JSON.
  std::string returns;
  /// Whether its last seven arguments are those of a launch.
  bool isKernel = false;
  /// Whether it may write to a global.
  bool changesState = false;
  /// Whether it has a type that Python passes as another.
  bool needsWrapper = false;
  /// Why there is no entry, if there is none.
  std::string obstacle;
  /// What a C program calls, in an object for one.
  std::string cName;
};

struct Interface {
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
  /// Whether a constant global may reach a function that writes to it.
  bool lendsConstants = false;
  /// Whether an argument that the program keeps can be found by its address in the globals.
  bool keepsOnlyInGlobals = false;
  bool hasThreadState = false;
  /// Every other global that may change, public or not.
  llvm::json::Array state;
  bool hasConstructors = false, hasDestructors = false;

  /// For a module that has been given its link names.
  void describe(mlir::ModuleOp module, const Source &source, bool bindsOnLoad);
  /// Follows a pass that may have changed what a function takes and gives.
  void update(mlir::ModuleOp module);
  /// Also gives the module its link names.
  void describe(llvm::Module &module);
  /// Adds the imports, and what only the LLVM module has: its globals, and declarations that a pass
  /// or a hook has added.
  void complete(llvm::Module &module);
  /// Fills `state` and exports those globals, so that a pickle can carry what they hold.
  void exposeState(llvm::Module &module);

  std::string toJson() const;
};

/// Of an argument's or a result's description.
llvm::StringRef kindOf(const llvm::json::Value &description);
bool isArray(const llvm::json::Value &description);

} // namespace mlirjit
