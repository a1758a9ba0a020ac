#pragma once

namespace llvm {
class Module;
class PassInstrumentationCallbacks;
} // namespace llvm

namespace mlirjit {

/// Keeps LLVM's time linear in the input, as several of its passes are superlinear in the size of a
/// function. The loops of a large function are outlined, and optimised in full. A function that is
/// still very large becomes `optnone`. Returns whether nearly all of the module did.
bool limitLargeFunctions(llvm::Module &module);

/// Skips the SLP vectoriser in a function with a long sum, or other reduction, of terms that do not
/// come from memory. Its search of such a tree takes about cubic time, and has no loads to merge.
void skipSlpOnLongReductions(llvm::PassInstrumentationCallbacks &callbacks);

/// Splits very long basic blocks, since instruction scheduling takes quadratic time in a block. It
/// must come after the optimiser, which would merge them.
void splitBlocksForCodegen(llvm::Module &module);

} // namespace mlirjit
