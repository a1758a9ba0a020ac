#include "transforms/autodiff/Libm.h"

#include "dialect/Dialect.h"
#include "support/Names.h"
#include "support/Walk.h"
#include "transforms/autodiff/Autodiff.h"
#include "transforms/autodiff/Corners.h"
#include "transforms/autodiff/Request.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// Marks a declaration that was differentiated as libm's function of that name.
constexpr StringLiteral takenForLibm = "enzyme.libm";

struct Equivalent {
  unsigned arity = 0;
  /// Empty for `hypot`, which has no op.
  StringRef op;
};

/// By the name of a function of doubles in libm, or of an op or an intrinsic in LLVM.
Equivalent equivalentOf(StringRef name) {
  // clang-format off
  static const auto *table = new llvm::StringMap<Equivalent>{
    {"acos", {1, "math.acos"}},   {"acosh", {1, "math.acosh"}}, {"asin", {1, "math.asin"}},
    {"asinh", {1, "math.asinh"}}, {"atan", {1, "math.atan"}},   {"atanh", {1, "math.atanh"}},
    {"cbrt", {1, "math.cbrt"}},   {"ceil", {1, "math.ceil"}},   {"cos", {1, "math.cos"}},
    {"cosh", {1, "math.cosh"}},   {"erf", {1, "math.erf"}},     {"erfc", {1, "math.erfc"}},
    {"exp", {1, "math.exp"}},     {"exp2", {1, "math.exp2"}},   {"expm1", {1, "math.expm1"}},
    {"fabs", {1, "math.absf"}},   {"floor", {1, "math.floor"}}, {"log", {1, "math.log"}},
    {"log10", {1, "math.log10"}}, {"log1p", {1, "math.log1p"}}, {"log2", {1, "math.log2"}},
    {"round", {1, "math.round"}}, {"sin", {1, "math.sin"}},     {"sinh", {1, "math.sinh"}},
    {"sqrt", {1, "math.sqrt"}},   {"tan", {1, "math.tan"}},     {"tanh", {1, "math.tanh"}},
    {"trunc", {1, "math.trunc"}}, {"atan2", {2, "math.atan2"}}, {"pow", {2, "math.powf"}},
    {"fmod", {2, "arith.remf"}},  {"hypot", {2, ""}},           {"fma", {3, "math.fma"}},
    {"nearbyint", {1, "math.roundeven"}}, {"rint", {1, "math.roundeven"}},
    {"roundeven", {1, "math.roundeven"}}, {"copysign", {2, "math.copysign"}},
    {"fmax", {2, "arith.maxnumf"}},       {"fmin", {2, "arith.minnumf"}},
    // These are only LLVM's.
    {"fneg", {1, "arith.negf"}},  {"fadd", {2, "arith.addf"}},  {"fsub", {2, "arith.subf"}},
    {"fmul", {2, "arith.mulf"}},  {"fdiv", {2, "arith.divf"}},  {"frem", {2, "arith.remf"}},
    {"maxnum", {2, "arith.maxnumf"}},     {"minnum", {2, "arith.minnumf"}},
    {"maximum", {2, "arith.maximumf"}},   {"minimum", {2, "arith.minimumf"}},
    {"fmuladd", {3, "math.fma"}},
  };
  // clang-format on
  return table->lookup(name);
}

/// Scales the operands, whose squares could overflow or underflow. The slope at zero is zero.
Value hypotenuse(Builder &builder, Expr x, Expr y) {
  Expr larger = x.apply<arith::MaximumFOp>(x.apply<math::AbsFOp>(x.get()).get(),
                                           y.apply<math::AbsFOp>(y.get()).get());
  Expr scale(builder, StopGradientOp::create(builder, larger.type(),
                                             (larger == 0).select(x.real(1), larger).get()));
  Expr a = x / scale, b = y / scale;
  return (scale == scale.real(HUGE_VAL))
      .select(scale, scale * a.apply<math::SqrtOp>((a * a + b * b).get()));
}

bool rewriteAs(Operation *op, Equivalent equivalent) {
  Type type = op->getResult(0).getType();
  if (!equivalent.arity || op->getNumOperands() != equivalent.arity ||
      llvm::count(op->getOperandTypes(), type) != equivalent.arity)
    return false;
  Builder builder(op->getLoc(), op);
  if (equivalent.op.empty())
    replace(op, hypotenuse(builder, {builder, op->getOperand(0)}, {builder, op->getOperand(1)}));
  else
    replace(op,
            static_cast<OpBuilder &>(builder)
                .create(op->getLoc(), builder.getStringAttr(equivalent.op), op->getOperands(), type)
                ->getResults());
  return true;
}

/// Only a `func.call` has its rule applied by the two modes, so this spells it out.
bool applyRule(LLVM::CallOp call, FlatSymbolRefAttr name) {
  auto rule = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, name);
  Values reals = llvm::filter_to_vector(ValueRange(call->getOperands()), [](Value operand) {
    return isa<FloatType>(operand.getType());
  });
  if (!rule || !llvm::equal(rule.getArgumentTypes(), call->getOperandTypes()) ||
      rule.getNumResults() != reals.size() ||
      !llvm::all_of(rule.getResultTypes(), llvm::IsaPred<FloatType>) ||
      !llvm::all_of(call->getOperandTypes(), [](Type type) { return type.isIntOrFloat(); }))
    return false;
  Builder builder(call.getLoc(), call);
  Value value = builder.clone(*call)->getResult(0);
  Type type = value.getType();
  Expr sum(builder, StopGradientOp::create(builder, type, value, UnitAttr()));
  auto partials = func::CallOp::create(builder, rule, call->getOperands());
  for (auto [operand, partial] : llvm::zip(reals, partials.getResults()))
    sum =
        sum + Expr(builder, SlopeOp::create(builder, type, Expr(builder, operand).cast(type).get(),
                                            Expr(builder, partial).cast(type).get()));
  replace(call, sum.get());
  return true;
}

bool expandCall(CallOpInterface call) {
  auto callee = dyn_cast_or_null<FunctionOpInterface>(call.resolveCallable());
  Type type = call->getResult(0).getType();
  if (!callee || !isa<FloatType>(type))
    return false;
  if (auto rule = callee->getAttrOfType<FlatSymbolRefAttr>(marks::derivative))
    return isa<LLVM::CallOp>(*call) && applyRule(cast<LLVM::CallOp>(*call), rule);
  StringRef name = userName(callee.getName());
  bool isLibm = callee.isExternal() && isLibraryFunction(name) &&
                (type.isF64() || (type.isF32() && name.consume_back("f")));
  if (!isLibm || !rewriteAs(call, equivalentOf(name)))
    return false;
  callee->setAttr(takenForLibm, UnitAttr::get(type.getContext()));
  return true;
}

} // namespace

bool expandLibmCalls(func::FuncOp function, const Activity &activity) {
  SmallVector<Operation *> ops = collect<Operation *>(function);
  llvm::erase_if(ops, [&](Operation *op) {
    return !(isa<func::CallOp>(op) || isa_and_nonnull<LLVM::LLVMDialect>(op->getDialect())) ||
           op->getNumResults() != 1 || !isReal(op->getResult(0).getType()) || !activity(op);
  });
  bool hasChanged = false;
  for (Operation *op : ops) {
    auto call = dyn_cast<CallOpInterface>(op);
    StringRef name = op->getName().stripDialect();
    name.consume_front("intr.");
    hasChanged |= call ? expandCall(call) : rewriteAs(op, equivalentOf(name));
  }
  if (hasChanged)
    markCorners(function);
  return hasChanged;
}

} // namespace mlirjit::autodiff

namespace mlirjit {

std::vector<std::string> differentiatedLibmFunctions(ModuleOp module) {
  std::vector<std::string> names;
  for (auto function : module.getOps<FunctionOpInterface>())
    if (function->removeAttr(autodiff::takenForLibm))
      names.push_back(userName(function.getName()).str());
  return names;
}

} // namespace mlirjit
