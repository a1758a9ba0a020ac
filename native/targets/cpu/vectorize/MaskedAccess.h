#pragma once

#include "support/Cpu.h"
#include "targets/cpu/linalg/Lanes.h"

namespace mlirjit {

/// A load or a store by the active lanes of a vector. Each form returns what it loads.
struct MaskedAccess {
  Lanes lanes;
  mlir::Value memory;
  /// Null if all lanes are active.
  mlir::Value mask;
  /// Null for a load.
  mlir::Value stored;

  Values scattered(Expr start, Expr offsets) const;
  /// Where `holds`, lane i is at `start + i * stride`; elsewhere, it takes `otherwise`.
  Values evenlySpaced(const Cpu &cpu, Expr holds, Expr start, Expr stride,
                      llvm::function_ref<Values()> otherwise) const;
};

} // namespace mlirjit
