// From prepared LLVM IR to machine code.
#pragma once

#include "api/Api.h"

#include "llvm/Target/TargetMachine.h"

namespace mlirjit {

void optimize(llvm::Module &module, llvm::TargetMachine &machine, const Options &options);

std::string emitBitcode(llvm::Module &module, bool namesTarget);

/// Assembly text, or a relocatable object that holds no address of this process.
std::string emit(llvm::Module &module, llvm::TargetMachine &machine, bool asText);

} // namespace mlirjit
