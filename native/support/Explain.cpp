#include "support/Explain.h"

namespace mlirjit {

mlir::FileLineColLoc sourcePosition(mlir::Location location) {
  return location->findInstanceOf<mlir::FileLineColLoc>();
}

std::string describePlace(mlir::Location location) {
  mlir::FileLineColLoc position = sourcePosition(location);
  return position ? "line " + std::to_string(position.getLine()) : "another op";
}

} // namespace mlirjit
