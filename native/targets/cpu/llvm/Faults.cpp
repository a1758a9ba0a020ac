#include "targets/cpu/llvm/Python.h"

#include "support/Marks.h"
#include "support/Runtime.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {
namespace {

constexpr llvm::StringLiteral requireOp = "mlirjit.require";

SmallVector<Operation *> opsNamed(ModuleOp module, StringRef name) {
  SmallVector<Operation *> found;
  module.walk([&](Operation *op) {
    if (!op->isRegistered() && isNamed(op, name))
      found.push_back(op);
  });
  return found;
}

/// In memory that lasts until the host has read the fault.
Value addressOfCopy(Builder &builder, Runtime &runtime, ValueRange details) {
  Type pointer = builder.getType<LLVM::LLVMPointerType>(), i64 = builder.getI64Type();
  Value bytes = Expr::index(builder, 8 * static_cast<int64_t>(details.size()));
  Value memory = runtime.call(builder, "mlirjit_alloc",
                              {bytes, runtime.site(builder, "cannot allocate {0} bytes")}, pointer);
  for (auto [i, detail] : llvm::enumerate(details))
    LLVM::StoreOp::create(builder, detail,
                          LLVM::GEPOp::create(builder, pointer, i64, memory,
                                              ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(i)}));
  return LLVM::PtrToIntOp::create(builder, i64, memory);
}

void lowerIndex(Operation *op, Runtime &runtime) {
  Builder builder(op->getLoc(), op);
  Expr index(builder, op->getOperand(0)), size(builder, op->getOperand(1));
  auto axis = op->getAttrOfType<IntegerAttr>("axis");
  if (!axis)
    return replace(op, (index < 0).select(index + size, index).get());
  // The usual index passes with one comparison.
  Type i1 = builder.getI1Type();
  Value likely = LLVM::ExpectOp::create(builder, i1, index.below(size).get(),
                                        Expr::boolean(builder, true).get());
  auto fromTheEnd = [&] {
    Expr wrapped = index + size;
    runtime.require(
        builder, wrapped.below(size), MLIRJIT_FAULT_INDEX,
        ("index {0} is out of bounds for axis " + Twine(axis.getInt()) + " with size {1}").str(),
        {index.get(), size.get()});
    return SmallVector<Value>{wrapped};
  };
  replace(
      op,
      choose(builder, {builder, likely}, [&] { return SmallVector<Value>{index}; }, fromTheEnd));
}

template <typename Checked> void checkOverflow(Operation *op, Runtime &runtime) {
  Builder builder(op->getLoc(), op);
  Type pair = LLVM::LLVMStructType::getLiteral(op->getContext(),
                                               {builder.getI64Type(), builder.getI1Type()});
  Value both = Checked::create(builder, pair, op->getOperand(0), op->getOperand(1));
  runtime.require(
      builder, !Expr(builder, LLVM::ExtractValueOp::create(builder, both, 1)),
      MLIRJIT_FAULT_OVERFLOW,
      "this int does not fit in 64 bits; start from a float, or from a NumPy integer to wrap");
  replace(op, LLVM::ExtractValueOp::create(builder, both, int64_t(0)).getResult());
}

} // namespace

void lowerRequirements(ModuleOp module) {
  Runtime runtime(module);
  for (Operation *op : opsNamed(module, requireOp)) {
    auto status = op->getAttrOfType<IntegerAttr>("status");
    auto message = op->getAttrOfType<StringAttr>("message");
    Builder builder(op->getLoc(), op);
    ValueRange details = op->getOperands().drop_front();
    branch(builder, !Expr(builder, op->getOperand(0)), [&] {
      SmallVector<Value> reported(details);
      if (details.size() > 2)
        reported = {addressOfCopy(builder, runtime, details)};
      runtime.fault(builder, mlirjit_status(status.getInt()), message, reported);
    });
    op->erase();
  }
}

bool isPythonOp(Operation *op) {
  auto isI64 = [](Value value) { return value.getType().isInteger(64); };
  if (StringRef name = op->getName().getStringRef();
      name == marks::constantOp || name == marks::slopeOp)
    return op->getNumResults() == 1 && op->getNumOperands() == 1u + (name == marks::slopeOp) &&
           isa<FloatType>(op->getResult(0).getType()) &&
           llvm::all_of(op->getOperandTypes(),
                        [&](Type type) { return type == op->getResult(0).getType(); });
  if (isNamed(op, marks::warnOp))
    return op->hasAttrOfType<StringAttr>("message") && !op->getNumResults() &&
           op->getNumOperands() == 1 && op->getOperand(0).getType().isInteger(1);
  if (isNamed(op, requireOp))
    return op->hasAttrOfType<IntegerAttr>("status") && op->hasAttrOfType<StringAttr>("message") &&
           !op->getNumResults() && op->getNumOperands() &&
           op->getOperand(0).getType().isInteger(1) &&
           llvm::all_of(op->getOperands().drop_front(), isI64);
  return isNamed(op, marks::indexOp) && op->getNumOperands() == 2 && op->getNumResults() == 1 &&
         op->getResult(0).getType().isIndex() &&
         llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IndexType>);
}

void lowerWarnings(ModuleOp module, bool atExits) {
  Runtime runtime(module);
  for (Operation *op : opsNamed(module, marks::warnOp)) {
    Builder builder(op->getLoc(), op);
    auto warnIf = [&](Expr condition) {
      branch(builder, condition, [&] {
        runtime.call(builder, "mlirjit_warn",
                     runtime.site(builder, op->getAttrOfType<StringAttr>("message")));
      });
    };
    auto function = op->getParentOfType<func::FuncOp>();
    Expr happens(builder, op->getOperand(0));
    if (!atExits || !function) {
      warnIf(happens);
      op->erase();
      continue;
    }
    builder.setInsertionPointToStart(&function.front());
    Value flag = memref::AllocaOp::create(builder, MemRefType::get({}, builder.getI8Type()));
    Expr zero(builder, arith::ConstantIntOp::create(builder, 0, 8));
    auto load = [&] { return Expr(builder, memref::LoadOp::create(builder, flag)); };
    memref::StoreOp::create(builder, zero.get(), flag);
    builder.setInsertionPoint(op);
    memref::StoreOp::create(
        builder, (load() | happens.apply<arith::ExtUIOp>(zero.type(), happens.get())).get(), flag);
    for (Block &block : function.getBody()) {
      builder.setInsertionPoint(block.getTerminator());
      if (isa<func::ReturnOp>(block.getTerminator()))
        warnIf(load() != zero);
    }
    op->erase();
  }
}

void lowerIndicesAndOverflows(ModuleOp module) {
  Runtime runtime(module);
  for (Operation *op : opsNamed(module, marks::indexOp))
    lowerIndex(op, runtime);
  for (Operation *op : collect<Operation *>(module)) {
    if (!op->removeDiscardableAttr(marks::exact) || op->getNumResults() != 1 ||
        !op->getResult(0).getType().isInteger(64))
      continue;
    if (isa<arith::AddIOp>(op))
      checkOverflow<LLVM::SAddWithOverflowOp>(op, runtime);
    else if (isa<arith::SubIOp>(op))
      checkOverflow<LLVM::SSubWithOverflowOp>(op, runtime);
    else if (isa<arith::MulIOp>(op))
      checkOverflow<LLVM::SMulWithOverflowOp>(op, runtime);
  }
}

} // namespace mlirjit
