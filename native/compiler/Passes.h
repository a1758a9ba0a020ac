// The table of our passes. The built-in pipeline calls them directly. Each is also registered with
// MLIR, so that a textual pipeline can name it.
#pragma once

#include "api/Api.h"
#include "compiler/Trace.h"
#include "support/Cpu.h"
#include "support/PipelineRunner.h"

namespace mlirjit {

/// All that a pass can depend on, apart from the IR.
struct PassSettings {
  /// What `options` imply. `trace` may be null.
  PassSettings(const Options &options, Cpu cpu, Trace *trace);

  Cpu cpu;
  PipelineRunner runPipeline;
  // A textual pipeline can set these; `passOptions` describes them.
  bool optimize, threads, checks, checkRaces, checkFrees, matchUpstream, inPython, listBuffers,
      deferWarnings = false;
};

struct PassOption {
  llvm::StringLiteral name, description;
  bool PassSettings::*field;
};

struct PassDefinition {
  llvm::StringLiteral name, description;
  mlir::LogicalResult (*run)(mlir::ModuleOp, const PassSettings &);
  llvm::SmallVector<const PassOption *, 2> options;
};

llvm::ArrayRef<PassDefinition> allPasses();

/// Null if `name` is not a pass of ours.
const PassDefinition *findPass(llvm::StringRef name);

} // namespace mlirjit
