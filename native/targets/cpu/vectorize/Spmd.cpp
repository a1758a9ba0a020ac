// Arithmetic on lanes, and the scalarisation of ops that have no vector form.
#include "targets/cpu/vectorize/SpmdVectorizer.h"

#include "analysis/References.h"
#include "support/Faults.h"
#include "support/Walk.h"
#include "targets/cpu/vectorize/Division.h"
#include "transforms/nests/Speculation.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {

Values SpmdVectorizer::run(ValueRange carried) {
  Expr numbers(builder, lanes.countingFrom(Expr(builder, first).cast(builder.getIndexType())));
  mapping.map(loop.getInductionVar(), numbers.cast(first.getType()).get());
  consecutive[loop.getInductionVar()] = {first, Expr::boolean(builder, true)};
  mapping.map(loop.getRegionIterArgs(), carried);
  Values next = emitBlock(*loop.getBody(), loop.getRegionIterArgs());
  return mask ? selectEach(builder, {builder, mask}, next, carried) : next;
}

Values SpmdVectorizer::converted(ValueRange values, ValueRange targets) {
  Values results;
  for (auto [value, target] : llvm::zip(values, targets))
    results.push_back(varies(target) ? vector(value) : scalar(value));
  return results;
}

void SpmdVectorizer::recordThread(Expr lane) {
  if (!place)
    return;
  Values ids = llvm::map_to_vector(place->getOperands(), [&](Value id) {
    return id == loop.getInductionVar() ? (Expr(builder, first) + lane).get() : scalar(id).get();
  });
  builder.create(builder.getLoc(), builder.getStringAttr(marks::placeOp), ids);
}

Values SpmdVectorizer::emitBlock(Block &block, ValueRange targets) {
  for (Operation &op : block.without_terminator()) {
    builder.setLoc(op.getLoc());
    emit(&op);
  }
  return converted(block.getTerminator()->getOperands().take_back(targets.size()), targets);
}

void SpmdVectorizer::emit(Operation *op) {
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
    return isAccess ? emitClassifiedAccess(op) : void();
  if (!uniformity.anyVaries(op->getOperands()) && !uniformity.anyVaries(op->getResults()) &&
      !op->getNumRegions() && (isAccess || op->getNumResults() || isFault(op)))
    return void(builder.clone(*op, mapping));
  if (isNamed(op, marks::indexOp))
    return emitWrapIndex(op);
  if (auto check = dyn_cast<RequireOp>(op))
    return faultIf(any(whereActive(!vector(check.getCondition()))), op);
  if (isAccess && emitAccess(op))
    return;
  if (!isIntegerDivision(op) && !isVectorizable(*op))
    return mapping.map(op->getResults(), scalarize(op));
  emitArithmetic(op);
}

void SpmdVectorizer::emitWarning(Operation *op) {
  Value inAnyLane = any(whereActive(vector(op->getOperand(0))));
  builder.clone(*op)->setOperand(0, inAnyLane);
}

void SpmdVectorizer::emitArithmetic(Operation *op) {
  Values operands =
      llvm::map_to_vector(op->getOperands(), [&](Value value) { return vector(value).get(); });
  if (isIntegerDivision(op) && getConstantIntValue(op->getOperand(1)).value_or(0) <= 0) {
    Expr divisor(builder, operands[1]);
    if (options.checks && !op->hasAttr(marks::safe))
      faultIf(any(whereActive((divisor + 1).below(divisor.integer(2)))), op);
    operands[1] = active().select(divisor, divisor.integer(1));
  }
  if (op->hasAttr(marks::exact) && !options.accesses) {
    int64_t most = int64_t(1) << (isa<arith::MulIOp>(op) ? 31 : 61);
    auto isLarge = [&](Value value) {
      return !(Expr(builder, value) + most).below(Expr(builder, value).integer(2 * most));
    };
    faultIf(any(whereActive(isLarge(operands[0]) | isLarge(operands[1]))), op);
  }
  if (options.accesses && dividesAsFloats(op, cpu))
    return mapping.map(op->getResult(0),
                       divideAsFloats(lanes, op, {builder, operands[0]}, {builder, operands[1]}));
  Values results = lanes.apply(*op, operands);
  if (op->hasAttr(marks::exact) && options.accesses)
    faultIf(any(whereActive(emitOverflowTest(builder, op, operands, results[0], /*mayErr=*/true))),
            op);
  results[0].getDefiningOp()->removeAttr(marks::exact);
  if (isIntegerDivision(op))
    results[0].getDefiningOp()->setAttr(marks::safe, builder.getUnitAttr());
  mapping.map(op->getResults(), results);
  propagateConsecutive(op);
}

void SpmdVectorizer::propagateConsecutive(Operation *op) {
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
  if (auto type = dyn_cast<IntegerType>(start.getType()); isCast && type && type.getWidth() < 64) {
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

Values SpmdVectorizer::scalarize(Operation *op) {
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
        own.map(value,
                varies(value) ? read(spilled[value], lane, value.getType()) : scalar(value).get());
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
      Expr all(builder, unchecked<vector::LoadOp>(
                            builder, lanes.of(cast<MemRefType>(output.getType()).getElementType()),
                            output, Expr::index(builder, 0).get()));
      output = type.isInteger(1) ? all != 0 : all;
    }
  }
  return outputs;
}

void SpmdVectorizer::faultIf(Expr mayFail, Operation *op) {
  if (options.accesses)
    return emitAssumption(builder, !mayFail);
  Value unlikely = LLVM::ExpectOp::create(builder, builder.getI1Type(), mayFail.get(),
                                          Expr::boolean(builder, false).get());
  branch(builder, {builder, unlikely}, [&] { scalarize(op); });
}

Values emitOnLanes(scf::ForOp loop, const Uniformity &uniformity, LaneGroup group, const Cpu &cpu,
                   const LaneOptions &options, ValueRange carried) {
  Location before = group.lanes.builder.getLoc();
  Values results = SpmdVectorizer(loop, uniformity, group, cpu, options).run(carried);
  group.lanes.builder.setLoc(before);
  return results;
}

} // namespace mlirjit
