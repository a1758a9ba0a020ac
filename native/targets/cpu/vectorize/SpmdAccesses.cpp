// Loads, stores and their indices on lanes.
#include "targets/cpu/vectorize/SpmdVectorizer.h"

#include "analysis/CostModel.h"
#include "analysis/References.h"
#include "targets/cpu/vectorize/MaskedAccess.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;

namespace mlirjit {

Expr SpmdVectorizer::isOutside(Value index, Expr size) {
  if (!varies(index))
    return !scalar(index).below(size);
  auto byLanes = [&] {
    return Values{any(whereActive(!vector(index).below({builder, lanes.broadcast(size)})))};
  };
  auto known = consecutive.find(index);
  if (known == consecutive.end())
    return {builder, byLanes()[0]};
  Expr fits = Expr(builder, known->second.holds) &
              Expr(builder, known->second.start).below((size - (width - 1)).max(0));
  return {builder,
          choose(builder, fits, [&] { return Values{Expr::boolean(builder, false)}; }, byLanes)[0]};
}

void SpmdVectorizer::emitWrapIndex(Operation *op) {
  Value index = op->getOperand(0), size = op->getOperand(1);
  if (varies(size))
    return mapping.map(op->getResults(), scalarize(op));
  Expr isOutOfRange = isOutside(index, scalar(size)), given = vector(index);
  Expr wrapped = (given < 0).select(given + vector(size), given);
  if (op->hasAttr("axis"))
    branch(builder, isOutOfRange,
           [&] { faultIf(any(whereActive(!wrapped.below(vector(size)))), op); });
  mapping.map(op->getResult(0), wrapped.get());
  if (auto known = consecutive.find(index); known != consecutive.end())
    consecutive[op->getResult(0)] =
        Consecutive{known->second.start, Expr(builder, known->second.holds) & !isOutOfRange};
}

bool SpmdVectorizer::emitAccess(Operation *op) {
  auto store = dyn_cast<memref::StoreOp>(op);
  Value buffer = scalar(op->getOperand(bool(store)));
  ValueRange indices = op->getOperands().drop_front(1 + bool(store));
  auto type = cast<MemRefType>(buffer.getType());
  Type element = type.getElementType();
  if (!fitsVectorsInMemory(element) || !type.isStrided() || !uniformity.anyVaries(indices))
    return false;
  if (options.checks && !op->hasAttr(marks::safe)) {
    Expr fails = Expr::boolean(builder, false);
    for (auto [axis, index] : llvm::enumerate(indices))
      fails = fails | isOutside(index, Expr::dim(builder, buffer, axis));
    faultIf(fails, op);
  }
  auto layout = memref::ExtractStridedMetadataOp::create(builder, buffer);
  OpFoldResult size = Expr::index(builder, INT32_MAX).get(), one = builder.getIndexAttr(1);
  Value memory = unchecked<memref::ReinterpretCastOp>(
      builder, MemRefType::get(ShapedType::kDynamic, element), buffer, builder.getIndexAttr(0),
      ArrayRef(size), ArrayRef(one));
  Expr start = Expr::index(builder, layout.getConstifiedMixedOffset());
  SmallVector<std::pair<Value, Expr>> moving;
  for (auto [index, stride] : llvm::zip(indices, layout.getConstifiedMixedStrides())) {
    if (varies(index))
      moving.emplace_back(index, Expr::index(builder, stride));
    else
      start = start + scalar(index) * Expr::index(builder, stride);
  }
  MaskedAccess access{lanes, memory, mask, store ? vector(store.getValue()).get() : Value()};
  auto scattered = [&] {
    Expr offsets(builder, lanes.zeros(builder.getIndexType()));
    for (auto [index, stride] : moving)
      offsets = offsets + vector(index) * Expr(builder, lanes.broadcast(stride));
    return access.scattered(start, offsets);
  };
  auto known = consecutive.find(moving[0].first);
  if (moving.size() > 1 || known == consecutive.end())
    return mapping.map(op->getResults(), scattered()), true;
  Expr stride = moving[0].second;
  Expr at = start + Expr(builder, known->second.start) * stride;
  // The next blocks will continue from here, in more rows than the hardware prefetcher tracks.
  if (!store && stride.constant().value_or(1) == 1 && !buffer.getDefiningOp<memref::AllocaOp>())
    prefetch(builder, memory,
             at + cost::kernelPrefetchBytes / int64_t(DataLayout().getTypeSize(element)));
  mapping.map(op->getResults(),
              access.strided(cpu, {builder, known->second.holds}, at, stride, scattered));
  return true;
}

Expr SpmdVectorizer::inFirstLane(const Polynomial &number) {
  return number.emit(builder, builder.getIndexType(), [&](Value atom) {
    return atom == loop.getInductionVar() ? first : scalar(atom).get();
  });
}

Value SpmdVectorizer::flatBuffer(Operation *access) {
  return flatBufferOf(builder, mapping.lookupOrDefault(baseOf(accessedMemRef(access))));
}

void SpmdVectorizer::emitPrivateArray(Operation *op) {
  auto type = cast<MemRefType>(op->getResult(0).getType());
  SmallVector<int64_t> shape(type.getShape());
  shape.push_back(width);
  Values sizes =
      llvm::map_to_vector(op->getOperands(), [&](Value size) { return scalar(size).get(); });
  mapping.map(op->getResult(0),
              unchecked<memref::AllocOp>(builder, type.clone(shape), sizes).getResult());
}

void SpmdVectorizer::emitClassifiedAccess(Operation *op) {
  const LaneAccess &known = options.accesses->at(op);
  bool isPrivate = varies(baseOf(accessedMemRef(op)));
  if (known.kind == LaneAccess::Transposed && columns.contains(op))
    return mapping.map(op->getResult(0), columns[op]);
  Value stored = isa<memref::StoreOp>(op) ? vector(op->getOperand(0)).get() : Value();
  MaskedAccess access{lanes, flatBuffer(op), mask, stored};
  if (isPrivate && known.kind == LaneAccess::Consecutive) {
    // What an inactive lane holds matters only if that lane is to become active again.
    Expr start = inFirstLane(known.address) * width;
    return mapping.map(op->getResults(),
                       stored && known.isMasked
                           ? access.consecutive(start)
                           : accessUnmasked(lanes, access.memory, start, start.integer(1), stored));
  }
  if (known.kind == LaneAccess::Uniform)
    return mapping.map(op->getResult(0),
                       lanes.broadcast(unchecked<memref::LoadOp>(
                           builder, access.memory, inFirstLane(known.address).get())));
  if (known.kind == LaneAccess::Consecutive && mask)
    return mapping.map(op->getResults(), access.consecutive(inFirstLane(known.address)));
  if (known.kind != LaneAccess::Gathered && !mask)
    return mapping.map(op->getResults(),
                       accessUnmasked(lanes, access.memory, inFirstLane(known.address),
                                      inFirstLane(known.stride), stored));
  Polynomial shared;
  Expr offsets(builder, lanes.zeros(builder.getIndexType()));
  for (const Polynomial::Term &term : known.address.getTerms()) {
    Polynomial uniform = term.factor;
    Expr varying = offsets.integer(1);
    for (Value atom : term.atoms)
      if (varies(atom))
        varying = varying * vector(atom).cast(builder.getIndexType());
      else
        uniform = uniform * Polynomial::atom(atom);
    if (uniformity.anyVaries(term.atoms))
      offsets = offsets + varying * Expr(builder, lanes.broadcast(inFirstLane(uniform)));
    else
      shared = shared + uniform;
  }
  Expr start = inFirstLane(shared);
  if (isPrivate) {
    offsets = offsets * width + Expr(builder, lanes.countingFrom(start.integer(0)));
    start = start * width;
  }
  mapping.map(op->getResults(), access.scattered(start, offsets));
}

Value SpmdVectorizer::emitTransposedTiles(scf::ForOp inner, Values &carried) {
  SmallVector<Operation *> loads;
  for (Operation &op : *inner.getBody())
    if (options.accesses && !mask && isa<memref::LoadOp>(op) &&
        options.accesses->at(&op).kind == LaneAccess::Transposed)
      loads.push_back(&op);
  Expr lower = scalar(inner.getLowerBound());
  if (loads.empty())
    return lower;
  Expr squares = (scalar(inner.getUpperBound()) - lower).max(0).quotient(width),
       side = Expr::index(builder, width);
  carried =
      emitLoop(builder, squares.cast(side.type()), carried, [&](Expr square, ValueRange initial) {
        Expr start = lower + (square * width).cast(lower.type());
        mapping.map(inner.getInductionVar(), start.get());
        SmallVector<Values, 0> loaded;
        for (Operation *load : loads) {
          const LaneAccess &known = options.accesses->at(load);
          loaded.push_back(loadTransposed(builder, width, flatBuffer(load),
                                          inFirstLane(known.address), inFirstLane(known.stride),
                                          side, side));
        }
        Values values = initial;
        for (int64_t column = 0; column < width; ++column) {
          for (auto [load, all] : llvm::zip(loads, loaded))
            columns[load] = all[column];
          mapping.map(inner.getInductionVar(), (start + column).get());
          mapping.map(inner.getRegionIterArgs(), values);
          values = emitBlock(*inner.getBody(), inner.getRegionIterArgs());
        }
        return values;
      });
  columns.clear();
  return lower + squares * width;
}

} // namespace mlirjit
