#include "transforms/import/Import.h"

#include "support/Walk.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {

namespace {

Value castElement(Builder &builder, Value value, Type to) {
  Type from = value.getType(), i64 = builder.getI64Type();
  auto retype = [&](Value bits, Type type) {
    return bits.getType() == type
               ? bits
               : UnrealizedConversionCastOp::create(builder, type, bits).getResult(0);
  };
  auto signless = [&](Type type) { return builder.getIntegerType(type.getIntOrFloatBitWidth()); };
  if (isa<FloatType>(from)) {
    Value nearest = math::RoundEvenOp::create(builder, value);
    Expr wide = Expr(builder, nearest).cast(builder.getF64Type());
    Expr highest = wide.real(std::nextafter(std::ldexp(1, to.getIntOrFloatBitWidth()), 0));
    wide = (wide > 0).select((wide < highest).select(wide, highest), wide.real(0));
    return retype(arith::FPToUIOp::create(builder, signless(to), wide.get()), to);
  }
  Expr bits(builder, retype(value, signless(from)));
  if (isa<FloatType>(to))
    return arith::UIToFPOp::create(builder, to, bits.get());
  if (to.isInteger(1))
    return bits != 0;
  bool widensWithZeros = (from.isUnsignedInteger() || from.isInteger(1)) && !from.isInteger(64);
  Expr wide = widensWithZeros ? bits.apply<arith::ExtUIOp>(i64, bits.get()) : bits;
  return retype(wide.cast(signless(to)), to);
}

LogicalResult lowerUnsigned(Operation *op) {
  auto isUnsigned = [](Type type) { return getElementTypeOrSelf(type).isUnsignedInteger(); };
  if (op->getName().getDialectNamespace() != "tosa" ||
      (llvm::none_of(op->getOperandTypes(), isUnsigned) &&
       llvm::none_of(op->getResultTypes(), isUnsigned)))
    return success();
  StringRef name = op->getName().stripDialect();
  // These ops do not depend on signedness, or have an attribute for it.
  if (name.starts_with("bitwise_") ||
      llvm::is_contained<StringRef>({"add", "const", "equal", "gather", "identity", "pad",
                                     "rescale", "reshape", "reverse", "select", "slice", "sub",
                                     "tile", "transpose", "yield", "cond_if", "while_loop"},
                                    name))
    return success();
  auto type =
      op->getNumResults() == 1 ? dyn_cast<RankedTensorType>(op->getResultTypes()[0]) : nullptr;
  if (name != "cast" || !type || !isa<RankedTensorType>(op->getOperandTypes()[0]))
    return emitError(op->getLoc())
           << "cannot lower '" << op->getName()
           << "' on unsigned integers; cast them to a wider signless type first";
  Builder builder(op->getLoc(), op);
  Value source = op->getOperand(0);
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    linalg::YieldOp::create(builder, castElement(builder, elements[0], type.getElementType()));
  };
  auto shaped = cast<RankedTensorType>(source.getType()).clone(type.getElementType());
  Value result = linalg::MapOp::create(builder, source, emptyLike(builder, shaped, source), body)
                     ->getResult(0);
  replace(op, builder.createOrFold<tensor::CastOp>(type, result));
  return success();
}

/// Upstream would extend such a zero point by its sign.
LogicalResult checkZeroPoints(tosa::RescaleOp op) {
  if ((op.getInputUnsigned() && failed(op.getInputZeroPoint())) ||
      (op.getOutputUnsigned() && failed(op.getOutputZeroPoint())))
    return op.emitOpError("needs a constant zero point for unsigned numbers");
  return success();
}

// Upstream gives each op that it creates the location of the tosa op. Wrapping that location in one
// of these names lets us find those ops afterwards.
constexpr StringLiteral extreme = "mlirjit.extreme", skipsNan = "mlirjit.skips_nan",
                        resize = "mlirjit.resize";

StringRef tagFor(Operation *op) {
  if (auto pool = dyn_cast<tosa::MaxPool2dOp>(op);
      pool && pool.getNanMode() == tosa::NanPropagationMode::IGNORE)
    return skipsNan;
  if (isa<tosa::ReduceMaxOp, tosa::ReduceMinOp, tosa::MaxPool2dOp, tosa::ArgMaxOp>(op))
    return extreme;
  return isa<tosa::ResizeOp>(op) ? resize : "";
}

/// Upstream starts a maximum at the lowest finite number, which is wrong if every element is -inf;
/// likewise a minimum.
void fixInitialValue(OpOperand &operand, bool startsAtNan) {
  FloatAttr start;
  if (!matchPattern(operand.get(), m_Constant(&start)) || !start.getValue().isLargest())
    return;
  auto type = cast<FloatType>(start.getType());
  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  if (!startsAtNan && !APFloat::semanticsHasInf(semantics))
    return;
  Builder builder(operand.getOwner()->getLoc(), operand.getOwner());
  APFloat right = startsAtNan ? APFloat::getQNaN(semantics)
                              : APFloat::getInf(semantics, start.getValue().isNegative());
  operand.set(arith::ConstantOp::create(builder, FloatAttr::get(type, right)));
}

void fixLoweredOp(Operation *op, StringRef tag) {
  Builder builder(op->getLoc(), op);
  if (isa<linalg::FillOp, tensor::YieldOp>(op) && (tag == extreme || tag == skipsNan))
    fixInitialValue(op->getOpOperand(0), tag == skipsNan);
  // The body is copied from a named op's, so its ops have no tag of their own.
  else if (isa<linalg::GenericOp>(op) && tag == skipsNan)
    op->walk([&](arith::MaximumFOp larger) {
      builder.setInsertionPoint(larger);
      replace(larger, arith::MaxNumFOp::create(builder, larger->getOperands()).getResult());
    });
  // A negative offset puts the first pixels before the image.
  else if (isa<arith::DivSIOp>(op) && tag == resize)
    replace(op, arith::FloorDivSIOp::create(builder, op->getOperands()).getResult());
}

} // namespace

LogicalResult lowerTosa(ModuleOp module, const PipelineRunner &runPipeline) {
  for (Operation *op : collect<Operation *>(module))
    if (auto rescale = dyn_cast<tosa::RescaleOp>(op);
        failed(rescale ? checkZeroPoints(rescale) : lowerUnsigned(op)))
      return failure();
  module.walk([&](Operation *op) {
    if (StringRef tag = tagFor(op); !tag.empty())
      op->setLoc(NameLoc::get(StringAttr::get(op->getContext(), tag), op->getLoc()));
  });
  if (failed(runPipeline(
          module, "tosa-to-mlprogram,func.func(tosa-optional-decompositions,canonicalize,"
                  "tosa-infer-shapes,tosa-make-broadcastable,tosa-to-scf,tosa-to-linalg-named,"
                  "tosa-to-linalg,tosa-to-arith{include-apply-rescale},tosa-to-tensor)")))
    return failure();
  module.walk([&](Operation *op) {
    if (auto named = dyn_cast<NameLoc>(op->getLoc());
        named && llvm::is_contained({extreme, skipsNan, resize}, named.getName().strref())) {
      op->setLoc(named.getChildLoc());
      fixLoweredOp(op, named.getName());
    }
  });
  return success();
}

} // namespace mlirjit
