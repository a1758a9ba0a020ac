#pragma once

#include <memory>

namespace mlir {
class MLIRContext;
}

namespace mlirjit {

/// A context in which every upstream dialect and pass is available, and loaded on first use.
std::unique_ptr<mlir::MLIRContext> createContext();

} // namespace mlirjit
