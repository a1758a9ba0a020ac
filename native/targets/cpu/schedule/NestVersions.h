// The order in which a copy of a nest is rewritten, and how it then takes the original's place.
#pragma once

#include "support/Cpu.h"

#include "mlir/IR/SymbolTable.h"

namespace mlirjit {

struct NestContext {
  const Cpu &cpu;
  mlir::SymbolTable &symbols;
  bool checks;
  /// The test from Wrapping.h, for the function at hand.
  mlir::Value hasModestArguments = nullptr;
};

enum class NestStrategy {
  /// Turns any slice operations into loops, and schedules all the loops.
  Loops,
  /// Tiles a time loop around the sweeps of a stencil.
  TimeTiles,
  /// Keeps the slice operations, and runs the outermost loop on threads.
  ThreadedSlices
};

/// Gives consecutive ops a second version, if that pays. Otherwise it leaves them as they were, and
/// with `explains` it reports why.
bool tryNestVersion(llvm::ArrayRef<mlir::Operation *> ops, NestStrategy strategy,
                    const NestContext &context, bool mayThread, bool explains);

} // namespace mlirjit
