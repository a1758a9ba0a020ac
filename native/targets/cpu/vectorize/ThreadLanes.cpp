// Divergent control flow runs under masks. An op with no vector form is scalarised: it runs for one
// lane at a time. So does a check that may fail, which then finds the lane that is at fault.
#include "targets/cpu/vectorize/ThreadLanes.h"

#include "analysis/CostModel.h"
#include "support/Faults.h"
#include "support/Walk.h"
#include "targets/cpu/vectorize/Division.h"
#include "targets/cpu/vectorize/MaskedAccess.h"
#include "transforms/nests/Speculation.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

class LaneVectorizer {
public:
  LaneVectorizer(scf::ForOp loop, const Uniformity &uniformity, LaneGroup group, const Cpu &cpu,
                 const LaneOptions &options)
      : loop(loop), uniformity(uniformity), cpu(cpu), options(options),
        builder(group.lanes.builder), lanes{builder, group.lanes.width}, width(lanes.width),
        first(group.first), mask(group.lanes.mask()) {}

  Values run(ValueRange carried) {
    Expr numbers(builder, lanes.countingFrom(Expr(builder, first).cast(builder.getIndexType())));
    mapping.map(loop.getInductionVar(), numbers.cast(first.getType()).get());
    consecutive[loop.getInductionVar()] = {first, Expr::boolean(builder, true)};
    mapping.map(loop.getRegionIterArgs(), carried);
    Values next = emit(*loop.getBody(), loop.getRegionIterArgs());
    return mask ? blend(mask, next, carried) : next;
  }

private:
  /// If `holds` at run time, each active lane of the value is `start` plus the lane's number.
  struct Consecutive {
    Value start, holds;
  };

  bool varies(Value value) const { return uniformity.varies(value); }
  Expr scalar(Value value) { return {builder, mapping.lookupOrDefault(value)}; }
  Expr vector(Value value) {
    return {builder, varies(value) ? mapping.lookup(value) : lanes.broadcast(scalar(value))};
  }
  Expr active() { return {builder, mask ? mask : lanes.broadcast(Expr::boolean(builder, true))}; }
  /// A select and not an `and`, since an inactive lane may hold poison.
  Expr whereActive(Expr truths) {
    return mask ? active().select(truths, truths.integer(0)) : truths;
  }
  Expr any(Expr truths) { return lanes.bitsOf(truths) != 0; }

  /// Each value as a vector if its target varies, and otherwise as a scalar.
  Values converted(ValueRange values, ValueRange targets) {
    Values results;
    for (auto [value, target] : llvm::zip(values, targets))
      results.push_back(varies(target) ? vector(value) : scalar(value));
    return results;
  }

  /// Records which thread to report if a fault follows.
  void recordThread(Expr lane) {
    if (!place)
      return;
    Values ids = llvm::map_to_vector(place->getOperands(), [&](Value id) {
      return id == loop.getInductionVar() ? (Expr(builder, first) + lane).get() : scalar(id).get();
    });
    builder.create(builder.getLoc(), builder.getStringAttr(marks::placeOp), ids);
  }

  Values emit(Block &block, ValueRange targets = {}) {
    for (Operation &op : block.without_terminator()) {
      builder.setLoc(op.getLoc());
      emit(&op);
    }
    return converted(block.getTerminator()->getOperands().take_back(targets.size()), targets);
  }

  /// Emits `block` under a narrower mask, which must have an active lane.
  Values emitUnder(Value narrower, Block &block, ValueRange targets) {
    Value outer = std::exchange(mask, narrower);
    if (place)
      recordThread(
          Expr(builder, math::CountTrailingZerosOp::create(builder, lanes.bitsOf(mask).get()))
              .cast(builder.getIndexType()));
    Values results = emit(block, targets);
    mask = outer;
    return results;
  }

  /// Runs `op` for each active lane in turn, and returns its results as vectors.
  Values scalarize(Operation *op) {
    Value chosen = active();
    SetVector<Value> used(op->operand_begin(), op->operand_end());
    getUsedValuesDefinedAbove(op->getRegions(), used);
    // Operands go through the stack once, since LLVM would spill a vector for each dynamic extract.
    DenseMap<Value, Value> spilled;
    auto spill = [&](Value values) {
      Type element = cast<VectorType>(values.getType()).getElementType();
      if (element.isInteger(1))
        values = arith::ExtUIOp::create(builder, lanes.of(element = builder.getI8Type()), values);
      Value memory = memref::AllocaOp::create(builder, MemRefType::get(width, element));
      unchecked<vector::StoreOp>(builder, values, memory, Expr::index(builder, 0).get());
      return memory;
    };
    auto read = [&](Value memory, Expr lane, Type type) -> Value {
      Expr value(builder, unchecked<memref::LoadOp>(builder, memory, lane.get()));
      return type.isInteger(1) ? value != 0 : value;
    };
    for (Value value : used)
      if (varies(value))
        spilled[value] = spill(vector(value));
    Value isActive = spill(chosen);
    Values outputs = llvm::map_to_vector(op->getResults(), [&](Value result) {
      return result.use_empty() ? Value() : spill(lanes.zeros(result.getType()));
    });
    emitLoop(builder, Expr::index(builder, width), [&](Expr lane) {
      branch(builder, {builder, read(isActive, lane, builder.getI1Type())}, [&] {
        IRMapping own;
        for (Value value : used)
          own.map(value, varies(value) ? read(spilled[value], lane, value.getType())
                                       : scalar(value).get());
        recordThread(lane);
        for (auto [result, memory] : llvm::zip(builder.clone(*op, own)->getResults(), outputs))
          if (memory)
            unchecked<memref::StoreOp>(
                builder,
                result.getType().isInteger(1)
                    ? arith::ExtUIOp::create(builder, builder.getI8Type(), result)
                    : Value(result),
                memory, lane.get());
      });
    });
    for (auto [output, type] : llvm::zip(outputs, op->getResultTypes())) {
      if (output) {
        Expr all(builder,
                 unchecked<vector::LoadOp>(
                     builder, lanes.of(cast<MemRefType>(output.getType()).getElementType()), output,
                     Expr::index(builder, 0).get()));
        output = type.isInteger(1) ? all != 0 : all;
      }
    }
    return outputs;
  }

  /// If `mayFail`, runs the scalar op for each lane, so that its own check reports the fault.
  void faultIf(Expr mayFail, Operation *op) {
    if (options.accesses)
      return emitAssumption(builder, !mayFail);
    Value unlikely = LLVM::ExpectOp::create(builder, builder.getI1Type(), mayFail.get(),
                                            Expr::boolean(builder, false).get());
    branch(builder, {builder, unlikely}, [&] { scalarize(op); });
  }

  /// Whether some active lane's index is not in [0, size).
  Expr isOutside(Value index, Expr size) {
    if (!varies(index))
      return !scalar(index).below(size);
    auto byLanes = [&] {
      return Values{any(active() & !vector(index).below({builder, lanes.broadcast(size)}))};
    };
    auto known = consecutive.find(index);
    if (known == consecutive.end())
      return {builder, byLanes()[0]};
    Expr fits = Expr(builder, known->second.holds) &
                Expr(builder, known->second.start).below((size - (width - 1)).max(0));
    return {
        builder,
        choose(builder, fits, [&] { return Values{Expr::boolean(builder, false)}; }, byLanes)[0]};
  }

  void emit(Operation *op) {
    if (isNamed(op, marks::placeOp))
      return place = op, recordThread(Expr::index(builder, 0));
    if (isNamed(op, marks::warnOp))
      return emitWarning(op);
    if (auto choice = dyn_cast<scf::IfOp>(op))
      return emitIf(choice);
    if (auto inner = dyn_cast<scf::ForOp>(op))
      return emitFor(inner);
    if (auto inner = dyn_cast<scf::WhileOp>(op))
      return emitWhile(inner);
    bool isAccess = isa<memref::LoadOp, memref::StoreOp>(op);
    if (options.accesses && isa<memref::AllocOp, memref::AllocaOp>(op))
      return emitPrivateArray(op);
    if (options.accesses && uniformity.anyVaries(op->getOperands()) &&
        (isAccess || keepsBasePointer(op)))
      return isAccess ? emitKnownAccess(op) : void();
    if (!uniformity.anyVaries(op->getOperands()) && !uniformity.anyVaries(op->getResults()) &&
        !op->getNumRegions() && (isAccess || op->getNumResults() || isFault(op)))
      return void(builder.clone(*op, mapping));
    if (isNamed(op, marks::indexOp))
      return emitIndex(op);
    if (auto check = dyn_cast<RequireOp>(op))
      return faultIf(any(whereActive(!vector(check.getCondition()))), op);
    if (isAccess && emitAccess(op))
      return;
    if (!isIntegerDivision(op) && !isVectorizable(*op))
      return mapping.map(op->getResults(), scalarize(op));
    emitArithmetic(op);
  }

  void emitWarning(Operation *op) {
    Value inAnyLane = any(whereActive(vector(op->getOperand(0))));
    builder.clone(*op)->setOperand(0, inAnyLane);
  }

  void emitArithmetic(Operation *op) {
    Values operands =
        llvm::map_to_vector(op->getOperands(), [&](Value value) { return vector(value).get(); });
    if (isIntegerDivision(op) && getConstantIntValue(op->getOperand(1)).value_or(0) <= 0) {
      Expr divisor(builder, operands[1]);
      if (options.checks && !op->hasAttr(marks::safe))
        faultIf(any(active() & (divisor + 1).below(divisor.integer(2))), op);
      operands[1] = active().select(divisor, divisor.integer(1));
    }
    if (op->hasAttr(marks::exact) && !options.accesses) {
      int64_t most = int64_t(1) << (isa<arith::MulIOp>(op) ? 31 : 61);
      auto isLarge = [&](Value value) {
        return !(Expr(builder, value) + most).below(Expr(builder, value).integer(2 * most));
      };
      faultIf(any(active() & (isLarge(operands[0]) | isLarge(operands[1]))), op);
    }
    if (options.accesses && dividesAsFloats(op, cpu))
      return mapping.map(op->getResult(0),
                         divideAsFloats(lanes, op, {builder, operands[0]}, {builder, operands[1]}));
    Values results = lanes.apply(*op, operands);
    if (op->hasAttr(marks::exact) && options.accesses)
      faultIf(
          any(whereActive(emitOverflowTest(builder, op, operands, results[0], /*mayErr=*/true))),
          op);
    results[0].getDefiningOp()->removeAttr(marks::exact);
    if (isIntegerDivision(op))
      results[0].getDefiningOp()->setAttr(marks::safe, builder.getUnitAttr());
    mapping.map(op->getResults(), results);
    propagateConsecutive(op);
  }

  /// Tracks consecutive lanes through a cast, or the addition of a uniform value.
  void propagateConsecutive(Operation *op) {
    bool isCast = isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp, arith::ExtUIOp,
                      arith::TruncIOp>(op);
    OpOperand *moving = isCast ? &op->getOpOperand(0) : uniformity.shiftedOperand(op);
    auto found = moving ? consecutive.find(moving->get()) : consecutive.end();
    if (found == consecutive.end())
      return;
    auto [start, holds] = found->second;
    Values operands =
        isCast ? Values{start} : Values{scalar(op->getOperand(0)), scalar(op->getOperand(1))};
    operands[moving->getOperandNumber()] = start;
    // A narrow integer may wrap around between two lanes.
    if (auto type = dyn_cast<IntegerType>(start.getType());
        isCast && type && type.getWidth() < 64) {
      if (type.getWidth() < 8)
        return;
      holds = Expr(builder, holds) &
              Expr(builder, start)
                  .below(Expr(builder, start).integer(llvm::maxIntN(type.getWidth()) - width));
    }
    Operation *copy = mlir::clone(builder, op, op->getResultTypes(), operands);
    copy->removeAttr(marks::exact);
    // An inactive first lane may overflow.
    if (auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(copy))
      copy->setAttr(
          flagged.getIntegerOverflowAttrName(),
          builder.getAttr<arith::IntegerOverflowFlagsAttr>(arith::IntegerOverflowFlags::none));
    consecutive[op->getResult(0)] = {copy->getResult(0), holds};
  }

  void emitIndex(Operation *op) {
    Value index = op->getOperand(0), size = op->getOperand(1);
    if (varies(size))
      return mapping.map(op->getResults(), scalarize(op));
    Expr isOutOfRange = isOutside(index, scalar(size)), given = vector(index);
    Expr wrapped = (given < 0).select(given + vector(size), given);
    if (op->hasAttr("axis"))
      branch(builder, isOutOfRange,
             [&] { faultIf(any(active() & !wrapped.below(vector(size))), op); });
    mapping.map(op->getResult(0), wrapped.get());
    if (auto known = consecutive.find(index); known != consecutive.end())
      consecutive[op->getResult(0)] =
          Consecutive{known->second.start, Expr(builder, known->second.holds) & !isOutOfRange};
  }

  /// The value of a polynomial in the first lane. Its other atoms must be uniform.
  Expr inFirstLane(const Polynomial &number) {
    return number.emit(builder, builder.getIndexType(), [&](Value atom) {
      return atom == loop.getInductionVar() ? first : scalar(atom).get();
    });
  }

  Value flatBuffer(Operation *access) {
    return flatBufferOf(builder, mapping.lookupOrDefault(baseOf(accessedMemRef(access))));
  }

  void emitPrivateArray(Operation *op) {
    auto type = cast<MemRefType>(op->getResult(0).getType());
    SmallVector<int64_t> shape(type.getShape());
    shape.push_back(width);
    Values sizes =
        llvm::map_to_vector(op->getOperands(), [&](Value size) { return scalar(size).get(); });
    mapping.map(op->getResult(0),
                unchecked<memref::AllocOp>(builder, type.clone(shape), sizes).getResult());
  }

  void emitKnownAccess(Operation *op) {
    const LaneAccess &known = options.accesses->at(op);
    bool isPrivate = varies(baseOf(accessedMemRef(op)));
    if (known.kind == LaneAccess::Transposed && columns.contains(op))
      return mapping.map(op->getResult(0), columns[op]);
    Value stored = isa<memref::StoreOp>(op) ? vector(op->getOperand(0)).get() : Value();
    MaskedAccess access{lanes, flatBuffer(op), mask, stored};
    if (isPrivate && known.kind == LaneAccess::Consecutive) {
      // What an inactive lane holds matters only if that lane is to become active again.
      Expr start = inFirstLane(known.address) * width;
      return mapping.map(op->getResults(), stored && known.isMasked
                                               ? access.consecutive(start)
                                               : accessUnmasked(lanes, access.memory, start,
                                                                start.integer(1), stored));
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

  /// Runs the whole squares of an inner loop whose loads are `Transposed`, and updates what it
  /// carries. Returns where the rest begins.
  Value emitSquares(scf::ForOp inner, Values &carried) {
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
            values = emit(*inner.getBody(), inner.getRegionIterArgs());
          }
          return values;
        });
    columns.clear();
    return lower + squares * width;
  }

  bool emitAccess(Operation *op) {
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

  void emitIf(scf::IfOp choice) {
    ValueRange results = choice.getResults();
    if (!uniformity.diverges(choice)) {
      auto side = [&](Region &region) {
        return region.empty() ? Values() : emit(region.front(), results);
      };
      return mapping.map(results, choose(
                                      builder, scalar(choice.getCondition()),
                                      [&] { return side(choice.getThenRegion()); },
                                      [&] { return side(choice.getElseRegion()); }));
    }
    Expr holds = vector(choice.getCondition());
    if (isFault(choice))
      return faultIf(any(active() & holds), choice);
    auto side = [&](Region &region, Expr taken) {
      if (region.empty())
        return Values();
      Expr narrower = whereActive(taken);
      bool isSpeculatable = llvm::all_of(region.front().without_terminator(), [](Operation &op) {
        return (isVectorizable(op) || op.hasTrait<OpTrait::ConstantLike>()) &&
               !op.hasAttr(marks::exact);
      });
      if (isSpeculatable)
        return emit(region.front(), results);
      return choose(
          builder, any(narrower), [&] { return emitUnder(narrower, region.front(), results); },
          [&] {
            return llvm::map_to_vector(results,
                                       [&](Value result) { return lanes.zeros(result.getType()); });
          });
    };
    Values ifTrue = side(choice.getThenRegion(), holds),
           ifFalse = side(choice.getElseRegion(), !holds);
    for (auto [result, a, b] : llvm::zip(results, ifTrue, ifFalse))
      mapping.map(result, holds.select({builder, a}, {builder, b}).get());
  }

  /// Blends loop-carried values, so that a lane that has left the loop keeps its last ones.
  Values blend(Value running, ValueRange next, ValueRange before) {
    Values results;
    for (auto [a, b] : llvm::zip(next, before))
      results.push_back(Expr(builder, running).select({builder, a}, {builder, b}));
    return results;
  }

  void emitFor(scf::ForOp inner) {
    ValueRange carried = inner.getRegionIterArgs();
    Value index = inner.getInductionVar(), lower = inner.getLowerBound(), step = inner.getStep();
    Values initial = converted(inner.getInitArgs(), carried);
    if (!uniformity.diverges(inner)) {
      auto body = [&](OpBuilder &, Location, Value at, ValueRange values) {
        mapping.map(index, at);
        mapping.map(carried, values);
        scf::YieldOp::create(builder, emit(*inner.getBody(), carried));
      };
      Value start = emitSquares(inner, initial);
      auto made = scf::ForOp::create(builder, start, scalar(inner.getUpperBound()).get(),
                                     scalar(step).get(), initial, body, inner.getUnsignedCmp());
      for (StringRef mark : {marks::rolled, marks::scalar})
        made->setAttr(mark, builder.getUnitAttr());
      return mapping.map(inner.getResults(), made.getResults());
    }
    if (varies(lower) && !varies(index)) {
      Expr starts = active().select(vector(lower), vector(inner.getUpperBound()));
      auto body = [&](OpBuilder &, Location, Value at, ValueRange values) {
        mapping.map(index, at);
        mapping.map(carried, values);
        Value running = starts <= vector(index);
        scf::YieldOp::create(builder,
                             blend(running, emitUnder(running, *inner.getBody(), carried), values));
      };
      auto made = scf::ForOp::create(
          builder, vector::ReductionOp::create(builder, vector::CombiningKind::MINSI, starts.get()),
          scalar(inner.getUpperBound()).get(), scalar(step).get(), initial, body);
      return mapping.map(inner.getResults(),
                         marked(marked(made, marks::rolled), marks::scalar).getResults());
    }
    // A divergent loop runs until no lane is active. It also carries the trip number and the mask.
    Expr end = vector(inner.getUpperBound());
    auto indexAt = [&](Value trip) {
      return vector(lower) + Expr(builder, lanes.broadcast(trip)) * vector(step);
    };
    auto stillRunning = [&](Expr running, Value trip) {
      return running & (inner.getUnsignedCmp() ? indexAt(trip).below(end) : indexAt(trip) < end);
    };
    Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(index.getType()));
    initial.insert(initial.begin(), {zero, stillRunning(active(), zero)});
    auto test = [&](OpBuilder &, Location, ValueRange values) {
      scf::ConditionOp::create(builder, any({builder, values[1]}).get(), values);
    };
    auto body = [&](OpBuilder &, Location, ValueRange values) {
      Expr trip(builder, values[0]);
      mapping.map(index,
                  (varies(index) ? indexAt(trip) : scalar(lower) + trip * scalar(step)).get());
      if (auto known = consecutive.find(lower); known != consecutive.end() && !varies(step))
        consecutive[index] = Consecutive{Expr(builder, known->second.start) + trip * scalar(step),
                                         known->second.holds};
      mapping.map(carried, values.drop_front(2));
      Values next =
          blend(values[1], emitUnder(values[1], *inner.getBody(), carried), values.drop_front(2));
      next.insert(next.begin(), {trip + 1, stillRunning({builder, values[1]}, trip + 1)});
      scf::YieldOp::create(builder, next);
    };
    mapping.map(inner.getResults(),
                scf::WhileOp::create(builder, ValueRange(initial).getTypes(), initial, test, body)
                    .getResults()
                    .drop_front(2));
  }

  void emitWhile(scf::WhileOp inner) {
    ValueRange carried = inner.getBeforeArguments(), passed = inner.getAfterArguments();
    Value condition = inner.getConditionOp().getCondition();
    bool diverges = uniformity.diverges(inner);
    Values initial = converted(inner.getInits(), carried);
    SmallVector<Type> types = llvm::map_to_vector(
        passed, [&](Value v) { return varies(v) ? Type(lanes.of(v.getType())) : v.getType(); });
    // In a divergent loop, each region also takes the results so far and the mask.
    if (diverges) {
      for (Value value : passed)
        initial.push_back(lanes.zeros(value.getType()));
      initial.push_back(active());
      types.push_back(initial.back().getType());
    }
    auto test = [&](OpBuilder &, Location, ValueRange values) {
      mapping.map(carried, values);
      if (!diverges) {
        Values results = emit(*inner.getBeforeBody(), passed);
        return void(scf::ConditionOp::create(builder, scalar(condition).get(), results));
      }
      Values results =
          blend(values.back(), emitUnder(values.back(), *inner.getBeforeBody(), passed),
                values.drop_front(carried.size()));
      results.push_back(
          Expr(builder, values.back()).select(vector(condition), vector(condition).integer(0)));
      scf::ConditionOp::create(builder, any({builder, results.back()}).get(), results);
    };
    auto body = [&](OpBuilder &, Location, ValueRange values) {
      mapping.map(passed, values);
      Values next = diverges ? emitUnder(values.back(), *inner.getAfterBody(), carried)
                             : emit(*inner.getAfterBody(), carried);
      llvm::append_range(next, diverges ? values : ValueRange());
      scf::YieldOp::create(builder, next);
    };
    mapping.map(inner.getResults(),
                scf::WhileOp::create(builder, types, initial, test, body).getResults());
  }

  scf::ForOp loop;
  const Uniformity &uniformity;
  const Cpu &cpu;
  const LaneOptions &options;
  Builder &builder;
  Lanes lanes;
  int64_t width;
  IRMapping mapping;
  DenseMap<Value, Consecutive> consecutive;
  /// The induction variable in the first lane, and the mask, which is null if all lanes are active.
  Value first, mask;
  Operation *place = nullptr;
  /// The values of the transposed loads, in the iteration that is being emitted.
  DenseMap<Operation *, Value> columns;
};

} // namespace

Values emitOnLanes(scf::ForOp loop, const Uniformity &uniformity, LaneGroup group, const Cpu &cpu,
                   const LaneOptions &options, ValueRange carried) {
  Location before = group.lanes.builder.getLoc();
  Values results = LaneVectorizer(loop, uniformity, group, cpu, options).run(carried);
  group.lanes.builder.setLoc(before);
  return results;
}

} // namespace mlirjit
