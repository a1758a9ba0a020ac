// The ptr dialect, converted to the LLVM dialect. Upstream converts some of its ops, in the generic
// memory space alone, and translates others, in LLVM's spaces alone.
#pragma once

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlirjit {

void populatePointerPatterns(mlir::LLVMTypeConverter &converter, mlir::RewritePatternSet &patterns);

/// Converts the pointer types that are left on ops that were in the LLVM dialect already.
void convertPointerTypes(mlir::ModuleOp module, const mlir::LLVMTypeConverter &converter);

} // namespace mlirjit
