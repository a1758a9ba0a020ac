#include "compiler/Diagnostics.h"

#include "support/Explain.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LLVMContext.h"

namespace mlirjit {

/// Enough to show the cause; a broken program can have one on every line.
static constexpr size_t mostDiagnostics = 50;

void Diagnostics::add(Diagnostic diagnostic) {
  if (diagnostic.severity == Diagnostic::Remark) {
    if (keepsRemarks)
      collected.push_back(std::move(diagnostic));
    return;
  }
  bool isFirstError = diagnostic.severity == Diagnostic::Error && !failed;
  failed |= isFirstError;
  if (collected.size() < mostDiagnostics || isFirstError)
    collected.push_back(std::move(diagnostic));
}

static Diagnostic at(mlir::Location location, Diagnostic::Severity severity, std::string message) {
  Diagnostic result{severity, std::move(message), {}};
  if (mlir::FileLineColLoc position = sourcePosition(location)) {
    result.file = position.getFilename().str();
    result.line = position.getLine();
    result.column = position.getColumn();
  }
  return result;
}

static Diagnostic convert(const mlir::Diagnostic &diagnostic, Diagnostic::Severity severity) {
  return at(diagnostic.getLocation(), severity, diagnostic.str());
}

void Diagnostics::listenTo(mlir::MLIRContext &context) {
  context.getDiagEngine().registerHandler([this](mlir::Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Remark)
      return add(convert(diagnostic, Diagnostic::Remark));
    bool isError = diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error;
    add(convert(diagnostic, isError ? Diagnostic::Error : Diagnostic::Warning));
    for (const mlir::Diagnostic &note : diagnostic.getNotes())
      add(convert(note, Diagnostic::Note));
    mlir::LocationAttr own = sourcePosition(diagnostic.getLocation());
    for (mlir::Location item : locationChain(diagnostic.getLocation()))
      if (auto name = llvm::dyn_cast<mlir::NameLoc>(item))
        add({Diagnostic::Note, "in " + name.getName().str(), {}});
      else if (mlir::LocationAttr(item) != own)
        add(at(item, Diagnostic::Note, "called from here"));
  });
}

namespace {

class LlvmListener : public llvm::DiagnosticHandler {
public:
  explicit LlvmListener(Diagnostics &diagnostics) : diagnostics(diagnostics) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    if (auto *remark = llvm::dyn_cast<llvm::DiagnosticInfoIROptimization>(&info);
        remark && remark->isLocationAvailable() && wants(remark->getPassName())) {
      llvm::DiagnosticLocation place = remark->getLocation();
      diagnostics.add({Diagnostic::Remark, "LLVM: " + remark->getMsg(), place.getAbsolutePath(),
                       place.getLine(), place.getColumn()});
    } else if (info.getSeverity() == llvm::DS_Error) {
      std::string message;
      llvm::raw_string_ostream out(message);
      llvm::DiagnosticPrinterRawOStream printer(out);
      info.print(printer);
      diagnostics.error(llvm::StringRef(message).rtrim().str());
    }
    return true;
  }

  bool isAnalysisRemarkEnabled(llvm::StringRef pass) const override { return wants(pass); }
  bool isMissedOptRemarkEnabled(llvm::StringRef pass) const override { return wants(pass); }
  bool isPassedOptRemarkEnabled(llvm::StringRef pass) const override { return wants(pass); }
  bool isAnyRemarkEnabled() const override { return diagnostics.keepsRemarks; }

private:
  /// A remark that LLVM means always to print has no pass's name.
  bool wants(llvm::StringRef pass) const {
    return diagnostics.keepsRemarks && (pass == "loop-vectorize" || pass.empty());
  }

  Diagnostics &diagnostics;
};

} // namespace

void Diagnostics::listenTo(llvm::LLVMContext &context) {
  context.setDiagnosticHandler(std::make_unique<LlvmListener>(*this), /*RespectFilters=*/true);
}

} // namespace mlirjit
