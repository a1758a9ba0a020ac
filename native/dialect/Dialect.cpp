#include "dialect/Dialect.h"

#include "abi/mlirjit_abi.h"
#include "dialect/ArrayOps.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

#include "dialect/Dialect.cpp.inc"

#define GET_OP_CLASSES
#include "dialect/Ops.cpp.inc"

namespace mlirjit {
namespace {

struct AlwaysInlinable : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final { return true; }
};

/// `owner` says what has the attribute, in the terms of Attributes.td.
LogicalResult verifyMark(Operation *op, NamedAttribute attribute, StringRef owner) {
  auto error = [&] { return op->emitError() << "'" << attribute.getName().getValue() << "' "; };
  ArrayRef<MlirjitDialect::MarkSpecification> all = MlirjitDialect::getMarkSpecifications();
  const auto *mark =
      llvm::find_if(all, [&](const auto &each) { return attribute.getName() == each.name; });
  if (mark == all.end())
    return error() << "is not an attribute of the mlirjit dialect";
  if (!mark->accepts(attribute.getValue()))
    return error() << "has the wrong value; expected: " << mark->expected;
  if (mark->owners.empty() ? owner == "argument"
                           : !llvm::is_contained(llvm::split(mark->owners, ", "), owner))
    return error() << "is in the wrong place; it belongs on: "
                   << (mark->owners.empty() ? StringRef("an op") : StringRef(mark->owners));
  return success();
}

} // namespace

void MlirjitDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialect/Ops.cpp.inc"
      >();
  addInterfaces<AlwaysInlinable>();
}

LogicalResult MlirjitDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  return verifyMark(op, attribute,
                    isa<FunctionOpInterface>(op) ? "function" : op->getName().getStringRef());
}

LogicalResult MlirjitDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned,
                                                       NamedAttribute attribute) {
  return verifyMark(op, attribute, "argument");
}

LogicalResult MlirjitDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                                          NamedAttribute attribute) {
  return verifyMark(op, attribute, "argument");
}

LogicalResult RequireOp::verify() {
  // The other statuses are the host's to set.
  if (getStatus() == MLIRJIT_OK || getStatus() == MLIRJIT_STOPPED ||
      getStatus() > MLIRJIT_FAULT_KERNEL)
    return emitOpError() << "has status " << getStatusAttr().getInt() << ", which is not a fault";
  return success();
}

LogicalResult RequireOp::canonicalize(RequireOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

LogicalResult RoutineOp::verify() {
  auto isNumber = [](Type type) {
    return type.isSignlessInteger(32) || type.isSignlessInteger(64) || type.isF32() ||
           realTypeOf(type).isF64();
  };
  for (Type type : getArguments().getTypes()) {
    auto memref = dyn_cast<MemRefType>(type);
    if (memref ? !memref.isStrided() || !realTypeOf(memref.getElementType()).isIntOrFloat()
               : !isNumber(type) && !type.isIndex())
      return emitOpError() << "cannot pass " << type << " to C";
  }
  if (getCallee().value_or("").starts_with("heap.")) {
    bool isView = getCallee() == "heap.view", isStore = getCallee() == "heap.store";
    auto isWord = [](Type type) { return type.isSignlessInteger(64); };
    auto view = dyn_cast_or_null<MemRefType>(getResult() ? getResult().getType() : Type());
    bool givesRight = isView    ? view && view.getRank() == 1 && view.getLayout().isIdentity()
                      : isStore ? !getResult()
                                : getResult() && isWord(getResult().getType());
    if (!givesRight || getNumOperands() != (isView ? 1u : 3u + isStore) ||
        !llvm::all_of(getOperandTypes(), isWord))
      return emitOpError() << "has the wrong type for " << *getCallee();
    return success();
  }
  if (getResult() && !isNumber(getResult().getType()))
    return emitOpError() << "cannot return " << getResult().getType() << " from C";
  if (!getCallee() && (getArguments().empty() || !getArguments()[0].getType().isInteger(64)))
    return emitOpError() << "needs a callee, or an address";
  return success();
}

void RoutineOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &use : getOperation()->getOpOperands()) {
    if (!isa<MemRefType>(use.get().getType()))
      continue;
    effects.emplace_back(MemoryEffects::Read::get(), &use);
    if (llvm::is_contained(getWritten(), int32_t(use.getOperandNumber())))
      effects.emplace_back(MemoryEffects::Write::get(), &use);
  }
  if (getStateful() || getReads())
    effects.emplace_back(MemoryEffects::Read::get());
  if (getStateful())
    effects.emplace_back(MemoryEffects::Write::get());
}

void WrapIndexOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getAxisAttr())
    effects.emplace_back(MemoryEffects::Write::get(), CallStatus::get());
}

Speculation::Speculatability WrapIndexOp::getSpeculatability() {
  return getAxisAttr() ? Speculation::NotSpeculatable : Speculation::Speculatable;
}

} // namespace mlirjit
