#pragma once

namespace llvm {
class Module;
}

namespace mlirjit {

/// Keeps LLVM's time in proportion to the input, which within one function it is not. The loops of
/// a large function become functions of their own, and are optimised in full. What is then still
/// very large is not optimised. Returns whether that is so of nearly all the module.
bool stepDownLargeFunctions(llvm::Module &module);

} // namespace mlirjit
