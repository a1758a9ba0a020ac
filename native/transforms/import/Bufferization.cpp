#include "transforms/import/Import.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isLastUse(Value tensor, Operation *user) {
  Block *block = user->getBlock();
  return tensor.getParentBlock() == block && llvm::all_of(tensor.getUsers(), [&](Operation *other) {
           Operation *ancestor = block->findAncestorOpInBlock(*other);
           return ancestor == user || (ancestor && ancestor->isBeforeInBlock(user));
         });
}

/// A call may write to its operand, and an unranked one cannot be copied to make that safe. So we
/// copy it while it still has a rank.
void separateUnrankedOperands(ModuleOp module) {
  SymbolTable symbols(module);
  SmallVector<tensor::CastOp> ownCasts;
  for (auto call : collect<func::CallOp>(module)) {
    for (OpOperand &operand : call->getOpOperands()) {
      if (!isa<UnrankedTensorType>(operand.get().getType()))
        continue;
      OpBuilder builder(call);
      auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
      auto shared = operand.get().getDefiningOp<tensor::CastOp>();
      if (shared && shared.getSource().getType().hasRank()) {
        ownCasts.push_back(cast<tensor::CastOp>(builder.clone(*shared)));
        operand.set(ownCasts.back());
        if (shared.use_empty())
          shared.erase();
      } else if (callee.isExternal()) {
        callee.setArgAttr(operand.getOperandNumber(), "bufferization.access",
                          builder.getStringAttr("read"));
      }
    }
  }
  for (tensor::CastOp own : ownCasts) {
    Value source = own.getSource();
    if (isLastUse(source, own))
      continue;
    Builder builder(own.getLoc(), own);
    own.getSourceMutable().assign(bufferization::AllocTensorOp::create(
        builder, cast<RankedTensorType>(source.getType()), ValueRange(), source));
  }
}

/// Bufferization takes a write at constant zeros to cover its tensor, and drops the old contents,
/// even if the write has a mask or a lower rank. It is careful with an index that it cannot see.
void keepUnwrittenElements(vector::TransferWriteOp write) {
  if (!isa<TensorType>(write.getShapedType()) || write.getIndices().empty() ||
      (!write.getMask() && write.getPermutationMap().isIdentity()))
    return;
  Builder builder(write.getLoc(), write);
  OpOperand &first = write.getIndicesMutable()[0];
  if (isZeroInteger(first.get()))
    first.set(arith::AddIOp::create(builder, first.get(), first.get()));
}

} // namespace

void guardBufferization(ModuleOp module) {
  separateUnrankedOperands(module);
  module.walk(keepUnwrittenElements);
}

} // namespace mlirjit
