#pragma once

#include "analysis/Census.h"
#include "compiler/Interface.h"
#include "compiler/Passes.h"

namespace mlirjit {

/// The order of passes, from the parsed module to the LLVM dialect.
class Pipeline {
public:
  Pipeline(mlir::ModuleOp module, const Source &source, const Options &options, Cpu cpu,
           Interface &interface, Trace &trace);

  /// Takes the module from the previous stage to `stage`.
  mlir::LogicalResult advance(Stage stage);
  mlir::LogicalResult prepareTranslation(const llvm::TargetMachine &machine);
  /// Takes a parsed program on tensors as far as `foldWeights` needs. It stays a valid source.
  mlir::LogicalResult prepareWeights();

private:
  void lowerForeignOps();
  void import();
  void addBoundaryWrappers();
  void loadDialectsFor(const Census &written);
  void runUserPasses();
  void simplify();
  void fuse();
  void arrange();
  void bufferize();
  void sparsify();
  void differentiate();
  void makeLoops();
  void lowerAffine();
  void lowerVectors();
  void lower();

  // After a failure these do nothing, so a stage need not test each step.

  /// Runs one pass of our table, or a textual pipeline of upstream's passes.
  void run(llvm::StringRef passes);
  void runIf(bool condition, llvm::StringRef passes);
  void verify();

  mlir::ModuleOp module;
  const Source &source;
  const Options &options;
  Interface &interface;
  Trace &trace;
  PassSettings settings;
  bool optimize;
  bool hadTensors = false, hadDerivatives = false, hasFailed = false;
};

} // namespace mlirjit
