#pragma once

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace mlirjit {

/// Expands the intrinsics that LLVM's default pipelines and code generators leave to the frontend.
void expandIntrinsics(llvm::Module &module, llvm::TargetMachine &machine);

} // namespace mlirjit
