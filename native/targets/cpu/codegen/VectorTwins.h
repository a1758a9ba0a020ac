// Lets LLVM vectorise a loop that calls one of our maths functions, by calling its vector twin.
#pragma once

namespace llvm {
class Module;
}

namespace mlirjit {

/// Before the optimiser, which would otherwise drop a twin that nothing calls yet.
void offerVectorTwins(llvm::Module &module);

/// After it.
void dropUnusedVectorTwins(llvm::Module &module);

} // namespace mlirjit
