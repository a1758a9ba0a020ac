#pragma once

#include "llvm/ExecutionEngine/JITLink/JITLinkMemoryManager.h"

namespace mlirjit {

/// Like LLVM's in-process manager, except that it leaves fresh pages alone instead of clearing
/// them, so a large global costs nothing until it is touched.
std::unique_ptr<llvm::jitlink::JITLinkMemoryManager> createMemoryManager();

} // namespace mlirjit
