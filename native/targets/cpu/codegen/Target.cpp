#include "targets/cpu/codegen/Target.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace mlirjit {

static Host findHost() {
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

#define INITIALIZE(TARGET)                                                                         \
  LLVMInitialize##TARGET##TargetInfo(), LLVMInitialize##TARGET##Target(),                          \
      LLVMInitialize##TARGET##TargetMC(), LLVMInitialize##TARGET##AsmPrinter(),                    \
      LLVMInitialize##TARGET##AsmParser()

static const Target *findTarget(const Triple &triple) {
  [[maybe_unused]] static const bool once = (INITIALIZE(X86), INITIALIZE(AArch64), true);
  std::string ignored;
  bool isOurs = triple.getArch() == Triple::x86_64 || triple.getArch() == Triple::aarch64;
  return isOurs && triple.isOSBinFormatELF() ? TargetRegistry::lookupTarget(triple, ignored)
                                             : nullptr;
}

/// Finds an unknown CPU or feature, which LLVM would only warn of and ignore.
static std::string findUnknownName(const Target &target, const Triple &triple,
                                   const Options &options) {
  std::unique_ptr<MCSubtargetInfo> info(target.createMCSubtargetInfo(triple, "", ""));
  if (!options.cpu.empty() && !info->isCPUStringValid(options.cpu))
    return "CPU '" + options.cpu + "'";
  for (StringRef feature : split(options.features, ',')) {
    auto matches = [&](const SubtargetFeatureKV &known) {
      return feature.drop_front() == known.Key;
    };
    if (!feature.empty() && (!StringRef("+-").contains(feature.front()) ||
                             none_of(info->getAllProcessorFeatures(), matches)))
      return "feature '" + feature.str() + "'";
  }
  return "";
}

Expected<std::unique_ptr<TargetMachine>> createTargetMachine(const Options &options) {
  Host host = describeHost();
  Triple triple(options.triple.empty() ? host.triple : Triple::normalize(options.triple));
  const Target *target = findTarget(triple);
  if (!target)
    return createStringError("cannot generate code for " + triple.str() +
                             "; only for ELF systems on x86_64 and aarch64");
  if (!options.standalone && !(options.cpu.empty() && options.features.empty()))
    if (std::string unknown = findUnknownName(*target, triple, options); !unknown.empty())
      return createStringError("LLVM knows no " + unknown + " for " + triple.str());
  std::string cpu = options.cpu, features = options.features;
  if (cpu.empty() && options.triple.empty()) {
    cpu = host.cpu;
    features = host.features + (features.empty() ? "" : ",") + features;
  }
  // mlir-runner's -O0 does not reach the code generator either.
  int level = options.standalone ? std::max(options.optLevel, 2) : options.optLevel;
  TargetOptions settings;
  settings.EmulatedTLS = !options.exportSymbols && options.cPrefix.empty();
  settings.UseInitArray = true;
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(triple, cpu, features, settings,
                                                                    Reloc::PIC_, CodeModel::Small,
                                                                    *CodeGenOpt::getLevel(level)));
}

Cpu describeCpu(const TargetMachine &machine) {
  const MCSubtargetInfo &info = *machine.getMCSubtargetInfo();
  if (!machine.getTargetTriple().isX86())
    return {128, 32, true, false, 512 << 10};
  if (info.checkFeatures("+avx512f"))
    return {512,
            32,
            true,
            true,
            1024 << 10,
            true,
            info.checkFeatures("+avx512bf16"),
            info.checkFeatures("+avx512vnni")};
  if (info.checkFeatures("+avx"))
    return {256,   16,    info.checkFeatures("+fma"),    true, 512 << 10,
            false, false, info.checkFeatures("+avxvnni")};
  return {};
}

} // namespace mlirjit
