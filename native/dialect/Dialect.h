// The mlirjit dialect. Dialect.td and Attributes.td declare and describe it.
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

namespace mlir {
class PatternRewriter;
}

namespace mlirjit {

/// The side-effect resource for a call's fault and warning.
struct CallStatus : mlir::SideEffects::Resource::Base<CallStatus> {
  llvm::StringRef getName() final { return "<CallStatus>"; }
};

} // namespace mlirjit

#include "dialect/Dialect.h.inc"

#define GET_OP_CLASSES
#include "dialect/Ops.h.inc"
