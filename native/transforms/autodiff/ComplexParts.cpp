// Complex numbers inside a function are differentiated as pairs of real ones. Their memrefs stay as
// they are, and are accessed through a view of each part.
#include "transforms/autodiff/Normalize.h"

#include "dialect/ArrayOps.h"
#include "support/ComplexNumbers.h"
#include "support/Walk.h"
#include "transforms/arrays/Matrices.h"
#include "transforms/math/Math.h"
#include "transforms/nests/Rewrites.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

bool isComplexArray(Value value) {
  return isa<MemRefType>(value.getType()) && isa<ComplexType>(getElementTypeOrSelf(value));
}

Value joined(Builder &builder, ValueRange parts) {
  return complex::CreateOp::create(builder, ComplexType::get(parts[0].getType()), parts[0],
                                   parts[1]);
}

Values arrayParts(Builder &builder, Value value) {
  if (!isComplexArray(value))
    return {value};
  auto [real, imaginary] = arrays::partViews(builder, value);
  return {real, imaginary};
}

void splitGeneric(Builder &builder, linalg::GenericOp op) {
  Values inputs, outputs;
  SmallVector<AffineMap> maps;
  for (OpOperand &use : op->getOpOperands()) {
    Values parts = arrayParts(builder, use.get());
    (op.isDpsInit(&use) ? outputs : inputs).append(parts);
    maps.append(parts.size(), op.getMatchingIndexingMap(&use));
  }
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    IRMapping mapping;
    for (Value argument : op.getBody()->getArguments()) {
      bool isPair = isComplexNumber(argument);
      mapping.map(argument, isPair ? joined(builder, elements) : elements.front());
      elements = elements.drop_front(1 + isPair);
    }
    for (Operation &inner : op.getBody()->without_terminator())
      builder.clone(inner, mapping);
    Values results;
    for (Value result : op.getBody()->getTerminator()->getOperands())
      results.append(numberParts(builder, mapping.lookupOrDefault(result)));
    linalg::YieldOp::create(builder, results);
  };
  auto split =
      linalg::GenericOp::create(builder, inputs, outputs, maps, op.getIteratorTypesArray(), body);
  for (StringRef mark : {marks::apart, marks::safe, marks::scalar, marks::serial})
    if (op->hasAttr(mark))
      marked(split, mark);
}

void splitAccess(Operation *op) {
  Builder builder(op->getLoc(), op);
  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    splitGeneric(builder, generic);
    return op->erase();
  }
  auto partsOf = [&](Value value) {
    return isComplexArray(value) ? arrayParts(builder, value) : numberParts(builder, value);
  };
  SmallVector<Values> operands = llvm::map_to_vector(op->getOperands(), partsOf);
  Values loaded;
  for (size_t part : {0, 1}) {
    Values own = llvm::map_to_vector(operands, [&](Values &x) { return part ? x.back() : x[0]; });
    Operation *made;
    if (isa<linalg::FillOp>(op))
      made = linalg::FillOp::create(builder, own[0], own[1]);
    else if (isa<memref::LoadOp>(op))
      made = memref::LoadOp::create(builder, own[0], ValueRange(own).drop_front());
    else
      made = mlir::clone(builder, op, {}, own);
    for (StringRef mark : {marks::apart, marks::safe})
      if (op->hasAttr(mark))
        marked(made, mark);
    llvm::append_range(loaded, made->getResults());
  }
  replace(op, loaded.empty() ? Values() : Values{joined(builder, loaded)});
}

/// Upstream's expansions guard against overflow with selects, which have kinks of their own.
void expandSmoothly(Operation *op) {
  Builder builder(op->getLoc(), op);
  Values z = numberParts(builder, op->getOperand(0));
  Expr x(builder, z[0]), y(builder, z[1]);
  auto magnitude = [&] {
    auto size = [&](Expr part) { return part.apply<math::AbsFOp>(part.get()); };
    Expr larger = (size(x) > size(y)).select(size(x), size(y));
    Expr isPlain = (larger > x.real(0)) & (larger < x.real(HUGE_VAL));
    Expr scale = x.apply<StopGradientOp>(x.type(), isPlain.select(larger, x.real(1)).get());
    Expr a = x / scale, b = y / scale;
    Operation *root = marked(math::SqrtOp::create(builder, (a * a + b * b).get()), marks::norm);
    return Expr(builder, root->getResult(0)) * scale;
  };
  if (isa<complex::AbsOp>(op))
    return replace(op, magnitude().get());
  if (isa<complex::AngleOp>(op))
    return replace(op, x.apply<math::Atan2Op>(y.get(), x.get()).get());
  if (isa<complex::LogOp>(op))
    return replace(op, joined(builder, {x.apply<math::LogOp>(magnitude().get()),
                                        x.apply<math::Atan2Op>(y.get(), x.get())}));
  Expr radius = x.apply<math::ExpOp>(x.get());
  replace(op, joined(builder, {radius * y.apply<math::CosOp>(y.get()),
                               radius * y.apply<math::SinOp>(y.get())}));
}

/// A complex number, for writing the slopes of holomorphic functions.
struct Complex {
  template <typename Op, typename... Others> Complex f(Others... others) const {
    return {builder, Op::create(builder, value, others.value...)};
  }
  Complex number(double x) const {
    Type part = cast<ComplexType>(value.getType()).getElementType();
    return {builder, joined(builder, {real(builder, part, x), real(builder, part, 0)})};
  }
  Complex operator+(Complex other) const { return f<complex::AddOp>(other); }
  Complex operator-(Complex other) const { return f<complex::SubOp>(other); }
  Complex operator*(Complex other) const { return f<complex::MulOp>(other); }
  Complex operator/(Complex other) const { return f<complex::DivOp>(other); }
  Complex root() const { return f<complex::SqrtOp>(); }
  Expr isZero() const {
    Values parts = numberParts(builder, value);
    return (Expr(builder, parts[0]) == 0) & (Expr(builder, parts[1]) == 0);
  }
  Complex unless(Expr condition, Complex other) const {
    return {builder, arith::SelectOp::create(builder, condition.get(), other.value, value)};
  }

  Builder &builder;
  Value value;
};

/// The name that C gives the function, if the op is a holomorphic one with a known slope.
StringRef holomorphicName(Operation *op) {
  auto routine = dyn_cast<RoutineOp>(op);
  StringRef name = routine ? routine.getCallee().value_or("") : op->getName().getStringRef();
  bool isKnown =
      name.consume_front(routine ? "c" : "complex.") &&
      llvm::is_contained({"sqrt", "rsqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "asin",
                          "acos", "atan", "asinh", "acosh", "atanh", "expm1", "log1p", "pow"},
                         name);
  return isKnown && isComplexNumber(op->getResult(0)) ? name : "";
}

Complex slopeOf(Builder &builder, Operation *op, unsigned operand) {
  using namespace complex;
  StringRef name = holomorphicName(op);
  Complex z{builder, op->getOperand(0)}, one = z.number(1), half = z.number(0.5);
  auto again = [&] { return Complex{builder, builder.clone(*op)->getResult(0)}; };
  if (name == "pow") {
    Complex power{builder, op->getOperand(1)};
    // At zero, these would be 0 * log(0), and 0 / 0 for a power of zero.
    return operand ? again() * z.unless(z.isZero(), one).f<LogOp>()
                   : power * z.f<PowOp>((power - one).unless(z.isZero() & power.isZero(), power));
  }
  if (name == "sqrt" || name == "rsqrt")
    return name == "sqrt" ? half / again() : z.number(-0.5) * again() / z;
  if (name == "sin" || name == "cos")
    return name == "sin" ? z.f<CosOp>() : z.f<SinOp>().f<NegOp>();
  if (name == "tan" || name == "tanh")
    return name == "tan" ? one + again() * again() : one - again() * again();
  if (name == "sinh" || name == "cosh") {
    Complex up = z.f<ExpOp>() * half, down = z.f<NegOp>().f<ExpOp>() * half;
    return name == "sinh" ? up + down : up - down;
  }
  if (name == "asin" || name == "acos")
    return z.number(name == "asin" ? 1 : -1) / ((one - z).root() * (one + z).root());
  if (name == "asinh" || name == "acosh")
    return one / (name == "asinh" ? (one + z * z).root() : (z - one).root() * (z + one).root());
  if (name == "atan" || name == "atanh")
    return one / (name == "atan" ? one + z * z : one - z * z);
  return name == "expm1" ? z.f<ExpOp>() : one / (one + z);
}

/// The function of constants, plus zeros that have its slopes by the Cauchy-Riemann equations.
void expandHolomorphic(Operation *op) {
  Builder builder(op->getLoc(), op);
  auto held = [&](Value part) -> Value {
    return StopGradientOp::create(builder, part.getType(), part);
  };
  Values constants = llvm::map_to_vector(op->getOperands(), [&](Value z) {
    return joined(builder, llvm::map_to_vector(numberParts(builder, z), held));
  });
  Values result =
      numberParts(builder, mlir::clone(builder, op, op->getResultTypes(), constants)->getResult(0));
  for (unsigned i = 0; i < op->getNumOperands(); ++i) {
    Values z = numberParts(builder, op->getOperand(i)),
           slope = numberParts(builder, slopeOf(builder, op, i).value);
    auto along = [&](Value part, Value by) {
      return Expr(builder, SlopeOp::create(builder, part.getType(), part, by));
    };
    result[0] = Expr(builder, result[0]) + along(z[0], slope[0]) +
                along(z[1], arith::NegFOp::create(builder, slope[1]));
    result[1] = Expr(builder, result[1]) + along(z[0], slope[1]) + along(z[1], slope[0]);
  }
  replace(op, joined(builder, result));
}

} // namespace

bool splitActiveComplex(func::FuncOp function, const Activity &activity) {
  using namespace complex;
  SmallVector<Operation *> accesses, functions;
  bool hasArithmetic = false;
  function.walk([&](Operation *op) {
    bool hasNumbers = touchesComplex(op);
    bool hasArrays = llvm::any_of(op->getOperands(), isComplexArray);
    if (!(hasNumbers || hasArrays) || !activity(op))
      return;
    if (hasArrays && !isa<MemRefType>(getElementTypeOrSelf(op->getOperands().back())) &&
        llvm::none_of(op->getOperands(), isContainer) &&
        isa<memref::LoadOp, memref::StoreOp, memref::CopyOp, linalg::FillOp, linalg::GenericOp>(op))
      accesses.push_back(op);
    else if (isa<AbsOp, AngleOp, ExpOp, LogOp>(op) || !holomorphicName(op).empty())
      functions.push_back(op);
    else if (isa<ReOp, ImOp>(op))
      hasArithmetic |= bool(op->getOperand(0).getDefiningOp<CreateOp>());
    else
      hasArithmetic |= hasNumbers && isa<AddOp, SubOp, MulOp, DivOp, NegOp, ConjOp, arith::SelectOp,
                                         scf::ForOp, scf::IfOp, scf::WhileOp>(op);
  });
  if (accesses.empty() && functions.empty() && !hasArithmetic)
    return false;
  function.getContext()->loadDialect<ComplexDialect, math::MathDialect>();
  for (Operation *op : functions)
    holomorphicName(op).empty() ? expandSmoothly(op) : expandHolomorphic(op);
  llvm::for_each(accesses, splitAccess);
  splitComplexNumbers(function);
  for (Operation *op : collect<Operation *>(function))
    if (auto whole = isa<ReOp, ImOp>(op) ? op->getOperand(0).getDefiningOp<CreateOp>() : nullptr)
      replace(op, whole.getOperand(isa<ImOp>(op)));
  for (CreateOp op : collect<CreateOp>(function))
    if (op->use_empty())
      op->erase();
  return true;
}

} // namespace mlirjit::autodiff
