#pragma once

#include "mlir/IR/OpImplementation.h"

namespace mlirjit {

/// Parses `{attributes} %a, %b : type, type`, in which every part is optional.
inline mlir::ParseResult parseYield(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  llvm::SmallVector<mlir::OpAsmParser::UnresolvedOperand> operands;
  llvm::SmallVector<mlir::Type> types;
  return mlir::failure(
      parser.parseOptionalAttrDict(state.attributes) || parser.parseOperandList(operands) ||
      parser.parseOptionalAttrDict(state.attributes) ||
      (!operands.empty() && parser.parseColonTypeList(types)) ||
      parser.resolveOperands(operands, types, parser.getNameLoc(), state.operands));
}

} // namespace mlirjit
