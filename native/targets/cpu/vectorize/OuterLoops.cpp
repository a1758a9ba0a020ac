// Outer-loop vectorisation. LLVM vectorises only innermost loops, and not a float sum that must
// keep its order. But if the enclosing loop has unit stride, each lane can run one of its
// iterations. This file decides where that is legal, and ThreadLanes.cpp emits the vector code.
#include "targets/cpu/linalg/Loops.h"

#include "analysis/CostModel.h"
#include "analysis/Dependence.h"
#include "analysis/OverlapChecks.h"
#include "support/Explain.h"
#include "support/Walk.h"
#include "targets/cpu/vectorize/ThreadLanes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isCandidate(scf::ForOp loop) {
  size_t size = 0;
  return !loop->hasAttr(marks::rolled) && !loop.getNumResults() &&
         loop.getInductionVar().getType().isIndex() && getConstantIntValue(loop.getStep()) == 1 &&
         !loop.getUnsignedCmp() && !loop.getOps<scf::ForOp>().empty() &&
         !anyOp(loop, [&](Operation *) { return ++size > cost::maxOuterLoopOps; });
}

class OuterLoop {
public:
  explicit OuterLoop(scf::ForOp loop)
      : loop(loop), builder(loop.getLoc(), loop), uniformity(loop, loop.getInductionVar()) {}

  /// Whether it can be vectorised, wherever the tests in `checkBuffers` pass.
  bool analyse() {
    return analyse(*loop.getBody()) && !written.empty() &&
           accesses.size() <= cost::maxOuterLoopBuffers && llvm::all_of(written, [&](Value buffer) {
             return iterationsAreDisjoint(loop, buffer, accesses[buffer]);
           });
  }

  void vectorize(const Cpu &cpu) {
    int64_t width = cost::lanesPerVector(cpu.vectorBits, widestBits);
    Expr first(builder, loop.getLowerBound());
    Expr left = tripCount(first, {builder, loop.getUpperBound()}, first.integer(1));
    if (left.constant().value_or(width) < width)
      return;
    explain(loop.getLoc(),
            "vectorised by " + Twine(width) +
                " across its inner loops, where its arrays are contiguous and apart");
    left = checkBuffers().select(left, left.integer(0));
    // The original loop runs the iterations that are left, or all of them if a test fails.
    for (int64_t lanes : {cost::outerLoopInterleave * width, width}) {
      Expr steps = left.quotient(lanes);
      emitLoop(builder, steps, [&](Expr step) {
        emitOnLanes(loop, uniformity, {{builder, lanes}, first + step * lanes}, cpu, options);
      });
      first = first + steps * lanes;
      left = left - steps * lanes;
    }
    loop.setLowerBound(first);
  }

private:
  /// Whether each op has a vector form with no mask and no fault.
  bool analyse(Block &block) {
    return llvm::all_of(block.without_terminator(), [&](Operation &op) {
      if (auto load = dyn_cast<memref::LoadOp>(op))
        return noteAccess(load, load.getMemRef(), load.getIndices());
      if (auto store = dyn_cast<memref::StoreOp>(op)) {
        written.insert(store.getMemRef());
        return noteAccess(store, store.getMemRef(), store.getIndices());
      }
      if (auto inner = dyn_cast<scf::ForOp>(op))
        return !uniformity.diverges(inner) &&
               llvm::all_of(inner.getResultTypes(), fitsVectorsInMemory) &&
               analyse(*inner.getBody());
      if (isNamed(&op, marks::warnOp))
        return true;
      if (!uniformity.anyVaries(op.getOperands()))
        return op.getNumRegions() == 0 && isMemoryEffectFree(&op);
      return isVectorizable(op);
    });
  }

  /// Whether the access is uniform, or consecutive along the last axis.
  bool noteAccess(Operation *op, Value buffer, ValueRange indices) {
    auto type = cast<MemRefType>(buffer.getType());
    if (!loop.isDefinedOutsideOfLoop(buffer) || !type.isStrided())
      return false;
    accesses[buffer].push_back(op);
    if (!uniformity.anyVaries(indices))
      return true;
    int64_t stride = type.getStridesAndOffset().first.back();
    Type element = type.getElementType();
    if (!fitsVectorsInMemory(element) || (stride != 1 && ShapedType::isStatic(stride)))
      return false;
    options.contiguous[buffer] = buffer;
    widestBits = std::max(widestBits, element.isIndex() ? 64 : element.getIntOrFloatBitWidth());
    return !uniformity.anyVaries(indices.drop_back()) &&
           uniformity.isShiftOf(indices.back(), loop.getInductionVar());
  }

  /// An i1: whether no written buffer overlaps another, and each dynamic last stride is one. It
  /// also casts those buffers to a type that says so.
  Expr checkBuffers() {
    Expr safe = Expr::boolean(builder, true);
    for (Value buffer : llvm::make_first_range(accesses)) {
      for (Value output : written)
        safe = safe &
               (output == buffer ? checkNoSelfOverlap(builder, output)
                                 : checkNoOverlap(builder, output, buffer, /*mayCoincide=*/false));
      auto type = cast<MemRefType>(buffer.getType());
      auto [strides, offset] = type.getStridesAndOffset();
      if (!options.contiguous.contains(buffer) || strides.back() == 1)
        continue;
      auto layout = memref::ExtractStridedMetadataOp::create(builder, buffer);
      safe = safe & (Expr(builder, layout.getStrides().back()) == 1);
      strides.back() = 1;
      type =
          MemRefType::Builder(type).setLayout(builder.getAttr<StridedLayoutAttr>(offset, strides));
      options.contiguous[buffer] = memref::CastOp::create(builder, type, buffer);
    }
    return safe;
  }

  scf::ForOp loop;
  Builder builder;
  Uniformity uniformity;
  /// The loads and stores of each buffer.
  llvm::MapVector<Value, SmallVector<Operation *>> accesses;
  SetVector<Value> written;
  LaneOptions options;
  unsigned widestBits = 0;
};

} // namespace

void vectorizeOuterLoops(ModuleOp module, const Cpu &cpu) {
  size_t done = 0;
  for (auto loop : collect<scf::ForOp>(module)) {
    if (done == cost::maxOuterLoops || !isCandidate(loop))
      continue;
    if (OuterLoop outer(loop); outer.analyse()) {
      module.getContext()->getOrLoadDialect<vector::VectorDialect>();
      outer.vectorize(cpu);
      ++done;
    }
  }
}

} // namespace mlirjit
