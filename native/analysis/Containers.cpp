#include "analysis/Containers.h"

#include "analysis/Calls.h"
#include "analysis/ValueFlow.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Each of these changes only what its first operand points to.
constexpr StringLiteral changers[] = {
    "heap.store",      "mlirjit_splice",     "mlirjit_dict_add",  "mlirjit_dict_remove",
    "mlirjit_set_add", "mlirjit_set_expect", "mlirjit_set_remove"};
/// Each of these gives an entry of its first operand.
constexpr StringLiteral finders[] = {"mlirjit_dict_add", "mlirjit_dict_find", "mlirjit_set_find"};
/// The kind of word by which a container points to its own storage.
constexpr int64_t headerWord = 0;

class Ownership {
public:
  explicit Ownership(Operation *loop) : loop(loop) {}

  bool holds() {
    SetVector<Operation *> code;
    code.insert(loop);
    SmallVector<Value> changed;
    auto isObstacle = [&](Operation *op) {
      if (isa<CallOpInterface>(op)) {
        func::FuncOp callee = calleeOf(op);
        if (!callee || callee->isAncestor(loop))
          return true;
        calls[callee].push_back(op);
        code.insert(callee);
      }
      auto routine = dyn_cast<RoutineOp>(op);
      // A thread's heap would take over the array, and free it when the loop ends.
      if (!routine || !routine.getStateful())
        return op->hasAttr(marks::collected);
      if (!llvm::is_contained(changers, routine.getCallee()))
        return routine.getCallee() != "mlirjit_new";
      changed.push_back(op->getOperand(0));
      return false;
    };
    for (size_t i = 0; i < code.size(); ++i)
      if (anyOp(code[i], isObstacle))
        return false;
    SetVector<Value> addresses(llvm::from_range, changed);
    for (size_t i = 0; i < addresses.size(); ++i) {
      std::optional<SmallVector<Value>> origins = originsOf(addresses[i]);
      if (!origins)
        return false;
      addresses.insert_range(*origins);
    }
    return true;
  }

private:
  func::FuncOp calleeOf(Operation *call) {
    StringAttr name = calleeName(call);
    return name ? symbols.lookupNearestSymbolFrom<func::FuncOp>(call, name) : nullptr;
  }

  /// The address is the iteration's own if all of these are. Nothing if it may be shared.
  std::optional<SmallVector<Value>> originsOf(Value address) {
    SmallVector<Value> origins;
    if (isZeroInteger(address))
      return origins;
    auto function = address.getParentRegion()->getParentOfType<func::FuncOp>();
    if (!isDefinedIn(address, loop) && !calls.contains(function))
      return std::nullopt;
    Operation *op = address.getDefiningOp();
    if (auto routine = dyn_cast_or_null<RoutineOp>(op)) {
      if (routine.getCallee() == "mlirjit_new")
        return origins;
      // An item may be the address of any container, so only a header is followed.
      if (llvm::is_contained(finders, routine.getCallee()) ||
          (routine.getCallee() == "heap.load" && isConstantIntValue(op->getOperand(2), headerWord)))
        origins = {op->getOperand(0)};
    } else if (isa_and_nonnull<arith::AddIOp>(op)) {
      origins = {op->getOperand(0)};
    } else if (isa_and_nonnull<CallOpInterface>(op)) {
      for (auto exit : collect<func::ReturnOp>(calleeOf(op)))
        origins.push_back(exit.getOperand(cast<OpResult>(address).getResultNumber()));
    } else if (isFunctionArgument(address)) {
      for (Operation *call : calls.lookup(function))
        origins.push_back(call->getOperand(cast<BlockArgument>(address).getArgNumber()));
    } else {
      origins = incomingValues(address);
    }
    return origins.empty() ? std::nullopt : std::optional(origins);
  }

  Operation *loop;
  SymbolTableCollection symbols;
  /// For each function that the loop may run: the calls by which it does.
  DenseMap<Operation *, SmallVector<Operation *>> calls;
};

} // namespace

bool changesOnlyOwnContainers(Operation *loop) { return Ownership(loop).holds(); }

} // namespace mlirjit
