#include "transforms/math/Math.h"

#include "analysis/CostModel.h"
#include "support/Names.h"
#include "support/Walk.h"
#include "transforms/math/Expander.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/InterleavedRange.h"

using namespace mlir;

namespace mlirjit {
namespace {

using Unary = Expr (Expander::*)(Expr) const;

Unary findUnary(StringRef name) {
#define FUNCTION(NAME) Case(#NAME, &Expander::NAME)
  // clang-format off
  return llvm::StringSwitch<Unary>(name)
      .FUNCTION(exp).FUNCTION(exp2).FUNCTION(expm1).FUNCTION(erf).FUNCTION(erfc)
      .FUNCTION(log).FUNCTION(log2).FUNCTION(log10).FUNCTION(log1p).FUNCTION(cbrt)
      .FUNCTION(sin).FUNCTION(cos).FUNCTION(tan).FUNCTION(asin).FUNCTION(acos).FUNCTION(atan)
      .FUNCTION(sinh).FUNCTION(cosh).FUNCTION(tanh).FUNCTION(asinh).FUNCTION(acosh).FUNCTION(atanh)
      .Default(nullptr);
  // clang-format on
}

Value expand(Builder &builder, StringRef name, ValueRange operands, bool hasFma) {
  Expander expander(builder, operands[0].getType(), hasFma);
  Expr first(builder, operands.front()), last(builder, operands.back());
  if (Unary function = findUnary(name))
    return (expander.*function)(first);
  if (name == "remf")
    return expander.remainder(first, last);
  return name == "powf" ? expander.pow(first, last) : expander.atan2(first, last);
}

/// Expands the powers whose exponent is a small whole constant. Also returns true for the exponents
/// that LLVM simplifies by itself.
bool simplifyPower(math::PowFOp op, bool hasFma) {
  APFloat constant(0.0);
  if (!matchPattern(op.getRhs(), m_ConstantFloat(&constant)))
    return false;
  double exponent = constant.convertToDouble();
  if (llvm::is_contained({-1.0, 0.0, 0.5, 1.0, 2.0}, exponent))
    return true;
  if (!constant.isInteger() || std::abs(exponent) > cost::maxMultipliedPower)
    return false;
  Builder builder(op.getLoc(), op);
  Expr x(builder, op.getLhs());
  // Two roundings stay within the ULP bound.
  if (exponent == 3 || exponent == 4) {
    Expr square = x * x;
    replace(op, (square * (exponent == 3 ? x : square)).get());
    return true;
  }
  Type element = getElementTypeOrSelf(op.getType());
  Expr wide = x.cast(element.isF64() ? element : builder.getF32Type());
  Expr power = Expander(builder, wide.type(), hasFma).wholePower(wide, int(exponent));
  replace(op, power.cast(element).get());
  return true;
}

class Inliner {
public:
  Inliner(ModuleOp module, bool hasFma, unsigned vectorBits)
      : symbols(module), hasFma(hasFma), vectorBits(vectorBits) {}

  void rewrite(Operation *op, bool isOneOfMany) {
    Builder builder(op->getLoc(), op);
    StringRef name = op->getName().stripDialect();
    Type element = getElementTypeOrSelf(op->getResult(0));
    SmallVector<Value> operands;
    for (Value operand : op->getOperands())
      operands.push_back(
          Expr(builder, operand).cast(element.isF64() ? element : builder.getF32Type()));
    Type type = operands[0].getType();
    // The expansion of these has a branch, which would stop LLVM from vectorising the loop. A call
    // with a vector variant does not.
    bool branches =
        isa<math::SinOp, math::CosOp, math::TanOp, arith::RemFOp>(op) && !isa<VectorType>(type);
    Value result = isOneOfMany || branches
                       ? func::CallOp::create(
                             builder, function(name, type, operands.size(), op->getLoc()), operands)
                             .getResult(0)
                       : expand(builder, name, operands, hasFma);
    replace(op, Expr(builder, result).cast(element).get());
  }

private:
  func::FuncOp function(StringRef name, Type type, size_t arity, Location location) {
    std::string symbol;
    llvm::raw_string_ostream out(symbol);
    out << mathPrefix << name << '.' << getElementTypeOrSelf(type);
    if (auto vector = dyn_cast<VectorType>(type))
      out << ".v" << llvm::interleaved(vector.getShape(), "x");
    if (auto known = symbols.lookup<func::FuncOp>(symbol))
      return known;
    Builder builder(location, location.getContext());
    auto made = func::FuncOp::create(location, symbol,
                                     builder.getFunctionType(SmallVector<Type>(arity, type), type));
    made.setPrivate();
    symbols.insert(made);
    builder.setInsertionPointToStart(made.addEntryBlock());
    func::ReturnOp::create(builder, expand(builder, name, made.getArguments(), hasFma));
    if (!isa<VectorType>(type))
      function(name, VectorType::get(vectorBits / type.getIntOrFloatBitWidth(), type), arity,
               location);
    return made;
  }

  SymbolTable symbols;
  bool hasFma;
  unsigned vectorBits;
};

} // namespace

void inlineElementaryFunctions(ModuleOp module, bool hasFma, unsigned vectorBits) {
  SmallVector<Operation *> chosen;
  module.walk([&](Operation *op) {
    bool isElementary =
        op->getName().getDialectNamespace() == "math" &&
        (findUnary(op->getName().stripDialect()) || isa<math::PowFOp, math::Atan2Op>(op));
    if (!isElementary && !(hasFma && isa<arith::RemFOp>(op)))
      return;
    Type type = op->getResultTypes().front();
    auto vector = dyn_cast<VectorType>(type);
    if (!isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(getElementTypeOrSelf(type)) ||
        (vector ? vector.getRank() == 0 : !op->getParentOfType<LoopLikeOpInterface>()))
      return;
    // LLVM needs no branch for a divisor of 1, 2, 4 and so on.
    if (APFloat divisor(0.0); isa<arith::RemFOp>(op) &&
                              matchPattern(op->getOperand(1), m_ConstantFloat(&divisor)) &&
                              divisor.getExactLog2Abs() >= 0)
      return;
    if (auto power = dyn_cast<math::PowFOp>(op); !power || !simplifyPower(power, hasFma))
      chosen.push_back(op);
  });
  if (chosen.empty())
    return;
  module.getContext()->getOrLoadDialect("vector");
  module.getContext()->loadDialect<math::MathDialect>();
  Inliner inliner(module, hasFma, vectorBits);
  for (Operation *op : chosen)
    inliner.rewrite(op, chosen.size() > cost::maxInlinedMathCalls);
}

} // namespace mlirjit
