#include "support/Explain.h"

namespace mlirjit {

mlir::FileLineColLoc sourcePosition(mlir::Location location) {
  return location->findInstanceOf<mlir::FileLineColLoc>();
}

std::string describePlace(mlir::Location location) {
  mlir::FileLineColLoc position = sourcePosition(location);
  return position ? "line " + std::to_string(position.getLine()) : "another op";
}

llvm::SmallVector<mlir::Location> locationChain(mlir::Location location) {
  using namespace mlir;
  if (auto name = dyn_cast<NameLoc>(location)) {
    SmallVector<Location> chain = locationChain(name.getChildLoc());
    chain.insert(chain.begin() + !chain.empty(), location);
    return chain;
  }
  if (auto call = dyn_cast<CallSiteLoc>(location)) {
    SmallVector<Location> chain = locationChain(call.getCallee());
    chain.append(locationChain(call.getCaller()));
    return chain;
  }
  if (auto fused = dyn_cast<FusedLoc>(location); fused && !fused.getLocations().empty()) {
    const Location *placed = llvm::find_if(fused.getLocations(), sourcePosition);
    SmallVector<Location> chain;
    if (placed != fused.getLocations().end())
      chain = locationChain(*placed);
    for (Location part : fused.getLocations())
      if (!sourcePosition(part))
        chain.append(locationChain(part));
    return chain;
  }
  if (FileLineColLoc position = sourcePosition(location))
    return {position};
  return {};
}

} // namespace mlirjit
