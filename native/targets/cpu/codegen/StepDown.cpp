#include "targets/cpu/codegen/StepDown.h"

#include "analysis/CostModel.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Scalar/DCE.h"
#include "llvm/Transforms/Scalar/InstSimplifyPass.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"
#include "llvm/Transforms/Utils/Mem2Reg.h"

using namespace llvm;

namespace mlirjit {
namespace {

/// Memory accesses, calls and branches are what the costly analyses pair up.
size_t weight(const BasicBlock &block) {
  size_t total = 4;
  for (const Instruction &instruction : block)
    total += instruction.mayReadOrWriteMemory() ? 5 : 1;
  return total;
}

size_t weight(const Function &function) {
  size_t total = 0;
  for (const BasicBlock &block : function)
    total += weight(block);
  return total;
}

size_t weight(const Loop &loop) {
  size_t total = 0;
  for (const BasicBlock *block : loop.blocks())
    total += weight(*block);
  return total;
}

/// Lowering leaves most of its instructions packing and unpacking descriptors.
void tidy(Function &function) {
  FunctionAnalysisManager analyses;
  PassBuilder().registerFunctionAnalyses(analyses);
  FunctionPassManager passes;
  passes.addPass(PromotePass());
  passes.addPass(InstSimplifyPass());
  passes.addPass(DCEPass());
  passes.run(function, analyses);
}

using Blocks = std::vector<BasicBlock *>;

void chooseLoops(const Loop &loop, std::vector<Blocks> &chosen) {
  if (loop.isInnermost() || weight(loop) < cost::minOutlinedWeight)
    chosen.push_back(loop.getBlocks().vec());
  else
    for (const Loop *inner : loop)
      chooseLoops(*inner, chosen);
}

void outlineLoops(Function &function) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  std::vector<Blocks> chosen;
  for (const Loop *loop : loops)
    chooseLoops(*loop, chosen);
  CodeExtractorAnalysisCache cache(function);
  for (const Blocks &blocks : chosen) {
    if (Function *outlined = CodeExtractor(blocks).extractCodeRegion(cache)) {
      outlined->addFnAttr(Attribute::NoInline);
      // It takes on the attributes of its parent, but not its role.
      for (StringRef role : {"mlirjit.entry", "mlirjit.task"})
        outlined->removeFnAttr(role);
    }
  }
}

bool nestsTooDeeply(Function &function) {
  if (function.size() <= cost::maxOptimizedLoopDepth)
    return false;
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  return any_of(loops.getLoopsInPreorder(),
                [](Loop *loop) { return loop->getLoopDepth() > cost::maxOptimizedLoopDepth; });
}

} // namespace

bool stepDownLargeFunctions(Module &module) {
  for (Function *function : to_vector(make_pointer_range(module))) {
    if (weight(*function) < cost::minOutlinedWeight || function->hasOptNone() ||
        function->isPresplitCoroutine())
      continue;
    tidy(*function);
    if (weight(*function) >= cost::minOutlinedWeight && !nestsTooDeeply(*function))
      outlineLoops(*function);
  }
  size_t optimized = 0, unoptimized = 0;
  for (Function &function : module) {
    size_t size = weight(function);
    if (size < cost::minUnoptimizedWeight && !nestsTooDeeply(function)) {
      optimized += size;
      continue;
    }
    unoptimized += size;
    for (auto conflicting :
         {Attribute::AlwaysInline, Attribute::OptimizeForSize, Attribute::MinSize})
      function.removeFnAttr(conflicting);
    function.addFnAttr(Attribute::NoInline);
    function.addFnAttr(Attribute::OptimizeNone);
  }
  return unoptimized > 100 * optimized;
}

} // namespace mlirjit
