#pragma once

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

/// Decides where each buffer lives and when it is freed.
///
/// Small buffers go to the top of the stack frame, also those that loops carry; large and returned
/// ones go to the heap. In a loop, one of dynamic size goes to either. A heap buffer is freed after
/// its last use where that is plain to see. Otherwise the runtime frees it at the end of the loop
/// iteration, function or call that it does not outlive. A buffer whose address escapes is left to
/// the program. With `checksFrees`, it is a fault to free a buffer twice, or to return one that is
/// freed. With `listsBuffers`, no call will own the buffers: those that are left to the runtime are
/// marked, and public functions sweep too.
void planMemory(mlir::ModuleOp module, bool checksFrees, bool listsBuffers);

/// Marks the stores of memrefs into a memref that never leaves its function. Those do not escape.
void markLocalContainers(mlir::ModuleOp module);

/// For allocations that the user's passes have lowered to malloc: makes the call own them, so that
/// they are freed or returned like any other buffer.
void ownLoweredAllocations(mlir::ModuleOp module);

/// Takes the frames of coroutines from the runtime and not from libc, so that a fault frees them.
void ownCoroutineFrames(mlir::ModuleOp module);

/// Marks the allocations that a function which only the host calls may return, so that they can use
/// the memory of the call's `out=`.
void markResultBuffers(mlir::ModuleOp module);

/// Makes it a fault to read an element of an allocation that has not been written. It must run
/// before linalg is lowered, whose code may read past what it uses.
void checkInitialization(mlir::ModuleOp module);

/// For allocations of static size in one block, in their order there, each with its release.
void placeInArena(
    llvm::ArrayRef<std::pair<mlir::memref::AllocOp, mlir::memref::DeallocOp>> buffers);

} // namespace mlirjit
