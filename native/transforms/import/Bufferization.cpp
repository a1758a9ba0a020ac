#include "transforms/import/Import.h"

#include "support/Expr.h"
#include "support/Marks.h"
#include "support/Structure.h"
#include "support/Walk.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// An attribute with a different value on each block's terminator, so that no two blocks are equal.
constexpr llvm::StringLiteral blockNumber = "block_number";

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

/// Bufferization assumes that a write at constant zeros covers its whole tensor, and drops the old
/// contents, even if the write has a mask or a lower rank. This hides the zero from it.
void keepUnwrittenElements(vector::TransferWriteOp write) {
  if (!isa<TensorType>(write.getShapedType()) || write.getIndices().empty() ||
      (!write.getMask() && write.getPermutationMap().isIdentity()))
    return;
  Builder builder(write.getLoc(), write);
  OpOperand &first = write.getIndicesMutable()[0];
  if (isZeroInteger(first.get()))
    first.set(arith::AddIOp::create(builder, first.get(), first.get()));
}

/// Bufferization's analysis misses aliasing between the iterations of a cycle of blocks.
void copyAtBranch(BranchOpInterface branch) {
  Builder builder(branch.getLoc(), branch);
  for (OpOperand &operand : branch->getOpOperands())
    if (auto type = dyn_cast<RankedTensorType>(operand.get().getType());
        type && !type.getEncoding())
      operand.set(bufferization::AllocTensorOp::create(builder, type, ValueRange(), operand.get()));
}

/// Bufferization's analysis misses a write to a block argument from another block.
void copyOnEntry(Block *block) {
  for (BlockArgument argument : block->getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type || type.getEncoding() || llvm::all_of(argument.getUsers(), [&](Operation *user) {
          return block->findAncestorOpInBlock(*user);
        }))
      continue;
    Builder builder = Builder::atBlockBegin(argument.getLoc(), block);
    auto copy = bufferization::AllocTensorOp::create(builder, type, ValueRange(), argument);
    argument.replaceAllUsesExcept(copy, copy);
  }
}

/// Bufferization converts the operands of only the first edge from a branch to a block.
void splitRepeatedEdges(BranchOpInterface branch) {
  SmallPtrSet<Block *, 4> seen;
  for (BlockOperand &edge : branch->getBlockOperands()) {
    Block *target = edge.get();
    if (seen.insert(target).second ||
        llvm::none_of(target->getArgumentTypes(), llvm::IsaPred<TensorType>))
      continue;
    Builder builder(branch.getLoc(), branch);
    Block *between =
        builder.createBlock(target, target->getArgumentTypes(),
                            SmallVector<Location>(target->getNumArguments(), branch.getLoc()));
    cf::BranchOp::create(builder, target, between->getArguments());
    edge.set(between);
  }
}

/// An earlier insert may overwrite the slice of one shared output that goes into another.
void copyBetweenOutputs(tensor::ParallelInsertSliceOp insert) {
  auto slice = insert.getSource().getDefiningOp<tensor::ExtractSliceOp>();
  auto source = slice ? dyn_cast<BlockArgument>(slice.getSource()) : nullptr;
  if (!source || source == insert.getDest() ||
      source.getOwner() != insert->getParentOp()->getBlock())
    return;
  Builder builder(insert.getLoc(), insert->getParentOp());
  insert.getSourceMutable().assign(
      bufferization::AllocTensorOp::create(builder, slice.getType(), ValueRange(), slice));
}

/// A reshape takes an unranked buffer to be contiguous, which a cast of a slice is not.
void compactUnrankedTensors(ModuleOp module) {
  bool hasReshapes = false;
  module.walk([&](tensor::ReshapeOp reshape) {
    if (reshape.getSource().getType().hasRank())
      return;
    hasReshapes = true;
    // A write through the result would need a copy of the source, which only a ranked one can have.
    auto type = dyn_cast<RankedTensorType>(reshape.getType());
    auto function = reshape->getParentOfType<func::FuncOp>();
    if (!type || !function || function.isPublic())
      return;
    Builder builder(reshape.getLoc(), reshape->getNextNode());
    auto copy = bufferization::AllocTensorOp::create(builder, type, ValueRange(), reshape);
    reshape.getResult().replaceAllUsesExcept(copy, copy);
  });
  if (!hasReshapes)
    return;
  module.walk([](tensor::CastOp cast) {
    auto type = dyn_cast<RankedTensorType>(cast.getSource().getType());
    if (!type || type.getEncoding() || cast.getType().hasRank())
      return;
    Builder builder(cast.getLoc(), cast);
    cast.getSourceMutable().assign(
        bufferization::AllocTensorOp::create(builder, type, ValueRange(), cast.getSource()));
  });
}

bool isEmptyTensor(Value tensor) {
  return llvm::is_contained(cast<ShapedType>(tensor.getType()).getShape(), 0);
}

/// The slice for an empty operand may start at the end of an axis, which the verifier rejects.
void dropEmptyOperands(Operation *op) {
  auto pad = dyn_cast<tensor::PadOp>(op);
  if ((!pad && !isa<tensor::ConcatOp>(op)) ||
      cast<RankedTensorType>(op->getResultTypes()[0]).getEncoding())
    return;
  auto pieces = llvm::filter_to_vector(op->getOperands().take_front(pad ? 1 : op->getNumOperands()),
                                       std::not_fn(isEmptyTensor));
  if (!pieces.empty()) {
    if (!pad)
      op->setOperands(pieces);
    return;
  }
  Builder builder(op->getLoc(), op);
  ReifiedRankedShapedTypeDims sizes;
  if (failed(reifyResultShapes(builder, op, sizes)))
    return;
  auto type = cast<RankedTensorType>(op->getResultTypes()[0]);
  Value result = tensor::EmptyOp::create(builder, sizes[0], type.getElementType());
  if (pad)
    result = generate(builder, result, [&](ArrayRef<Expr> at) {
      return cloneBody(builder, *pad.getBody(), SmallVector<Value>(at.begin(), at.end()))[0];
    });
  replace(op, builder.createOrFold<tensor::CastOp>(type, result));
}

/// Bufferization finds the types of a function's results from its returns, so it needs one.
void returnFromUnreachable(func::FuncOp function) {
  if (contains<func::ReturnOp>(function))
    return;
  for (auto end : llvm::to_vector(function.getOps<ub::UnreachableOp>())) {
    Builder builder(end.getLoc(), end);
    func::ReturnOp::create(builder, llvm::map_to_vector(function.getResultTypes(), [&](Type type) {
                             return placeholder(builder, type);
                           }));
    end.erase();
  }
}

bool writesAllOf(linalg::LinalgOp op, OpOperand &output) {
  AffineMap map = op.getMatchingIndexingMap(&output);
  for (auto [loop, size] : llvm::enumerate(op.getStaticLoopRanges()))
    if (size <= 0 && !map.isFunctionOfDim(loop))
      return false;
  return map.isProjectedPermutation();
}

} // namespace

void addFakeOutputReads(ModuleOp module) {
  module.walk([](linalg::LinalgOp op) {
    if (!isa<linalg::GenericOp, linalg::ReduceOp>(op) || sparse_tensor::hasAnySparseResult(op))
      return;
    for (OpOperand &output : op.getDpsInitsMutable()) {
      if (!op.hasPureTensorSemantics() || op.payloadUsesValueFromOperand(&output) ||
          writesAllOf(op, output))
        continue;
      OpOperand *yielded = op.getMatchingYieldValue(&output);
      Builder builder(op.getLoc(), yielded->getOwner());
      auto both = UnrealizedConversionCastOp::create(
          builder, yielded->get().getType(),
          ValueRange{yielded->get(), op.getMatchingBlockArgument(&output)});
      both->setAttr(marks::fakeRead, builder.getUnitAttr());
      yielded->set(both.getResult(0));
    }
  });
}

void preventBlockMerging(ModuleOp module) {
  OpBuilder builder(module.getContext());
  int64_t count = 0;
  module.walk([&](Block *block) {
    if (!block->getParent()->hasOneBlock())
      block->back().setAttr(blockNumber, builder.getIndexAttr(count++));
  });
}

void allowBlockMerging(ModuleOp module) {
  module.walk([](Operation *op) { op->removeDiscardableAttr(blockNumber); });
}

void guardBufferization(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    returnFromUnreachable(function);
  module.walk(dropEmptyOperands);
  compactUnrankedTensors(module);
  module.walk(copyAtBranch);
  module.walk([](Block *block) {
    if (!block->getParent()->hasOneBlock())
      copyOnEntry(block);
  });
  llvm::for_each(collect<BranchOpInterface>(module), splitRepeatedEdges);
  separateUnrankedOperands(module);
  module.walk(keepUnwrittenElements);
  module.walk(copyBetweenOutputs);
}

} // namespace mlirjit
