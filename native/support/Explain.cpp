#include "support/Explain.h"

#include "support/Runtime.h"

namespace mlirjit {

std::string describePlace(mlir::Location location) {
  mlir::FileLineColLoc position = sourcePosition(location);
  return position ? "line " + std::to_string(position.getLine()) : "another op";
}

} // namespace mlirjit
