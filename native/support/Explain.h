#pragma once

#include "mlir/IR/Diagnostics.h"

namespace mlirjit {

/// Adds a line to the optimisation report, `mj.report`.
inline void explain(mlir::Location location, const llvm::Twine &text) {
  mlir::emitRemark(location, text);
}

/// The position in a source file that `location` stands for, or null if it names none.
mlir::FileLineColLoc sourcePosition(mlir::Location location);

/// Names a location in such a line: "line 12", or "another op" if it has no line.
std::string describePlace(mlir::Location location);

/// What a location says, innermost first: a FileLineColLoc for the op and for each call that it was
/// inlined at, each followed by any NameLocs that it has.
llvm::SmallVector<mlir::Location> locationChain(mlir::Location location);

} // namespace mlirjit
