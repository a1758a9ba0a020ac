#pragma once

#include "api/Api.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Support/Timing.h"

namespace mlirjit {

/// What the `trace` option collects: MLIR's timing report, or the IR after each pass.
class Trace {
public:
  explicit Trace(Tracing kind);

  /// Instruments `manager`, which must not outlive the current step.
  void watch(mlir::PassManager &manager);
  /// Times `work`, and prints `changed` if `work` modified it. `changed` may be null.
  bool step(llvm::StringRef name, mlir::Operation *changed, llvm::function_ref<bool()> work);
  void show(llvm::StringRef step, mlir::Operation *ir);
  /// All that has been collected since the last call.
  std::string take();

private:
  Tracing kind;
  std::string text;
  llvm::raw_string_ostream out{text};
  mlir::DefaultTimingManager timing;
  mlir::TimingScope root, *current = &root;
};

} // namespace mlirjit
