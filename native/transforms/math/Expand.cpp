#include "transforms/math/Math.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Conversion/ComplexToLibm/ComplexToLibm.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Repeated multiplication, which is what LLVM does, loses an ULP with each step.
void powerThroughPow(math::FPowIOp op) {
  Builder builder(op.getLoc(), op);
  Type element = getElementTypeOrSelf(op.getType());
  Type wide = element.getIntOrFloatBitWidth() < 64 ? builder.getF64Type() : element;
  Expr base = Expr(builder, op.getLhs()).cast(wide), exponent(builder, op.getRhs());
  // A large exponent may lose its last bit as a float, and that bit decides the sign.
  Expr size = base.apply<math::PowFOp>(base.apply<math::AbsFOp>(base.get()).get(),
                                       exponent.cast(wide).get());
  Expr isOdd = (exponent & exponent.integer(1)) != 0;
  replace(
      op,
      isOdd.select(size.apply<math::CopySignOp>(size.get(), base.get()), size).cast(element).get());
}

/// Upstream lowers only the other two tests of a float's class.
void expandClassTest(Operation *op) {
  if (!isa<math::IsInfOp, math::IsNormalOp>(op))
    return;
  Builder builder(op->getLoc(), op);
  Expr size(builder, math::AbsFOp::create(builder, op->getOperand(0)));
  auto element = cast<FloatType>(getElementTypeOrSelf(size.type()));
  if (isa<math::IsInfOp>(op))
    return replace(op, (APFloat::semanticsHasInf(element.getFloatSemantics())
                            ? size == size.real(HUGE_VAL)
                            : size < size)
                           .get());
  TypedAttr smallest =
      builder.getFloatAttr(element, APFloat::getSmallestNormalized(element.getFloatSemantics()));
  if (auto lanes = dyn_cast<VectorType>(size.type()))
    smallest = DenseElementsAttr::get(lanes, Attribute(smallest));
  Expr isFinite(builder, math::IsFiniteOp::create(builder, size.get()));
  replace(op,
          (isFinite & (size >= Expr(builder, arith::ConstantOp::create(builder, smallest)))).get());
}

/// To LLVM, a rounding mode only asserts the state of the processor, so we round explicitly.
void expandRoundingMode(arith::TruncFOp op) {
  using arith::RoundingMode;
  std::optional<RoundingMode> mode = op.getRoundingmode();
  if (!mode)
    return;
  op.removeRoundingmodeAttr();
  if (mode == RoundingMode::to_nearest_even)
    return;
  op.getContext()->loadDialect<math::MathDialect>();
  Builder builder(op.getLoc(), op);
  Type narrow = getElementTypeOrSelf(op.getType()), wide = getElementTypeOrSelf(op.getIn());
  Expr x(builder, op.getIn()),
      bits = x.cast(narrow).bitcast(builder.getIntegerType(narrow.getIntOrFloatBitWidth()));
  auto sizeOf = [&](Expr number) { return number.apply<math::AbsFOp>(number.get()); };
  Expr exact = sizeOf(x), nearest = sizeOf(bits.bitcast(narrow).cast(wide));
  Expr goesOut = mode == RoundingMode::upward     ? x > 0
                 : mode == RoundingMode::downward ? x < 0
                                                  : x < x;
  Expr goesIn = !goesOut;
  if (mode == RoundingMode::to_nearest_away) {
    goesIn = goesOut;
    goesOut = sizeOf((bits + 1).bitcast(narrow).cast(wide)) - exact == exact - nearest;
  }
  // A format with no infinity has nothing above its largest number, and may overflow to NaN.
  auto target = cast<FloatType>(narrow);
  const llvm::fltSemantics &format = target.getFloatSemantics();
  Expr largest = exact.real(0);
  if (!APFloat::semanticsHasInf(format)) {
    largest = exact.real(APFloat::getLargest(format).convertToDouble());
    goesOut = goesOut & (exact < largest);
  }
  bits = (goesOut & (nearest < exact))
             .select(bits + 1, (goesIn & (nearest > exact)).select(bits - 1, bits));
  if (!APFloat::semanticsHasInf(format)) {
    Expr saturated = x.apply<math::CopySignOp>(largest.get(), x.get()).cast(narrow);
    bits = (goesIn & (exact > largest))
               .select(saturated.bitcast(getElementTypeOrSelf(bits.type())), bits);
  }
  replace(op, bits.bitcast(narrow).get());
}

template <typename... Ops>
LogicalResult rewriteOnly(ModuleOp module, function_ref<void(RewritePatternSet &)> populate) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<Ops...>(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return success();
  RewritePatternSet patterns(module.getContext());
  populate(patterns);
  // The strictness keeps the driver from rewriting other ops, which LLVM lowers better.
  auto config = GreedyRewriteConfig().setStrictness(GreedyRewriteStrictness::ExistingAndNewOps);
  return applyOpPatternsGreedily(ops, std::move(patterns), config);
}

/// Upstream's expansion has its two bounds the wrong way round.
void expandClamp(math::ClampFOp op) {
  Builder builder(op.getLoc(), op);
  Value raised = arith::MaximumFOp::create(builder, op.getValue(), op.getMin());
  replace(op, arith::MinimumFOp::create(builder, raised, op.getMax()).getResult());
}

/// Upstream's formula loses its digits near -1, where 1 + z is exact.
void fixLog1p(complex::Log1pOp op) {
  Builder builder(op.getLoc(), op->getNextNode());
  Expr real(builder, complex::ReOp::create(builder, op.getComplex()));
  Value shifted = complex::CreateOp::create(builder, op.getType(), (real + real.real(1)).get(),
                                            complex::ImOp::create(builder, op.getComplex()));
  auto fixed = arith::SelectOp::create(builder, (real < real.real(-0.5)).get(),
                                       complex::LogOp::create(builder, shifted), op);
  op.getResult().replaceAllUsesExcept(fixed, fixed);
}

/// Upstream gives NaN for a power of zero, unless the exponent is real.
void fixPower(complex::PowOp op) {
  Builder builder(op.getLoc(), op->getNextNode());
  Expr real(builder, complex::ReOp::create(builder, op.getLhs())),
      imaginary(builder, complex::ImOp::create(builder, op.getLhs())),
      exponent(builder, complex::ReOp::create(builder, op.getRhs()));
  Value zero = complex::CreateOp::create(builder, op.getType(), real.real(0), real.real(0));
  auto fixed = arith::SelectOp::create(
      builder, ((real == 0) & (imaginary == 0) & (exponent > 0)).get(), zero, op);
  op.getResult().replaceAllUsesExcept(fixed, fixed);
}

/// Upstream's polar form leaves the root of a negative number with a real part.
void expandRoot(complex::SqrtOp op) {
  Type part = op.getType().getElementType();
  if (!part.isF32() && !part.isF64())
    return;
  Builder builder(op.getLoc(), op);
  Expr real(builder, complex::ReOp::create(builder, op.getComplex())),
      imaginary(builder, complex::ImOp::create(builder, op.getComplex()));
  Expr x = real.apply<math::AbsFOp>(real.get()), y = real.apply<math::AbsFOp>(imaginary.get());
  // The scale keeps the sum from overflowing, and from losing digits among the subnormals.
  Expr isLarge = (x > 1) | (y > 1), scale = isLarge.select(x.real(0.25), x.real(0x1p54));
  Value scaled =
      complex::CreateOp::create(builder, op.getType(), (x * scale).get(), (y * scale).get());
  Expr half = (Expr(builder, complex::AbsOp::create(builder, scaled)) + x * scale) * x.real(0.5);
  Expr isInfinite = y == y.real(HUGE_VAL);
  Expr larger = isInfinite.select(y, x.apply<math::SqrtOp>(half.get()) *
                                         isLarge.select(x.real(2), x.real(0x1p-27)));
  Expr smaller = (isInfinite | (larger == 0)).select(y, y / (larger + larger));
  replace(op,
          complex::CreateOp::create(
              builder, op.getType(), (real < 0).select(smaller, larger).get(),
              x.apply<math::CopySignOp>((real < 0).select(larger, smaller).get(), imaginary.get())
                  .get())
              .getResult());
}

/// Upstream gives NaN for the magnitude of an infinity whose other part is NaN.
void fixMagnitude(complex::AbsOp op) {
  Builder builder(op.getLoc(), op->getNextNode());
  Expr real(builder, complex::ReOp::create(builder, op.getComplex())),
      infinity = real.real(HUGE_VAL);
  auto isInfinite = [&](Value part) { return real.apply<math::AbsFOp>(part) == infinity; };
  auto fixed = arith::SelectOp::create(
      builder,
      (isInfinite(real) | isInfinite(complex::ImOp::create(builder, op.getComplex()))).get(),
      infinity, op);
  op.getResult().replaceAllUsesExcept(fixed, fixed);
}

void fixRootsAndMagnitudes(Operation *root) {
  if (!contains<complex::SqrtOp, complex::AbsOp>(root))
    return;
  root->getContext()->loadDialect<math::MathDialect>();
  root->walk(expandRoot);
  root->walk(fixMagnitude);
}

} // namespace

LogicalResult expandComplexOps(Operation *root, function_ref<bool(Operation *)> isChosen) {
  using namespace complex;
  fixRootsAndMagnitudes(root);
  SmallVector<Operation *> ops = llvm::filter_to_vector(collect<Operation *>(root), isChosen);
  if (ops.empty())
    return success();
  ConversionTarget target(*root->getContext());
  target.addLegalDialect<arith::ArithDialect, math::MathDialect>();
  target.addLegalOp<CreateOp, ImOp, ReOp>();
  RewritePatternSet patterns(root->getContext());
  populateComplexToStandardConversionPatterns(patterns);
  if (failed(applyPartialConversion(ops, target, std::move(patterns))))
    return failure();
  for (Operation *op : collect<Operation *>(root))
    if (auto whole = isa<ReOp, ImOp>(op) ? op->getOperand(0).getDefiningOp<CreateOp>() : nullptr)
      op->getResult(0).replaceAllUsesWith(whole.getOperand(isa<ImOp>(op)));
  return success();
}

LogicalResult expandMath(ModuleOp module) {
  module.walk(powerThroughPow);
  module.walk(expandClassTest);
  module.walk(expandRoundingMode);
  module.walk(expandClamp);
  auto divisions = [](RewritePatternSet &patterns) {
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    arith::populateExpandScalingExtTruncPatterns(patterns);
  };
  return rewriteOnly<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp,
                     arith::ScalingExtFOp, arith::ScalingTruncFOp>(module, divisions);
}

LogicalResult callMathLibrary(ModuleOp module) {
  auto libm = [](RewritePatternSet &patterns) { populateMathToLibmConversionPatterns(patterns); };
  return rewriteOnly<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp, math::ErfOp,
                     math::ErfcOp, math::ExpM1Op, math::Log1pOp>(module, libm);
}

LogicalResult callComplexLibrary(ModuleOp module) {
  using namespace complex;
  fixRootsAndMagnitudes(module);
  module.walk(fixLog1p);
  module.walk(fixPower);
  // C passes a complex float otherwise than LLVM does a pair of them; for doubles they agree.
  module.walk([](Operation *op) {
    if (!isa<SinOp, CosOp, TanOp, TanhOp, LogOp>(op))
      return;
    Builder builder(op->getLoc(), op);
    auto convert = [&](Value z, Type part) -> Value {
      return CreateOp::create(builder, ComplexType::get(part),
                              Expr(builder, ReOp::create(builder, z)).cast(part).get(),
                              Expr(builder, ImOp::create(builder, z)).cast(part).get());
    };
    Type narrow = cast<ComplexType>(op->getResultTypes()[0]).getElementType();
    Value wide = convert(op->getOperand(0), builder.getF64Type());
    Operation *copy =
        builder.create(op->getLoc(), op->getName().getIdentifier(), wide, wide.getType());
    replace(op, convert(copy->getResult(0), narrow));
  });
  return rewriteOnly<SinOp, CosOp, TanOp, TanhOp, LogOp>(module, [](RewritePatternSet &patterns) {
    populateComplexToLibmConversionPatterns(patterns, 1);
  });
}

void allowFastMath(ModuleOp module) {
  using arith::FastMathFlags;
  module.walk([](Operation *op) {
    if (!isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
      return;
    auto flags = cast<arith::ArithFastMathInterface>(op);
    op->setAttr(flags.getFastMathAttrName(),
                arith::FastMathFlagsAttr::get(
                    op->getContext(), flags.getFastMathFlagsAttr().getValue() |
                                          FastMathFlags::reassoc | FastMathFlags::contract));
  });
}

} // namespace mlirjit
