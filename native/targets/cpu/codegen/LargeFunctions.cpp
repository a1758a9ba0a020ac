#include "targets/cpu/codegen/LargeFunctions.h"

#include "analysis/CostModel.h"
#include "support/Marks.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Scalar/DCE.h"
#include "llvm/Transforms/Scalar/InstSimplifyPass.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"
#include "llvm/Transforms/Utils/Mem2Reg.h"
#include "llvm/Transforms/Vectorize/SLPVectorizer.h"

using namespace llvm;

namespace mlirjit {
namespace {

/// Memory accesses, calls and blocks weigh more, since the quadratic analyses compare them in
/// pairs.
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

/// Most instructions from lowering only pack and unpack descriptors, and should not count.
void cleanUp(Function &function) {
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
      // The outlined function inherits its parent's attributes, but is neither an entry nor a task.
      for (StringRef role : {marks::entry, marks::task})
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

bool hasLongReduction(const BasicBlock &block) {
  // For each associative instruction, the number of leaves in the tree of which it is the root.
  DenseMap<const Value *, size_t> leaves;
  size_t most = 0, loads = 0;
  for (const Instruction &instruction : block) {
    loads += isa<LoadInst>(instruction);
    if (!instruction.isAssociative() || instruction.getType()->isVectorTy())
      continue;
    size_t count = 0;
    for (const Value *operand : {instruction.getOperand(0), instruction.getOperand(1)}) {
      bool isSubtree = leaves.contains(operand) && operand->hasOneUse() &&
                       cast<Instruction>(operand)->getOpcode() == instruction.getOpcode();
      count += isSubtree ? leaves.at(operand) : 1;
    }
    leaves[&instruction] = count;
    most = std::max(most, count);
  }
  return most > loads + cost::maxSlpReductionTerms;
}

} // namespace

void skipSlpOnLongReductions(PassInstrumentationCallbacks &callbacks) {
  callbacks.registerShouldRunOptionalPassCallback([](StringRef pass, Any unit) {
    return pass != SLPVectorizerPass::name() ||
           none_of(*any_cast<const Function *>(unit), hasLongReduction);
  });
}

void splitBlocksForCodegen(Module &module) {
  SmallVector<Instruction *> starts;
  for (Function &function : module) {
    // The fast instruction selector, which these get, takes linear time.
    if (function.hasOptNone())
      continue;
    for (BasicBlock &block : function) {
      if (block.size() <= cost::maxScheduledBlock)
        continue;
      size_t length = 0;
      for (Instruction &instruction : reverse(block)) {
        // Neither phis nor static allocas may move to a later block.
        if (isa<PHINode, AllocaInst>(instruction) || instruction.isEHPad())
          break;
        if (++length % cost::scheduledBlockPiece == 0)
          starts.push_back(&instruction);
      }
    }
  }
  // CodeGenPrepare would merge the blocks again, unless their addresses are taken.
  for (Instruction *start : starts)
    BlockAddress::get(start->getParent()->splitBasicBlock(start));
}

bool limitLargeFunctions(Module &module) {
  for (Function *function : to_vector(make_pointer_range(module))) {
    if (weight(*function) < cost::minOutlinedWeight || function->hasOptNone() ||
        function->isPresplitCoroutine())
      continue;
    cleanUp(*function);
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
