#include "compiler/FixedLayout.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"

using namespace llvm;

namespace mlirjit {

using namespace descriptor;

std::optional<int> descriptor::rankOfDescriptor(Type *type) {
  ArrayRef<Type *> fields = type->isStructTy() ? type->subtypes() : ArrayRef<Type *>();
  if (fields.size() == 2 && fields[0]->isIntegerTy(64) && fields[1]->isPointerTy())
    return unranked;
  if (fields.size() < 3 || !fields[Allocated]->isPointerTy() || !fields[Aligned]->isPointerTy() ||
      !fields[Offset]->isIntegerTy(64))
    return std::nullopt;
  if (fields.size() == 3)
    return 0;
  if (fields.size() != 5 || fields[3] != fields[4] || !fields[3]->isArrayTy() ||
      !fields[3]->getArrayElementType()->isIntegerTy(64))
    return std::nullopt;
  return fields[3]->getArrayNumElements();
}

namespace {

/// Reads accesses as upstream's lowering spells them: `data + offset + (i * stride + j * stride)`,
/// with flags that say that nothing wraps.
class LayoutReader {
public:
  explicit LayoutReader(int rank) : strides(rank), readSizes(rank), rank(rank) {}

  std::optional<FixedLayout> read(Function &function, unsigned first) {
    visit(function, first, 0);
    if (!agrees || is_contained(strides, std::nullopt) ||
        (!offset && count(strides, FixedLayout::dynamic) == rank))
      return std::nullopt;
    return FixedLayout{map_to_vector(strides, [](auto stride) { return *stride; }), offset,
                       readSizes};
  }

private:
  static Value *resolved(Value *value) {
    while (auto *field = dyn_cast<ExtractValueInst>(value)) {
      Value *known = FindInsertedValue(field->getAggregateOperand(), field->getIndices());
      if (!known || known == field)
        break;
      value = known;
    }
    return value;
  }

  void visit(Function &function, unsigned first, unsigned depth) {
    auto fields = map_to_vector(seq<unsigned>(FirstSize + 2 * rank),
                                [&](unsigned i) -> Value * { return function.getArg(first + i); });
    for (Instruction &instruction : instructions(function)) {
      if (auto *address = dyn_cast_or_null<GEPOperator>(getLoadStorePointerOperand(&instruction)))
        visitAccess(*address, fields);
      if (isa<ICmpInst>(instruction))
        for (Value *operand : instruction.operands())
          for (int axis : seq(rank))
            if (resolved(operand) == fields[FirstSize + axis])
              readSizes.set(axis);
      auto *call = dyn_cast<CallBase>(&instruction);
      Function *callee = call ? call->getCalledFunction() : nullptr;
      if (!callee || callee == &function || callee->isDeclaration() || depth == 4)
        continue;
      auto passed = map_to_vector(call->args(), [](Value *value) { return resolved(value); });
      auto *at = std::search(passed.begin(), passed.end(), fields.begin(), fields.end());
      if (at != passed.end() && !callee->isVarArg())
        visit(*callee, at - passed.begin(), depth + 1);
    }
  }

  /// A view of the memref has the same data, but a descriptor with other sizes and strides.
  bool isFromOwnDescriptor(Value *data, ArrayRef<Value *> fields) const {
    auto *field = dyn_cast<ExtractValueInst>(data);
    if (!field || rankOfDescriptor(field->getAggregateOperand()->getType()) != rank)
      return false;
    return all_of(seq<unsigned>(2 * rank), [&](unsigned i) {
      Value *found =
          FindInsertedValue(field->getAggregateOperand(), {FirstSize + i / rank, i % rank});
      return found && resolved(found) == fields[FirstSize + i];
    });
  }

  void visitAccess(GEPOperator &address, ArrayRef<Value *> fields) {
    using namespace PatternMatch;
    auto *start = dyn_cast<GEPOperator>(address.getPointerOperand());
    Value *data = start ? start->getPointerOperand() : address.getPointerOperand();
    if (!address.hasNoUnsignedWrap() || address.getNumIndices() != 1 ||
        (start && start->getNumIndices() != 1) || resolved(data) != fields[Aligned])
      return;
    bool isOwn = isFromOwnDescriptor(data, fields);
    // Once the descriptor is folded away, only an index that runs up to its own size tells so.
    auto spansAxis = [&](Value *index, int axis) {
      return isa<PHINode>(index) && any_of(index->users(), [&](User *user) {
               return isa<ICmpInst>(user) && user->getOperand(1) == fields[FirstSize + axis];
             });
    };
    SmallVector<std::optional<int64_t>> found(rank);
    Value *sum = address.getOperand(1);
    // Constant indices have been folded with their strides.
    for (int axis = rank - 1; axis >= 0 && !isa<Constant>(sum); --axis) {
      Value *term = sum;
      if (axis && !match(term, m_NUWAdd(m_Value(sum), m_Value(term))))
        return;
      Value *index = term, *stride = nullptr;
      if (!match(term, m_NUWMul(m_Value(index), m_Value(stride))))
        stride = ConstantInt::get(term->getType(), 1);
      auto *fixed = dyn_cast<ConstantInt>(stride);
      if (isa<Constant>(term))
        continue;
      if (resolved(stride) == fields[FirstSize + rank + axis])
        found[axis] = FixedLayout::dynamic;
      else if (fixed && (isOwn || spansAxis(index, axis)))
        found[axis] = fixed->getSExtValue();
      else
        return;
    }
    for (auto [known, stride] : zip(strides, found)) {
      agrees &= !known || !stride || known == stride;
      known = stride ? stride : known;
    }
    if (auto *fixed = start && isOwn ? dyn_cast<ConstantInt>(start->getOperand(1)) : nullptr)
      offset = fixed->getSExtValue();
  }

  SmallVector<std::optional<int64_t>> strides;
  int64_t offset = 0;
  SmallBitVector readSizes;
  int rank;
  bool agrees = true;
};

} // namespace

std::optional<FixedLayout> findFixedLayout(Function &function, unsigned first, int rank) {
  return LayoutReader(rank).read(function, first);
}

} // namespace mlirjit
