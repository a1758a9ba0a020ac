#include "targets/cpu/llvm/Faults.h"

#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "targets/cpu/llvm/Runtime.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Copies `details` to the heap, where they stay until the host has read the fault.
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

void callFault(Builder &builder, Runtime &runtime, uint64_t status, StringRef message,
               ValueRange details = {}) {
  Type i64 = builder.getI64Type();
  auto numbers = llvm::map_to_vector(
      details, [&](Value detail) { return Expr(builder, detail).cast(i64).get(); });
  if (numbers.size() > 2)
    numbers = {addressOfCopy(builder, runtime, numbers)};
  if (numbers.size() < 2)
    numbers.resize(2, LLVM::ConstantOp::create(builder, i64, 0));
  runtime.call(builder, "mlirjit_fault",
               {LLVM::ConstantOp::create(builder, builder.getI32Type(), status),
                runtime.site(builder, message), numbers[0], numbers[1]});
}

void lowerCheck(Operation *check, Runtime &runtime, uint64_t status, StringRef message) {
  Builder builder(check->getLoc(), check);
  Expr holds(builder, check->getOperand(0));
  std::optional<int64_t> known = holds.constant();
  if (!known)
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, (!holds).get(), /*withElseRegion=*/false).thenBlock());
  if (!known.value_or(0))
    callFault(builder, runtime, status, message, check->getOperands().drop_front());
  check->erase();
}

/// The text that upstream's lowering of an assert prints just before `abort`.
std::string printedBefore(LLVM::CallOp abort, SymbolTable &symbols) {
  auto print = dyn_cast_or_null<LLVM::CallOp>(abort->getPrevNode());
  if (!print || print.getCallee() != "puts")
    return "the program aborted";
  Value text = print.getArgOperands().front();
  while (auto element = text.getDefiningOp<LLVM::GEPOp>())
    text = element.getBase();
  auto address = text.getDefiningOp<LLVM::AddressOfOp>();
  auto global = address ? symbols.lookup<LLVM::GlobalOp>(address.getGlobalName()) : nullptr;
  auto bytes = global ? dyn_cast_or_null<DenseElementsAttr>(global.getValueOrNull()) : nullptr;
  if (!bytes)
    return "the program aborted";
  print.erase();
  auto characters = bytes.getValues<char>();
  return std::string(characters.begin(), characters.end()).c_str();
}

void lowerIndex(WrapIndexOp op) {
  Builder builder(op.getLoc(), op);
  Expr index(builder, op.getPosition()), size(builder, op.getSize());
  std::optional<uint64_t> axis = op.getAxis();
  if (!axis)
    return replace(op, (index < 0).select(index + size, index).get());
  // The usual index passes with one comparison.
  Type i1 = builder.getI1Type();
  Value likely = LLVM::ExpectOp::create(builder, i1, index.below(size).get(),
                                        Expr::boolean(builder, true).get());
  auto fromTheEnd = [&] {
    Expr wrapped = index + size;
    emitRequire(builder, wrapped.below(size), MLIRJIT_FAULT_INDEX,
                ("index {0} is out of bounds for axis " + Twine(*axis) + " with size {1}").str(),
                {index.get(), size.get()});
    return SmallVector<Value>{wrapped};
  };
  replace(
      op,
      choose(builder, {builder, likely}, [&] { return SmallVector<Value>{index}; }, fromTheEnd));
}

template <typename Checked> void checkOverflow(Operation *op) {
  Builder builder(op->getLoc(), op);
  Type pair = LLVM::LLVMStructType::getLiteral(op->getContext(),
                                               {builder.getI64Type(), builder.getI1Type()});
  Value both = Checked::create(builder, pair, op->getOperand(0), op->getOperand(1));
  emitRequire(
      builder, !Expr(builder, LLVM::ExtractValueOp::create(builder, both, 1)),
      MLIRJIT_FAULT_OVERFLOW,
      "this int does not fit in 64 bits; start from a float, or from a NumPy integer to wrap");
  replace(op, LLVM::ExtractValueOp::create(builder, both, int64_t(0)).getResult());
}

} // namespace

void lowerRequirements(ModuleOp module) {
  Runtime runtime(module);
  for (auto check : collect<RequireOp>(module))
    lowerCheck(check, runtime, check.getStatus(), check.getMessage());
}

void lowerAsserts(ModuleOp module) {
  Runtime runtime(module);
  SymbolTable symbols(module);
  for (auto assertion : collect<cf::AssertOp>(module))
    lowerCheck(assertion, runtime, MLIRJIT_FAULT_ASSERTION, assertion.getMsg());
  // The user's own declaration of `abort` has another link name.
  auto aborts = collect<LLVM::CallOp>(module);
  llvm::erase_if(aborts, [](LLVM::CallOp call) { return call.getCallee() != "abort"; });
  for (auto call : aborts) {
    std::string message = printedBefore(call, symbols);
    Builder builder(call.getLoc(), call);
    callFault(builder, runtime, MLIRJIT_FAULT_ASSERTION, message);
    call.erase();
  }
}

void lowerWarnings(ModuleOp module, bool deferred) {
  Runtime runtime(module);
  for (auto op : collect<WarnOp>(module)) {
    Builder builder(op->getLoc(), op);
    auto warnIf = [&](Expr condition) {
      branch(builder, condition, [&] {
        runtime.call(builder, "mlirjit_warn", runtime.site(builder, op.getMessage()));
      });
    };
    auto function = op->getParentOfType<func::FuncOp>();
    Expr happens(builder, op.getCondition());
    if (!deferred || !function) {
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
  for (auto op : collect<WrapIndexOp>(module))
    lowerIndex(op);
  for (Operation *op : collect<Operation *>(module)) {
    if (!op->removeDiscardableAttr(marks::exact) || !op->getResult(0).getType().isInteger(64))
      continue;
    if (isa<arith::AddIOp>(op))
      checkOverflow<LLVM::SAddWithOverflowOp>(op);
    else if (isa<arith::SubIOp>(op))
      checkOverflow<LLVM::SSubWithOverflowOp>(op);
    else if (isa<arith::MulIOp>(op))
      checkOverflow<LLVM::SMulWithOverflowOp>(op);
  }
}

} // namespace mlirjit
