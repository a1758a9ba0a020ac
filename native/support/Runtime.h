// Calls from generated code into the runtime.
#pragma once

#include "abi/mlirjit_abi.h"
#include "support/Expr.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlirjit {

/// Adds the declarations and strings that its calls need to one module. Make a new one after
/// anything else has removed or renamed symbols.
class Runtime {
public:
  explicit Runtime(mlir::ModuleOp module);

  /// Arguments of type index are passed as i64. A null `result` means void.
  mlir::Value call(Builder &builder, llvm::StringRef name, mlir::ValueRange arguments,
                   mlir::Type result = {});

  /// An mlirjit_site for the builder's location.
  mlir::Value site(Builder &builder, llvm::StringRef message);

  /// `details` are up to two integers, for "{0}" and "{1}" in the message.
  void fault(Builder &builder, mlirjit_status status, llvm::StringRef message,
             mlir::ValueRange details = {});
  void require(Builder &builder, mlir::Value condition, mlirjit_status status,
               llvm::StringRef message, mlir::ValueRange details = {});

private:
  mlir::ModuleOp module;
  mlir::SymbolTable symbols;
  llvm::StringMap<mlir::StringAttr> sites;
};

/// Whether `op` reports a fault, or is the `scf.if` that `Runtime::require` puts around one.
bool isFault(mlir::Operation *op);

/// The place in a source file that `location` stands for, if it names one.
mlir::FileLineColLoc sourcePosition(mlir::Location location);

/// The first string of an mlirjit_site: "LINE:COLUMN:FILE", and then the calls it was inlined at.
std::string sitePosition(mlir::Location location);

} // namespace mlirjit
