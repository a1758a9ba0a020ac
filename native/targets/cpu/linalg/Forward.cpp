// Copy elision. `y[...] = f(x)` must act as if all of x were read first, so the frontend computes
// into a temporary and copies that. When x and y do not overlap, the op can write to y directly.
#include "targets/cpu/linalg/Loops.h"

#include "analysis/ValueFlow.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "targets/cpu/linalg/Operands.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// The op just before the copy, if it writes the copied temporary and nothing else uses that.
linalg::GenericOp findProducer(memref::CopyOp copy) {
  auto op = dyn_cast_or_null<linalg::GenericOp>(copy->getPrevNode());
  auto temporary = copy.getSource().getDefiningOp<memref::AllocOp>();
  if (!op || !temporary || !op->hasAttr(marks::apart) || op->hasAttr(marks::scalar) ||
      op.getNumDpsInits() != 1 || op.getOutputs()[0] != temporary || !isElementwise(op) ||
      !op.getRegionOutputArgs()[0].use_empty() || !llvm::hasNItems(temporary->getUses(), 2) ||
      !llvm::all_of(*op.getBody(), [](Operation &inner) { return isMemoryEffectFree(&inner); }))
    return nullptr;
  return op;
}

/// A type that both the target and a dense temporary can be cast to.
MemRefType commonType(MemRefType target) {
  if (target.getLayout().isIdentity())
    return target;
  SmallVector<int64_t> strides(target.getRank(), ShapedType::kDynamic);
  if (!strides.empty() && target.getStridesAndOffset().first.back() == 1)
    strides.back() = 1;
  return MemRefType::Builder(target).setLayout(
      StridedLayoutAttr::get(target.getContext(), ShapedType::kDynamic, strides));
}

/// The first op to use a temporary whose last use is a copy to the caller's memory, or null.
Operation *firstWriter(memref::CopyOp copy) {
  auto temporary = copy.getSource().getDefiningOp<memref::AllocOp>();
  auto target = dyn_cast<MemRefType>(copy.getTarget().getType());
  if (!temporary || !target || temporary->getBlock() != copy->getBlock() ||
      !temporary.getType().getLayout().isIdentity() ||
      !isFunctionArgument(underlyingBuffer(copy.getTarget())) ||
      !memref::CastOp::areCastCompatible(temporary.getType(), commonType(target)))
    return nullptr;
  // These ops take a memref of any layout. A view's type depends on its source's.
  auto isAccess = llvm::IsaPred<linalg::LinalgOp, memref::CopyOp, memref::DimOp, memref::LoadOp,
                                memref::StoreOp>;
  if (target != temporary.getType() && !llvm::all_of(temporary->getUsers(), isAccess))
    return nullptr;
  Block *block = copy->getBlock();
  for (OpOperand *use : usesThroughViews(temporary)) {
    Operation *user = block->findAncestorOpInBlock(*use->getOwner());
    if (!user || copy->isBeforeInBlock(user) || !isAccess(use->getOwner()) ||
        (isa<memref::StoreOp>(use->getOwner()) && use->getOperandNumber() == 0))
      return nullptr;
  }
  Operation *first = copy;
  for (Operation *user : temporary->getUsers())
    if (Operation *op = block->findAncestorOpInBlock(*user); op && op->isBeforeInBlock(first))
      first = op;
  return first == copy ? nullptr : first;
}

Value snapshotOf(Builder &builder, Value source) {
  auto type = cast<MemRefType>(source.getType());
  Value copy = marked(
      memref::AllocOp::create(builder, memref::getMixedSizes(builder, builder.getLoc(), source),
                              type.getElementType()),
      marks::safe);
  marked(marked(memref::CopyOp::create(builder, source, copy), marks::safe), marks::apart);
  return copy;
}

class Forwarder {
public:
  explicit Forwarder(ModuleOp module) : symbols(module) {}

  void forward(linalg::GenericOp op, memref::CopyOp copy) {
    Builder builder(op.getLoc(), op);
    Value target = copy.getTarget();
    Expr apart = Expr::boolean(builder, true);
    AffineMap written = op.getIndexingMapsArray().back();
    for (OpOperand *input : op.getDpsInputOperands()) {
      AffineMap map = op.getMatchingIndexingMap(input);
      if (!isa<MemRefType>(input->get().getType()))
        continue;
      // As in `a -= a[0]`: a copy of the row is far smaller than one of the result.
      if (op.getNumLoops() > 1 && getUnusedDimsBitVector(map).any() &&
          aliasOf(target, input->get()) == Alias::Shared)
        input->set(snapshotOf(builder, input->get()));
      apart = apart & checkNoOverlap(builder, target, input->get(), /*mayCoincide=*/map == written);
    }
    redirect(builder, copy, apart);
  }

  /// For a temporary that any number of ops compute, as `materialize_in_destination` leaves one.
  void forwardAll(memref::CopyOp copy) {
    Operation *first = firstWriter(copy);
    Value target = copy.getTarget();
    if (!first || !isAvailableAt(target, first))
      return;
    Value temporary = copy.getSource();
    SetVector<Value> others;
    for (Operation &op : llvm::make_range(first->getIterator(), copy->getIterator()))
      if (anyOp(&op, [&](Operation *inner) { return !noteAccesses(inner, copy, first, others); }))
        return;
    Builder builder(copy.getLoc(), first);
    Expr apart = checkNoSelfOverlap(builder, target);
    for (auto [axis, size] :
         llvm::enumerate(temporary.getDefiningOp<memref::AllocOp>().getMixedSizes()))
      apart = apart & (Expr::dim(builder, target, axis) == Expr::index(builder, size));
    for (Value other : others)
      apart = apart & checkNoOverlap(builder, target, other, /*mayCoincide=*/false);
    redirect(builder, copy, apart);
  }

private:
  /// From the builder's position on, uses the copy's target for its source wherever `apart` holds.
  void redirect(Builder &builder, memref::CopyOp copy, Expr apart) {
    auto whole = copy.getSource().getDefiningOp<memref::AllocOp>();
    SmallVector<Value> sizes;
    for (Value size : whole.getDynamicSizes())
      sizes.push_back(apart.select(Expr::index(builder, 0), {builder, size}));
    Value temporary = memref::AllocOp::create(builder, whole.getType(), sizes);
    MemRefType type = commonType(cast<MemRefType>(copy.getTarget().getType()));
    Value common = builder.createOrFold<memref::CastOp>(type, copy.getTarget());
    Value spare = builder.createOrFold<memref::CastOp>(type, temporary);
    Value chosen = arith::SelectOp::create(builder, apart.get(), common, spare);
    builder.setInsertionPoint(copy);
    branch(builder, !apart, [&] {
      func::CallOp::create(builder, copier(whole.getType(), type, copy.getLoc()),
                           {temporary, common});
    });
    copy.erase();
    replace(whole, chosen);
  }

  bool isAvailableAt(Value value, Operation *position) {
    Operation *view = value.getDefiningOp();
    if (isView(view) && !dominance.properlyDominates(value, position) &&
        view->getBlock() == position->getBlock() &&
        llvm::all_of(view->getOperands(),
                     [&](Value operand) { return dominance.properlyDominates(operand, position); }))
      view->moveBefore(position);
    return dominance.properlyDominates(value, position);
  }

  /// Adds the buffers that `op` accesses and that may overlap the target. False if those are not
  /// all known at `first`.
  bool noteAccesses(Operation *op, memref::CopyOp copy, Operation *first, SetVector<Value> &found) {
    if (isa<RequireOp>(op) || isMemoryEffectFree(op))
      return true;
    if (!isa<MemoryEffectOpInterface>(op) && !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>())
      return false;
    if (!llvm::is_contained({"linalg", "memref", "scf", "vector"},
                            op->getName().getDialectNamespace()))
      return false;
    for (Value buffer : llvm::make_filter_range(op->getOperands(), isMemRef)) {
      if (!mayAlias(buffer, copy.getTarget()))
        continue;
      if (!dominance.properlyDominates(buffer, first))
        buffer = underlyingBuffer(buffer);
      if (!isa<MemRefType>(buffer.getType()) || !dominance.properlyDominates(buffer, first))
        return false;
      found.insert(buffer);
    }
    return true;
  }

  /// The fallback copy is a function, shared by type, since each loop adds to compile time.
  func::FuncOp copier(MemRefType source, MemRefType target, Location location) {
    func::FuncOp &known = copiers[{source, target}];
    if (known)
      return known;
    Builder builder(location, location.getContext());
    known = func::FuncOp::create(location, "mlirjit_copy",
                                 builder.getFunctionType({source, target}, {}));
    known.setPrivate();
    known.setNoInline(true);
    symbols.insert(known);
    builder.setInsertionPointToStart(known.addEntryBlock());
    AffineMap identity = builder.getMultiDimIdentityMap(source.getRank());
    SmallVector<utils::IteratorType> iterators(source.getRank(), utils::IteratorType::parallel);
    linalg::GenericOp::create(builder, known.getArgument(0), known.getArgument(1),
                              ArrayRef{identity, identity}, iterators,
                              [&](OpBuilder &, Location, ValueRange elements) {
                                linalg::YieldOp::create(builder, elements.front());
                              })
        ->setAttr(marks::apart, builder.getUnitAttr());
    func::ReturnOp::create(builder);
    return known;
  }

  SymbolTable symbols;
  DominanceInfo dominance;
  DenseMap<std::pair<Type, Type>, func::FuncOp> copiers;
};

} // namespace

void forwardCopies(ModuleOp module) {
  Forwarder forwarder(module);
  for (auto copy : collect<memref::CopyOp>(module))
    if (linalg::GenericOp producer = copy->hasAttr(marks::safe) ? findProducer(copy) : nullptr)
      forwarder.forward(producer, copy);
    else if (!copy->hasAttr(marks::safe))
      forwarder.forwardAll(copy);
}

} // namespace mlirjit
