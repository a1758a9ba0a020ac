#pragma once

#include "runtime/host.h"

#include "llvm/ExecutionEngine/JITLink/JITLink.h"

namespace mlirjit {

/// Tells gdb and perf of linked code, for as long as it lives.
class DebugRegistration {
public:
  DebugRegistration(std::string object, llvm::jitlink::LinkGraph &graph);
  ~DebugRegistration();

private:
  std::string object;
  mlirjit_debug_object *entry;
};

} // namespace mlirjit
