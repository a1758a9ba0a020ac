#pragma once

#include "compiler/Diagnostics.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace mlirjit {

struct Source {
  std::string text, name;
};

/// Reads text or bytecode, and verifies it.
mlir::OwningOpRef<mlir::ModuleOp> parseMlir(const Source &source, const Options &options,
                                            mlir::MLIRContext &context);

/// Reads text or bitcode, and refuses a module for another kind of machine.
std::unique_ptr<llvm::Module> parseLlvm(const Source &source, const Options &options,
                                        llvm::LLVMContext &context,
                                        const llvm::TargetMachine &machine,
                                        Diagnostics &diagnostics);

} // namespace mlirjit
