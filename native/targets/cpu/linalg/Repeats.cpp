#include "targets/cpu/linalg/Repeats.h"

#include "analysis/CostModel.h"
#include "support/Explain.h"
#include "support/Faults.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// A copy of some ops of a block, as a function that is in no module yet.
class Outlined {
public:
  /// Some of `slots` may be null.
  Outlined(ArrayRef<Operation *> ops, ArrayRef<Value> slots)
      : ops(ops), isFilled(llvm::map_to_vector(slots, [](Value x) { return bool(x); })) {
    Values extras = llvm::filter_to_vector(slots, [](Value x) { return bool(x); });
    OpBuilder builder(ops[0]->getContext());
    function = func::FuncOp::create(ops[0]->getLoc(), "", builder.getFunctionType({}, {}));
    builder.setInsertionPointToEnd(function->addEntryBlock());
    for (Value extra : extras)
      bringIn(builder, extra);
    for (Operation *op : ops) {
      SetVector<Value> used(op->operand_begin(), op->operand_end());
      getUsedValuesDefinedAbove(op->getRegions(), used);
      for (Value value : used)
        bringIn(builder, value);
    }
    for (Operation *op : ops)
      builder.clone(*op, copies);
    // The extras are among what makes two alike.
    func::ReturnOp::create(builder, ops[0]->getLoc(), llvm::map_to_vector(extras, [&](Value extra) {
                             return copies.lookup(extra);
                           }));
    function->setType(builder.getFunctionType(ValueRange(arguments).getTypes(), {}));
    mayFault = anyOp(*function, [](Operation *op) {
      return isFault(op) || isNamed(op, "cf.assert") ||
             (!op->getNumRegions() && !op->hasAttr(marks::safe) &&
              (isa<memref::LoadOp, memref::StoreOp>(op) ||
               (op->getName().getDialectNamespace() == "arith" && !isPure(op))));
    });
  }

  /// A fault names its place, so ops that may have one must also come from the same source.
  bool isLike(Outlined &other) {
    return isFilled == other.isFilled &&
           function->getFunctionType() == other.function->getFunctionType() &&
           OperationEquivalence::isRegionEquivalentTo(
               &function->getBody(), &other.function->getBody(),
               mayFault ? OperationEquivalence::None : OperationEquivalence::IgnoreLocations);
  }

  func::FuncOp define(SymbolTable &symbols) {
    auto caller = ops[0]->getParentOfType<func::FuncOp>();
    func::FuncOp shared = function.release();
    shared.front().back().setOperands({});
    shared.setName((caller.getName() + ".shared").str());
    shared.setPrivate();
    shared.setNoInline(true);
    symbols.insert(shared, caller->getIterator());
    return shared;
  }

  void replaceByCall(func::FuncOp shared) {
    Builder builder(ops[0]->getLoc(), ops.back());
    if (shared.getLoc() != builder.getLoc())
      explain(builder.getLoc(), "shares its code with " + describePlace(shared.getLoc()));
    func::CallOp::create(builder, shared, arguments);
    for (Operation *op : ops)
      op->erase();
  }

  IRMapping copies;

private:
  static bool isView(Operation *op) {
    return isa<memref::CastOp, memref::ExpandShapeOp, memref::CollapseShapeOp>(op);
  }

  bool isOnlyUsedHere(Value buffer) const {
    return llvm::all_of(buffer.getUsers(), [&](Operation *user) {
      return isView(user) ? isOnlyUsedHere(user->getResult(0))
                          : llvm::any_of(ops, [&](Operation *op) { return op->isAncestor(user); });
    });
  }

  /// Constants, views and temporaries are made again inside, so that the lowering sees them.
  void bringIn(OpBuilder &builder, Value value) {
    Operation *op = value.getDefiningOp();
    if (copies.contains(value))
      return;
    if (op && (op->hasTrait<OpTrait::ConstantLike>() || isView(op) ||
               (isa<memref::AllocOp>(op) && op->getBlock() == ops[0]->getBlock() &&
                isOnlyUsedHere(value)))) {
      for (Value operand : op->getOperands())
        bringIn(builder, operand);
      builder.clone(*op, copies);
      return;
    }
    arguments.push_back(value);
    copies.map(value, function->front().addArgument(value.getType(), ops[0]->getLoc()));
  }

  SmallVector<Operation *> ops;
  SmallVector<bool> isFilled;
  OwningOpRef<func::FuncOp> function;
  SmallVector<Value> arguments;
  bool mayFault;
};

/// Calls `onShared` with the first of each set that are alike, once its function is defined.
/// Returns whether each has been replaced.
SmallVector<bool> share(std::vector<std::optional<Outlined>> &all, Operation *caller,
                        function_ref<void(size_t, func::FuncOp)> onShared) {
  SmallVector<SmallVector<size_t>> sets;
  for (auto [i, outlined] : llvm::enumerate(all)) {
    if (!outlined)
      continue;
    auto *set =
        llvm::find_if(sets, [&](ArrayRef<size_t> x) { return all[x[0]]->isLike(*outlined); });
    (set == sets.end() ? sets.emplace_back() : *set).push_back(i);
  }
  SmallVector<bool> isReplaced(all.size());
  SymbolTable symbols(caller->getParentOp());
  for (ArrayRef<size_t> set : sets) {
    if (set.size() < 2)
      continue;
    func::FuncOp shared = all[set[0]]->define(symbols);
    onShared(set[0], shared);
    for (size_t i : set)
      all[i]->replaceByCall(shared), isReplaced[i] = true;
  }
  return isReplaced;
}

} // namespace

void shareRepeatedLoops(func::FuncOp function) {
  std::vector<std::optional<Outlined>> all;
  for (Operation *loop : function.getOps<scf::ForallOp>())
    all.emplace_back(std::in_place, loop, ArrayRef<Value>());
  if (all.size() > 1)
    share(all, function, [](size_t, func::FuncOp) {});
}

SmallVector<Group, 0> shareRepeatedGroups(Block &block, ArrayRef<Group> groups) {
  if (groups.size() < cost::minGroupsToShare || !isa<func::FuncOp>(block.getParentOp()))
    return SmallVector<Group, 0>(groups);
  std::vector<std::optional<Outlined>> all(groups.size());
  for (auto [group, outlined] : llvm::zip(groups, all)) {
    SmallVector<Operation *> ops;
    Values extras;
    for (const Member &member : group.members) {
      ops.push_back(member.op);
      llvm::append_range(extras, member.initial);
    }
    // Inside a function, nothing else would be known of which buffers overlap.
    if (llvm::all_of(ops, [](Operation *op) { return op->hasAttr(marks::apart); }))
      outlined.emplace(ops, extras);
  }
  SmallVector<Group, 0> left;
  SmallVector<bool> isReplaced = share(all, block.getParentOp(), [&](size_t i, func::FuncOp) {
    IRMapping &copies = all[i]->copies;
    for (Member &member : left.emplace_back(groups[i]).members) {
      member.op = cast<linalg::LinalgOp>(copies.lookup(member.op.getOperation()));
      member.operands = allAccesses(member.op);
      for (Value &initial : member.initial)
        initial = initial ? copies.lookup(initial) : nullptr;
    }
  });
  for (auto [group, isGone] : llvm::zip(groups, isReplaced))
    if (!isGone)
      left.push_back(group);
  return left;
}

} // namespace mlirjit
