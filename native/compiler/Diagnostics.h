#pragma once

#include "api/Api.h"

namespace llvm {
class LLVMContext;
}
namespace mlir {
class MLIRContext;
}

namespace mlirjit {

/// Collects the diagnostics of MLIR and LLVM, which would otherwise print them or exit.
class Diagnostics {
public:
  void listenTo(mlir::MLIRContext &context);
  void listenTo(llvm::LLVMContext &context);

  void add(Diagnostic diagnostic);
  void error(std::string message) { add({Diagnostic::Error, std::move(message), {}}); }

  bool hasErrors() const { return failed; }
  const std::vector<Diagnostic> &all() const { return collected; }

  bool keepsRemarks = false;

private:
  std::vector<Diagnostic> collected;
  bool failed = false;
};

} // namespace mlirjit
