#include "transforms/autodiff/Tape.h"

#include "analysis/CostModel.h"
#include "analysis/References.h"
#include "support/Walk.h"
#include "transforms/autodiff/Cut.h"
#include "transforms/autodiff/Forward.h"
#include "transforms/autodiff/Stack.h"
#include "transforms/autodiff/Structured.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

Operation *clearingOf(Value shadow) {
  auto found = llvm::find_if(shadow.getUsers(),
                             [](Operation *user) { return user->hasAttr(marks::clears); });
  return found == shadow.user_end() ? nullptr : *found;
}

bool isOnlyAccessedIn(Value buffer, Block &reverse) {
  return llvm::all_of(usesThroughViews(buffer), [&](OpOperand *use) {
    Operation *user = use->getOwner();
    return reverse.findAncestorOpInBlock(*user) || user->hasAttr(marks::clears) ||
           isa<memref::DimOp>(user);
  });
}

Availability classify(Value value, Block &reverse) {
  Operation *op = value.getDefiningOp();
  Availability lost{Availability::Lost,
                    isMemRef(value) ? cost::tapedArrayWeight : cost::tapedScalarWeight};
  if (!op || op->getNumRegions())
    return lost;
  // A view is never taped, since its buffer may be allocated again in the reverse block.
  if (isView(op) || op->hasTrait<OpTrait::ConstantLike>() || isa<memref::GetGlobalOp>(op) ||
      isOnlyUsedInReverse(value, reverse))
    return {Availability::Recomputed,
            isMemRef(value) || !isView(op) ? neverTaped : cost::tapedScalarWeight};
  bool isRepeatable = isa<memref::LoadOp>(op)
                          ? !op->hasAttr(marks::overwritten) && !isMemRef(value)
                          : isNamed(op, marks::indexOp) ||
                                (isMemoryEffectFree(op) && !cost::isCostlyToRecompute(op));
  return isRepeatable && !isMemRef(value) ? Availability{Availability::Recomputed} : lost;
}

Expr saturatingProduct(Builder &builder, Expr a, Expr b) {
  if (a.constant() && b.constant())
    return a.integer(llvm::SaturatingMultiply<uint64_t>(*a.constant(), *b.constant()) >> 62
                         ? int64_t(1) << 62
                         : *a.constant() * *b.constant());
  Type i64 = builder.getI64Type();
  auto product = arith::MulUIExtendedOp::create(builder, a.cast(i64).get(), b.cast(i64).get());
  Expr low(builder, product.getLow()), most = low.integer(int64_t(1) << 62);
  return ((Expr(builder, product.getHigh()) == 0) & low.below(most))
      .select(low, most)
      .cast(a.type());
}

/// Replaces an allocation of invariant size by a slice of one large buffer, made before the loop.
Value moveIntoTape(memref::AllocOp alloc, Operation *loop, Value trips, Value forwardTrip,
                   Value reverseTrip, Builder &reverse) {
  Values sizes = llvm::map_to_vector(alloc.getDynamicSizes(),
                                     [&](Value size) { return cloneBeforeLoop(size, loop); });
  MemRefType type = alloc.getType();
  if (llvm::is_contained(sizes, Value()) || !type.getLayout().isIdentity() || type.getMemorySpace())
    return nullptr;
  Builder builder(alloc.getLoc(), loop);
  // With one more axis and no view, the optimiser of nests can follow each access.
  if (!isContainer(alloc) && llvm::all_of(alloc->getUsers(), [&](Operation *user) {
        return isa<memref::LoadOp, memref::StoreOp>(user) && accessedMemRef(user) == alloc &&
               user->hasAttr(marks::safe);
      })) {
    Values all = {trips};
    for (OpFoldResult size : getMixedValues(type.getShape(), sizes, builder))
      all.push_back(Expr::index(builder, size).max(0));
    Value tape = allocate(builder, all, type.getElementType());
    for (Operation *user : llvm::to_vector(alloc->getUsers()))
      user->setOperands(isa<memref::StoreOp>(user), 1,
                        {tape, loop->isAncestor(user) ? forwardTrip : reverseTrip});
    return tape;
  }
  Expr bytes = Expr::index(builder, storageBytesOf(type.getElementType()));
  for (OpFoldResult size : getMixedValues(type.getShape(), sizes, builder))
    bytes = saturatingProduct(builder, bytes, Expr::index(builder, size).max(0));
  bytes = (bytes < cost::minAlignedTapeBytes).select(bytes.roundUp(8), bytes.roundUp(64));
  Value tape =
      memref::AllocOp::create(builder, MemRefType::get(ShapedType::kDynamic, builder.getI8Type()),
                              saturatingProduct(builder, bytes, {builder, trips}).get());
  auto view = [&](Builder &at, Value trip) {
    return marked(
        memref::ViewOp::create(at, type, tape, (Expr(at, trip) * Expr(at, bytes)).get(), sizes),
        marks::safe);
  };
  builder.setInsertionPoint(alloc);
  // The allocation is not erased, since the caller still needs to find its uses in the reverse
  // block.
  Value forward = marked(view(builder, forwardTrip), marks::fresh);
  alloc->replaceUsesWithIf(ValueRange(forward),
                           [&](OpOperand &use) { return loop->isAncestor(use.getOwner()); });
  return view(reverse, reverseTrip);
}

} // namespace

bool isOnlyUsedInReverse(Value shadow, Block &reverse) {
  return shadow.getDefiningOp<memref::AllocOp>() && clearingOf(shadow) &&
         isOnlyAccessedIn(shadow, reverse);
}

void restoreValues(Block &forward, Block &reverse, TapeWriter keep, ArgumentSource given) {
  eraseUnused(reverse);
  Builder builder = Builder::atBlockBegin(forward.getParentOp()->getLoc(), &reverse);
  IRMapping mapping;
  for (BlockArgument argument : forward.getArguments())
    if (Value own = given ? given(argument, builder) : nullptr)
      mapping.map(argument, own);
  Values needed = valuesUsed(forward, reverse);
  Values taped = chooseTaped(forward, needed, [&](Value value) {
    return mapping.contains(value) ? Availability{Availability::Given, neverTaped}
                                   : classify(value, reverse);
  });

  // The ops to recompute are found first, since taping changes the forward block.
  SetVector<Value> reached(needed.begin(), needed.end());
  DenseSet<Operation *> repeated;
  for (size_t i = 0; i < reached.size(); ++i) {
    Operation *op = reached[i].getDefiningOp();
    if (op && !llvm::is_contained(taped, reached[i]) && repeated.insert(op).second)
      for (Value operand : op->getOperands())
        if (operand.getParentBlock() == &forward)
          reached.insert(operand);
  }
  Block copies;
  Builder aside = atEndOf(copies, builder.getLoc());
  for (Operation &op : forward) {
    if (!repeated.contains(&op))
      continue;
    Operation *copy = aside.clone(op, mapping);
    for (StringRef mark :
         {StringRef(marks::exact), StringRef(marks::fresh),
          isNamed(copy, marks::indexOp) ? StringRef("axis") : StringRef(marks::overwritten)})
      copy->removeAttr(mark);
    if (isa<memref::AllocOp>(op))
      marked(fill(aside, copy->getResult(0), noAdjoint), marks::clears);
  }
  Operation *start = copies.empty() ? &*builder.getInsertionPoint() : &copies.front();
  reverse.getOperations().splice(builder.getInsertionPoint(), copies.getOperations());
  auto isInReverse = [&](OpOperand &use) {
    return reverse.findAncestorOpInBlock(*use.getOwner()) != nullptr;
  };
  for (Value value : reached)
    if (Value copy = mapping.lookupOrNull(value); copy && !llvm::is_contained(taped, value))
      value.replaceUsesWithIf(copy, isInReverse);
  for (Operation &op : forward)
    if (repeated.contains(&op) && isa<memref::AllocOp>(op))
      clearingOf(op.getResult(0))->erase();

  builder.setInsertionPoint(start);
  Values restored = keep(taped, builder);
  for (auto [value, copy] : llvm::zip(taped, restored))
    value.replaceUsesWithIf(copy, isInReverse);
  sinkClearing(reverse);
}

Values tapeByIteration(Operation *loop, Value trips, Value forwardTrip, Value reverseTrip,
                       ArrayRef<Value> values, Builder &reverse) {
  Block &body = loop->getRegion(0).front();
  Values restored(values.size());
  for (auto [value, copy] : llvm::zip(values, restored))
    if (auto alloc = value.getDefiningOp<memref::AllocOp>())
      copy = moveIntoTape(alloc, loop, trips, forwardTrip, reverseTrip, reverse);
  for (auto [value, copy] : llvm::zip(values, restored)) {
    if (copy)
      continue;
    Builder builder(value.getLoc(), loop);
    // Bytes fit in vectors, where bits do not.
    bool isBit = value.getType().isInteger(1);
    Type element = isBit ? builder.getI8Type() : value.getType();
    Value tape = allocate(builder, trips, element);
    builder.setInsertionPoint(body.getTerminator());
    storeInContainer(builder, isBit ? arith::ExtUIOp::create(builder, element, value) : value, tape,
                     forwardTrip);
    copy = marked(memref::LoadOp::create(reverse, tape, reverseTrip), marks::safe);
    if (isBit)
      copy = Expr(reverse, copy) != 0;
  }
  return restored;
}

/// Folds a fill into the generic that follows it, if that visits each element of the buffer once.
static void foldInto(linalg::FillOp fill, linalg::GenericOp generic) {
  Value buffer = fill.getOutputs().front();
  Operation *constant = fill.getInputs().front().getDefiningOp<arith::ConstantOp>();
  for (OpOperand &output : generic.getDpsInitsMutable()) {
    if (constant && output.get() == buffer &&
        generic.getMatchingIndexingMap(&output).isPermutation()) {
      generic.getMatchingBlockArgument(&output).replaceAllUsesWith(
          OpBuilder(generic).clone(*constant)->getResult(0));
      return fill.erase();
    }
  }
}

/// The adjoint of an overwrite clears a shadow, and the next adjoint often adds to it. Folds the
/// two.
static void foldIntoNextUse(linalg::FillOp fill) {
  Value buffer = fill.getOutputs().front();
  auto isApart = [&](Value other) {
    return !isMemRef(other) || areDistinctAllocations(other, buffer);
  };
  for (Operation *op = fill->getNextNode(); op; op = op->getNextNode()) {
    bool isStructured = isa<linalg::LinalgOp>(op);
    size_t shared = op->getNumOperands() - llvm::count_if(op->getOperands(), isApart);
    if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && shared == 1)
      return foldInto(fill, generic);
    if (isStructured ? shared > 0 : !isMemoryEffectFree(op) && !isa<memref::AllocOp>(op))
      return;
  }
}

void sinkClearing(Block &reverse) {
  for (auto clearing : llvm::to_vector(reverse.getOps<linalg::FillOp>())) {
    Value shadow = clearing.getOutputs().front();
    if (!clearing->hasAttr(marks::clears) || !shadow.getDefiningOp<memref::AllocOp>())
      continue;
    SmallVector<Operation *> users;
    for (OpOperand *use : usesThroughViews(shadow))
      if (Operation *user = use->getOwner(); user != clearing && !isa<memref::DimOp>(user))
        users.push_back(reverse.findAncestorOpInBlock(*user));
    if (users.empty() || llvm::is_contained(users, nullptr))
      continue;
    Operation *first =
        *llvm::min_element(users, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    clearing->moveBefore(first);
    if (auto generic = dyn_cast<linalg::GenericOp>(first);
        generic && llvm::count(users, first) == 1)
      foldInto(clearing, generic);
  }
  for (auto fill : llvm::to_vector(reverse.getOps<linalg::FillOp>()))
    if (!fill->hasAttr(marks::clears))
      foldIntoNextUse(fill);
}

} // namespace mlirjit::autodiff
