#include "targets/cpu/kernels/Threads.h"

#include "analysis/ValueFlow.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit::kernels {
namespace {

/// Whether to rematerialise it. Indices and views are, so that the vectoriser still sees unit
/// strides.
bool isRematerializable(Operation *op) {
  if (!op || op->getNumRegions() || !(isMemoryEffectFree(op) || isNamed(op, marks::indexOp)))
    return false;
  auto isNumber = [](Type type) { return isa<FloatType, VectorType, ComplexType>(type); };
  return op->hasTrait<OpTrait::ConstantLike>() || (llvm::none_of(op->getResultTypes(), isNumber) &&
                                                   llvm::none_of(op->getOperandTypes(), isNumber));
}

/// Whether the memory may still be in use when its allocation runs again.
bool outlastsIteration(Operation *allocation) {
  SetVector<Value> aliases;
  aliases.insert(allocation->getResult(0));
  for (size_t i = 0; i < aliases.size(); ++i) {
    for (Operation *user : aliases[i].getUsers()) {
      bool isEnd = user->hasTrait<OpTrait::IsTerminator>();
      Operation *definition = isEnd ? user->getParentOp() : user;
      auto store = dyn_cast<memref::StoreOp>(user);
      if ((store && store.getValue() == aliases[i]) ||
          (isEnd && isa<LoopLikeOpInterface>(definition) && definition->isAncestor(allocation)))
        return true;
      aliases.insert_range(llvm::make_filter_range(definition->getResults(), isMemRef));
    }
  }
  return false;
}

Type storedType(Type type) {
  return type.isInteger(1) ? IntegerType::get(type.getContext(), 8) : type;
}

scf::ForOp plainLoop(Builder &builder, Value count, ValueRange initial = {}) {
  Expr end(builder, count);
  auto loop =
      scf::ForOp::create(builder, end.integer(0).get(), count, end.integer(1).get(), initial);
  builder.setInsertionPointToStart(loop.getBody());
  return marked(loop, marks::rolled);
}

} // namespace

Threads::Threads(Builder &builder, gpu::LaunchOp launch, ValueRange blockIds,
                 const Uniformity &uniformity)
    : builder(builder), launch(launch), blockIds(blockIds), uniformity(uniformity),
      start(builder.getBlock()) {
  bind(axesOf(launch.getBlockIds()), Slots(3), blockIds);
}

void Threads::forEach(Value mask, function_ref<void()> body) {
  OpBuilder::InsertionGuard guard(builder);
  Expr width(builder, launch.getBlockSizeX()), height(builder, launch.getBlockSizeY());
  loops.push_back(marked(plainLoop(builder, launch.getBlockSizeZ()), marks::scalar));
  Value z = loops.back().getInductionVar(),
        y = marked(plainLoop(builder, height), marks::scalar).getInductionVar();
  Expr first = (Expr(builder, z) * height + Expr(builder, y)) * width;
  Value x =
      marked(marked(plainLoop(builder, width), marks::lanes), marks::scalar).getInductionVar();
  thread = Expr(builder, x) + first;
  Values place = blockIds;
  place.append({x, y, z});
  builder.create(builder.getLoc(), builder.getStringAttr(marks::placeOp), place);
  if (mask)
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, loadFlag(mask), /*withElse=*/false).thenBlock());
  local.clear();
  local.map(axesOf(launch.getThreadIds()), Values{x, y, z});
  body();
}

LogicalResult Threads::finish() {
  // A thread loop is dead if later ones rematerialise all that it computes.
  for (scf::ForOp loop : loops) {
    bool acts = anyOp(loop, [](Operation *op) {
      return !isa<scf::ForOp, scf::IfOp, scf::YieldOp>(op) && !isNamed(op, marks::placeOp) &&
             !(isa<memref::LoadOp>(op) ? op->hasAttr(marks::safe)
                                       : isPure(op) && !op->hasAttr(marks::exact));
    });
    if (!acts)
      loop.erase();
  }
  return unstorable ? emitError(unstorable->getLoc())
                          << "a value of type " << unstorable->getType()
                          << " cannot be kept across a barrier; keep numbers and memrefs"
                    : success();
}

bool Threads::isOutside(Value value) {
  return !launch.getBody().isAncestor(value.getParentRegion());
}

Operation *Threads::rematerialize(Operation *op, IRMapping &mapping) {
  Operation *copy = builder.clone(*op, mapping);
  // The original op has made the check.
  copy->removeAttr(isNamed(copy, marks::indexOp) ? StringRef("axis") : StringRef(marks::exact));
  return copy;
}

/// A thread's static allocation that lives across a barrier is a slice of one array for the block.
Value Threads::privateMemory(Operation *allocation) {
  auto type = cast<MemRefType>(allocation->getResult(0).getType());
  Type element = type.getElementType();
  if (!type.hasStaticShape() || !type.getLayout().isIdentity() ||
      !(element.isIntOrIndexOrFloat() || isa<ComplexType, VectorType>(element)))
    return nullptr;
  int64_t bytes = type.getNumElements() * llvm::PowerOf2Ceil(DataLayout().getTypeSize(element));
  Value &all = arrays[allocation->getResult(0)];
  all = all ? all : allocate(builder.getI8Type(), maxThreads * bytes);
  return marked(memref::ViewOp::create(builder, type, all, (Expr(builder, thread) * bytes).get(),
                                       ValueRange()),
                marks::safe);
}

Operation *Threads::run(Operation *op) {
  auto isAcrossBarrier = [&](Operation *user) {
    Operation *last = op->getBlock()->findAncestorOpInBlock(*user);
    return isView(user) || last->hasTrait<OpTrait::IsTerminator>() ||
           llvm::any_of(llvm::make_range(op->getIterator(), std::next(last->getIterator())),
                        [](Operation &between) { return contains<gpu::BarrierOp>(&between); });
  };
  bool isPrivate = isa<memref::AllocOp, memref::AllocaOp>(op) && contains<gpu::BarrierOp>(launch) &&
                   llvm::any_of(op->getUsers(), isAcrossBarrier);
  if (Value memory = isPrivate && !outlastsIteration(op) ? privateMemory(op) : nullptr) {
    local.map(op->getResult(0), memory);
    return memory.getDefiningOp();
  }
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  for (Value value : used)
    get(value);
  Operation *copy = builder.clone(*op, local);
  // An alloca would end with its thread loop's iteration, so it moves to the heap.
  if (auto onStack = dyn_cast<memref::AllocaOp>(copy); onStack && isPrivate) {
    copy =
        memref::AllocOp::create(builder, op->getLoc(), onStack.getType(), onStack.getDynamicSizes(),
                                onStack.getSymbolOperands(), onStack.getAlignmentAttr());
    local.map(op->getResults(), copy->getResults());
    onStack.erase();
  }
  for (auto [original, result] : llvm::zip(op->getResults(), copy->getResults()))
    origins[original] = {result, thread, loops.back()};
  return copy;
}

Value Threads::get(Value original) {
  if (Value found = local.lookupOrNull(original); found || isOutside(original))
    return found ? found : original;
  Operation *op = original.getDefiningOp();
  if (known.contains(original)) {
    local.map(original, known[original]);
  } else if (isRematerializable(op)) {
    for (Value operand : op->getOperands())
      get(operand);
    rematerialize(op, local);
  } else if (!uniformity.varies(original)) {
    Origin origin = origins.at(original);
    Value cell = allocateFor(original, 1);
    Builder at(original.getLoc(), origin.copy.getDefiningOp()->getBlock(),
               std::next(origin.copy.getDefiningOp()->getIterator()));
    storeAt(at, cell, Expr::index(at, 0), origin.copy);
    at.setInsertionPointAfter(origin.loop);
    local.map(original, known[original] = loadAt(at, cell, Expr::index(at, 0), original.getType()));
  } else if (isa_and_nonnull<memref::AllocOp, memref::AllocaOp>(op) &&
             !origins.contains(original)) {
    local.map(original, privateMemory(op));
  } else {
    if (!arrays.contains(original)) {
      Origin origin = origins.at(original);
      Builder at(original.getLoc(), origin.copy.getDefiningOp()->getBlock(),
                 std::next(origin.copy.getDefiningOp()->getIterator()));
      storeAt(at, arrays[original] = allocateFor(original), origin.thread, origin.copy);
    }
    local.map(original, loadAt(builder, arrays[original], thread, original.getType()));
  }
  return local.lookup(original);
}

Value Threads::uniform(Value original) {
  // What a thread would compute from uniform values, the block can.
  local.clear();
  return get(original);
}

Value Threads::allocateShared(Operation *allocation) {
  local.clear();
  for (Value size : allocation->getOperands())
    get(size);
  auto type = cast<MemRefType>(allocation->getResult(0).getType());
  Value buffer = allocation->getNumOperands()
                     ? Value(builder.clone(*allocation, local)->getResult(0))
                     : memref::AllocaOp::create(builder, allocation->getLoc(), type,
                                                builder.getI64IntegerAttr(64));
  buffer.getDefiningOp()->removeAttr(marks::shared);
  if (allocation->hasAttr(marks::internal) && type.getElementType().isInteger(8))
    clear(builder, buffer, Expr::index(builder, type.getNumElements()));
  return known[allocation->getResult(0)] = buffer;
}

Value Threads::allocateFor(Value original, int64_t count) {
  if (MemRefType::isValidElementType(original.getType()))
    return allocate(original.getType(), count);
  unstorable = original;
  return allocate(builder.getI64Type(), count);
}

Value Threads::allocate(Type element, int64_t count) {
  Builder at = Builder::atBlockBegin(launch.getLoc(), start);
  return memref::AllocaOp::create(at, MemRefType::get(count, storedType(element)),
                                  at.getI64IntegerAttr(64));
}

Value Threads::loadAt(Builder &at, Value array, Value index, Type type) {
  Value stored = marked(memref::LoadOp::create(at, array, index), marks::safe);
  return type.isInteger(1) ? (Expr(at, stored) != 0).get() : stored;
}

void Threads::storeAt(Builder &at, Value array, Value index, Value value) {
  if (value.getType().isInteger(1))
    value = arith::ExtUIOp::create(at, at.getI8Type(), value);
  auto store = memref::StoreOp::create(at, value, array, index);
  // A store of a memref that is marked safe promises that nothing writes through it.
  marked(store, isa<BaseMemRefType>(value.getType()) ? marks::keeps : marks::safe);
}

Value Threads::load(Value array) {
  return loadAt(builder, array, thread, cast<MemRefType>(array.getType()).getElementType());
}
Value Threads::loadFlag(Value array) { return loadAt(builder, array, thread, builder.getI1Type()); }
void Threads::store(Value array, Value value) { storeAt(builder, array, thread, value); }

void Threads::store(const Slots &slots, ValueRange originals) {
  // A parallel copy: all are read before any is written, since a loop may permute them.
  for (auto [slot, original] : llvm::zip(slots, originals))
    if (slot && arrays.lookup(original) != slot)
      get(original);
  for (auto [slot, original] : llvm::zip(slots, originals))
    if (slot && arrays.lookup(original) != slot)
      store(slot, get(original));
}

Values Threads::uniformOf(const Slots &slots, ValueRange originals) {
  Values values;
  for (auto [slot, original] : llvm::zip(slots, originals))
    if (!slot)
      values.push_back(uniform(original));
  return values;
}

Threads::Slots Threads::slotsFor(ValueRange originals) {
  return llvm::map_to_vector(originals, [&](Value value) {
    return uniformity.varies(value) ? allocateFor(value) : Value();
  });
}

void Threads::bind(ValueRange originals, const Slots &slots, ValueRange uniform) {
  auto next = uniform.begin();
  for (auto [original, slot] : llvm::zip(originals, slots))
    slot ? arrays[original] = slot : known[original] = *next++;
}

void Threads::clear(Builder &at, Value array, Value count) {
  OpBuilder::InsertionGuard guard(at);
  Value zero = arith::ConstantOp::create(
      at, at.getZeroAttr(cast<MemRefType>(array.getType()).getElementType()));
  Value index = plainLoop(at, count).getInductionVar();
  storeAt(at, array, index, zero);
}

Value Threads::zeroedAtStart(Type element) {
  Value array = allocate(element);
  Builder at(launch.getLoc(), array.getDefiningOp()->getNextNode());
  clear(at, array, threadCount(at, launch));
  return array;
}

Value Threads::emptyMask() {
  Value mask = allocate(builder.getI1Type());
  clear(builder, mask, threadCount(builder, launch));
  return mask;
}

Expr Threads::anyIs(Value mask, bool wanted) {
  scf::ForOp loop = plainLoop(builder, threadCount(builder, launch),
                              arith::ConstantIntOp::create(builder, 0, 8).getResult());
  Expr truth(builder, loadAt(builder, mask, loop.getInductionVar(), builder.getI8Type()));
  Expr matches = wanted ? truth : truth.integer(1) - truth;
  scf::YieldOp::create(builder, (Expr(builder, loop.getRegionIterArg(0)) | matches).get());
  builder.setInsertionPointAfter(loop);
  return Expr(builder, loop.getResult(0)) != 0;
}

} // namespace mlirjit::kernels
