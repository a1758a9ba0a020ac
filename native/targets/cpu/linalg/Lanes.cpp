#include "targets/cpu/linalg/Lanes.h"

#include "analysis/CostModel.h"
#include "analysis/Uniformity.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlirjit {
namespace {

Value firstLanes(Builder &builder, int64_t width, Expr count) {
  // Upstream's create_mask does the same with more steps to guard against overflow.
  auto type = VectorType::get(width, builder.getI32Type());
  SmallVector<int32_t> numbers = llvm::to_vector(llvm::seq<int32_t>(width));
  Expr lanes(builder,
             arith::ConstantOp::create(builder, DenseElementsAttr::get(type, ArrayRef(numbers))));
  Value limit = count.min(width).cast(builder.getI32Type());
  return lanes < Expr(builder, builder.createOrFold<vector::BroadcastOp>(type, limit));
}

Value laneOffsets(Lanes lanes, Expr stride) {
  Builder &builder = lanes.builder;
  Expr numbers(builder, vector::StepOp::create(builder, lanes.of(builder.getIndexType())));
  return numbers * Expr(builder, lanes.broadcast(stride));
}

bool holdsComplex(Value memory) { return isa<ComplexType>(getElementTypeOrSelf(memory)); }

/// The offsets of pairs of elements that start `stride` apart.
Value partOffsets(Lanes lanes, Expr stride) {
  Builder &builder = lanes.builder;
  Expr first(builder, laneOffsets(lanes, stride));
  return vector::InterleaveOp::create(builder, first.get(), (first + 1).get());
}

Value maskOrAll(Lanes lanes) {
  Value used = lanes.mask();
  return used ? used : lanes.broadcast(Expr::boolean(lanes.builder, true));
}

Value gather(Lanes lanes, Value memory, Expr offset, Value offsets) {
  Type element = getElementTypeOrSelf(memory);
  return unchecked<vector::GatherOp>(lanes.builder, lanes.of(element), memory, Values{offset},
                                     offsets, maskOrAll(lanes), lanes.zeros(element));
}

void scatter(Lanes lanes, Value vector, Value memory, Expr offset, Value offsets) {
  unchecked<vector::ScatterOp>(lanes.builder, Type(), memory, Values{offset}, offsets,
                               maskOrAll(lanes), vector);
}

/// Loads pairs of elements that start `stride` apart. A gather would take two loads for each.
Value loadPairs(Lanes lanes, Value memory, Expr offset, Expr stride) {
  if (stride.constant() == 2)
    return lanes.parts().load(memory, offset, offset.integer(1));
  if (lanes.mask())
    return gather(lanes.parts(), memory, offset, partOffsets(lanes, stride));
  if (lanes.width == 1)
    return lanes.parts().load(memory, offset, offset.integer(1));
  Lanes half{lanes.builder, lanes.width / 2};
  Value first = loadPairs(half, memory, offset, stride);
  Value second = loadPairs(half, memory, offset + stride * half.width, stride);
  return vector::ShuffleOp::create(lanes.builder, first, second,
                                   llvm::to_vector(llvm::seq(2 * lanes.width)));
}

bool suitsVectors(Type type) {
  return type.isIndex() || (type.isSignlessInteger() && type.getIntOrFloatBitWidth() <= 64) ||
         isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

/// Which values of the op's body differ between the lanes of a vector along `loop`.
Uniformity uniformityAlong(const Nest &nest, unsigned loop) {
  Values seeds;
  for (BlockArgument argument : nest.op.getBlock()->getArguments())
    if (unsigned i = argument.getArgNumber(); nest.operands[i].isWritten || nest.moves(i, loop))
      seeds.push_back(argument);
  for (auto index : nest.op.getBlock()->getOps<linalg::IndexOp>())
    if (index.getDim() == loop)
      seeds.push_back(index);
  return Uniformity(nest.op, seeds);
}

/// Lets a reduction's multiplication and addition contract to an FMA; its order is already free.
void allowFma(Builder &builder, Operation *sum) {
  if (!isa_and_nonnull<arith::AddFOp>(sum))
    return;
  for (Value term : sum->getOperands())
    if (auto product = term.getDefiningOp<arith::MulFOp>(); product && product->hasOneUse())
      for (Operation *op : {sum, product.getOperation()})
        op->setAttr("fastmath",
                    builder.getAttr<arith::FastMathFlagsAttr>(arith::FastMathFlags::contract));
}

} // namespace

void prefetch(Builder &builder, Value memory, Expr offset, bool toWrite) {
  memref::PrefetchOp::create(builder, memory, Values{offset}, toWrite, /*localityHint=*/3,
                             /*isDataCache=*/true);
}

Lanes Lanes::parts() const {
  return {builder, 2 * width, active ? std::optional(*active * 2) : std::nullopt};
}

Value Lanes::mask() const {
  if (!active || active->constant().value_or(0) >= width)
    return nullptr;
  return firstLanes(builder, width, *active);
}

Expr Lanes::bitsOf(Value truths) const {
  auto type = VectorType::get(1, builder.getIntegerType(width));
  return {builder,
          vector::ExtractOp::create(builder, vector::BitCastOp::create(builder, type, truths), 0)};
}

Value Lanes::zeros(Type element) const {
  return arith::ConstantOp::create(builder, builder.getZeroAttr(of(element)));
}

Value Lanes::broadcast(Value scalar) const {
  if (isa<ComplexType>(scalar.getType())) {
    Value real = broadcast(complex::ReOp::create(builder, scalar));
    return vector::InterleaveOp::create(builder, real,
                                        broadcast(complex::ImOp::create(builder, scalar)));
  }
  return builder.createOrFold<vector::BroadcastOp>(of(scalar.getType()), scalar);
}

Value Lanes::load(Value memory, Expr offset, Expr stride) const {
  if (holdsComplex(memory)) {
    return loadPairs(*this, viewAsParts(builder, memory), offset * 2, stride * 2);
  }
  VectorType type = of(getElementTypeOrSelf(memory));
  Values at = {offset};
  int64_t step = stride.constant().value_or(INT64_MAX);
  Value used = mask();
  if (step == 1 && !used)
    return unchecked<vector::LoadOp>(builder, type, memory, at);
  if (step == 1)
    return unchecked<vector::MaskedLoadOp>(builder, type, memory, at, used,
                                           zeros(type.getElementType()));
  if (step > 1 && step <= cost::maxShuffledStride) {
    Expr count = active ? active->min(width) : offset.integer(width);
    Lanes spread{builder, width * step, (count - 1) * step + 1};
    Value all = spread.load(memory, offset, offset.integer(1));
    auto picks = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) { return lane * step; });
    return vector::ShuffleOp::create(builder, all, all, picks);
  }
  return gather(*this, memory, offset, laneOffsets(*this, stride));
}

void Lanes::store(Value vector, Value memory, Expr offset, Expr stride) const {
  if (holdsComplex(memory)) {
    memory = viewAsParts(builder, memory);
    return stride.constant() == 1
               ? parts().store(vector, memory, offset * 2, stride)
               : scatter(parts(), vector, memory, offset * 2, partOffsets(*this, stride * 2));
  }
  Values at = {offset};
  Value used = mask();
  if (int64_t step = stride.constant().value_or(0); step > 1 && step <= cost::maxShuffledStride) {
    auto spread = [&](Value lanes, Value between) -> Value {
      auto picks = llvm::map_to_vector(llvm::seq(width * step), [&](int64_t place) {
        return place % step ? width : place / step;
      });
      return vector::ShuffleOp::create(builder, lanes, between, picks);
    };
    unchecked<vector::MaskedStoreOp>(builder, memory, at,
                                     spread(maskOrAll(*this), zeros(builder.getI1Type())),
                                     spread(vector, vector));
  } else if (stride.constant() != 1)
    scatter(*this, vector, memory, offset, laneOffsets(*this, stride));
  else if (used && active->constant() > 0)
    // A masked store stalls a load of the next row, and is slow in itself on some processors.
    unchecked<vector::StoreOp>(
        builder,
        Value(vector::ShuffleOp::create(builder, vector, vector,
                                        llvm::to_vector(llvm::seq(*active->constant())))),
        memory, at);
  else if (used)
    unchecked<vector::MaskedStoreOp>(builder, memory, at, used, vector);
  else
    unchecked<vector::StoreOp>(builder, vector, memory, at);
}

Value Lanes::load(const Nest &nest, unsigned operand, unsigned loop) const {
  const Access &access = nest.accesses[operand];
  if (!access.part)
    return load(access.memory, access.offset, access.strides[loop]);
  // Both parts then come from one load, at the real part's offset.
  const Access &real = nest.accesses[operand - *access.part];
  Value pairs = loadPairs(*this, real.memory, real.offset, real.strides[loop]);
  return vector::DeinterleaveOp::create(builder, pairs).getResult(*access.part);
}

void Lanes::store(const Nest &nest, unsigned operand, unsigned loop, Value vector) const {
  const Access &access = nest.accesses[operand];
  store(vector, access.memory, access.offset, access.strides[loop]);
}

void forEachVector(Builder &builder, Expr count, int64_t wide, int64_t narrow,
                   function_ref<void(Expr, Lanes)> body) {
  Expr whole = count.quotient(wide);
  emitLoop(builder, whole, [&](Expr i) { body(i * wide, {builder, wide}); });
  forEachRemainderVector(
      builder, whole * wide, count, wide, narrow, {},
      [&](Expr start, Lanes lanes, ValueRange) { return body(start, lanes), Values(); });
}

Values forEachRemainderVector(Builder &builder, Expr start, Expr count, int64_t wide, int64_t width,
                              ValueRange carried,
                              function_ref<Values(Expr, Lanes, ValueRange)> body) {
  Expr rest = count - start;
  if (wide == width)
    return choose(
        builder, rest > 0, [&] { return body(start, {builder, width, rest}, carried); },
        [&] { return Values(carried); });
  return emitLoop(builder, rest.ceilDiv(width), carried, [&](Expr i, ValueRange values) {
    Span span = chunkOf(rest, rest.integer(width), i);
    return body(start + span.start, {builder, width, span.length}, values);
  });
}

Values loadTransposed(Builder &builder, int64_t width, Value memory, Expr offset, Expr stride,
                      Expr rows, Expr columns) {
  Values lines;
  for (int64_t row = 0; row < width; ++row)
    lines.push_back(Lanes{builder, width, columns}.load(
        memory, offset + (rows - 1).min(row) * stride, offset.integer(1)));
  return transposeSquare(builder, lines);
}

Values transposeSquare(Builder &builder, Values lines) {
  int64_t width = lines.size(),
          parts = cast<VectorType>(lines[0].getType()).getNumElements() / width;
  // Each stage swaps the off-diagonal quarters of squares that are twice as large as before.
  for (int64_t block = 1; block < width; block *= 2) {
    SmallVector<int64_t> upper, lower;
    int64_t length = width * parts, run = block * parts;
    for (int64_t lane = 0; lane < length; ++lane) {
      upper.push_back(lane & run ? length + lane - run : lane);
      lower.push_back(lane & run ? length + lane : lane + run);
    }
    for (int64_t row = 0; row < width; ++row) {
      if (row & block)
        continue;
      Value first = lines[row], second = lines[row + block];
      lines[row] = vector::ShuffleOp::create(builder, first, second, upper);
      lines[row + block] = vector::ShuffleOp::create(builder, first, second, lower);
    }
  }
  return lines;
}

/// A vector of i1 or i4 is bit-packed and a memref is not, so only whole bytes can be loaded as
/// one.
bool fitsVectorsInMemory(Type element) {
  return suitsVectors(element) &&
         (element.isIndex() ||
          llvm::is_contained({8u, 16u, 32u, 64u}, element.getIntOrFloatBitWidth()));
}

/// A divisor must be a constant, since inactive lanes hold zeros and would trap.
bool isVectorizable(Operation &op) {
  APInt divisor;
  bool mayTrap = isa<arith::RemSIOp, arith::RemUIOp>(op) &&
                 (!matchPattern(op.getOperand(1), m_ConstantInt(&divisor)) || divisor.isZero() ||
                  divisor.isAllOnes());
  return OpTrait::hasElementwiseMappableTraits(&op) && isPure(&op) &&
         llvm::is_contained({"arith", "math"}, op.getName().getDialectNamespace()) && !mayTrap &&
         !isa<arith::FloorDivSIOp, math::IPowIOp>(op) &&
         llvm::all_of(op.getOperandTypes(), suitsVectors) &&
         llvm::all_of(op.getResultTypes(), suitsVectors);
}

Values Lanes::apply(Operation &op, ValueRange operands) const {
  auto types =
      llvm::map_to_vector(op.getResultTypes(), [&](Type type) -> Type { return of(type); });
  return mlir::clone(builder, &op, types, operands)->getResults();
}

Value Lanes::countingFrom(Expr first) const {
  return Expr(builder, broadcast(first)) + Expr(builder, laneOffsets(*this, first.integer(1)));
}

std::string findVectorObstacle(const Nest &nest, unsigned loop) {
  for (auto [i, operand] : llvm::enumerate(nest.operands)) {
    if (!operand.isWritten && !(nest.isRead(i) && nest.moves(i, loop)))
      continue;
    Type element = nest.element(i);
    if (!nest.accesses[i].memory)
      return "an indexing map is not linear";
    if (!fitsVectorsInMemory(element))
      return "its element type does not suit vectors";
  }
  Uniformity uniformity = uniformityAlong(nest, loop);
  for (Operation &op : nest.op.getBlock()->without_terminator()) {
    bool varies = uniformity.anyVaries(op.getOperands());
    if (op.getNumRegions() || (varies && !isVectorizable(op)))
      return ("its body has " + op.getName().getStringRef()).str();
  }
  return "";
}

SetVector<Value> sliceOfBody(linalg::LinalgOp op, Value value) {
  SetVector<Value> slice;
  if (isDefinedIn(value, op))
    slice.insert(value);
  for (size_t i = 0; i < slice.size(); ++i)
    if (Operation *definition = slice[i].getDefiningOp())
      for (Value operand : definition->getOperands())
        if (isDefinedIn(operand, op))
          slice.insert(operand);
  return slice;
}

/// Gives `wanted`, which are values of the body. It leaves out the ops that `isNeeded` rejects.
static Values emitVectorValues(const Nest &nest, unsigned loop, Lanes lanes, ValueRange outputs,
                               ValueRange wanted, function_ref<bool(Operation &)> isNeeded) {
  Builder &builder = lanes.builder;
  Block *body = nest.op.getBlock();
  Uniformity uniformity = uniformityAlong(nest, loop);
  IRMapping mapping;
  size_t inputs = nest.op.getNumDpsInputs();
  for (BlockArgument argument : body->getArguments()) {
    if (unsigned i = argument.getArgNumber(); i >= inputs && !outputs.empty())
      mapping.map(argument, outputs[i - inputs]);
    else if (i < inputs && !argument.use_empty())
      mapping.map(argument, nest.moves(i, loop) ? lanes.load(nest, i, loop) : nest.load(i));
  }
  auto widened = [&](Value value) {
    Value known = mapping.lookupOrDefault(value);
    return uniformity.varies(value) ? known : lanes.broadcast(known);
  };
  for (Operation &original : llvm::make_filter_range(body->without_terminator(), isNeeded)) {
    bool varies = uniformity.anyVaries(original.getResults());
    if (auto index = dyn_cast<linalg::IndexOp>(original)) {
      Expr first = nest.origin[index.getDim()];
      mapping.map(index.getResult(), varies ? lanes.countingFrom(first) : first.get());
    } else if (varies) {
      mapping.map(original.getResults(),
                  lanes.apply(original, llvm::map_to_vector(original.getOperands(), widened)));
    } else {
      builder.clone(original, mapping);
    }
  }
  return llvm::map_to_vector(wanted, widened);
}

Value emitVectorTerm(const Nest &nest, unsigned loop, Lanes lanes, Value term) {
  SetVector<Value> slice = sliceOfBody(nest.op, term);
  return emitVectorValues(nest, loop, lanes, {}, term, [&](Operation &op) {
    return llvm::any_of(op.getResults(), [&](Value result) { return slice.contains(result); });
  })[0];
}

Values emitVectorBody(const Nest &nest, unsigned loop, Lanes lanes, ValueRange outputs) {
  Values results = emitVectorValues(nest, loop, lanes, outputs,
                                    nest.op.getBlock()->getTerminator()->getOperands(),
                                    [](Operation &) { return true; });
  if (!isElementwise(nest.op))
    for (auto [result, before] : llvm::zip(results, outputs))
      if (Operation *last = result.getDefiningOp();
          last && result != before && llvm::is_contained(last->getOperands(), before))
        allowFma(lanes.builder, last);
  return results;
}

} // namespace mlirjit
