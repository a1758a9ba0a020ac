// From prepared LLVM IR to machine code.
#pragma once

#include "compiler/Diagnostics.h"
#include "support/Cpu.h"

#include "llvm/Target/TargetMachine.h"

namespace mlirjit {

std::unique_ptr<llvm::TargetMachine> createTargetMachine(const Options &options,
                                                         Diagnostics &diagnostics);
Cpu describeCpu(const llvm::TargetMachine &machine);

void optimize(llvm::Module &module, llvm::TargetMachine &machine, const Options &options);

/// Assembly text, or a relocatable object that holds no address of this process.
std::string emit(llvm::Module &module, llvm::TargetMachine &machine, bool asText);

} // namespace mlirjit
