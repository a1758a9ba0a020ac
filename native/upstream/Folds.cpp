// Guards for the folds of MLIR 22 that change a program's result, or crash.
#include "upstream/Predicates.h"
#include "upstream/Wrap.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace mlirjit {

static bool hasDynamicShape(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped && !shaped.hasStaticShape();
}

static bool isComplexBound(AffineMap map) { return map.getNumResults() > 1 || isSemiAffine(map); }

static bool hasFaultyFold(Operation *op) {
  auto isFloat = [](Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); };
  return llvm::TypeSwitch<Operation *, bool>(op)
      // The fold would make a constant of dynamic shape.
      .Case<arith::XOrIOp, arith::CmpIOp>([](auto op) { return hasDynamicShape(op.getType()); })
      // Merging two truncations would apply the second one's overflow flags to both.
      .Case([](arith::TruncIOp op) {
        return op.getOverflowFlags() != arith::IntegerOverflowFlags::none &&
               op.getIn().getDefiningOp<arith::TruncIOp>();
      })
      // The fold gives NaN for two zeros. LLVM folds it correctly.
      .Case([](math::Atan2Op) { return true; })
      // The folds replace (a + b) - b with a, log(exp(z)) with z, and so on.
      .Case<complex::AddOp, complex::SubOp, complex::MulOp, complex::DivOp, complex::LogOp,
            complex::ExpOp>([](auto) { return true; })
      // With a zero or a one, the folds lose a NaN, the sign of a zero, or a broadcast.
      .Case<tosa::AddOp, tosa::SubOp>(
          [&](auto op) { return hasDynamicShape(op.getType()) || isFloat(op); })
      // This fold also multiplies narrow constants before it widens them.
      .Case([](tosa::MulOp) { return true; })
      // A round trip through a quantized type would neither round nor saturate.
      .Case([](quant::DequantizeCastOp) { return true; })
      // Two negations do not cancel, since the first may saturate.
      .Case([&](tosa::NegateOp op) { return !isFloat(op); })
      // True would become -1.0.
      .Case([](tosa::CastOp op) {
        return getElementTypeOrSelf(op.getType()).isInteger(1) ||
               getElementTypeOrSelf(op.getInput()).isInteger(1);
      })
      // The fold would return the operand, which has another type.
      .Case([](tosa::TransposeOp op) {
        return llvm::is_sorted(op.getPerms()) && op.getInput1().getType() != op.getType();
      })
      .Case([](affine::AffineForOp op) {
        return isComplexBound(op.getLowerBoundMap()) || isComplexBound(op.getUpperBoundMap());
      })
      .Case([](memref::DimOp op) {
        return hasAmbiguousAxes(op.getSource().getDefiningOp<memref::SubViewOp>());
      })
      // The fold assumes that two views of one type have the same strides.
      .Case([](memref::ReinterpretCastOp op) {
        auto [strides, offset] = op.getType().getStridesAndOffset();
        return op.getSource().getType() == op.getType() &&
               (ShapedType::isDynamic(offset) || llvm::any_of(strides, ShapedType::isDynamic));
      })
      .Case<vector::TransferReadOp, vector::TransferWriteOp>(isPartialTransfer)
      // The fold assumes that a slice which starts before an insert does not overlap it.
      .Case([](vector::ExtractStridedSliceOp op) {
        return bool(op.getSource().getDefiningOp<vector::InsertStridedSliceOp>());
      })
      // The fold crashes on a shuffle of 0-d vectors.
      .Case([](vector::ExtractOp op) {
        auto shuffle = op.getSource().getDefiningOp<vector::ShuffleOp>();
        return shuffle && shuffle.getV1VectorType().getRank() == 0;
      })
      // The folds would drop the cast that makes the stride one.
      .Case<vector::LoadOp, vector::StoreOp>([](auto op) {
        auto cast = Value(op.getBase()).getDefiningOp<memref::CastOp>();
        return cast && mayBeStrided(cast.getSource());
      })
      .Default(false);
}

WRAP(LogicalResult, fold, Operation *op, SmallVectorImpl<OpFoldResult> &results) {
  return hasFaultyFold(op) ? failure() : real_fold(op, results);
}

WRAP(LogicalResult, foldWith, Operation *op, ArrayRef<Attribute> constants,
     SmallVectorImpl<OpFoldResult> &results) {
  return hasFaultyFold(op) ? failure() : real_foldWith(op, constants, results);
}

// Upstream subtracts the bounds in their own width, and reads unsigned bounds as signed.
WRAP(std::optional<APInt>, constantTripCount, OpFoldResult lower, OpFoldResult upper,
     OpFoldResult step, bool isSigned,
     function_ref<std::optional<APSInt>(Value, Value, bool)> distance) {
  auto first = getConstantAPIntValue(lower), last = getConstantAPIntValue(upper);
  bool overflows = false;
  if (first && last && first->first.getBitWidth() == last->first.getBitWidth())
    (void)last->first.ssub_ov(first->first, overflows);
  if (overflows || !isSigned)
    return std::nullopt;
  return real_constantTripCount(lower, upper, step, isSigned, distance);
}

// Upstream mistakes e + ((e floordiv q) * q + -1) for e + ((e floordiv q) * q * -1), which is e mod
// q.
WRAP(AffineExpr, addAffine, const AffineExpr *left, AffineExpr right) {
  auto sum = dyn_cast<AffineBinaryOpExpr>(right);
  if (!sum || sum.getKind() != AffineExprKind::Add || sum.getRHS() != -1 ||
      sum.getLHS().getKind() != AffineExprKind::Mul)
    return real_addAffine(left, right);
  return real_addAffine(left, sum.getLHS()) - 1;
}

} // namespace mlirjit
