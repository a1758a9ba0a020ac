// The functions of complex numbers, where upstream's expansions are wrong or slow.
#include "transforms/math/Math.h"

#include "support/Expr.h"
#include "support/Walk.h"
#include "transforms/math/RewriteOnly.h"

#include "mlir/Conversion/ComplexToLibm/ComplexToLibm.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {
namespace {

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

/// In a loop, a sine or a cosine is a product of real functions, which are inlined, and which the
/// two share. The op stays for the arguments where a factor overflows or is NaN.
void expandCircular(Operation *op) {
  if (!isa<complex::SinOp, complex::CosOp>(op) || !op->getParentOfType<LoopLikeOpInterface>())
    return;
  Builder builder(op->getLoc(), op);
  Value z = op->getOperand(0);
  Expr x(builder, complex::ReOp::create(builder, z)), y(builder, complex::ImOp::create(builder, z));
  Expr sin = x.apply<math::SinOp>(x.get()), cos = x.apply<math::CosOp>(x.get()),
       sinh = y.apply<math::SinhOp>(y.get()), cosh = y.apply<math::CoshOp>(y.get());
  bool isSine = isa<complex::SinOp>(op);
  Expr real = (isSine ? sin : cos) * cosh,
       imaginary = (isSine ? cos : x.apply<arith::NegFOp>(sin.get())) * sinh;
  Value product = complex::CreateOp::create(builder, z.getType(), real.get(), imaginary.get());
  replace(op, choose(
                  builder, x.apply<math::AbsFOp>(real.get()) < x.real(HUGE_VAL),
                  [&] { return Values{product}; },
                  [&] { return Values{builder.clone(*op)->getResult(0)}; }));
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
  if (contains<SinOp, CosOp>(module))
    module.getContext()->loadDialect<math::MathDialect, scf::SCFDialect>();
  module.walk(expandCircular);
  return rewriteOnly<SinOp, CosOp, TanOp, TanhOp, LogOp>(module, [](RewritePatternSet &patterns) {
    populateComplexToLibmConversionPatterns(patterns, 1);
  });
}

} // namespace mlirjit
