#include "compiler/PointerUses.h"

#include "support/Names.h"

#include "llvm/IR/Function.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace mlirjit {

PointerUses::PointerUses(Value *pointer) {
  SetVector<Value *> derived;
  derived.insert(pointer);
  for (size_t i = 0; i < derived.size(); ++i) {
    for (Use &use : derived[i]->uses()) {
      User *user = use.getUser();
      auto *call = dyn_cast<CallBase>(user);
      Function *callee = call && call->isArgOperand(&use) ? call->getCalledFunction() : nullptr;
      if (auto *offset = dyn_cast<GetElementPtrInst>(user))
        indexed.insert(offset->getSourceElementType());
      if (auto *copy = dyn_cast<MemTransferInst>(user))
        copies.push_back(use.getOperandNo() == 0 ? copy->getRawSource() : copy->getRawDest());
      if (isa<GetElementPtrInst, PHINode, SelectInst, BitCastInst>(user)) {
        derived.insert(user);
      } else if (callee && !callee->isDeclaration() && use.getOperandNo() < callee->arg_size()) {
        derived.insert(callee->getArg(use.getOperandNo()));
      } else if (!isa<ICmpInst>(user)) {
        bool isAddress = getLoadStorePointerOperand(user) == use.get();
        accessed.insert(isAddress ? getLoadStoreType(user)->getScalarType() : nullptr);
        mayBeWritten |= callee ? !call->onlyReadsMemory(use.getOperandNo()) : !isa<LoadInst>(user);
        isStoredTo |= isa<StoreInst>(user)
                          ? isAddress
                          : isa<MemIntrinsic, AtomicRMWInst>(user) && use.getOperandNo() == 0;
        isGivenAway |=
            (isa<StoreInst>(user) && !isAddress) || (callee && takesOwnership(callee->getName()));
      }
    }
  }
}

} // namespace mlirjit
