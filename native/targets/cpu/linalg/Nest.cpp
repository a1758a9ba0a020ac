#include "targets/cpu/linalg/Nest.h"

#include "analysis/CostModel.h"
#include "analysis/Sizes.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

/// Adds `factor * expression` to `terms`: a coefficient for each loop, and then a constant. False
/// if the expression is not linear.
bool addTerms(AffineExpr expression, int64_t factor, MutableArrayRef<int64_t> terms) {
  if (auto dim = dyn_cast<AffineDimExpr>(expression))
    return terms[dim.getPosition()] += factor, true;
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return terms.back() += factor * constant.getValue(), true;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (binary && binary.getKind() == AffineExprKind::Add)
    return addTerms(binary.getLHS(), factor, terms) && addTerms(binary.getRHS(), factor, terms);
  auto scale = binary ? dyn_cast<AffineConstantExpr>(binary.getRHS()) : nullptr;
  return scale && binary.getKind() == AffineExprKind::Mul &&
         addTerms(binary.getLHS(), factor * scale.getValue(), terms);
}

/// Sets the strides of the loops from those of the axes. False if the map is not linear.
bool applyMap(Access &access, AffineMap map, ArrayRef<Expr> axisStrides) {
  access.strides.assign(map.getNumDims(), access.offset.integer(0));
  for (auto [result, stride] : llvm::zip(map.getResults(), axisStrides)) {
    SmallVector<int64_t> terms(map.getNumDims() + 1);
    if (!addTerms(result, 1, terms))
      return false;
    for (auto [term, total] : llvm::zip(terms, access.strides))
      if (term)
        total = total + stride * term;
    if (terms.back())
      access.offset = access.offset + stride * terms.back();
  }
  return true;
}

/// Exempts an access from bounds checks if its map is linear. The shape check tests only the
/// corners of the iteration space, which bound no other map.
template <typename Op> Op uncheckedIfLinear(Op access, AffineMap map) {
  SmallVector<int64_t> terms(map.getNumDims() + 1);
  bool isLinear =
      llvm::all_of(map.getResults(), [&](AffineExpr result) { return addTerms(result, 1, terms); });
  return isLinear ? marked(access, marks::safe) : access;
}

SmallVector<Expr> denseStrides(ArrayRef<Expr> shape) {
  SmallVector<Expr> strides(shape);
  for (size_t axis = shape.size(); axis-- > 0;)
    strides[axis] =
        axis + 1 == shape.size() ? shape[axis].integer(1) : strides[axis + 1] * shape[axis + 1];
  return strides;
}

Value flatView(Builder &builder, Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  auto flat = MemRefType::get(ShapedType::kDynamic, type.getElementType(), AffineMap(),
                              type.getMemorySpace());
  // The size is a dummy, since no access to this view is checked.
  OpFoldResult size = Expr::index(builder, INT32_MAX).get(), one = builder.getIndexAttr(1);
  return marked(memref::ReinterpretCastOp::create(builder, flat, buffer, builder.getIndexAttr(0),
                                                  ArrayRef(size), ArrayRef(one)),
                marks::safe);
}

} // namespace

Span chunkOf(Expr size, Expr length, Expr chunk) {
  Expr start = chunk * length;
  std::optional<int64_t> whole = size.constant(), each = length.constant();
  if (whole && each && *each && *whole && *whole % *each == 0)
    return {start, length};
  return {start, (size - start).min(length)};
}

Nest::Nest(Builder &builder, linalg::LinalgOp op, Addressing addressing)
    : builder(&builder), op(op), operands(operandsOf(op)), initial(op.getNumDpsInits()) {
  for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
    auto [operand, axis] = loopSizeSource(op, loop);
    sizes.push_back(Expr::dim(builder, operand, axis));
    origin.push_back(Expr::index(builder, 0));
    isParallel.push_back(isParallelLoop(op, loop));
    isWhole.push_back(true);
    outermost.push_back(loop);
  }
  for (const Operand &operand : operands) {
    auto type = dyn_cast<MemRefType>(operand.buffer.getType());
    isDense.push_back(type && type.getLayout().isIdentity());
    accesses.push_back(describe(operand, addressing));
  }
}

Access Nest::describe(const Operand &operand, Addressing addressing) const {
  Access access{nullptr, Expr::index(*builder, 0), {}};
  auto type = dyn_cast<MemRefType>(operand.buffer.getType());
  if (!type || addressing == ByIndices || !type.isStrided())
    return access;
  SmallVector<Expr> strides;
  if (type.getLayout().isIdentity()) {
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      strides.push_back(Expr::dim(*builder, operand.buffer, axis));
    strides = denseStrides(strides);
  } else {
    auto layout = memref::ExtractStridedMetadataOp::create(*builder, operand.buffer);
    access.offset = Expr::index(*builder, layout.getConstifiedMixedOffset());
    for (OpFoldResult stride : layout.getConstifiedMixedStrides())
      strides.push_back(Expr::index(*builder, stride));
    if (addressing == ByUnitStrides && !strides.empty() && !strides.back().constant())
      strides.back() = Expr::index(*builder, 1);
  }
  if (applyMap(access, operand.map, strides))
    access.memory = flatView(*builder, operand.buffer);
  return access;
}

void Nest::relocate(unsigned operand, Value memory, ArrayRef<Expr> shape) {
  accesses[operand] = {memory, Expr::index(*builder, 0), {}};
  applyMap(accesses[operand], operands[operand].map, denseStrides(shape));
}

void Nest::redirect(Value buffer, Value memory, Expr offset, unsigned along) {
  for (auto [operand, access] : llvm::zip(operands, accesses)) {
    if (operand.buffer != buffer)
      continue;
    access = {memory, offset, SmallVector(sizes.size(), offset.integer(0))};
    access.strides[along] = offset.integer(1);
  }
}

void Nest::addressPanels() {
  for (unsigned input : inputs()) {
    std::optional<PanelLayout> layout = PanelLayout::of(operands[input].map);
    auto type = dyn_cast<MemRefType>(operands[input].buffer.getType());
    if (!layout || !type.hasStaticShape() || !type.getLayout().isIdentity() ||
        type.getMemorySpace() || type.getDimSize(layout->others.size() + 2) != layout->width ||
        (layout->group > 1 && type.getShape().back() != layout->group))
      continue;
    SmallVector<int64_t> steps = computeStrides(type.getShape());
    Expr zero = Expr::index(*builder, 0);
    Access &access = accesses[input] = {flatView(*builder, operands[input].buffer),
                                        zero,
                                        SmallVector(sizes.size(), zero),
                                        {},
                                        layout,
                                        steps[0]};
    for (auto [loop, step] : llvm::zip(layout->others, llvm::drop_begin(steps)))
      access.strides[loop] = zero.integer(step);
    access.strides[layout->depth] = zero.integer(layout->width);
    access.strides[layout->column] = zero.integer(1);
  }
}

Nest Nest::inParts(linalg::LinalgOp split) const {
  Nest parts = *this;
  parts.op = split;
  parts.operands.clear();
  parts.accesses.clear();
  parts.initial.clear();
  auto partOf = [&](Value z, int64_t part) -> Value {
    if (!z || !isa<ComplexType>(z.getType()))
      return z;
    return part ? builder->createOrFold<complex::ImOp>(z) : builder->createOrFold<complex::ReOp>(z);
  };
  for (unsigned i = 0; i < operands.size(); ++i) {
    bool isComplex = isa<ComplexType>(element(i));
    for (int64_t part = 0; part <= isComplex; ++part) {
      Operand &operand = parts.operands.emplace_back(operands[i]);
      Access &access = parts.accesses.emplace_back(accesses[i]);
      if (operand.isWritten)
        parts.initial.push_back(partOf(initial[i - op.getNumDpsInputs()], part));
      operand.buffer = partOf(operand.buffer, part);
      if (!isComplex || !operand.isMemRef())
        continue;
      operand.buffer = access.memory = viewAsParts(*builder, access.memory);
      access.offset = access.offset * 2 + part;
      access.part = part;
      for (Expr &stride : access.strides)
        stride = stride * 2;
    }
  }
  parts.isDense.assign(parts.operands.size(), false);
  return parts;
}

bool Nest::hasComplexParts() const {
  return llvm::any_of(accesses, [](const Access &access) { return access.part.has_value(); });
}

Nest Nest::within(unsigned loop, Span span) const {
  Nest part = *this;
  part.sizes[loop] = span.length;
  part.origin[loop] = origin[loop] + span.start;
  if (!span.length.constant() || span.length.constant() != sizes[loop].constant())
    part.isWhole[loop] = false;
  for (auto [operand, access] : llvm::enumerate(part.accesses))
    if (access.memory && moves(operand, loop))
      access.offset = access.offset + span.start * access.strides[loop];
  return part;
}

Nest Nest::at(unsigned loop, Expr position) const {
  return within(loop, {position, position.integer(1)});
}

Nest Nest::at(ArrayRef<unsigned> loops, ArrayRef<Expr> positions) const {
  Nest part = *this;
  for (auto [loop, position] : llvm::zip(loops, positions))
    part = part.at(loop, position);
  return part;
}

bool Nest::canMerge(unsigned outer, unsigned inner) const {
  if (op.hasIndexSemantics() || isParallel[outer] != isParallel[inner])
    return false;
  return llvm::all_of(llvm::seq<unsigned>(operands.size()), [&](unsigned i) {
    if (!moves(i, outer) && !moves(i, inner))
      return true;
    if (!accesses[i].memory || (accesses[i].panels && isParallel[inner]))
      return false;
    std::optional<int64_t> far = step(i, outer), near = step(i, inner), n = sizes[inner].constant();
    if (far && near && n)
      return *far == *near * *n;
    std::optional<unsigned> above = operands[i].axisOf(outer);
    return isDense[i] && isWhole[inner] && above && operands[i].axisOf(inner) &&
           operands[i].axisOf(outermost[inner]) == *above + 1;
  });
}

void Nest::merge(unsigned outer, unsigned inner) {
  sizes[inner] = sizes[inner] * sizes[outer];
  sizes[outer] = sizes[outer].integer(1);
  isWhole[inner] = isWhole[inner] && isWhole[outer];
  outermost[inner] = outermost[outer];
}

void Nest::mergeWherePossible() {
  for (const Loops &loops : {parallelLoops(), reductionLoops()})
    for (size_t i = 1; i < loops.size(); ++i)
      if (canMerge(loops[i - 1], loops[i]))
        merge(loops[i - 1], loops[i]);
}

Loops Nest::activeLoops(bool wantsParallel) const {
  Loops loops;
  for (unsigned loop = 0; loop < sizes.size(); ++loop)
    if (isParallel[loop] == wantsParallel && sizes[loop].constant() != 1)
      loops.push_back(loop);
  return loops;
}

Loops Nest::parallelLoops() const { return activeLoops(true); }
Loops Nest::reductionLoops() const { return activeLoops(false); }

SmallVector<Expr> Nest::sizesOf(ArrayRef<unsigned> loops) const {
  return llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; });
}

int64_t Nest::likelySize(unsigned loop) const {
  auto slides = [&](const Operand &operand) {
    return operand.map.isFunctionOfDim(loop) && !operand.axisOf(loop);
  };
  bool isWindow = !isParallel[loop] && llvm::any_of(operands, slides);
  return sizes[loop].constant().value_or(isWindow && !hasLongWindows ? cost::assumedWindowSize
                                                                     : cost::assumedAxisSize);
}

Expr Nest::pointCount() const {
  Expr count = Expr::index(*builder, 1);
  for (Expr size : sizes)
    count = count * size;
  return count;
}

bool Nest::moves(unsigned operand, unsigned loop) const {
  if (accesses[operand].memory)
    return accesses[operand].strides[loop].constant() != 0;
  return operands[operand].map.isFunctionOfDim(loop);
}

std::optional<int64_t> Nest::step(unsigned operand, unsigned loop) const {
  if (!moves(operand, loop))
    return 0;
  return accesses[operand].memory ? accesses[operand].strides[loop].constant() : std::nullopt;
}

Type Nest::element(unsigned operand) const {
  Type type = operands[operand].buffer.getType();
  return operands[operand].isMemRef() ? cast<MemRefType>(type).getElementType() : type;
}

bool Nest::isRead(unsigned operand) const {
  return operand < op.getBlock()->getNumArguments() &&
         !op.getBlock()->getArgument(operand).use_empty();
}

Values Nest::indices(unsigned operand) const {
  if (accesses[operand].memory)
    return {accesses[operand].offset};
  return *affine::expandAffineMap(*builder, builder->getLoc(), operands[operand].map,
                                  Values(origin.begin(), origin.end()));
}

Value Nest::load(unsigned operand) const {
  Value memory = accesses[operand].memory, buffer = operands[operand].buffer;
  if (!operands[operand].isMemRef())
    return buffer;
  return uncheckedIfLinear(
      memref::LoadOp::create(*builder, memory ? memory : buffer, indices(operand)),
      operands[operand].map);
}

void Nest::store(unsigned operand, Value value) const {
  Value memory = accesses[operand].memory, buffer = operands[operand].buffer;
  uncheckedIfLinear(
      memref::StoreOp::create(*builder, value, memory ? memory : buffer, indices(operand)),
      operands[operand].map);
}

Value viewAsParts(Builder &builder, Value memory) {
  auto type = cast<MemRefType>(memory.getType());
  Type parts = type.clone(cast<ComplexType>(type.getElementType()).getElementType());
  // No op of memref changes the element type. The two descriptors are alike, so this one is free.
  return UnrealizedConversionCastOp::create(builder, parts, memory).getResult(0);
}

Value allocateScratch(Builder &builder, Expr count, Type element) {
  std::optional<int64_t> fixed = count.constant();
  auto type = MemRefType::get(fixed.value_or(ShapedType::kDynamic), element);
  return flatView(builder, memref::AllocaOp::create(builder, type, fixed ? Values() : Values{count},
                                                    builder.getI64IntegerAttr(64)));
}

Values emitLoop(Builder &builder, Expr count, ValueRange carried,
                function_ref<Values(Expr, ValueRange)> body, StringRef mark) {
  if (count.constant() == 0)
    return carried;
  if (count.constant() == 1)
    return body(count.integer(0), carried);
  Value zero = count.integer(0), one = count.integer(1);
  auto loop = scf::ForOp::create(builder, zero, count.get(), one, carried,
                                 [&](OpBuilder &, Location, Value index, ValueRange values) {
                                   Values next = body({builder, index}, values);
                                   scf::YieldOp::create(builder, next);
                                 });
  loop->setAttr(marks::rolled, builder.getUnitAttr());
  loop->setAttr(mark, builder.getUnitAttr());
  return loop.getResults();
}

void emitLoop(Builder &builder, Expr count, function_ref<void(Expr)> body, StringRef mark) {
  emitLoop(builder, count, {}, [&](Expr index, ValueRange) { return body(index), Values(); }, mark);
}

Values forEach(const Nest &nest, ArrayRef<unsigned> loops, ValueRange carried,
               function_ref<Values(const Nest &, ValueRange)> body, StringRef mark) {
  if (loops.empty())
    return body(nest, carried);
  auto step = [&](Expr index, ValueRange values) {
    return forEach(nest.at(loops.front(), index), loops.drop_front(), values, body, mark);
  };
  // A short loop around one that is to be unrolled may as well be unrolled too.
  bool passesMark = loops.size() == 1 || mark == marks::unrolled;
  return emitLoop(*nest.builder, nest.sizes[loops.front()], carried, step,
                  passesMark ? mark : StringRef(marks::rolled));
}

SmallVector<Expr> unflatten(Expr flat, ArrayRef<Expr> counts) {
  SmallVector<Expr> indices(counts);
  for (size_t axis = counts.size(); axis-- > 1;) {
    Expr rest = flat.quotient(counts[axis].max(1));
    indices[axis] = counts[axis].constant() == 1 ? flat.integer(0) : flat - rest * counts[axis];
    flat = rest;
  }
  if (!indices.empty())
    indices.front() = counts.front().constant() == 1 ? flat.integer(0) : flat;
  return indices;
}

Expr worthwhileThreads(Expr cycles) { return cycles.quotient(cost::minCyclesPerThread).max(1); }

static void nestLoops(Builder &builder, ArrayRef<Expr> counts, SmallVector<Expr> &at,
                      function_ref<void(ArrayRef<Expr>)> body) {
  if (counts.empty())
    return body(at);
  emitLoop(builder, counts.front(), [&](Expr index) {
    at.push_back(index);
    nestLoops(builder, counts.drop_front(), at, body);
    at.pop_back();
  });
}

/// Increments a multi-dimensional index with carries. Dividing would cost more than a short row.
static Values successor(ArrayRef<Expr> at, ArrayRef<Expr> counts) {
  Values next(at.size());
  Expr zero = at.front().integer(0), carry = zero + 1;
  for (size_t axis = at.size(); axis-- > 0;) {
    Expr index = at[axis] + carry, wraps = index == counts[axis];
    next[axis] = axis ? wraps.select(zero, index) : index;
    carry = wraps.select(zero + 1, zero);
  }
  return next;
}

void emitParallelLoops(Builder &builder, ArrayRef<Expr> counts, Expr threads,
                       function_ref<void(ArrayRef<Expr>)> body) {
  Expr total = Expr::index(builder, 1);
  for (Expr count : counts)
    total = total * count;
  if (threads.constant() == 1 || total.constant().value_or(2) < 2) {
    SmallVector<Expr> at;
    return nestLoops(builder, counts, at, body);
  }
  Expr length = threads.get() == total.get() ? total.integer(1) : total.quotient(threads).max(1);
  auto task = [&](OpBuilder &, Location, ValueRange chunk) {
    Span span = chunkOf(total, length, {builder, chunk.front()});
    SmallVector<Expr> first = unflatten(span.start, counts);
    if (length.constant() == 1)
      return body(first);
    emitLoop(
        builder, span.length, Values(first.begin(), first.end()), [&](Expr, ValueRange indices) {
          auto at = llvm::map_to_vector(indices, [&](Value index) { return Expr(builder, index); });
          for (auto [index, count] : llvm::zip(at, counts))
            index = count.constant() == 1 ? count.integer(0) : index;
          body(at);
          return successor(at, counts);
        });
  };
  Value zero = total.integer(0), one = total.integer(1), chunks = total.ceilDiv(length);
  auto loop = scf::ParallelOp::create(builder, zero, chunks, one, task);
  for (StringRef mark : {marks::rolled, marks::scalar, marks::coarse})
    loop->setAttr(mark, builder.getUnitAttr());
}

Expr estimateCycles(const Nest &nest, int64_t lanes) {
  int64_t sixteenths = cost::sixteenthsPerElement(*nest.op.getBlock(), nest.operands.size(), lanes);
  return (nest.pointCount().min(int64_t(1) << 40) * sixteenths).quotient(16);
}

} // namespace mlirjit
