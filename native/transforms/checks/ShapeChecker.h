// The class behind `checkShapes`.
#pragma once

#include "analysis/Sizes.h"
#include "support/Faults.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlirjit {

/// Emits the checks of one op, just before it.
class ShapeChecker {
public:
  ShapeChecker(Sizes &known, mlir::Operation *op);
  void run();

private:
  Expr index(mlir::OpFoldResult value) { return Expr::index(builder, value); }
  Expr index(int64_t value) { return Expr::index(builder, value); }
  Expr dim(mlir::Value shaped, int64_t axis) { return {builder, known.dim(shaped, axis)}; }
  static mlir::ShapedType typeOf(mlir::Value shaped) {
    return llvm::cast<mlir::ShapedType>(shaped.getType());
  }

  // ShapeChecker.cpp: what the checks are built from
  void require(Expr condition, const llvm::Twine &message, mlir::ValueRange details,
               mlirjit_status status = MLIRJIT_FAULT_VALUE);
  void requireEqual(Expr actual, Expr expected, const llvm::Twine &what);
  /// An op's result may have a static size where its operands have dynamic ones.
  void requireResultSize(int64_t axis, Expr size);
  void checkNotNegative(llvm::ArrayRef<mlir::OpFoldResult> numbers, llvm::StringRef what);
  /// Checks for overflow, since a product that wrapped could pass a later check.
  Expr checkedMul(Expr a, Expr b);
  /// Both operands must be non-negative.
  Expr checkedAdd(Expr a, Expr b);
  /// Emits a loop that multiplies `count` factors.
  Expr checkedProduct(Expr count, llvm::function_ref<Expr(mlir::Value)> factor);
  Expr rankOf(mlir::Value shaped);
  Expr elementCount(mlir::Value shaped);

  // Shapes.cpp: sizes that must agree
  void checkOperands(mlir::linalg::LinalgOp linalg);
  Expr evaluate(mlir::AffineExpr expression, mlir::ValueRange point);
  void checkSameShape(mlir::Value source, mlir::Value target, int64_t freeAxis = -1);
  void checkSameUnrankedShape(mlir::Value source, mlir::Value target);
  void checkSameSize(unsigned operand, unsigned other, int64_t axis);
  void checkConcatenation(int64_t along);
  void checkPadding(mlir::tensor::PadOp pad);
  template <typename Op> void checkPacking(Op packing, mlir::Value plain, mlir::Value packed);
  void checkCoordinateWidth(mlir::sparse_tensor::ConvertOp convert);
  void checkWholeBlocks(mlir::RankedTensorType type);

  // Views.cpp: casts, slices and reshapes
  void checkCast(mlir::Value source, mlir::ShapedType type);
  void checkLayout(mlir::Value source, mlir::MemRefType type);
  void checkSlice(mlir::Value whole);
  void checkInserted(mlir::Value source, llvm::ArrayRef<mlir::OpFoldResult> sizes,
                     const llvm::SmallBitVector &dropped);
  void checkExpansion(mlir::Value source, llvm::ArrayRef<mlir::ReassociationIndices> groups,
                      llvm::ArrayRef<mlir::OpFoldResult> sizes);
  void checkCollapse(mlir::memref::CollapseShapeOp collapse);
  void checkReshape(mlir::Value source);
  void checkReinterpretation(mlir::memref::ReinterpretCastOp cast);
  std::pair<Expr, Expr> offsetRange(mlir::OpFoldResult offset,
                                    llvm::ArrayRef<mlir::OpFoldResult> sizes,
                                    llvm::ArrayRef<mlir::OpFoldResult> strides);
  void checkView(mlir::memref::ViewOp view);

  // Indices.cpp: indices, axes and loop steps
  void checkFoldableRead(mlir::tensor::ExtractOp extract);
  void checkElement(mlir::Value source, mlir::ValueRange indices);
  void checkAxis(mlir::Value shaped, mlir::Value axis);
  void checkSteps(mlir::LoopLikeOpInterface loop);
  void checkLastStep(mlir::OpFoldResult from, mlir::OpFoldResult to, mlir::OpFoldResult by,
                     bool isUnsigned);

  Sizes &known;
  mlir::Operation *op;
  Builder builder;
};

} // namespace mlirjit
