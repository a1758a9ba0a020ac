// Numbers and control flow, for a batch.
#include "transforms/batching/Widener.h"

#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Marks.h"
#include "support/Walk.h"
#include "transforms/arrays/Elements.h"
#include "transforms/autodiff/Buffers.h"

#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit::batching {

Expr Widener::slopeOf(Value value) {
  Expr first(builder, get(value));
  return variance.varies(value) ? Expr(builder, slopes.at(value)) : first.integer(0);
}

Value Widener::asVector(Value value) {
  auto type = VectorType::get(width, value.getType());
  if (variance.of(value) == Kind::Varying && isMemRef(get(value))) {
    Value array = get(value);
    Expr lanes(builder,
               marked(vector::LoadOp::create(builder, type.clone(getElementTypeOrSelf(array)),
                                             array, Expr::index(builder, 0).get()),
                      marks::safe));
    return lanes.type() == type ? lanes.get() : arith::TruncIOp::create(builder, type, lanes.get());
  }
  if (variance.of(value) == Kind::Varying)
    return get(value);
  Expr first(builder, vector::BroadcastOp::create(builder, type, get(value)));
  if (!variance.varies(value))
    return first;
  Expr lanes(builder, vector::StepOp::create(builder, type.clone(builder.getIndexType())));
  return first +
         lanes.cast(value.getType()) *
             Expr(builder, vector::BroadcastOp::create(builder, type, slopeOf(value).get()));
}

/// On vectors, its elements are bytes in place of bits.
Value Widener::newArray(Type element) {
  return arrays::allocate(builder, lanesFor({}).get(),
                          width && element.isInteger(1) ? builder.getI8Type() : element);
}

Value Widener::asArray(Value value) {
  if (variance.of(value) == Kind::Varying && isMemRef(get(value)))
    return get(value);
  Value array = newArray(value.getType());
  if (!width) {
    arrays::repeat(builder, {builder, count}, [&](Expr lane) {
      arrays::store(builder, inLane(value, lane), array, lane.get());
    });
    return array;
  }
  Value lanes = asVector(value);
  if (value.getType().isInteger(1))
    lanes = arith::ExtUIOp::create(builder, VectorType::get(width, builder.getI8Type()), lanes);
  marked(vector::StoreOp::create(builder, lanes, array, Expr::index(builder, 0).get()),
         marks::safe);
  return array;
}

Value Widener::activeLanes() {
  return vector::CreateMaskOp::create(builder, VectorType::get(width, builder.getI1Type()), count);
}

/// The sum of `start` and the floats in the lanes that are in use, or the same for the or of bits.
Value Widener::reduceLanes(Value value, Value start) {
  Expr lanes(builder, asVector(value));
  if (!isa<FloatType>(value.getType()))
    return vector::ReductionOp::create(builder, vector::CombiningKind::OR,
                                       (lanes & Expr(builder, activeLanes())).get(), start);
  Value kept = Expr(builder, activeLanes()).select(lanes, lanes.real(-0.0));
  return Expr(builder, start) +
         Expr(builder, vector::ReductionOp::create(builder, vector::CombiningKind::ADD, kept,
                                                   arith::FastMathFlags::reassoc));
}

Value Widener::inLane(Value value, Value lane) {
  if (!variance.varies(value) || isMemRef(value))
    return get(value);
  if (variance.of(value) == Kind::Affine)
    return Expr(builder, get(value)) + slopeOf(value) * Expr(builder, lane).cast(value.getType());
  if (!isMemRef(get(value)))
    return vector::ExtractOp::create(builder, get(value), lane);
  Expr element = arrays::load(builder, get(value), lane);
  return element.type() == value.getType() ? element : element != 0;
}

SmallVector<Type> Widener::typesOf(ValueRange values) const {
  SmallVector<Type> types;
  for (Value value : values) {
    Type type = value.getType();
    if (variance.of(value) != Kind::Varying)
      types.append(1 + variance.varies(value), type);
    else if (auto memref = dyn_cast<MemRefType>(type))
      types.push_back(widened(memref));
    else
      types.push_back(width ? Type(VectorType::get(width, type))
                            : MemRefType::get(ShapedType::kDynamic, type));
  }
  return types;
}

/// The values of `from`, in the forms of those of `to`.
Values Widener::passed(ValueRange from, ValueRange to) {
  Values all;
  for (auto [source, target] : llvm::zip(from, to)) {
    Type type = typesOf(target).front();
    if (variance.of(target) != Kind::Varying) {
      all.push_back(get(source));
      if (variance.varies(target))
        all.push_back(slopeOf(source));
    } else if (!isMemRef(source)) {
      all.push_back(width ? asVector(source)
                          : builder.createOrFold<memref::CastOp>(type, asArray(source)));
    } else if (source.getDefiningOp<ub::PoisonOp>()) {
      all.push_back(ub::PoisonOp::create(builder, type));
    } else {
      all.push_back(builder.createOrFold<memref::CastOp>(
          type, variance.varies(source) ? get(source) : withLanes(source, {builder, count})));
    }
  }
  return all;
}

void Widener::bind(ValueRange values, ValueRange replacements) {
  auto next = replacements.begin();
  for (Value value : values) {
    made.map(value, *next++);
    if (variance.of(value) == Kind::Affine)
      slopes[value] = *next++;
  }
}

void Widener::emitAffine(Operation *op) {
  auto slope = [&](unsigned i) { return slopeOf(op->getOperand(i)); };
  auto first = [&](unsigned i) { return Expr(builder, get(op->getOperand(i))); };
  builder.clone(*op, made);
  Value result = op->getResult(0);
  if (isa<arith::MulIOp>(op))
    slopes[result] = variance.varies(op->getOperand(0)) ? slope(0) * first(1) : first(0) * slope(1);
  else if (isa<arith::SelectOp>(op))
    slopes[result] = first(0).select(slope(1), slope(2));
  else if (isa<arith::AddIOp, arith::SubIOp>(op))
    slopes[result] = isa<arith::AddIOp>(op) ? slope(0) + slope(1) : slope(0) - slope(1);
  else
    slopes[result] = slope(0).cast(result.getType());
}

void Widener::emitControlFlow(Operation *op) {
  auto copyOf = [&](Operation *from, TypeRange types) {
    ValueRange to = destinationsOf(from);
    Values operands = llvm::map_to_vector(from->getOperands().drop_back(to.size()),
                                          [&](Value value) { return get(value); });
    operands.append(passed(from->getOperands().take_back(to.size()), to));
    return builder.insert(Operation::create(
        from->getLoc(), from->getName(), types, operands, from->getDiscardableAttrDictionary(),
        from->getPropertiesStorage(), {}, from->getNumRegions()));
  };
  Operation *copy = copyOf(op, typesOf(op->getResults()));
  OpBuilder::InsertionGuard guard(builder);
  for (auto [region, own] : llvm::zip(op->getRegions(), copy->getRegions())) {
    for (Block &block : region) {
      SmallVector<Type> types = typesOf(block.getArguments());
      bind(block.getArguments(),
           builder.createBlock(&own, {}, types, SmallVector(types.size(), op->getLoc()))
               ->getArguments());
      emitOps(block.without_terminator());
      copyOf(block.getTerminator(), {});
    }
  }
  bind(op->getResults(), copy->getResults());
}

bool Widener::emitVectorAccess(Operation *op, function_ref<void()> flush) {
  ValueRange place = op->getOperands().drop_front(!isa<memref::LoadOp>(op));
  Value buffer = place.front();
  auto type = VectorType::get(width, getElementTypeOrSelf(buffer));
  Values indices = llvm::map_to_vector(place.drop_front(), [&](Value index) { return get(index); });
  size_t varying = llvm::count_if(place.drop_front(), [&](Value v) { return variance.varies(v); });
  bool isOwn = variance.of(buffer) == Kind::Varying && !variance.moves(buffer) && !varying;
  bool isOneElement = !variance.varies(buffer) && !varying;
  bool isRun = !variance.varies(buffer) && varying == 1 && op->hasAttr(marks::safe) &&
               variance.of(place.back()) == Kind::Affine && slopeOf(place.back()).constant() == 1 &&
               cast<MemRefType>(buffer.getType()).isLastDimUnitStride();
  // A vector of bits is not laid out as an array of them is.
  if (type.getElementType().isInteger(1) ||
      !(isOwn || isRun || (isOneElement && isAccumulation(op))))
    return false;
  flush();
  auto checked = [&](Operation *access) {
    return op->hasAttr(marks::safe) ? marked(access, marks::safe) : access;
  };
  Value memory = get(buffer);
  if (isOneElement) {
    Value old = checked(memref::LoadOp::create(builder, memory, indices))->getResult(0);
    checked(memref::StoreOp::create(builder, reduceLanes(op->getOperand(0), old), memory, indices));
    return true;
  }
  if (isOwn)
    indices.push_back(Expr::index(builder, 0));
  auto load = [&] {
    Operation *access =
        isOwn ? vector::LoadOp::create(builder, type, memory, indices).getOperation()
              : vector::MaskedLoadOp::create(builder, type, memory, indices, activeLanes(),
                                             autodiff::placeholder(builder, type));
    return Expr(builder, checked(access)->getResult(0));
  };
  if (isa<memref::LoadOp>(op))
    return made.map(op->getResult(0), load().get()), true;
  Expr lanes(builder, asVector(op->getOperand(0)));
  Value stored = isAccumulation(op) ? load() + lanes : lanes;
  checked(isOwn ? vector::StoreOp::create(builder, stored, memory, indices).getOperation()
                : vector::MaskedStoreOp::create(builder, memory, indices, activeLanes(), stored));
  return true;
}

/// `flush` emits the earlier ops that are left for a loop over the lanes.
bool Widener::emitOnVectors(Operation *op, function_ref<void()> flush) {
  if (isa<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp>(op))
    return emitVectorAccess(op, flush);
  // Integers mostly become addresses, which are needed one at a time.
  auto isScalar = [&](Value value) {
    return !isa<FloatType>(value.getType()) && !value.getType().isInteger(1) &&
           !isa<VectorType>(get(value).getType());
  };
  if (!op->hasTrait<OpTrait::Vectorizable>() || !isPure(op) || op->hasAttr(marks::exact) ||
      (llvm::all_of(op->getOperands(), isScalar) && llvm::all_of(op->getResults(), isScalar)))
    return false;
  if (llvm::any_of(op->getOperands(),
                   [&](Value v) { return variance.varies(v) && !made.contains(v); }))
    flush();
  Values operands = llvm::map_to_vector(op->getOperands(), [&](Value v) { return asVector(v); });
  bind(op->getResults(),
       mlir::clone(builder, op, typesOf(op->getResults()), operands)->getResults());
  return true;
}

void Widener::cloneForLane(Operation *op, IRMapping &mapping, Value lane) {
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (!isDefinedIn(operand, op) && !mapping.contains(operand))
        mapping.map(operand, inLane(operand, lane));
  });
  builder.clone(*op, mapping)->walk([&](Operation *inner) {
    unsigned at = !isa<memref::LoadOp>(inner);
    if (isa<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp>(inner) &&
        arrays::typeOf(inner->getOperand(at)).getRank() + at == inner->getNumOperands())
      inner->insertOperands(width ? inner->getNumOperands() : at + 1, lane);
    if (!isAccumulation(inner))
      return;
    auto update = cast<memref::AtomicRMWOp>(inner);
    Builder here(inner->getLoc(), inner);
    Expr old = inner->hasAttr(marks::safe)
                   ? arrays::load(here, update.getMemref(), update.getIndices())
                   : arrays::loadChecked(here, update.getMemref(), update.getIndices());
    arrays::store(here, old + Expr(here, update.getValue()), update.getMemref(),
                  update.getIndices());
    inner->erase();
  });
}

/// Runs the ops for one lane after another. With `carrier`, they end that loop's body.
Values Widener::emitLaneLoop(ArrayRef<Operation *> ops, scf::ForOp carrier, ValueRange carried) {
  if (ops.empty() && carried.empty())
    return {};
  DenseSet<Operation *> members(llvm::from_range, ops);
  if (carrier)
    members.insert(carrier.getBody()->getTerminator());
  Values outputs, holders;
  // Taking a lane from a vector in memory is quicker than from one in registers.
  IRMapping spilled;
  for (Operation *op : ops) {
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (isa<VectorType>(get(operand).getType())) {
          spilled.map(operand, get(operand));
          made.map(operand, asArray(operand));
        }
    });
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !members.contains(op->getBlock()->findAncestorOpInBlock(*user));
          })) {
        outputs.push_back(result);
        holders.push_back(newArray(result.getType()));
      }
  }

  auto body = [&](Expr lane, ValueRange state) {
    IRMapping mapping;
    if (carrier)
      mapping.map(carrier.getRegionIterArgs(), state);
    for (Operation *op : ops)
      cloneForLane(op, mapping, lane);
    for (auto [output, holder] : llvm::zip(outputs, holders)) {
      Value element = mapping.lookup(output);
      if (element.getType() != getElementTypeOrSelf(holder))
        element = arith::ExtUIOp::create(builder, builder.getI8Type(), element);
      arrays::store(builder, element, holder, lane.get());
    }
    return llvm::map_to_vector(
        carrier ? carrier.getYieldedValues() : ValueRange(), [&](Value value) {
          return mapping.contains(value) ? mapping.lookup(value) : inLane(value, lane);
        });
  };
  Values results(carried);
  // With no loop to index them, the lanes' short arrays can become scalars.
  if (int64_t lanes = Expr(builder, count).constant().value_or(INT64_MAX);
      !width && lanes <= cost::maxUnrolledTrips)
    for (int64_t lane = 0; lane < lanes; ++lane)
      results = body(Expr::index(builder, lane), results);
  else
    results = arrays::fold(builder, Expr::index(builder, 0), {builder, count}, carried, body);
  if (width)
    leftAsWritten(&*std::prev(builder.getInsertionPoint()));
  bind(outputs, holders);
  for (auto [value, lanes] : spilled.getValueMap())
    made.map(value, lanes);
  return results;
}

void Widener::emitOps(llvm::iterator_range<Block::iterator> ops) {
  // Neighbouring ops on numbers share a loop over the lanes.
  SmallVector<Operation *> pending;
  auto flush = [&] { emitLaneLoop(std::exchange(pending, {})); };
  for (Operation &op : ops) {
    auto isAffine = [&](Value v) { return variance.of(v) == Kind::Affine && !isMemRef(v); };
    bool isAccess = isa<memref::LoadOp, memref::StoreOp, memref::AtomicRMWOp>(op) &&
                    llvm::none_of(op.getOperands(), isContainer);
    bool hasArrays =
        llvm::any_of(op.getOperands(), isMemRef) || llvm::any_of(op.getResults(), isMemRef);
    builder.setLoc(op.getLoc());
    if (!variance.varies(&op)) {
      if (!isPure(&op))
        flush();
      builder.clone(op, made);
    } else if (!op.getNumRegions() && llvm::any_of(op.getResults(), isAffine)) {
      if (!isPure(&op))
        flush();
      emitAffine(&op);
    } else if (op.getNumRegions() && !isa<linalg::LinalgOp>(op) && !variance.diverges(&op)) {
      flush();
      emitControlFlow(&op);
    } else if (hasArrays && !isAccess) {
      if (!isView(&op))
        flush();
      emitOnArrays(&op);
    } else if (!width || !emitOnVectors(&op, flush)) {
      pending.push_back(&op);
    }
  }
  flush();
}

Values Widener::emitBody(scf::ForOp loop, Value first, ValueRange carried) {
  bind(loop.getInductionVar(), {first, Expr::index(builder, 1)});
  // What depends on the carried values runs in the order of the iterations, after all the rest.
  Block &body = *loop.getBody();
  SmallVector<Operation *> inOrder;
  for (Operation &op : body.without_terminator())
    if (!inOrder.empty() || anyOp(&op, [&](Operation *inner) {
          return llvm::any_of(inner->getOperands(), [&](Value operand) {
            return llvm::is_contained(loop.getRegionIterArgs(), operand);
          });
        }))
      inOrder.push_back(&op);
  emitOps(llvm::make_range(body.begin(),
                           (inOrder.empty() ? body.getTerminator() : inOrder[0])->getIterator()));
  // The order of an adjoint's terms is not specified.
  auto termOf = [&](BlockArgument sum) -> Value {
    Operation *update = loop.getTiedLoopYieldedValue(sum)->get().getDefiningOp();
    return width && isa_and_nonnull<arith::AddFOp, arith::OrIOp>(update) && sum.hasOneUse() &&
                   update->hasOneUse() && update->getOperand(0) == sum &&
                   (isa<FloatType>(sum.getType()) || sum.getType().isInteger(1))
               ? update->getOperand(1)
               : nullptr;
  };
  auto isIdle = [&](BlockArgument sum) {
    return sum.use_empty() ? !variance.varies(loop.getTiedLoopYieldedValue(sum)->get())
                           : sum == loop.getTiedLoopYieldedValue(sum)->get() && sum.hasOneUse();
  };
  if (!width ||
      !llvm::all_of(loop.getRegionIterArgs(), [&](auto sum) { return termOf(sum) || isIdle(sum); }))
    return emitLaneLoop(inOrder, loop, carried);
  Values next;
  for (auto [sum, start] : llvm::zip(loop.getRegionIterArgs(), carried))
    next.push_back(sum.use_empty() ? get(loop.getTiedLoopYieldedValue(sum)->get())
                   : isIdle(sum)   ? start
                                   : reduceLanes(termOf(sum), start));
  return next;
}

} // namespace mlirjit::batching
