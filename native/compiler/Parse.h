#pragma once

#include "compiler/Diagnostics.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace mlirjit {

struct Source {
  std::string text, name;
};

/// Reads text or bytecode, and verifies it. The text may be in a newer MLIR's syntax.
mlir::OwningOpRef<mlir::ModuleOp> parseMlir(const Source &source, const Options &options,
                                            mlir::MLIRContext &context);

/// Reads text or bitcode, and refuses a module for another kind of machine.
std::unique_ptr<llvm::Module> parseLlvm(const Source &source, const Options &options,
                                        llvm::LLVMContext &context,
                                        const llvm::TargetMachine &machine,
                                        Diagnostics &diagnostics);

/// MLIR does not keep the names of values, but an argument's location points at its name.
class ArgumentNames {
public:
  explicit ArgumentNames(const Source &source);
  /// The name of a function's argument, with its %, or an empty string.
  llvm::StringRef of(mlir::BlockArgument argument);
  /// Stores the names in attributes, for a module that will be printed and parsed again.
  void keepIn(mlir::ModuleOp module);

private:
  llvm::SourceMgr files;
  std::string file;
};

} // namespace mlirjit
