// A few of MLIR's passes initialise every target that LLVM was built with, which would link them
// all and add a third to the library. With these defined here, the linker leaves those targets out.

#define LEAVE_OUT(TARGET)                                                                          \
  extern "C" void LLVMInitialize##TARGET##Target() {}                                              \
  extern "C" void LLVMInitialize##TARGET##TargetInfo() {}                                          \
  extern "C" void LLVMInitialize##TARGET##TargetMC() {}                                            \
  extern "C" void LLVMInitialize##TARGET##AsmParser() {}                                           \
  extern "C" void LLVMInitialize##TARGET##AsmPrinter() {}

LEAVE_OUT(AMDGPU)
LEAVE_OUT(ARM)
LEAVE_OUT(AVR)
LEAVE_OUT(BPF)
LEAVE_OUT(Hexagon)
LEAVE_OUT(Lanai)
LEAVE_OUT(LoongArch)
LEAVE_OUT(M68k)
LEAVE_OUT(MSP430)
LEAVE_OUT(Mips)
LEAVE_OUT(NVPTX)
LEAVE_OUT(PowerPC)
LEAVE_OUT(RISCV)
LEAVE_OUT(SPIRV)
LEAVE_OUT(Sparc)
LEAVE_OUT(SystemZ)
LEAVE_OUT(VE)
LEAVE_OUT(WebAssembly)
LEAVE_OUT(XCore)
LEAVE_OUT(Xtensa)
