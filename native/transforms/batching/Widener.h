#pragma once

#include "support/Expr.h"
#include "transforms/batching/Variance.h"

#include "mlir/IR/IRMapping.h"

namespace mlirjit::batching {

/// Emits a loop's body for one batch. A memref that varies gains an axis for the lanes.
///
/// With a `width`, that axis is the last and has a stride of one, and a number that varies is a
/// vector, unless a loop over the lanes has made it. With none, the axis is the first, and such a
/// number is an array.
class Widener {
public:
  Widener(Builder &builder, const Variance &variance, int64_t width, mlir::Value count)
      : builder(builder), variance(variance), width(width), count(count) {}

  /// `first` is the induction variable of the first lane. Returns what the loop carries. The ops
  /// that use that must be the body's last.
  Values emitBody(mlir::scf::ForOp loop, mlir::Value first, mlir::ValueRange carried);

private:
  /// A memref's layout, in elements, apart from its axis of lanes.
  struct Layout {
    Expr offset, laneStride;
    llvm::SmallVector<Expr> sizes, strides;
  };

  mlir::Value get(mlir::Value value) const { return made.lookupOrDefault(value); }
  Expr slopeOf(mlir::Value value);
  mlir::Value asVector(mlir::Value value);
  mlir::Value newArray(mlir::Type element);
  mlir::Value asArray(mlir::Value value);
  mlir::Value inLane(mlir::Value value, mlir::Value lane);
  Values passed(mlir::ValueRange from, mlir::ValueRange to);
  llvm::SmallVector<mlir::Type> typesOf(mlir::ValueRange values) const;
  void bind(mlir::ValueRange values, mlir::ValueRange replacements);

  void emitOps(llvm::iterator_range<mlir::Block::iterator> ops);
  void emitAffine(mlir::Operation *op);
  void emitControlFlow(mlir::Operation *op);
  bool emitOnVectors(mlir::Operation *op, llvm::function_ref<void()> flush);
  bool emitVectorAccess(mlir::Operation *op, llvm::function_ref<void()> flush);
  mlir::Value activeLanes();
  mlir::Value reduceLanes(mlir::Value value, mlir::Value start);
  void cloneForLane(mlir::Operation *op, mlir::IRMapping &mapping, mlir::Value lane);
  Values emitLaneLoop(llvm::ArrayRef<mlir::Operation *> ops, mlir::scf::ForOp carrier = nullptr,
                      mlir::ValueRange carried = {});

  // In Arrays.cpp.
  mlir::MemRefType widened(mlir::MemRefType type) const;
  Layout layoutOf(mlir::Value buffer);
  mlir::Value viewOf(mlir::Value memory, const Layout &layout, Expr lanes, bool lanesLead);
  Expr lanesFor(mlir::ValueRange buffers);
  mlir::Value withLanes(mlir::Value buffer, Expr lanes);
  void emitOnArrays(mlir::Operation *op);
  void emitAllocation(mlir::Operation *op);
  void emitView(mlir::Operation *op);
  void emitQuery(mlir::Operation *op);
  void emitStructured(mlir::linalg::LinalgOp op);
  void emitCopy(mlir::Operation *op);

  Builder &builder;
  const Variance &variance;
  int64_t width;
  /// How many lanes are in use.
  mlir::Value count;
  /// For an affine number, that of the first lane.
  mlir::IRMapping made;
  llvm::DenseMap<mlir::Value, mlir::Value> slopes;
  /// For a memref that has just been allocated or viewed. Those of others are in their descriptors.
  llvm::DenseMap<mlir::Value, Layout> layouts;
  /// How far apart the lanes' copies of a memref's memory are.
  llvm::DenseMap<mlir::Value, mlir::Value> copyStrides;
};

} // namespace mlirjit::batching
