#include "transforms/autodiff/Buffers.h"

#include "support/Walk.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {

bool isReal(Type type) {
  return !isa<BaseMemRefType, TensorType>(type) && isa<FloatType>(getElementTypeOrSelf(type));
}

Value real(Builder &builder, Type type, double number) {
  TypedAttr value = builder.getFloatAttr(getElementTypeOrSelf(type), number);
  if (auto vector = dyn_cast<VectorType>(type))
    value = DenseElementsAttr::get(vector, Attribute(value));
  return arith::ConstantOp::create(builder, value);
}

Expr zeroWithSlopeOf(Builder &builder, Value value) {
  Type type = value.getType();
  return {builder, SlopeOp::create(builder, type, value, real(builder, type, 1))};
}

Value placeholder(Builder &builder, Type type) {
  if (!isa<BaseMemRefType>(type) && getElementTypeOrSelf(type).isSignlessIntOrIndexOrFloat())
    return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  return ub::PoisonOp::create(builder, type);
}

Value allocateDense(Builder &builder, Value like) {
  auto type = cast<MemRefType>(like.getType());
  return memref::AllocOp::create(
      builder, MemRefType(MemRefType::Builder(type).setLayout(MemRefLayoutAttrInterface())),
      dynamicSizesOf(builder, like, type));
}

int64_t storageBytesOf(Type element) {
  if (auto descriptor = dyn_cast<BaseMemRefType>(element))
    return descriptor.hasRank() ? 8 * (3 + 2 * descriptor.getRank()) : 16;
  bool hasLayout = element.isIntOrIndexOrFloat() || isa<VectorType, ComplexType>(element);
  return hasLayout ? llvm::PowerOf2Ceil(DataLayout().getTypeSize(element)) : 128;
}

/// The offset of the lowest element, and the number of elements from there to the highest.
static std::pair<Expr, Expr> extentOf(Builder &builder, memref::ExtractStridedMetadataOp layout) {
  Expr low = Expr::index(builder, layout.getConstifiedMixedOffset()), high = low;
  Expr isEmpty = Expr::boolean(builder, false);
  for (auto [size, stride] :
       llvm::zip(layout.getConstifiedMixedSizes(), layout.getConstifiedMixedStrides())) {
    Expr reach = (Expr::index(builder, size) - 1) * Expr::index(builder, stride);
    low = low + reach.min(0);
    high = high + reach.max(0);
    isEmpty = isEmpty | (Expr::index(builder, size) == 0);
  }
  return {low, isEmpty.select(low.integer(0), high - low + 1)};
}

Value spanOf(Builder &builder, Value buffer) {
  auto [low, count] = extentOf(builder, memref::ExtractStridedMetadataOp::create(builder, buffer));
  auto type = MemRefType::get(ShapedType::kDynamic, getElementTypeOrSelf(buffer),
                              builder.getAttr<StridedLayoutAttr>(ShapedType::kDynamic, 1));
  OpFoldResult size = count.get(), one = builder.getIndexAttr(1);
  return marked(memref::ReinterpretCastOp::create(builder, type, buffer, OpFoldResult(low.get()),
                                                  ArrayRef(size), ArrayRef(one)),
                marks::spans);
}

std::pair<Value, Value> allocateAlike(Builder &builder, Value like) {
  auto type = cast<MemRefType>(like.getType());
  if (type.getLayout().isIdentity()) {
    Value dense = allocateDense(builder, like);
    return {dense, dense};
  }
  auto layout = memref::ExtractStridedMetadataOp::create(builder, like);
  auto [low, count] = extentOf(builder, layout);
  int64_t bytes = storageBytesOf(type.getElementType());
  Value memory = memref::AllocOp::create(
      builder, MemRefType::get(ShapedType::kDynamic, builder.getI8Type()), (count * bytes).get());
  auto from = [&](Expr shift) {
    return memref::ViewOp::create(builder,
                                  MemRefType::get(ShapedType::kDynamic, type.getElementType()),
                                  memory, shift.get(), count.get());
  };
  Value alike = memref::ReinterpretCastOp::create(
      builder, type, from(low * -bytes), layout.getConstifiedMixedOffset(),
      layout.getConstifiedMixedSizes(), layout.getConstifiedMixedStrides());
  return {alike, marked(from(low.integer(0)), marks::fresh)};
}

Operation *fill(Builder &builder, Value buffer, double number) {
  Type element = cast<MemRefType>(buffer.getType()).getElementType();
  Value value = isReal(element) ? real(builder, element, number) : placeholder(builder, element);
  if (auto complex = dyn_cast<ComplexType>(element)) {
    Value part = real(builder, complex.getElementType(), number);
    value = complex::CreateOp::create(builder, element, part, part);
  }
  if (isa<VectorType>(element))
    return mapInto(builder, {}, buffer, [&](ValueRange) { return value; });
  return marked(linalg::FillOp::create(builder, value, buffer), marks::apart);
}

void copy(Builder &builder, Value source, Value target) {
  marked(memref::CopyOp::create(builder, source, target), marks::apart);
}

Value copyOf(Builder &builder, Value source) {
  Value target = allocateDense(builder, source);
  copy(builder, source, target);
  return target;
}

linalg::GenericOp mapInto(Builder &builder, ValueRange inputs, Value output,
                          function_ref<Value(ValueRange)> element) {
  int64_t rank = cast<MemRefType>(output.getType()).getRank();
  SmallVector<AffineMap> maps(inputs.size() + 1, builder.getMultiDimIdentityMap(rank));
  SmallVector<utils::IteratorType> iterators(rank, utils::IteratorType::parallel);
  auto body = [&](OpBuilder &, Location, ValueRange elements) {
    linalg::YieldOp::create(builder, element(elements));
  };
  return marked(linalg::GenericOp::create(builder, inputs, output, maps, iterators, body),
                marks::apart);
}

void moveOps(Block &from, Builder &to, ValueRange arguments) {
  for (auto [old, value] : llvm::zip(from.getArguments(), arguments))
    old.replaceAllUsesWith(value);
  to.getBlock()->getOperations().splice(to.getInsertionPoint(), from.getOperations(), from.begin(),
                                        from.getTerminator()->getIterator());
}

Operation *withResults(Operation *op, TypeRange added, function_ref<void(Value, Value)> replaced) {
  if (added.empty())
    return op;
  SmallVector<Type> types(op->getResultTypes());
  llvm::append_range(types, added);
  Operation *wider = Operation::create(op->getLoc(), op->getName(), types, op->getOperands(),
                                       op->getDiscardableAttrDictionary(),
                                       op->getPropertiesStorage(), {}, op->getNumRegions());
  OpBuilder(op).insert(wider);
  for (auto [region, old] : llvm::zip(wider->getRegions(), op->getRegions()))
    region.takeBody(old);
  for (auto [old, result] : llvm::zip(op->getResults(), wider->getResults())) {
    replaced(old, result);
    old.replaceAllUsesWith(result);
  }
  op->erase();
  return wider;
}

/// Whether `buffer` is written but never read. It collects the ops that write it.
static bool isOnlyWritten(Value buffer, SetVector<Operation *> &writers) {
  return llvm::all_of(usesThroughViews(buffer), [&](OpOperand *use) {
    Operation *user = use->getOwner();
    auto structured = dyn_cast<linalg::LinalgOp>(user);
    writers.insert(user);
    if (structured)
      return structured.isDpsInit(use) && structured.getNumDpsInits() == 1 &&
             llvm::all_of(*structured.getBlock(), [](Operation &op) { return isPure(&op); });
    if (isa<SolveOp, TriangularSolveOp>(user))
      return use->getOperandNumber() + 1 == user->getNumOperands();
    return isa<memref::StoreOp, memref::CopyOp>(user) && use->getOperandNumber() == 1;
  });
}

void eraseUnused(Block &block) {
  for (bool changed = true; std::exchange(changed, false);) {
    SmallVector<Operation *> all;
    block.walk([&](Operation *op) { all.push_back(op); });
    DenseSet<Operation *> erased;
    auto erase = [&](Operation *op) {
      op->walk([&](Operation *nested) { erased.insert(nested); });
      op->erase();
    };
    for (Operation *op : llvm::reverse(all)) {
      if (erased.contains(op))
        continue;
      // An unused index check stays, since its fault is part of the program.
      if (isNamed(op, marks::slopeOp) ? op->use_empty()
                                      : op->getNumRegions() == 0 && isOpTriviallyDead(op)) {
        erase(op);
      } else if (SetVector<Operation *> writers;
                 isa<memref::AllocOp>(op) && isOnlyWritten(op->getResult(0), writers)) {
        changed |= !writers.empty();
        llvm::for_each(writers, erase);
      }
    }
  }
}

} // namespace mlirjit::autodiff
