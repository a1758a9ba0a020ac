#include "targets/cpu/kernels/Launch.h"

#include "analysis/ValueFlow.h"
#include "support/Addresses.h"
#include "support/Explain.h"
#include "support/Walk.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit::kernels {
namespace {

/// False only if it is surely an argument, a thread's private memory, or the compiler's own.
bool mayBeShared(Value buffer) {
  buffer = underlyingBuffer(buffer);
  Operation *definition = buffer.getDefiningOp();
  if (isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(definition))
    return definition->hasAttr(marks::shared) && !definition->hasAttr(marks::internal);
  return isa<MemRefType>(buffer.getType()) &&
         buffer.getParentRegion()->getParentOfType<gpu::LaunchOp>();
}

void lowerToLoops(Operation *op) {
  IRRewriter rewriter(op);
  if (auto copy = dyn_cast<memref::CopyOp>(op)) {
    op = linalg::CopyOp::create(rewriter, op->getLoc(), copy.getSource(), copy.getTarget());
    copy.erase();
  }
  if (succeeded(linalg::linalgOpToLoops(rewriter, cast<linalg::LinalgOp>(op))))
    op->erase();
}

} // namespace

RaceDetector::RaceDetector(gpu::LaunchOp launch, Runtime &runtime)
    : launch(launch), runtime(runtime) {
  launch.getContext()->loadDialect<affine::AffineDialect, linalg::LinalgDialect>();
  auto isShared = [](Value value) {
    return isa<MemRefType>(value.getType()) && mayBeShared(value);
  };
  for (Operation *op : collect<Operation *>(launch))
    if (isa<linalg::LinalgOp, memref::CopyOp>(op) && llvm::any_of(op->getOperands(), isShared))
      lowerToLoops(op);
  for (Operation *op : collect<Operation *>(launch))
    if (llvm::any_of(op->getOperands(), isShared) && !(isa<memref::LoadOp>(op) && op->use_empty()))
      instrument(op);
}

void RaceDetector::instrument(Operation *op) {
  Builder builder(op->getLoc(), op);
  auto isArray = [](Value value) { return isa<MemRefType>(value.getType()); };
  Value buffer = *llvm::find_if(op->getOperands(), isArray);
  bool isAtomic = isa<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(op);
  auto transfer = dyn_cast<VectorTransferOpInterface>(op);
  bool isRow = transfer && transfer.getVectorType().getRank() == 1 && !transfer.getMask() &&
               transfer.getPermutationMap().isMinorIdentity() &&
               cast<MemRefType>(buffer.getType()).isLastDimUnitStride();
  bool isWrite = isa<memref::StoreOp, vector::StoreOp>(op) || (isRow && !op->getNumResults());
  if (!isAtomic && !isWrite && !isRow && !isa<memref::LoadOp, vector::LoadOp>(op)) {
    // Which elements it touches is not known, so all count as written.
    if (!op->getNumRegions() && !op->hasTrait<OpTrait::IsTerminator>() &&
        (!isa<MemoryEffectOpInterface>(op) || hasEffect<MemoryEffects::Write>(op)))
      for (Value each : llvm::make_filter_range(op->getOperands(), isArray))
        runtime.call(builder, "mlirjit_watch_trust", addressOf(builder, each, {}).get());
    return;
  }
  Value element = isWrite ? op->getOperand(0) : op->getResult(0);
  auto vector = dyn_cast<VectorType>(element.getType());
  int64_t rank = cast<MemRefType>(buffer.getType()).getRank();
  ValueRange indices = isRow ? transfer.getIndices() : op->getOperands().take_back(rank);
  Expr lanes = Expr::index(builder, vector ? vector.getNumElements() : 1);
  if (isRow)
    lanes = lanes.min(Expr::dim(builder, buffer, rank - 1) - Expr(builder, indices.back())).max(0);
  Expr bytes = lanes * bytesOf(vector ? vector.getElementType() : element.getType());
  int64_t kind = isAtomic  ? MLIRJIT_ACCESS_ATOMIC
                 : isWrite ? MLIRJIT_ACCESS_WRITE
                           : MLIRJIT_ACCESS_READ;
  FileLineColLoc position = sourcePosition(op->getLoc());
  StringRef name = isAtomic ? "atomic update" : isWrite ? "write" : "read";
  auto number = [&](int64_t value) { return Expr::index(builder, value).get(); };
  runtime.call(
      builder, "mlirjit_watch_access",
      {addressOf(builder, buffer, indices), bytes, number(kind), threadNumber(builder, launch),
       number(position ? position.getLine() : 0),
       runtime.site(builder, ("this " + name +
                              " of shared memory races with the access on line {0}, by the block's "
                              "thread number {1}; a barrier is missing between them")
                                 .str()),
       runtime.site(
           builder,
           ("this " + name +
            " is of shared memory that no thread has written since it was declared on line {0}")
               .str())});
}

void RaceDetector::start(Builder &builder, ValueRange blockIds) {
  Values arguments(blockIds);
  arguments.append({launch.getBlockSizeX(), launch.getBlockSizeY()});
  runtime.call(builder, "mlirjit_watch_block", arguments);
}

void RaceDetector::add(Builder &builder, Value shared) {
  auto type = cast<MemRefType>(shared.getType());
  Expr bytes = Expr::index(builder, bytesOf(type.getElementType()));
  for (int64_t axis = 0; axis < type.getRank(); ++axis)
    bytes = bytes * Expr::dim(builder, shared, axis);
  FileLineColLoc position = sourcePosition(shared.getLoc());
  runtime.call(builder, "mlirjit_watch_memory",
               {addressOf(builder, shared, {}), bytes,
                Expr::index(builder, position ? position.getLine() : 0)});
}

void RaceDetector::barrier(Builder &builder) { runtime.call(builder, "mlirjit_watch_barrier", {}); }
void RaceDetector::end(Builder &builder) { runtime.call(builder, "mlirjit_watch_end", {}); }

} // namespace mlirjit::kernels
