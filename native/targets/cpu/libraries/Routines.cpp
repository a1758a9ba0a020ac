#include "targets/cpu/libraries/Libraries.h"

#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Marks.h"
#include "support/Names.h"
#include "support/Walk.h"
#include "targets/cpu/libraries/Heap.h"
#include "targets/cpu/libraries/Lapack.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit {

Value callRoutine(Builder &builder, const Twine &callee, ValueRange arguments, Type result) {
  auto written = llvm::filter_to_vector(llvm::seq<int32_t>(arguments.size()),
                                        [&](int32_t i) { return isMemRef(arguments[i]); });
  return RoutineOp::create(builder, result, arguments, builder.getStringAttr(callee), written,
                           /*stateful=*/arguments.empty(), /*reads=*/false)
      .getResult();
}

void yieldIfLong(Builder &builder, Expr work) {
  branch(builder, work > cost::maxRoutineWorkWithGil,
         [&] { callRoutine(builder, "python.yield", {}); });
}

/// As C takes it, in a type of the LLVM dialect.
static Value asCArgument(Builder &builder, Value value) {
  Type i64 = builder.getI64Type();
  if (auto complex = dyn_cast<ComplexType>(value.getType())) {
    Type part = complex.getElementType();
    Type pair = LLVM::LLVMStructType::getLiteral(builder.getContext(), {part, part});
    return UnrealizedConversionCastOp::create(builder, pair, value).getResult(0);
  }
  if (!isMemRef(value))
    return value.getType().isIndex() ? Expr(builder, value).cast(i64).get() : value;
  Expr start(builder, memref::ExtractAlignedPointerAsIndexOp::create(builder, value));
  Expr offset(builder, memref::ExtractStridedMetadataOp::create(builder, value).getOffset());
  Expr address = start + offset * DataLayout().getTypeSize(getElementTypeOrSelf(value));
  return LLVM::IntToPtrOp::create(builder, builder.getType<LLVM::LLVMPointerType>(),
                                  address.cast(i64).get());
}

LogicalResult callRoutines(ModuleOp module) {
  module.getContext()->loadDialect<LLVM::LLVMDialect, memref::MemRefDialect, arith::ArithDialect>();
  SymbolTable symbols(module);
  if (symbols.lookup("mlirjit_keep"))
    keepArraysInSight(module);
  for (RoutineOp op : collect<RoutineOp>(module)) {
    Builder builder(op.getLoc(), op);
    if (op.getCallee().value_or("").starts_with("heap.")) {
      expandHeapAccess(builder, op);
      continue;
    }
    Type pointer = builder.getType<LLVM::LLVMPointerType>();
    SmallVector<Value> operands = llvm::map_to_vector(
        op.getArguments(), [&](Value value) { return asCArgument(builder, value); });
    Type wanted = op.getResult() ? op.getResult().getType() : Type(), result = wanted;
    if (auto complex = dyn_cast_or_null<ComplexType>(wanted))
      result = LLVM::LLVMStructType::getLiteral(
          builder.getContext(), {complex.getElementType(), complex.getElementType()});
    auto type = LLVM::LLVMFunctionType::get(
        result ? result : builder.getType<LLVM::LLVMVoidType>(),
        llvm::to_vector(ValueRange(operands).drop_front(!op.getCallee()).getTypes()));
    Value address;
    if (std::optional<StringRef> callee = op.getCallee()) {
      // A name with no dot is a plain C symbol.
      std::string name = (Twine(callee->contains('.') ? routinePrefix : "") + *callee).str();
      Operation *known = symbols.lookup(name);
      if (!known) {
        OpBuilder detached(module.getContext());
        symbols.insert(known = LLVM::LLVMFuncOp::create(detached, op.getLoc(), name, type));
      }
      if (!isa<LLVM::LLVMFuncOp>(known))
        return op.emitError() << "this calls a library's " << name
                              << ", but the program has a symbol of that name";
      if (name == "_setjmp")
        cast<LLVM::LLVMFuncOp>(known).setPassthroughAttr(
            builder.getStrArrayAttr({"returns_twice"}));
      // Through its address, since two calls may spell its parameters differently.
      address = LLVM::AddressOfOp::create(builder, cast<LLVM::LLVMFuncOp>(known));
    } else {
      address = LLVM::IntToPtrOp::create(builder, pointer, operands.front());
      operands.erase(operands.begin());
    }
    operands.insert(operands.begin(), address);
    auto call = LLVM::CallOp::create(builder, type, operands);
    // Polls takes it for cheap by this. A fault may still leave it, so nothing moves ahead of it.
    call.setWillReturn(true);
    if (result != wanted)
      replace(op,
              UnrealizedConversionCastOp::create(builder, wanted, call.getResult()).getResults());
    else
      replace(op, call.getResults());
  }
  return success();
}

} // namespace mlirjit
