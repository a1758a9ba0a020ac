#include "compiler/Diagnostics.h"

#include "support/Runtime.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LLVMContext.h"

namespace mlirjit {

/// Enough to show the cause; a broken program can have one on every line.
static constexpr size_t mostDiagnostics = 50;

void Diagnostics::add(Diagnostic diagnostic) {
  bool isFirstError = diagnostic.severity == Diagnostic::Error && !failed;
  failed |= isFirstError;
  if (collected.size() < mostDiagnostics || isFirstError)
    collected.push_back(std::move(diagnostic));
}

static Diagnostic convert(const mlir::Diagnostic &diagnostic, Diagnostic::Severity severity) {
  Diagnostic result{severity, diagnostic.str(), {}};
  if (mlir::FileLineColLoc position = sourcePosition(diagnostic.getLocation())) {
    result.file = position.getFilename().str();
    result.line = position.getLine();
    result.column = position.getColumn();
  }
  return result;
}

void Diagnostics::listenTo(mlir::MLIRContext &context) {
  context.getDiagEngine().registerHandler([this](mlir::Diagnostic &diagnostic) {
    bool isError = diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error;
    add(convert(diagnostic, isError ? Diagnostic::Error : Diagnostic::Warning));
    for (const mlir::Diagnostic &note : diagnostic.getNotes())
      add(convert(note, Diagnostic::Note));
  });
}

void Diagnostics::listenTo(llvm::LLVMContext &context) {
  auto handle = [](const llvm::DiagnosticInfo *info, void *self) {
    if (info->getSeverity() != llvm::DS_Error)
      return;
    std::string message;
    llvm::raw_string_ostream out(message);
    llvm::DiagnosticPrinterRawOStream printer(out);
    info->print(printer);
    static_cast<Diagnostics *>(self)->error(llvm::StringRef(message).rtrim().str());
  };
  context.setDiagnosticHandlerCallBack(handle, this, /*RespectFilters=*/true);
}

} // namespace mlirjit
