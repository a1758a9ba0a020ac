#pragma once

#include "support/Cpu.h"
#include "targets/cpu/linalg/Lanes.h"

namespace mlirjit {

/// A masked vector load or store, in the cheapest form for the CPU. Each method returns the loaded
/// vector, or nothing for a store.
struct MaskedAccess {
  Lanes lanes;
  mlir::Value memory;
  /// Null if all lanes are active.
  mlir::Value mask;
  /// Null for a load.
  mlir::Value stored;

  Values consecutive(Expr start) const;
  /// Scalarises an unmasked strided access. LLVM would scalarise a gather too, but would extract
  /// each address from a vector.
  Values byLanes(Expr start, Expr stride) const;
  Values scattered(Expr start, Expr offsets) const;
  /// If `holds` at run time, lane i is at `start + i * stride`. If not, the code from `otherwise`
  /// runs.
  Values strided(const Cpu &cpu, Expr holds, Expr start, Expr stride,
                 llvm::function_ref<Values()> otherwise) const;
};

} // namespace mlirjit
