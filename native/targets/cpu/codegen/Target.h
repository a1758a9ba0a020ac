// The machine that code is for.
#pragma once

#include "api/Api.h"
#include "support/Cpu.h"

#include "llvm/Target/TargetMachine.h"

namespace mlirjit {

llvm::Expected<std::unique_ptr<llvm::TargetMachine>> createTargetMachine(const Options &options);

Cpu describeCpu(const llvm::TargetMachine &machine);

} // namespace mlirjit
