#pragma once

#include "analysis/Census.h"
#include "compiler/Interface.h"
#include "support/Cpu.h"

namespace mlirjit {

/// The order of passes, from the parsed module to the LLVM dialect.
class Pipeline {
public:
  Pipeline(mlir::ModuleOp module, const Source &source, const Options &options, Cpu cpu,
           Interface &interface);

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
  bool lowerVectors();
  bool lower();

  /// Runs upstream's passes, given as a textual pipeline.
  bool passes(llvm::StringRef pipeline);
  bool passesIf(bool condition, llvm::StringRef pipeline) { return !condition || passes(pipeline); }
  bool verified();

  mlir::ModuleOp module;
  const Source &source;
  const Options &options;
  Cpu cpu;
  Interface &interface;
  bool optimize;
};

} // namespace mlirjit
