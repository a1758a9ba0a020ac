#pragma once

namespace llvm {
class Function;
class IRBuilderBase;
class Value;
} // namespace llvm

namespace mlirjit {

/// Keeps a function's own allocas from overflowing the stack: large ones that live as long as the
/// function move to the heap, and those that run more than once or vary in size are checked.
void guardAllocas(llvm::Function &function);

/// Makes `llvm.trap`, which would end the process, a fault.
void replaceTraps(llvm::Function &function);

/// Emits a check that `bytes` more fit on the stack. If `bytes` is null, checks the current frame.
void checkStack(llvm::IRBuilderBase &builder, llvm::Value *frame, llvm::Value *bytes);

/// Whether a few frames of this size could use up what lies below the stack's limit.
bool hasLargeFrame(const llvm::Function &function);

} // namespace mlirjit
