#include "targets/cpu/llvm/Runtime.h"

#include "support/Explain.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace mlirjit {

Runtime::Runtime(ModuleOp module) : module(module), symbols(module) {}

Value Runtime::call(Builder &builder, StringRef name, ValueRange arguments, Type result) {
  SmallVector<Value> operands;
  for (Value argument : arguments)
    operands.push_back(argument.getType().isIndex()
                           ? Expr(builder, argument).cast(builder.getI64Type()).get()
                           : argument);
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

std::string sitePosition(Location location) {
  constexpr size_t longestChain = 16;
  SmallVector<Location> chain = locationChain(location);
  // The first item is always a position.
  if (auto *first = llvm::find_if(chain, llvm::IsaPred<FileLineColLoc>); first != chain.end())
    std::rotate(chain.begin(), first, first + 1);
  else
    chain.insert(chain.begin(), FileLineColLoc::get(location.getContext(), "", 0, 0));
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::interleave(
      ArrayRef(chain).take_front(longestChain),
      [&](Location item) {
        if (auto at = dyn_cast<FileLineColLoc>(item)) {
          stream << at.getLine() << ':' << at.getColumn() << ':' << at.getFilename().getValue();
          return;
        }
        stream << "0:0:";
        StringRef name = cast<NameLoc>(item).getName();
        for (unsigned char letter : name)
          stream << char(std::max<unsigned char>(letter, ' '));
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

} // namespace mlirjit
