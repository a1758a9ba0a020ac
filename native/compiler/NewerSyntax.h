// Rewrites what a newer MLIR prints into the syntax that ours parses.
#pragma once

#include "mlir/IR/MLIRContext.h"
#include "llvm/ADT/DenseMap.h"

#include <optional>
#include <string>

namespace mlirjit {

/// A rewritten text. Each token stays on its line.
struct Respelling {
  /// From `column` of the new text on, add `shift` to get the original's column.
  struct Shift {
    unsigned column;
    int shift;
  };

  unsigned originalColumn(unsigned line, unsigned column) const;

  std::string text;
  llvm::DenseMap<unsigned, llvm::SmallVector<Shift, 2>> shiftsByLine;
};

/// Gives nothing if the text has no newer syntax. Takes linear time.
std::optional<Respelling> respellNewerSyntax(llvm::StringRef text, mlir::MLIRContext &context);

/// Whether the text may have a newer property that matters, and that our parser drops in silence.
bool mayHaveNewerProperties(llvm::StringRef text);

} // namespace mlirjit
