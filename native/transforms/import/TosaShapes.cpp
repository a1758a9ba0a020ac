// Tosa's arithmetic on shapes, which upstream verifies but neither folds nor lowers.
#include "transforms/import/Import.h"

#include "support/Walk.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace mlirjit {
namespace {

using Extents = SmallVector<int64_t>;

/// Nothing if tosa leaves the result undefined. `b` is `a` for an op with one operand.
std::optional<int64_t> evaluateExtent(Operation *op, int64_t a, int64_t b) {
  using namespace tosa;
  if ((isa<DivFloorShapeOp, DivCeilShapeOp, ModShapeOp, Log2FloorShapeOp, Log2CeilShapeOp>(op) &&
       (a < 0 || b <= 0)) ||
      (isa<Exp2ShapeOp>(op) && (a < 0 || a > 62)))
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, std::optional<int64_t>>(op)
      .Case([&](AddShapeOp) { return llvm::checkedAdd(a, b); })
      .Case([&](SubShapeOp) { return llvm::checkedSub(a, b); })
      .Case([&](MulShapeOp) { return llvm::checkedMul(a, b); })
      .Case([&](DivFloorShapeOp) { return a / b; })
      .Case([&](DivCeilShapeOp) { return llvm::divideCeilSigned(a, b); })
      .Case([&](ModShapeOp) { return a % b; })
      .Case([&](MaxShapeOp) { return std::max(a, b); })
      .Case([&](MinShapeOp) { return std::min(a, b); })
      .Case([&](Exp2ShapeOp) { return int64_t(1) << a; })
      .Case([&](Log2FloorShapeOp) { return llvm::Log2_64(a); })
      .Case([&](Log2CeilShapeOp) { return llvm::Log2_64_Ceil(a); })
      .Default([](Operation *) { return std::nullopt; });
}

std::optional<Extents> evaluateShape(Operation *op) {
  if (auto dim = dyn_cast<tosa::DimOp>(op)) {
    auto type = cast<ShapedType>(dim.getInput1().getType());
    if (!type.hasRank() || type.isDynamicDim(dim.getAxis()))
      return std::nullopt;
    return Extents{type.getDimSize(dim.getAxis())};
  }
  SmallVector<Extents> operands;
  for (Value operand : op->getOperands()) {
    DenseIntElementsAttr values;
    if (!matchPattern(operand, m_Constant(&values)))
      return std::nullopt;
    operands.push_back(llvm::map_to_vector(values, [](APInt n) { return n.getSExtValue(); }));
  }
  Extents result;
  if (isa<tosa::ConcatShapeOp>(op)) {
    for (const Extents &part : operands)
      llvm::append_range(result, part);
    return result;
  }
  if (isa<tosa::SliceShapeOp>(op)) {
    int64_t start = operands[1][0], size = operands[2][0];
    if (start < 0 || size < 0 || start + size > int64_t(operands[0].size()))
      return std::nullopt;
    return Extents(ArrayRef(operands[0]).slice(start, size));
  }
  for (auto [a, b] : llvm::zip(operands.front(), operands.back())) {
    std::optional<int64_t> extent = evaluateExtent(op, a, b);
    if (!extent)
      return std::nullopt;
    result.push_back(*extent);
  }
  return result;
}

} // namespace

LogicalResult foldTosaShapes(ModuleOp module) {
  for (Operation *op : collect<Operation *>(module)) {
    if (!op->hasTrait<OpTrait::tosa::TosaShapeOperator>() || isa<tosa::ConstShapeOp>(op))
      continue;
    std::optional<Extents> extents = evaluateShape(op);
    if (!extents)
      return op->emitOpError("needs sizes that are static, and in the range that tosa defines");
    Builder builder(op->getLoc(), op);
    replace(op, tosa::getTosaConstShape(builder, *extents));
  }
  return success();
}

} // namespace mlirjit
