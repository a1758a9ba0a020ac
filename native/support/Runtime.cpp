#include "support/Runtime.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlirjit {

static constexpr llvm::StringLiteral faultFunction = "mlirjit_fault";

Runtime::Runtime(ModuleOp module) : module(module), symbols(module) {}

static Value asI64(Builder &builder, Value integer) {
  return Expr(builder, integer).cast(builder.getI64Type());
}

Value Runtime::call(Builder &builder, StringRef name, ValueRange arguments, Type result) {
  SmallVector<Value> operands;
  for (Value argument : arguments)
    operands.push_back(argument.getType().isIndex() ? asI64(builder, argument) : argument);
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder detached(module.getContext());
    auto type =
        LLVM::LLVMFunctionType::get(result ? result : LLVM::LLVMVoidType::get(module.getContext()),
                                    llvm::to_vector(ValueRange(operands).getTypes()));
    callee = LLVM::LLVMFuncOp::create(detached, module.getLoc(), name, type);
    symbols.insert(callee);
  }
  auto call = LLVM::CallOp::create(builder, callee, operands);
  return result ? call.getResult() : Value();
}

FileLineColLoc sourcePosition(Location location) {
  return location->findInstanceOf<FileLineColLoc>();
}

static void collectCallChain(Location location, SmallVectorImpl<FileLineColLoc> &chain) {
  if (auto call = location->findInstanceOf<CallSiteLoc>()) {
    collectCallChain(call.getCallee(), chain);
    collectCallChain(call.getCaller(), chain);
  } else if (FileLineColLoc position = sourcePosition(location)) {
    chain.push_back(position);
  }
}

std::string sitePosition(Location location) {
  constexpr size_t longestChain = 16;
  SmallVector<FileLineColLoc> chain;
  collectCallChain(location, chain);
  if (chain.empty())
    return "0:0:";
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::interleave(
      ArrayRef(chain).take_front(longestChain),
      [&](FileLineColLoc at) {
        stream << at.getLine() << ':' << at.getColumn() << ':' << at.getFilename().getValue();
      },
      [&] { stream << MLIRJIT_CALLER_SEPARATOR; });
  return text;
}

Value Runtime::site(Builder &builder, StringRef message) {
  std::string text = sitePosition(builder.getLoc()) + '\0' + message.str() + '\0';
  StringAttr &name = sites[text];
  if (!name) {
    OpBuilder detached(module.getContext());
    auto type = LLVM::LLVMArrayType::get(detached.getI8Type(), text.size());
    name = symbols.insert(LLVM::GlobalOp::create(
        detached, module.getLoc(), type, /*isConstant=*/true, LLVM::Linkage::Private,
        "mlirjit_site" + std::to_string(sites.size()), detached.getStringAttr(text), 1));
  }
  return LLVM::AddressOfOp::create(builder, builder.getType<LLVM::LLVMPointerType>(),
                                   name.getValue());
}

void Runtime::fault(Builder &builder, mlirjit_status status, StringRef message,
                    ValueRange details) {
  SmallVector<Value> arguments = {LLVM::ConstantOp::create(builder, builder.getI32Type(), status),
                                  site(builder, message)};
  for (Value detail : details)
    arguments.push_back(asI64(builder, detail));
  if (arguments.size() < 4)
    arguments.resize(4, LLVM::ConstantOp::create(builder, builder.getI64Type(), 0));
  call(builder, faultFunction, arguments);
}

void Runtime::require(Builder &builder, Value condition, mlirjit_status status, StringRef message,
                      ValueRange details) {
  if (matchPattern(condition, m_One()))
    return;
  auto guard = scf::IfOp::create(builder, (!Expr(builder, condition)).get(), /*withElse=*/false);
  OpBuilder::InsertionGuard restore(builder);
  builder.setInsertionPointToStart(guard.thenBlock());
  fault(builder, status, message, details);
}

bool isFault(Operation *op) {
  if (auto guard = dyn_cast<scf::IfOp>(op)) {
    Operation *last = guard.thenYield()->getPrevNode();
    return guard.getElseRegion().empty() && last && isa<LLVM::CallOp>(last) && isFault(last);
  }
  auto call = dyn_cast<LLVM::CallOp>(op);
  return call && call.getCallee() == faultFunction;
}

} // namespace mlirjit
