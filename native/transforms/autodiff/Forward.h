#pragma once

#include "transforms/autodiff/Activity.h"

namespace mlirjit::autodiff {

/// Forward mode: beside each active value, in place, it computes a tangent. An active memref gets a
/// shadow, of which the same views are taken. With `shadowsOnly` it does no more than that, which
/// is how reverse mode starts.
class Forward {
public:
  Forward(Activity &activity, bool shadowsOnly) : activity(activity), shadowsOnly(shadowsOnly) {}

  /// The first function's active arguments must have their tangents.
  void run(llvm::ArrayRef<mlir::func::FuncOp> functions);

  /// Zero, for a value that is not active.
  mlir::Value tangent(Builder &builder, mlir::Value value);
  /// A shadow that holds no derivative yet.
  mlir::Value newShadow(Builder &builder, mlir::Value like, double zero);
  mlir::Operation *addResults(mlir::Operation *op, mlir::TypeRange types);

  llvm::DenseMap<mlir::Value, mlir::Value> tangents;

private:
  bool wants(mlir::Value value) const {
    return activity(value) && (!shadowsOnly || isMemRef(value));
  }
  llvm::SmallVector<unsigned> wanted(mlir::ValueRange values) const;
  void addArguments(mlir::Block &block, mlir::ValueRange own, llvm::ArrayRef<unsigned> positions);
  void addOperands(mlir::Operation *op, mlir::ValueRange own, llvm::ArrayRef<unsigned> positions);
  void addResults(mlir::Operation *op, llvm::ArrayRef<unsigned> positions);

  void visit(mlir::Block &block);
  void visit(mlir::Operation *op);
  void visitWithRegions(mlir::Operation *op);
  void visitParallel(mlir::scf::ParallelOp loop);
  void visitCall(mlir::func::CallOp call);
  void visitGeneric(mlir::linalg::GenericOp op);
  void visitReduction(mlir::linalg::GenericOp op);
  void applyRule(mlir::Operation *op);
  void repeatOnTangents(mlir::Operation *op);

  Activity &activity;
  bool shadowsOnly;
  /// For each function, before any is changed: the arguments and the results that get tangents.
  llvm::DenseMap<mlir::Operation *,
                 std::pair<llvm::SmallVector<unsigned>, llvm::SmallVector<unsigned>>>
      signatures;
};

/// A shadow starts as this, which adds nothing to any number. No contribution is ever -0, so it
/// also tells that no branch that was taken has led here.
constexpr double absent = -0.0;

} // namespace mlirjit::autodiff
