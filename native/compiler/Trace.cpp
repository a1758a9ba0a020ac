#include "compiler/Trace.h"

#include "mlir/Pass/Pass.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace mlirjit {

static OpPrintingFlags briefly() {
  return OpPrintingFlags().elideLargeElementsAttrs().elideLargeResourceString();
}

Trace::Trace(Tracing kind) : kind(kind) {
  timing.setEnabled(kind == Tracing::Time);
  timing.setOutput(createOutputStrategy(DefaultTimingManager::OutputFormat::Text, out));
}

void Trace::watch(PassManager &manager) {
  if (kind == Tracing::Time)
    manager.enableTiming(*current);
  else if (kind == Tracing::Ir)
    manager.enableIRPrinting([](Pass *, Operation *) { return false; },
                             [](Pass *, Operation *) { return true; }, /*printModuleScope=*/false,
                             /*printAfterOnlyOnChange=*/true, /*printAfterOnlyOnFailure=*/false,
                             out, briefly());
}

bool Trace::step(StringRef name, Operation *changed, function_ref<bool()> work) {
  if (!root && kind == Tracing::Time) {
    // The root timer must be made on the compiler's thread, or each step is counted twice.
    timing.clear();
    root = timing.getRootScope();
  }
  TimingScope scope = current->nest(name);
  llvm::SaveAndRestore inside(current, &scope);
  if (kind != Tracing::Ir || !changed)
    return work();
  OperationFingerPrint before(changed);
  bool succeeded = work();
  if (!succeeded || before != OperationFingerPrint(changed))
    show(succeeded ? name.str() : name.str() + " Failed", changed);
  return succeeded;
}

void Trace::show(StringRef step, Operation *ir) {
  if (kind != Tracing::Ir)
    return;
  out << "// -----// IR Dump After " << step << " //----- //\n";
  ir->print(out, briefly());
  out << "\n";
}

std::string Trace::take() {
  root.stop();
  timing.print();
  return std::exchange(text, {});
}

} // namespace mlirjit
