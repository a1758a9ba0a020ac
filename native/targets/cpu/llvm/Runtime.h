// Calls from generated code into the runtime.
#pragma once

#include "abi/mlirjit_abi.h"
#include "support/Expr.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlirjit {

/// Emits calls of the runtime, and adds the declarations and strings that they need to the module.
/// It caches the symbol table, so make a new one after symbols are removed or renamed.
class Runtime {
public:
  explicit Runtime(mlir::ModuleOp module);

  /// Arguments of type index are passed as i64. A null `result` means void.
  mlir::Value call(Builder &builder, llvm::StringRef name, mlir::ValueRange arguments,
                   mlir::Type result = {});

  /// An mlirjit_site for the builder's location.
  mlir::Value site(Builder &builder, llvm::StringRef message);

private:
  mlir::ModuleOp module;
  mlir::SymbolTable symbols;
  llvm::StringMap<mlir::StringAttr> sites;
};

/// The first string of an mlirjit_site: "LINE:COLUMN:FILE", and then the calls it was inlined at.
std::string sitePosition(mlir::Location location);

} // namespace mlirjit
