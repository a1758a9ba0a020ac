#pragma once

#include "transforms/autodiff/Activity.h"

namespace mlirjit::autodiff {

/// Forward mode, which adds a tangent beside each active value, in place. An active memref gets a
/// shadow buffer, and its views get the same views of that. With `shadowsOnly` it adds only the
/// shadows, which is the first step of reverse mode.
class Forward {
public:
  Forward(Activity &activity, bool shadowsOnly) : activity(activity), shadowsOnly(shadowsOnly) {}
  virtual ~Forward() = default;

  /// The first function's active arguments must have their tangents.
  void run(llvm::ArrayRef<mlir::func::FuncOp> functions);

  /// The value's tangent or shadow, which is zero if the value is not active.
  mlir::Value tangent(Builder &builder, mlir::Value value);
  /// Allocates a shadow for `like`, filled with `zero`.
  mlir::Value newShadow(Builder &builder, mlir::Value like, double zero);
  mlir::Operation *addResults(mlir::Operation *op, mlir::TypeRange types);

  llvm::DenseMap<mlir::Value, mlir::Value> tangents;

protected:
  virtual void visit(mlir::Operation *op);
  /// Adds tangents to the op's own inputs and body, and perhaps to its outputs.
  void visitInPlace(mlir::linalg::GenericOp op, bool withOutputs);

  Activity &activity;

private:
  bool wants(mlir::Value value) const {
    return activity(value) && (!shadowsOnly || isMemRef(value));
  }
  llvm::SmallVector<unsigned> wanted(mlir::ValueRange values) const;
  void addArguments(mlir::Block &block, mlir::ValueRange own, llvm::ArrayRef<unsigned> positions);
  void addOperands(mlir::Operation *op, mlir::ValueRange own, llvm::ArrayRef<unsigned> positions);
  void addResults(mlir::Operation *op, llvm::ArrayRef<unsigned> positions);

  void visit(mlir::Block &block);
  void visitWithRegions(mlir::Operation *op);
  void visitParallel(mlir::scf::ParallelOp loop);
  void visitCall(mlir::func::CallOp call);
  void visitReduction(mlir::linalg::GenericOp op);
  void applyRule(mlir::Operation *op);
  void cloneOnTangents(mlir::Operation *op);

  bool shadowsOnly;
  /// The sums of powers that roots take from memory or control flow.
  llvm::DenseSet<mlir::Value> sumsOfPowers;
  /// For each function, before any is changed: the arguments and the results that get tangents.
  llvm::DenseMap<mlir::Operation *,
                 std::pair<llvm::SmallVector<unsigned>, llvm::SmallVector<unsigned>>>
      signatures;
};

/// The initial value of a shadow in reverse mode. It is the identity of addition, and no
/// contribution is ever -0, so it also means that the adjoint is not live.
constexpr double noAdjoint = -0.0;

} // namespace mlirjit::autodiff
