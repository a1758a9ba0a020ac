#pragma once

#include "mlir/IR/Diagnostics.h"

namespace mlirjit {

/// Adds a line to the report of what was optimised, and of what stopped the rest.
inline void explain(mlir::Location location, const llvm::Twine &text) {
  mlir::emitRemark(location, text);
}

/// The position in a source file that `location` stands for, or null if it names none.
mlir::FileLineColLoc sourcePosition(mlir::Location location);

/// "line 12", or what else will name the place in such a line.
std::string describePlace(mlir::Location location);

} // namespace mlirjit
