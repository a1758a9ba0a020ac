#include "transforms/loops/Loops.h"

#include "support/Marks.h"
#include "support/Runtime.h"
#include "support/Walk.h"
#include "transforms/loops/LoopNest.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Upstream copies these through the runtime, an element at a time.
void expandStridedCopy(memref::CopyOp copy) {
  auto source = dyn_cast<MemRefType>(copy.getSource().getType());
  auto target = dyn_cast<MemRefType>(copy.getTarget().getType());
  if (!source || !target || (source.getLayout().isIdentity() && target.getLayout().isIdentity()))
    return;
  Builder builder(copy.getLoc(), copy);
  AffineMap identity = builder.getMultiDimIdentityMap(source.getRank());
  SmallVector<utils::IteratorType> iterators(source.getRank(), utils::IteratorType::parallel);
  linalg::GenericOp::create(builder, copy.getSource(), copy.getTarget(),
                            ArrayRef{identity, identity}, iterators,
                            [&](OpBuilder &, Location, ValueRange elements) {
                              linalg::YieldOp::create(builder, elements.front());
                            });
  copy.erase();
}

/// Bufferization has seen to it that what a body reads by itself is not what the op writes.
bool canReorder(linalg::LinalgOp op) {
  bool mayRead = op->hasAttr(marks::fromTensors);
  return llvm::all_of(*op.getBlock(), [&](Operation &inner) {
    return !anyOp(&inner, [&](Operation *nested) {
      return !(nested->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
               isMemoryEffectFree(nested) || isa<cf::AssertOp>(nested) || isFault(nested) ||
               (mayRead && isa<memref::LoadOp>(nested)));
    });
  });
}

/// Merges neighbouring loops that every operand has side by side, so that the inner loop is long.
linalg::LinalgOp mergeLoops(linalg::LinalgOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto isDense = [](Type type) {
    auto memref = dyn_cast<MemRefType>(type);
    return !memref || memref.getLayout().isIdentity();
  };
  if (op.getNumLoops() < 2 || op.hasIndexSemantics() ||
      !llvm::all_of(op->getOperandTypes(), isDense) ||
      !llvm::all_of(maps, [](AffineMap map) { return map.isProjectedPermutation(); }))
    return op;
  SmallVector<utils::IteratorType> iterators = op.getIteratorTypesArray();
  SmallVector<ReassociationIndices> groups = {{0}};
  for (int64_t loop = 1; loop < op.getNumLoops(); ++loop) {
    ReassociationIndices pair = {loop - 1, loop};
    if (iterators[loop - 1] == iterators[loop] && linalg::areDimSequencesPreserved(maps, pair))
      groups.back().push_back(loop);
    else
      groups.push_back({loop});
  }
  if (groups.size() == op.getNumLoops())
    return op;

  IRRewriter rewriter(op);
  Attribute fromTensors = op->getAttr(marks::fromTensors);
  if (!isa<linalg::GenericOp>(op)) {
    FailureOr<linalg::GenericOp> generic = linalg::generalizeNamedOp(rewriter, op);
    if (failed(generic))
      return op;
    op = *generic;
    rewriter.setInsertionPoint(op);
  }
  if (auto merged = linalg::collapseOpIterationDims(op, groups, rewriter); succeeded(merged)) {
    op.erase();
    op = merged->collapsedOp;
  }
  if (fromTensors)
    op->setAttr(marks::fromTensors, fromTensors);
  return op;
}

void emitOptimized(linalg::LinalgOp op, const Cpu &cpu) {
  Builder builder(op.getLoc(), op);
  LoopNest nest(builder, op);
  Expr apart = operandsAreApart(nest);
  if (!matchPattern(apart.get(), m_One())) {
    auto choice = scf::IfOp::create(builder, apart.get(), /*withElse=*/true);
    builder.setInsertionPointToStart(choice.elseBlock());
    if (Operation *innermost = emitWrittenOrder(nest))
      innermost->setAttr(marks::scalar, builder.getUnitAttr());
    builder.setInsertionPointToStart(choice.thenBlock());
  }
  if (!emitContraction(nest, cpu))
    emitBestOrder(nest);
}

} // namespace

LogicalResult lowerLinalgToLoops(ModuleOp module, const Cpu &cpu, bool optimize) {
  if (optimize && module.getContext()->getLoadedDialect<linalg::LinalgDialect>())
    module.walk(expandStridedCopy);
  for (auto op : collect<linalg::LinalgOp>(module)) {
    if (!op.hasPureBufferSemantics())
      return op.emitOpError("cannot be lowered: it mixes tensors and memrefs");
    if (optimize && op.getNumLoops() > 0 && canReorder(op)) {
      op = mergeLoops(op);
      emitOptimized(op, cpu);
    } else {
      Builder builder(op.getLoc(), op);
      LoopNest nest(builder, op);
      emitWrittenOrder(nest);
    }
    op.erase();
  }
  return success();
}

} // namespace mlirjit
