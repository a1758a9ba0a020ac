#pragma once

#include "analysis/Census.h"
#include "compiler/Interface.h"
#include "compiler/Trace.h"
#include "support/Cpu.h"

namespace mlirjit {

/// The order of passes, from the parsed module to the LLVM dialect.
class Pipeline {
public:
  Pipeline(mlir::ModuleOp module, const Source &source, const Options &options, Cpu cpu,
           Interface &interface, Trace &trace);

  /// Takes the module from the stage before to `stage`.
  mlir::LogicalResult run(Stage stage);
  void prepareTranslation(const llvm::TargetMachine &machine);

private:
  bool import();
  void loadDialectsFor(const Census &written);
  bool runUserPasses();
  bool simplify();
  bool fuse();
  bool bufferize();
  bool differentiate();
  bool bufferizeSparse();
  bool makeLoops();
  bool lowerAffine();
  bool lowerVectors();
  bool lower();

  /// Runs upstream's passes, given as a textual pipeline.
  bool passes(llvm::StringRef pipeline);
  bool passesIf(bool condition, llvm::StringRef pipeline) { return !condition || passes(pipeline); }
  /// Runs one of ours: a function of the module, which returns nothing or a LogicalResult.
  template <typename Pass, typename... Settings>
  bool own(llvm::StringRef name, Pass pass, const Settings &...settings) {
    return trace.step(name, module, [&] {
      if constexpr (std::is_void_v<decltype(pass(module, settings...))>)
        return pass(module, settings...), true;
      else
        return mlir::succeeded(pass(module, settings...));
    });
  }
  bool verified();

  mlir::ModuleOp module;
  const Source &source;
  const Options &options;
  Cpu cpu;
  Interface &interface;
  Trace &trace;
  bool optimize;
};

} // namespace mlirjit
