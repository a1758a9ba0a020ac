#include "targets/cpu/codegen/Codegen.h"

#include "support/Marks.h"
#include "targets/cpu/codegen/Intrinsics.h"
#include "targets/cpu/codegen/LargeFunctions.h"
#include "targets/cpu/codegen/Polls.h"
#include "targets/cpu/codegen/Selects.h"
#include "targets/cpu/codegen/Target.h"
#include "targets/cpu/codegen/VectorVariants.h"

#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Transforms/IPO/MergeFunctions.h"

using namespace llvm;

namespace mlirjit {

/// A model's layers give the same loops again and again, which need compiling only once.
static void mergeEqualTasks(Module &module) {
  SmallVector<Function *> tasks;
  for (Function &function : module)
    if (function.hasLocalLinkage() && function.hasFnAttribute(marks::task) &&
        !function.getSubprogram()) {
      function.setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
      tasks.push_back(&function);
    }
  if (tasks.size() > 1)
    MergeFunctionsPass::runOnFunctions(tasks);
}

void optimize(Module &module, TargetMachine &machine, const Options &options) {
  mergeEqualTasks(module);
  expandIntrinsics(module, machine);
  // The fast register allocator can be chosen only for a whole module.
  if (options.optLevel > 0 || options.standalone)
    if (limitLargeFunctions(module))
      machine.setOptLevel(CodeGenOptLevel::None);
  // By itself, LLVM uses half of an AVX-512 register.
  if (describeCpu(machine).vectorBits == 512)
    for (Function &function : module)
      if (!function.isDeclaration() && !function.hasFnAttribute("prefer-vector-width"))
        function.addFnAttr("prefer-vector-width", "512");
  PipelineTuningOptions tuning;
  // Unrolling gains little and dominates a loop's compile time, so a large module goes without.
  tuning.LoopUnrolling = module.getInstructionCount() < 20000;
  tuning.LoopVectorization = tuning.SLPVectorization = options.optLevel > 1;
  PassInstrumentationCallbacks callbacks;
  OptNoneInstrumentation skipsUnoptimized(/*DebugLogging=*/false);
  skipsUnoptimized.registerCallbacks(callbacks);
  skipSlpOnLongReductions(callbacks);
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
  declareVectorVariants(module);
  builder.buildPerModuleDefaultPipeline(levels[options.optLevel]).run(module, modules);
  modules.clear();
  dropUnusedVectorVariants(module);
  keepConditionalMoves(module);
  if (!options.standalone && !options.exportSymbols)
    insertPolls(module, functions, options.checks);
}

std::string emitBitcode(Module &module, bool namesTarget) {
  if (!namesTarget) {
    module.setTargetTriple(Triple());
    module.setDataLayout("");
  }
  std::string bytes;
  raw_string_ostream out(bytes);
  WriteBitcodeToFile(module, out);
  return bytes;
}

/// With AVX-512, the fast instruction selector cannot move one between registers.
static bool hasOneLaneMasks(Module &module) {
  Type *mask = FixedVectorType::get(Type::getInt1Ty(module.getContext()), 1);
  return any_of(module, [&](Function &function) {
    return any_of(instructions(function), [&](Instruction &instruction) {
      return any_of(instruction.operand_values(), [&](Value *v) { return v->getType() == mask; });
    });
  });
}

std::string emit(Module &module, TargetMachine &machine, bool asText) {
  splitBlocksForCodegen(module);
  // The code generator has no other way to turn that selector off for one module.
  if (machine.getOptLevel() == CodeGenOptLevel::None && hasOneLaneMasks(module))
    machine.setOptLevel(CodeGenOptLevel::Less);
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
