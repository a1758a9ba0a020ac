// Lets LLVM vectorise a loop that calls one of our maths functions, by calling its vector variant.
#pragma once

namespace llvm {
class Module;
}

namespace mlirjit {

/// Attaches each variant to its scalar function, and keeps it alive through the optimiser.
void declareVectorVariants(llvm::Module &module);

/// Call this after the optimiser.
void dropUnusedVectorVariants(llvm::Module &module);

} // namespace mlirjit
