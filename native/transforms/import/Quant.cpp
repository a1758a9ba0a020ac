#include "transforms/import/Import.h"

#include "support/Walk.h"

#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Upstream clamps after it converts, by when a number that is out of range has become poison.
void saturateConversion(Operation *op) {
  Builder builder(op->getLoc(), op);
  Value number = op->getOperand(0);
  auto type = cast<FloatType>(getElementTypeOrSelf(number));
  unsigned width = getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth();
  bool isUnsigned = isa<arith::FPToUIOp>(op);
  auto limit = [&](APSInt integer) -> Value {
    APFloat bound(type.getFloatSemantics());
    bound.convertFromAPInt(integer, !isUnsigned, APFloat::rmTowardZero);
    Value scalar = arith::ConstantOp::create(builder, builder.getFloatAttr(type, bound));
    auto tensor = dyn_cast<RankedTensorType>(number.getType());
    return tensor ? generate(builder, emptyLike(builder, tensor, number),
                             [&](ArrayRef<Expr>) { return scalar; })
                  : scalar;
  };
  Value raised =
      arith::MaxNumFOp::create(builder, number, limit(APSInt::getMinValue(width, isUnsigned)));
  op->setOperand(
      0, arith::MinNumFOp::create(builder, raised, limit(APSInt::getMaxValue(width, isUnsigned))));
}

} // namespace

LogicalResult lowerQuant(ModuleOp module, const PipelineRunner &runPipeline) {
  // What upstream makes of an op has that op's location, which tells it from the program's own.
  auto tag = StringAttr::get(module.getContext(), "mlirjit.quantize");
  module.walk([&](quant::QuantizeCastOp op) { op->setLoc(NameLoc::get(tag, op.getLoc())); });
  if (failed(runPipeline(module, "func.func(lower-quant-ops)")))
    return failure();
  module.walk([&](Operation *op) {
    auto named = dyn_cast<NameLoc>(op->getLoc());
    if (!named || named.getName() != tag)
      return;
    op->setLoc(named.getChildLoc());
    if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
      saturateConversion(op);
  });
  AttrTypeReplacer types;
  types.addReplacement([](quant::QuantizedType type) -> Type {
    return type.getStorageType() ? type.getStorageType() : type;
  });
  types.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                     /*replaceTypes=*/true);
  module.walk([](quant::StorageCastOp cast) { replace(cast, cast->getOperand(0)); });
  return success();
}

} // namespace mlirjit
