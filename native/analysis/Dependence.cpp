#include "analysis/Dependence.h"

#include "analysis/Invariance.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The subscripts of one access to a buffer.
struct AccessSubscripts {
  /// One for each axis, or nothing where it is unknown.
  SmallVector<std::optional<Subscript>, 2> axes;
  /// For a view that cuts the buffer into rows by sizes of its own: how long it takes a row to be.
  std::optional<Polynomial> rowLength;
};

class DisjointnessTest {
public:
  DisjointnessTest(LoopLikeOpInterface loop, Value buffer, ArrayRef<Operation *> accesses)
      : loop(loop), subscripts(loop), buffer(buffer), type(cast<MemRefType>(buffer.getType())),
        accesses(accesses) {}

  bool run() const {
    auto all = llvm::map_to_vector<0>(accesses, [&](Operation *op) { return describe(op); });
    return llvm::any_of(llvm::seq(type.getRank()), [&](int64_t axis) {
      for (auto [position, a] : llvm::enumerate(all))
        for (const AccessSubscripts &b : ArrayRef(all).take_front(position + 1))
          if (!a.axes[axis] || !b.axes[axis] || a.rowLength != b.rowLength ||
              !subscripts.areSeparated(*a.axes[axis], *b.axes[axis]))
            return false;
      return true;
    });
  }

private:
  /// Empty unless `op` loads or stores one element of the buffer.
  ValueRange indicesOf(Operation *op) const {
    if (auto load = dyn_cast<memref::LoadOp>(op))
      return load.getIndices();
    auto store = dyn_cast<memref::StoreOp>(op);
    return store && store.getMemRef() == buffer ? store.getIndices() : ValueRange();
  }

  AccessSubscripts describe(Operation *op) const {
    AccessSubscripts access;
    access.axes.resize(type.getRank());
    for (auto [axis, index] : llvm::enumerate(indicesOf(op)))
      access.axes[axis] = subscripts.of(op, index);
    if (auto part = dyn_cast<memref::SubViewOp>(op)) {
      for (auto [axis, offset, size, stride] :
           llvm::enumerate(part.getMixedOffsets(), part.getMixedSizes(), part.getMixedStrides()))
        if (isa<Value>(offset) && (isOneInteger(size) || isOneInteger(stride)))
          access.axes[axis] = subscripts.of(op, cast<Value>(offset), Polynomial::of(size));
    } else if (auto row = dyn_cast<memref::ReinterpretCastOp>(op)) {
      describeRow(row, access);
    }
    return access;
  }

  /// The frontend writes `x[i]` of a dense array as a dense view at the offset `i * rowLength`.
  void describeRow(memref::ReinterpretCastOp row, AccessSubscripts &access) const {
    if (row.getOffsets().empty() || !type.getLayout().isIdentity() ||
        row.getType().getRank() + 1 != type.getRank())
      return;
    SmallVector<OpFoldResult> sizes = row.getMixedSizes(), strides = row.getMixedStrides();
    Polynomial length = 1, offset = Polynomial::of(row.getOffsets().front());
    bool hasBufferSizes = true;
    for (size_t axis = sizes.size(); axis-- > 0;) {
      if (Polynomial::of(strides[axis]) != length || !length.isSmall() ||
          (isa<Value>(sizes[axis]) && !isInvariant(cast<Value>(sizes[axis]), loop)))
        return;
      length = length * Polynomial::of(sizes[axis]);
      hasBufferSizes &= isSizeOfAxis(Polynomial::of(sizes[axis]), axis + 1);
    }
    for (Value index : offset.atoms())
      if (offset == Polynomial::atom(index) * length)
        access.axes.front() = subscripts.of(row, index);
    if (!hasBufferSizes)
      access.rowLength = length;
  }

  bool isSizeOfAxis(const Polynomial &size, unsigned axis) const {
    if (!type.isDynamicDim(axis))
      return size == type.getDimSize(axis);
    if (auto alloc = buffer.getDefiningOp<memref::AllocOp>();
        alloc && size == Polynomial::of(alloc.getMixedSizes()[axis]))
      return true;
    if (auto dim = size.asAtom() ? size.asAtom().getDefiningOp<memref::DimOp>() : nullptr;
        dim && dim.getSource() == buffer && dim.getConstantIndex() == int64_t(axis))
      return true;
    // An outlined function takes sizes as arguments, and only its index checks relate them to axes.
    return llvm::any_of(accesses, [&](Operation *op) {
      Value checked = indicesOf(op).empty() ? Value() : wrapSizeOf(indicesOf(op)[axis]);
      return checked && size == Polynomial::of(checked);
    });
  }

  LoopLikeOpInterface loop;
  LoopSubscripts subscripts;
  Value buffer;
  MemRefType type;
  ArrayRef<Operation *> accesses;
};

} // namespace

bool iterationsAreDisjoint(LoopLikeOpInterface loop, Value buffer, ArrayRef<Operation *> accesses) {
  std::optional<Value> variable = loop.getSingleInductionVar();
  return accesses.empty() || (variable && loopOf(*variable) && isa<MemRefType>(buffer.getType()) &&
                              DisjointnessTest(loop, buffer, accesses).run());
}

bool iterationsAreDisjoint(AffineMap map, unsigned loop) {
  return map.getResultPosition(getAffineDimExpr(loop, map.getContext())).has_value();
}

bool isParallelLoop(linalg::LinalgOp op, unsigned loop) {
  return llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &output) {
    return iterationsAreDisjoint(op.getMatchingIndexingMap(&output), loop);
  });
}

bool isElementwise(linalg::LinalgOp op) {
  return llvm::all_of(llvm::seq(op.getNumLoops()),
                      [&](unsigned loop) { return isParallelLoop(op, loop); });
}

} // namespace mlirjit
