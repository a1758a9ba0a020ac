// The machine that code is for.
#pragma once

#include "compiler/Diagnostics.h"
#include "support/Cpu.h"

#include "llvm/Target/TargetMachine.h"

namespace mlirjit {

std::unique_ptr<llvm::TargetMachine> createTargetMachine(const Options &options,
                                                         Diagnostics &diagnostics);
Cpu describeCpu(const llvm::TargetMachine &machine);

} // namespace mlirjit
