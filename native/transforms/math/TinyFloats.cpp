#include "transforms/math/Math.h"

#include "support/Expr.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {
namespace {

bool isTiny(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return element && element.getWidth() < 16 && !isa<BaseMemRefType>(type);
}

bool computesWithTinyFloats(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  if (isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op) ||
      (dialect != "arith" && dialect != "math" && !isa<vector::PrintOp>(op)))
    return false;
  return llvm::any_of(op->getOperandTypes(), isTiny) || llvm::any_of(op->getResultTypes(), isTiny);
}

class Emulator {
public:
  explicit Emulator(ModuleOp module) : symbols(module) {}

  /// f64 holds every result of these formats' basic operations well enough to round it once more.
  void rewrite(Operation *op) {
    Builder builder(op->getLoc(), op);
    Type wide = builder.getF64Type();
    if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
      Type element = getElementTypeOrSelf(op->getResult(0));
      return replace(op, convert(builder, op->getOperand(0), element));
    }
    for (OpOperand &operand : op->getOpOperands())
      if (isTiny(operand.get().getType()))
        operand.set(convert(builder, operand.get(), wide));
    builder.setInsertionPointAfter(op);
    for (Value result : op->getResults()) {
      Type type = result.getType();
      if (!isTiny(type))
        continue;
      auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
      result.setType(isa<VectorType>(type) ? cast<VectorType>(type).clone(wide) : wide);
      Value narrow = convert(builder, result, getElementTypeOrSelf(type));
      for (OpOperand *use : uses)
        use->set(narrow);
    }
  }

private:
  Value convert(Builder &builder, Value value, Type element) {
    if (auto vector = dyn_cast<VectorType>(value.getType())) {
      SmallVector<Value> lanes;
      for (Value lane : vector::ToElementsOp::create(builder, value).getResults())
        lanes.push_back(convert(builder, lane, element));
      return vector::FromElementsOp::create(builder, vector.clone(element), lanes);
    }
    auto semantics = [&](Type type) -> Value {
      auto code = APFloat::SemanticsToEnum(cast<FloatType>(type).getFloatSemantics());
      return arith::ConstantIntOp::create(builder, static_cast<int64_t>(code), 32);
    };
    auto bitsOf = [&](Type type) { return builder.getIntegerType(type.getIntOrFloatBitWidth()); };
    Type i64 = builder.getI64Type();
    if (element.getIntOrFloatBitWidth() > 64)
      return Expr(builder, convert(builder, value, builder.getF64Type())).cast(element);
    if (value.getType().getIntOrFloatBitWidth() > 64)
      value = Expr(builder, value).cast(builder.getF64Type());
    Value bits = Expr(builder, value).bitcast(bitsOf(value.getType()));
    if (bits.getType() != i64)
      bits = arith::ExtUIOp::create(builder, i64, bits);
    SmallVector<Value> arguments = {semantics(value.getType()), semantics(element), bits};
    Value converted =
        func::CallOp::create(builder, declareConversion(builder), arguments).getResult(0);
    return Expr(builder, converted).cast(bitsOf(element)).bitcast(element);
  }

  /// The runtime's conversion between any two formats: (from, to, bits) -> bits.
  func::FuncOp declareConversion(Builder &builder) {
    StringRef name = "_mlir_apfloat_convert";
    if (auto declared = symbols.lookup<func::FuncOp>(name))
      return declared;
    Type i32 = builder.getI32Type(), i64 = builder.getI64Type();
    auto function = func::FuncOp::create(symbols.getOp()->getLoc(), name,
                                         builder.getFunctionType({i32, i32, i64}, i64));
    function.setPrivate();
    symbols.insert(function);
    return function;
  }

  SymbolTable symbols;
};

} // namespace

void emulateTinyFloats(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (computesWithTinyFloats(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return;
  Emulator emulator(module);
  for (Operation *op : ops)
    emulator.rewrite(op);
}

} // namespace mlirjit
