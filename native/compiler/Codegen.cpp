#include "compiler/Codegen.h"

#include "compiler/Polls.h"
#include "compiler/StepDown.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace mlirjit {

static Host findHost() {
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  InitializeNativeTargetAsmParser();
  std::vector<std::string> features;
  for (const auto &feature : sys::getHostCPUFeatures())
    features.push_back((feature.second ? "+" : "-") + feature.first().str());
  sort(features);
  // conda-forge's LLVM calls itself the vendor.
  Triple triple(sys::getProcessTriple());
  triple.setVendor(triple.isX86() ? Triple::PC : Triple::UnknownVendor);
  return {LLVM_VERSION_STRING, triple.str(), sys::getHostCPUName().str(), join(features, ",")};
}

Host describeHost() {
  static const Host *host = new Host(findHost());
  return *host;
}

std::unique_ptr<TargetMachine> createTargetMachine(const Options &options,
                                                   Diagnostics &diagnostics) {
  Host host = describeHost();
  Triple triple(host.triple);
  std::string problem;
  const Target *target = TargetRegistry::lookupTarget(triple, problem);
  if (!target) {
    diagnostics.error(problem);
    return nullptr;
  }
  // mlir-runner's -O0 does not reach the code generator either.
  int level = options.standalone ? std::max(options.optLevel, 2) : options.optLevel;
  TargetOptions settings;
  settings.EmulatedTLS = !options.exportSymbols;
  settings.UseInitArray = true;
  std::string features =
      options.features.empty() ? host.features : host.features + "," + options.features;
  return std::unique_ptr<TargetMachine>(
      target->createTargetMachine(triple, host.cpu, features, settings, Reloc::PIC_,
                                  CodeModel::Small, *CodeGenOpt::getLevel(level)));
}

Cpu describeCpu(const TargetMachine &machine) {
  const MCSubtargetInfo &info = *machine.getMCSubtargetInfo();
  if (!machine.getTargetTriple().isX86())
    return {128, 32, true};
  if (info.checkFeatures("+avx512f"))
    return {512, 32, true};
  return {info.checkFeatures("+avx") ? 256u : 128u, 16, info.checkFeatures("+fma")};
}

void optimize(Module &module, TargetMachine &machine, const Options &options) {
  // The quick register allocator can only be had for a whole module.
  if (options.optLevel > 0 || options.standalone)
    if (stepDownLargeFunctions(module))
      machine.setOptLevel(CodeGenOptLevel::None);
  PipelineTuningOptions tuning;
  // Unrolling gains little, and takes most of the time that a loop does.
  tuning.LoopUnrolling = module.getInstructionCount() < 20000;
  tuning.LoopVectorization = tuning.SLPVectorization = options.optLevel > 1;
  PassInstrumentationCallbacks callbacks;
  OptNoneInstrumentation skipsUnoptimized(/*DebugLogging=*/false);
  skipsUnoptimized.registerCallbacks(callbacks);
  PassBuilder builder(&machine, tuning, std::nullopt, &callbacks);
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);

  const OptimizationLevel levels[] = {OptimizationLevel::O0, OptimizationLevel::O1,
                                      OptimizationLevel::O2, OptimizationLevel::O3};
  builder.buildPerModuleDefaultPipeline(levels[options.optLevel]).run(module, modules);
  if (!options.standalone && !options.exportSymbols)
    insertPolls(module, functions, options.checks);
}

std::string emit(Module &module, TargetMachine &machine, bool asText) {
  SmallString<0> bytes;
  raw_svector_ostream out(bytes);
  {
    legacy::PassManager passes;
    passes.add(new TargetLibraryInfoWrapperPass(machine.getTargetTriple()));
    machine.addPassesToEmitFile(
        passes, out, nullptr, asText ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile);
    passes.run(module);
  }
  return std::string(bytes);
}

} // namespace mlirjit
