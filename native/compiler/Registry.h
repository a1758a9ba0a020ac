#pragma once

#include <memory>

namespace mlir {
class MLIRContext;
}

namespace mlirjit {

/// A context in which every dialect and pass, upstream's and ours, is available. Dialects are
/// loaded on first use.
std::unique_ptr<mlir::MLIRContext> createContext();

} // namespace mlirjit
