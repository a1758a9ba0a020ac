#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlirjit {

/// Reachability over the call graph: finds the ops that match a predicate, or that call a function
/// which may run one that does.
class Reaches {
public:
  using Predicate = std::function<bool(mlir::Operation *)>;
  Reaches(mlir::ModuleOp module, Predicate matches);

  /// Whether running `root` may run a matching op.
  bool operator()(mlir::Operation *root) const;

private:
  Predicate matches;
  llvm::DenseSet<mlir::Attribute> functions;
};

/// The name of the function that `op` calls directly, or null.
mlir::StringAttr calleeName(mlir::Operation *op);

/// The names of the functions that the module calls, or takes the address of.
llvm::DenseSet<mlir::Attribute> calledFunctions(mlir::ModuleOp module);

} // namespace mlirjit
