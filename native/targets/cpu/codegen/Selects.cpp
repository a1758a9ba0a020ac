#include "targets/cpu/codegen/Selects.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace mlirjit {

/// `y ^ (bit ? 0 : x)`, as in a checksum, becomes three dependent ops that make a mask. In
/// `bit ? y : y ^ x`, only the move waits for the bit.
static void selectLast(Instruction &instruction) {
  using namespace PatternMatch;
  Value *test, *x, *y;
  auto isZeroOrTerm = m_OneUse(m_Select(m_Value(test), m_Zero(), m_Value(x)));
  if (!instruction.getType()->isIntegerTy() ||
      !match(&instruction, m_c_Xor(isZeroOrTerm, m_Value(y))) || isa<Constant>(x))
    return;
  IRBuilder<> builder(&instruction);
  instruction.replaceAllUsesWith(builder.CreateSelect(test, y, builder.CreateXor(y, x)));
}

void keepConditionalMoves(Module &module) {
  // The conversion has no other switch. This LLVM is private to us, so nobody else sees it.
  [[maybe_unused]] static const bool once =
      cl::getRegisteredOptions().lookup("x86-cmov-converter")->addOccurrence(0, "", "false");
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      selectLast(instruction);
}

} // namespace mlirjit
