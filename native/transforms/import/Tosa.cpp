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
  auto signless = [&](Type type) { return builder.getIntegerType(type.getIntOrFloatBitWidth()); };
  if (isa<FloatType>(from)) {
    Value nearest = math::RoundEvenOp::create(builder, value);
    Expr wide = Expr(builder, nearest).cast(builder.getF64Type());
    Expr highest = wide.real(std::nextafter(std::ldexp(1, to.getIntOrFloatBitWidth()), 0));
    wide = (wide > 0).select((wide < highest).select(wide, highest), wide.real(0));
    return withSignedness(builder, arith::FPToUIOp::create(builder, signless(to), wide.get()), to);
  }
  Expr bits(builder, withSignedness(builder, value, signless(from)));
  if (isa<FloatType>(to))
    return arith::UIToFPOp::create(builder, to, bits.get());
  if (to.isInteger(1))
    return bits != 0;
  bool widensWithZeros = (from.isUnsignedInteger() || from.isInteger(1)) && !from.isInteger(64);
  Expr wide = widensWithZeros ? bits.apply<arith::ExtUIOp>(i64, bits.get()) : bits;
  return withSignedness(builder, wide.cast(signless(to)), to);
}

bool isUnsigned(Type type) { return getElementTypeOrSelf(type).isUnsignedInteger(); }

/// The same bits with another signedness. Flipping the top bit maps unsigned order to signed order.
Value retypeElements(Builder &builder, Value tensor, Type element, bool flips) {
  unsigned width = element.getIntOrFloatBitWidth();
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    Value bits = withSignedness(builder, elements[0], builder.getIntegerType(width));
    if (flips)
      bits = arith::XOrIOp::create(
          builder, bits,
          arith::ConstantIntOp::create(builder, bits.getType(), APInt::getSignMask(width)));
    linalg::YieldOp::create(builder, withSignedness(builder, bits, element));
  };
  auto type = cast<RankedTensorType>(tensor.getType()).clone(element);
  return linalg::MapOp::create(builder, tensor, emptyLike(builder, type, tensor), body)
      ->getResult(0);
}

void computeOnSignless(Operation *op, bool compares) {
  Builder builder(op->getLoc(), op);
  auto signless = [&](Value value) {
    return builder.getIntegerType(getElementTypeOrSelf(value).getIntOrFloatBitWidth());
  };
  for (OpOperand &operand : op->getOpOperands())
    if (isUnsigned(operand.get().getType()))
      operand.set(retypeElements(builder, operand.get(), signless(operand.get()), compares));
  if (auto clamp = dyn_cast<tosa::ClampOp>(op)) {
    auto flipped = [&](Attribute bound) {
      APInt bits = cast<IntegerAttr>(bound).getValue();
      return builder.getIntegerAttr(signless(clamp), bits ^ APInt::getSignMask(bits.getBitWidth()));
    };
    clamp.setMinValAttr(flipped(clamp.getMinVal()));
    clamp.setMaxValAttr(flipped(clamp.getMaxVal()));
  }
  Value result = op->getResult(0);
  auto type = cast<RankedTensorType>(result.getType());
  if (!isUnsigned(type))
    return;
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  result.setType(type.clone(signless(result)));
  builder.setInsertionPointAfter(op);
  Value restored = retypeElements(builder, result, type.getElementType(), compares);
  for (OpOperand *use : uses)
    use->set(restored);
}

LogicalResult lowerUnsigned(Operation *op) {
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
  bool compares =
      llvm::is_contained<StringRef>({"argmax", "clamp", "greater", "greater_equal", "max_pool2d",
                                     "maximum", "minimum", "reduce_max", "reduce_min"},
                                    name);
  bool wraps =
      llvm::is_contained<StringRef>({"clz", "concat", "logical_left_shift", "logical_right_shift",
                                     "reduce_product", "reduce_sum", "scatter"},
                                    name);
  if ((compares || wraps) && type &&
      llvm::all_of(op->getOperandTypes(), llvm::IsaPred<RankedTensorType>))
    return computeOnSignless(op, compares), success();
  if (name == "abs" && op->getOperandTypes()[0] == type)
    return replace(op, op->getOperand(0)), success();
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

/// Upstream goes through a reshape, which it cannot lower with several dynamic axes.
void lowerDynamicTile(tosa::TileOp op) {
  auto type = dyn_cast<RankedTensorType>(op.getInput1().getType());
  SmallVector<int64_t> multiples;
  if (!type || type.hasStaticShape() || failed(op.getConstantMultiples(multiples)) ||
      llvm::is_contained(multiples, -1))
    return;
  Builder builder(op.getLoc(), op);
  SmallVector<Expr> periods;
  SmallVector<OpFoldResult> sizes;
  for (auto [axis, multiple] : llvm::enumerate(multiples)) {
    periods.push_back(Expr::dim(builder, op.getInput1(), axis));
    sizes.push_back(getAsOpFoldResult((periods.back() * multiple).get()));
  }
  Value tiled = generate(builder, tensor::EmptyOp::create(builder, sizes, type.getElementType()),
                         [&](ArrayRef<Expr> at) -> Value {
                           SmallVector<Value> source;
                           for (auto [index, period] : llvm::zip(at, periods))
                             source.push_back(index % period);
                           return tensor::ExtractOp::create(builder, op.getInput1(), source);
                         });
  replace(op, builder.createOrFold<tensor::CastOp>(op.getType(), tiled));
}

/// A clearer error than that of a failed conversion.
LogicalResult checkLowerable(Operation *op) {
  if (auto custom = dyn_cast<tosa::CustomOp>(op))
    return emitError(op->getLoc()) << "cannot lower 'tosa.custom': only the backend for '"
                                   << custom.getDomainName() << "' knows what it computes";
  if (op->getName().getDialectNamespace() == "tosa" && !op->use_empty() && !op->getNumRegions() &&
      !isa<tosa::ReshapeOp, tosa::IdentityOp>(op) &&
      llvm::any_of(op->getOperandTypes(), llvm::IsaPred<UnrankedTensorType>))
    return emitError(op->getLoc())
           << "cannot lower '" << op->getName() << "' on a tensor whose rank cannot be inferred";
  return success();
}

// Upstream gives each op that it creates the location of the tosa op. Wrapping that location in one
// of these names lets us find those ops afterwards.
constexpr StringLiteral extreme = "mlirjit.extreme", skipsNan = "mlirjit.skips_nan",
                        resize = "mlirjit.resize", broadcasts = "mlirjit.broadcasts";

StringRef tagFor(Operation *op) {
  if (auto pool = dyn_cast<tosa::MaxPool2dOp>(op);
      pool && pool.getNanMode() == tosa::NanPropagationMode::IGNORE)
    return skipsNan;
  if (isa<tosa::ReduceMaxOp, tosa::ReduceMinOp, tosa::MaxPool2dOp, tosa::ArgMaxOp>(op))
    return extreme;
  if (op->hasTrait<OpTrait::tosa::TosaElementwiseOperator>() || isa<tosa::MulOp>(op))
    return broadcasts;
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
  // Sizes of one and zero broadcast to zero, which is not the larger.
  else if (isa<arith::MaxUIOp>(op) && tag == broadcasts && op->getResultTypes()[0].isIndex()) {
    Expr a(builder, op->getOperand(0)), b(builder, op->getOperand(1));
    replace(op, (a == 1).select(b, a).get());
  }
}

} // namespace

LogicalResult lowerTosa(ModuleOp module, const PipelineRunner &runPipeline) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, linalg::LinalgDialect, math::MathDialect,
                    tensor::TensorDialect>();
  module.getContext()->getOrLoadDialect("scf");
  if (failed(foldTosaShapes(module)))
    return failure();
  for (Operation *op : collect<Operation *>(module))
    if (auto rescale = dyn_cast<tosa::RescaleOp>(op);
        failed(rescale ? checkZeroPoints(rescale) : lowerUnsigned(op)))
      return failure();
  module.walk([&](Operation *op) {
    if (StringRef tag = tagFor(op); !tag.empty())
      op->setLoc(NameLoc::get(StringAttr::get(op->getContext(), tag), op->getLoc()));
  });
  if (failed(runPipeline(module, "tosa-to-mlprogram,func.func(tosa-optional-decompositions,"
                                 "canonicalize,tosa-infer-shapes,tosa-make-broadcastable)")) ||
      anyOp(module, [](Operation *op) { return failed(checkLowerable(op)); }))
    return failure();
  module.walk(lowerDynamicTile);
  module.walk(lowerTosaBlockScales);
  if (failed(runPipeline(module, "func.func(tosa-to-scf,tosa-to-linalg-named,tosa-to-linalg,"
                                 "tosa-to-arith{include-apply-rescale},tosa-to-tensor)")))
    return failure();
  module.walk([&](Operation *op) {
    if (auto named = dyn_cast<NameLoc>(op->getLoc());
        named &&
        llvm::is_contained({extreme, skipsNan, resize, broadcasts}, named.getName().strref())) {
      op->setLoc(named.getChildLoc());
      fixLoweredOp(op, named.getName());
    }
  });
  return success();
}

} // namespace mlirjit
