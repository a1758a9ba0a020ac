#pragma once

#include "runtime/host.h"

#include "llvm/ExecutionEngine/JITLink/JITLink.h"

namespace mlirjit {

/// Registers linked code with gdb and perf, for as long as this object lives.
class DebugRegistration {
public:
  DebugRegistration(std::string object, llvm::jitlink::LinkGraph &graph);
  ~DebugRegistration();

private:
  std::string object;
  mlirjit_debug_object *entry;
};

} // namespace mlirjit
