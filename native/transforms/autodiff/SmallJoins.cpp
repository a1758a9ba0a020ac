// Small arrays that a variable is rebound to, as in `x = x + h * v`.
#include "transforms/autodiff/SmallArrays.h"

#include "analysis/Aliases.h"
#include "analysis/CostModel.h"
#include "analysis/Sizes.h"
#include "support/Walk.h"
#include "transforms/arrays/Elements.h"

#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

bool isJoin(Operation *op) {
  auto tested = dyn_cast_or_null<scf::WhileOp>(op);
  return isa_and_nonnull<scf::ForOp, scf::IfOp>(op) ||
         (tested && llvm::equal(tested.getConditionOp().getArgs(), tested.getBeforeArguments()));
}

bool isPassedOn(OpOperand &use) {
  Operation *op = use.getOwner();
  return isJoin(op->hasTrait<OpTrait::IsTerminator>() ? op->getParentOp() : op);
}

/// Whether all that changes the buffer comes before anything passes it on.
bool isFrozenWhenPassed(Value buffer) {
  Block *block = buffer.getParentBlock();
  Operation *lastWrite = nullptr, *firstPass = nullptr;
  for (OpOperand *use : usesThroughViews(buffer)) {
    Operation *op = block->findAncestorOpInBlock(*use->getOwner());
    if (isPassedOn(*use))
      firstPass = firstPass && firstPass->isBeforeInBlock(op) ? firstPass : op;
    else if (onlyReads(*use))
      continue;
    else if (!buffer.getDefiningOp<memref::AllocOp>() ||
             !isa<memref::StoreOp, memref::CopyOp, linalg::LinalgOp>(use->getOwner()) ||
             llvm::any_of(use->getOwner()->getOperands(), isContainer))
      return false;
    else
      lastWrite = lastWrite && op->isBeforeInBlock(lastWrite) ? lastWrite : op;
  }
  return !lastWrite || !firstPass || lastWrite->isBeforeInBlock(firstPass);
}

/// The most elements of an array in this alias class, or nothing unless all can go by value.
std::optional<int64_t> capacityOf(ArrayRef<Value> members, bool isEntry) {
  int64_t capacity = 0;
  for (Value member : members) {
    Operation *op = member.getDefiningOp();
    Operation *owner = op ? op : member.getParentBlock()->getParentOp();
    auto type = dyn_cast<MemRefType>(member.getType());
    if (isa_and_nonnull<memref::ReinterpretCastOp, memref::CastOp, ub::PoisonOp>(op))
      continue;
    bool isRoot = isa<memref::AllocOp>(owner) || (isEntry && isa<func::FuncOp>(owner));
    if (!(isRoot ? isSmallArray(member)
                 : isJoin(owner) && type && type.getRank() == 1 && type.getLayout().isIdentity()) ||
        !isFrozenWhenPassed(member))
      return std::nullopt;
    capacity = std::max(capacity, isRoot ? type.getNumElements() : 0);
  }
  return capacity ? std::optional(capacity) : std::nullopt;
}

Value flatView(Builder &builder, Value buffer, MemRefType type, int64_t count) {
  OpFoldResult size = staticOr(type.getDimSize(0), Expr::index(builder, count)),
               one = builder.getIndexAttr(1);
  return marked(memref::ReinterpretCastOp::create(builder, type, buffer, builder.getIndexAttr(0),
                                                  ArrayRef(size), ArrayRef(one)),
                marks::safe);
}

class ByValue {
public:
  /// The op's results at these positions are arrays of at most so many elements.
  ByValue(Operation *op, SmallVector<std::pair<unsigned, int64_t>> arrays)
      : op(op), arrays(std::move(arrays)), builder(op->getLoc(), op) {}

  /// Gives each place where an array arrives a buffer, which a holder outside the op fills.
  void receive() {
    for (auto [position, count] : arrays) {
      holders.push_back(allocateFor(op->getResult(position), count));
      fill(builder, holders.back(), 0);
    }
    for (Region &region : op->getRegions()) {
      builder.setInsertionPointToStart(&region.front());
      if (!isa<scf::IfOp>(op))
        receive(region.getArguments().take_back(op->getNumResults()));
    }
    builder.setInsertionPointAfter(op);
    receive(op->getResults());
  }

  void send() {
    if (!isa<scf::IfOp>(op))
      send(op);
    for (Region &region : op->getRegions())
      send(region.front().getTerminator());
  }

  void erasePositions() {
    unsigned count = op->getNumResults();
    SmallVector<Value> kept(op->getResults());
    for (auto [position, capacity] : llvm::reverse(arrays)) {
      kept.erase(kept.begin() + position);
      unsigned fromEnd = count-- - position;
      for (Region &region : op->getRegions()) {
        Operation *end = region.front().getTerminator();
        end->eraseOperand(end->getNumOperands() - fromEnd);
        if (!isa<scf::IfOp>(op))
          region.eraseArgument(region.getNumArguments() - fromEnd);
      }
      if (!isa<scf::IfOp>(op))
        op->eraseOperand(op->getNumOperands() - fromEnd);
    }
    builder.setInsertionPoint(op);
    Operation *smaller = builder.insert(Operation::create(
        op->getLoc(), op->getName(), ValueRange(kept).getTypes(), op->getOperands(),
        op->getDiscardableAttrDictionary(), op->getPropertiesStorage(), {}, op->getNumRegions()));
    for (auto [region, old] : llvm::zip(smaller->getRegions(), op->getRegions()))
      region.takeBody(old);
    for (auto [old, result] : llvm::zip(kept, smaller->getResults()))
      old.replaceAllUsesWith(result);
    op->erase();
  }

private:
  Value allocateFor(Value like, int64_t count) {
    return marked(
        memref::AllocOp::create(builder, MemRefType::get(count, getElementTypeOrSelf(like))),
        marks::safe);
  }

  void copyElements(Value source, Value target, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      Value at = Expr::index(builder, i);
      arrays::store(builder, arrays::load(builder, source, at), target, at);
    }
  }

  void receive(ValueRange values) {
    for (auto [array, holder] : llvm::zip(arrays, holders)) {
      Value value = values[array.first], own = allocateFor(value, array.second);
      copyElements(holder, own, array.second);
      value.replaceAllUsesWith(
          flatView(builder, own, cast<MemRefType>(value.getType()), boundlessSize));
    }
  }

  void send(Operation *from) {
    builder.setInsertionPoint(from);
    for (auto [array, holder] : llvm::zip(arrays, holders)) {
      Value root =
          underlyingBuffer(from->getOperands().take_back(op->getNumResults())[array.first]);
      if (root.getDefiningOp<ub::PoisonOp>())
        continue;
      MemRefType type = cast<MemRefType>(root.getType());
      int64_t count = type.getNumElements();
      copyElements(flatView(builder, root, MemRefType::get(count, type.getElementType()), count),
                   holder, count);
    }
  }

  Operation *op;
  SmallVector<std::pair<unsigned, int64_t>> arrays;
  Builder builder;
  Values holders;
};

} // namespace

bool isSmallArray(Value buffer) {
  auto type = dyn_cast<MemRefType>(buffer.getType());
  return type && type.hasStaticShape() && type.getLayout().isIdentity() && !type.getMemorySpace() &&
         type.getNumElements() <= cost::maxScalarizedElements &&
         (type.getElementType().isF32() || type.getElementType().isF64() ||
          type.getElementType().isSignlessInteger());
}

bool onlyReads(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return structured.isDpsInput(&use);
  return isa<memref::LoadOp, memref::DimOp, func::ReturnOp>(op) ||
         (isa<memref::CopyOp>(op) && !use.getOperandNumber());
}

void passSmallArraysByValue(func::FuncOp function, bool isEntry) {
  AliasClasses aliases(function, /*argumentsMayAlias=*/false);
  DenseMap<unsigned, Values> members;
  auto note = [&](ValueRange values) {
    for (Value value : llvm::make_filter_range(values, isMemRef))
      members[*aliases.classOf(value)].push_back(value);
  };
  function.walk([&](Operation *op) { note(op->getResults()); });
  function.walk([&](Block *block) { note(block->getArguments()); });

  DenseMap<unsigned, std::optional<int64_t>> capacities;
  std::vector<ByValue> joins;
  for (Operation *op : llvm::filter_to_vector(collect<Operation *>(function), isJoin)) {
    SmallVector<std::pair<unsigned, int64_t>> arrays;
    for (OpResult result : op->getResults()) {
      if (!isMemRef(result))
        continue;
      unsigned group = *aliases.classOf(result);
      if (!capacities.contains(group))
        capacities[group] = capacityOf(members[group], isEntry);
      if (capacities[group])
        arrays.emplace_back(result.getResultNumber(), *capacities[group]);
    }
    if (!arrays.empty())
      joins.emplace_back(op, arrays);
  }
  for (auto step : {static_cast<void (ByValue::*)()>(&ByValue::receive),
                    static_cast<void (ByValue::*)()>(&ByValue::send), &ByValue::erasePositions})
    for (ByValue &join : joins)
      (join.*step)();
}

} // namespace mlirjit::autodiff
