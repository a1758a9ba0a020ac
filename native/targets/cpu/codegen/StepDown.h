#pragma once

namespace llvm {
class Module;
class PassInstrumentationCallbacks;
} // namespace llvm

namespace mlirjit {

/// Keeps LLVM's time in proportion to the input, which within one function it is not. The loops of
/// a large function become functions of their own, and are optimised in full. What is then still
/// very large is not optimised. Returns whether that is so of nearly all the module.
bool stepDownLargeFunctions(llvm::Module &module);

/// Skips the SLP vectoriser in a function with a long sum, or other reduction, of terms that do not
/// come from memory. Its search of such a tree takes about cubic time, and has no loads to merge.
void skipSlpOnLongReductions(llvm::PassInstrumentationCallbacks &callbacks);

} // namespace mlirjit
