// Tells the runtime of each allocation, write and read, as MemorySanitizer does. An op that is not
// understood counts as writing all of its operands, so a correct program never faults.
#include "targets/cpu/memory/Memory.h"

#include "analysis/Calls.h"
#include "analysis/ValueFlow.h"
#include "support/Addresses.h"
#include "support/Walk.h"
#include "targets/cpu/llvm/Runtime.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isAllocation(Operation *op) { return isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(op); }

bool hasPlainElements(Value buffer) {
  auto type = dyn_cast<MemRefType>(buffer.getType());
  return type && type.isStrided() &&
         (type.getElementType().isIntOrIndexOrFloat() || isa<ComplexType>(type.getElementType()));
}

bool touchesAll(linalg::LinalgOp op, OpOperand &operand) {
  return op.getMatchingIndexingMap(&operand).isProjectedPermutation();
}

/// Whether the first op to use an allocation writes every element of it, and reads none.
bool isFilledAtOnce(Operation *allocation) {
  Operation *first = nullptr;
  for (Operation *user : allocation->getUsers()) {
    Operation *op = allocation->getBlock()->findAncestorOpInBlock(*user);
    if (op && !isa<memref::DimOp>(user) && (!first || op->isBeforeInBlock(first)))
      first = op;
  }
  auto writer = dyn_cast_or_null<linalg::LinalgOp>(first);
  return writer && llvm::all_of(allocation->getUses(), [&](OpOperand &use) {
           return !writer->isAncestor(use.getOwner()) ||
                  (use.getOwner() == writer && writer.isDpsInit(&use) &&
                   writer.getMatchingIndexingMap(&use).isPermutation() &&
                   !writer.payloadUsesValueFromOperand(&use));
         });
}

class InitializationChecker {
public:
  explicit InitializationChecker(ModuleOp module)
      : module(module), symbols(module), runtime(module), called(calledFunctions(module)) {
    module.walk([&](Operation *op) {
      if (isAllocation(op) && hasPlainElements(op->getResult(0)) && !isFilledAtOnce(op))
        unfilled.insert(op);
    });
  }

  void run() {
    if (unfilled.empty())
      return;
    module.getContext()->loadDialect<affine::AffineDialect>();
    for (auto op : collect<linalg::LinalgOp>(module)) {
      IRRewriter rewriter(op);
      if (llvm::any_of(
              op->getOpOperands(),
              [&](OpOperand &use) { return isTracked(use.get()) && !touchesAll(op, use); }) &&
          succeeded(linalg::linalgOpToLoops(rewriter, op)))
        op->erase();
    }
    for (Operation *op : collect<Operation *>(module))
      instrument(op);
  }

private:
  /// False only if all of it is sure to have been written.
  bool isTracked(Value buffer) const {
    if (!isMemRef(buffer))
      return false;
    Value root = underlyingBuffer(buffer);
    Operation *definition = root.getDefiningOp();
    if (isFunctionArgument(root))
      return called.contains(SymbolTable::getSymbolName(root.getParentBlock()->getParentOp()));
    return isAllocation(definition) ? unfilled.contains(definition)
                                    : !isa_and_nonnull<memref::GetGlobalOp>(definition);
  }

  Value site(Builder &builder) {
    return runtime.site(
        builder,
        (current->getName().getStringRef() + ": this reads memory that was never written").str());
  }

  static int64_t elementBytes(Value buffer) { return bytesOf(getElementTypeOrSelf(buffer)); }

  void track(Builder &builder, int64_t action, Value buffer, ValueRange indices, Expr count) {
    runtime.call(builder, "mlirjit_track",
                 {Expr::index(builder, action), addressOf(builder, buffer, indices),
                  count * elementBytes(buffer), site(builder)});
  }

  /// Calls `visit` with the start and the length of each run that is contiguous in all `buffers`.
  static void forEachRun(Builder &builder, ValueRange buffers,
                         function_ref<void(ValueRange, Expr)> visit) {
    int64_t rank = cast<MemRefType>(buffers.front().getType()).getRank(), outer = 0;
    for (Type buffer : buffers.getTypes())
      if (auto type = cast<MemRefType>(buffer); !type.getLayout().isIdentity() && rank)
        outer = std::max(outer, rank - type.isLastDimUnitStride());
    Expr zero = Expr::index(builder, 0), length = Expr::index(builder, 1);
    SmallVector<Value> sizes, zeros(outer, zero), ones(outer, length);
    for (int64_t axis = 0; axis < rank; ++axis) {
      Expr size = Expr::dim(builder, buffers.front(), axis);
      if (axis < outer)
        sizes.push_back(size);
      else
        length = length * size;
    }
    scf::buildLoopNest(builder, builder.getLoc(), zeros, sizes, ones,
                       [&](OpBuilder &, Location, ValueRange at) { visit(at, length); });
  }

  void trackAll(Builder &builder, int64_t action, Value buffer) {
    if (hasPlainElements(buffer))
      forEachRun(builder, buffer,
                 [&](ValueRange at, Expr length) { track(builder, action, buffer, at, length); });
  }

  void instrumentLinalg(Builder &builder, linalg::LinalgOp op) {
    Expr runs = Expr::boolean(builder, true);
    for (Value buffer : llvm::make_filter_range(op->getOperands(), isMemRef))
      for (int64_t axis : llvm::seq(cast<MemRefType>(buffer.getType()).getRank()))
        runs = runs & (Expr::dim(builder, buffer, axis) > 0);
    branch(builder, runs, [&] {
      for (OpOperand &use : op->getOpOperands())
        if (isTracked(use.get()) && op.payloadUsesValueFromOperand(&use))
          trackAll(builder, MLIRJIT_TRACK_READ, use.get());
      for (Value output : op.getDpsInits())
        if (isTracked(output))
          trackAll(builder, MLIRJIT_TRACK_WRITE, output);
    });
  }

  /// For an access of one element, or of one whole row of a vector. False for any other op.
  bool instrumentAccess(Builder &builder, Operation *op) {
    auto access = [&](int64_t action, Value buffer, ValueRange indices, VectorType row = {}) {
      if (!hasPlainElements(buffer) ||
          (row &&
           (row.getRank() != 1 || !cast<MemRefType>(buffer.getType()).isLastDimUnitStride())))
        return false;
      Expr count = Expr::index(builder, row ? row.getDimSize(0) : 1);
      // A transfer stops at the end of its row.
      if (isa<VectorTransferOpInterface>(op) && !indices.empty())
        count = count.min(Expr::dim(builder, buffer, indices.size() - 1) -
                          Expr(builder, indices.back()));
      if (action != MLIRJIT_TRACK_READ || !op->use_empty())
        track(builder, action, buffer, indices, count);
      return true;
    };
    if (auto load = dyn_cast<memref::LoadOp>(op))
      return access(MLIRJIT_TRACK_READ, load.getMemRef(), load.getIndices());
    if (auto store = dyn_cast<memref::StoreOp>(op))
      return access(MLIRJIT_TRACK_WRITE, store.getMemRef(), store.getIndices());
    if (auto update = dyn_cast<memref::AtomicRMWOp>(op);
        update && update.getKind() != arith::AtomicRMWKind::assign &&
        hasPlainElements(update.getMemref()))
      return track(builder, MLIRJIT_TRACK_READ, update.getMemref(), update.getIndices(),
                   Expr::index(builder, 1)),
             true;
    if (auto load = dyn_cast<vector::LoadOp>(op))
      return access(MLIRJIT_TRACK_READ, load.getBase(), load.getIndices(), load.getVectorType());
    if (auto store = dyn_cast<vector::StoreOp>(op))
      return access(MLIRJIT_TRACK_WRITE, store.getBase(), store.getIndices(),
                    store.getVectorType());
    auto transfer = dyn_cast<VectorTransferOpInterface>(op);
    return transfer && !transfer.getMask() && transfer.getPermutationMap().isMinorIdentity() &&
           access(op->getNumResults() ? MLIRJIT_TRACK_READ : MLIRJIT_TRACK_WRITE,
                  transfer.getBase(), transfer.getIndices(), transfer.getVectorType());
  }

  /// Whether the op may write through a memref operand in a way that is not followed further.
  bool mayWriteUnseen(Operation *op) const {
    if (auto call = dyn_cast<func::CallOp>(op))
      return symbols.lookup<func::FuncOp>(call.getCallee()).isExternal();
    // A view of another element type, or of no rank, is not followed.
    if (isView(op) || isa<memref::CastOp>(op))
      return !hasPlainElements(op->getResult(0));
    if (isa<memref::ExtractAlignedPointerAsIndexOp, UnrealizedConversionCastOp>(op) ||
        op->getName().getDialectNamespace() == "ptr")
      return true;
    return !isa<RegionBranchOpInterface, memref::DeallocOp>(op) &&
           !op->hasTrait<OpTrait::IsTerminator>() &&
           (!isa<MemoryEffectOpInterface>(op) || hasEffect<MemoryEffects::Write>(op));
  }

  void instrument(Operation *op) {
    current = op;
    Builder builder(op->getLoc(), op);
    // New memory may lie where an unwritten buffer once did.
    if (auto call = dyn_cast<func::CallOp>(op); isAllocation(op) || (call && mayWriteUnseen(op))) {
      builder.setInsertionPointAfter(op);
      for (Value result : op->getResults())
        trackAll(builder, unfilled.contains(op) ? MLIRJIT_TRACK_NEW : MLIRJIT_TRACK_WRITE, result);
      builder.setInsertionPoint(op);
    }
    if (llvm::none_of(op->getOperands(), [&](Value operand) { return isTracked(operand); }))
      return;
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      return instrumentLinalg(builder, structured);
    if (auto copy = dyn_cast<memref::CopyOp>(op);
        copy && llvm::all_of(op->getOperands(), hasPlainElements)) {
      if (!isTracked(copy.getTarget()))
        return;
      return forEachRun(builder, op->getOperands(), [&](ValueRange at, Expr length) {
        runtime.call(builder, "mlirjit_track_copy",
                     {addressOf(builder, copy.getTarget(), at),
                      addressOf(builder, copy.getSource(), at),
                      length * elementBytes(copy.getSource()), site(builder)});
      });
    }
    // After the access, so that an index out of bounds is reported as that.
    if (!op->hasTrait<OpTrait::IsTerminator>())
      builder.setInsertionPointAfter(op);
    if (instrumentAccess(builder, op) || !mayWriteUnseen(op))
      return;
    builder.setInsertionPoint(op);
    for (Value operand : op->getOperands())
      if (isTracked(operand))
        trackAll(builder, MLIRJIT_TRACK_WRITE, operand);
  }

  ModuleOp module;
  SymbolTable symbols;
  Runtime runtime;
  DenseSet<Attribute> called;
  DenseSet<Operation *> unfilled;
  Operation *current = nullptr;
};

} // namespace

void checkInitialization(ModuleOp module) { InitializationChecker(module).run(); }

} // namespace mlirjit
