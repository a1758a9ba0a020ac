#include "transforms/loops/LoopNest.h"

#include "analysis/Sizes.h"
#include "support/Marks.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace mlirjit {

LoopNest::LoopNest(Builder &builder, linalg::LinalgOp op)
    : builder(builder), op(op), maps(op.getIndexingMapsArray()) {
  Expr zero = Expr::index(builder, 0);
  point.assign(op.getNumLoops(), zero);
  for (unsigned loop = 0; loop < op.getNumLoops(); ++loop) {
    auto [operand, axis] = loopSizeSource(op, loop);
    sizes.push_back(Expr::dim(builder, operand, axis));
  }
}

bool LoopNest::isIndependent(unsigned loop) const {
  return llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &output) {
    return map(output).getResultPosition(builder.getAffineDimExpr(loop)).has_value();
  });
}

bool LoopNest::dependsOn(OpOperand &operand, unsigned loop) const {
  return map(operand).isFunctionOfDim(loop);
}

static bool hasUnitCoefficient(AffineExpr expression, unsigned loop) {
  if (auto dim = dyn_cast<AffineDimExpr>(expression))
    return dim.getPosition() == loop;
  auto sum = dyn_cast<AffineBinaryOpExpr>(expression);
  if (!sum || sum.getKind() != AffineExprKind::Add)
    return false;
  return sum.getLHS().isFunctionOfDim(loop)
             ? hasUnitCoefficient(sum.getLHS(), loop) && !sum.getRHS().isFunctionOfDim(loop)
             : hasUnitCoefficient(sum.getRHS(), loop);
}

bool LoopNest::isContiguous(OpOperand &operand, unsigned loop) const {
  ArrayRef<AffineExpr> results = map(operand).getResults();
  return !results.empty() && cast<MemRefType>(operand.get().getType()).isLastDimUnitStride() &&
         hasUnitCoefficient(results.back(), loop) &&
         llvm::none_of(results.drop_back(), [&](AffineExpr e) { return e.isFunctionOfDim(loop); });
}

LoopNest::Values LoopNest::indices(OpOperand &operand) const {
  return *affine::expandAffineMap(builder, builder.getLoc(), map(operand), point);
}

Value LoopNest::load(OpOperand &operand) const {
  if (!isa<MemRefType>(operand.get().getType()))
    return operand.get();
  auto access = memref::LoadOp::create(builder, operand.get(), indices(operand));
  access->setAttr(marks::safe, builder.getUnitAttr());
  return access;
}

void LoopNest::store(OpOperand &operand, Value value) const {
  memref::StoreOp::create(builder, value, operand.get(), indices(operand))
      ->setAttr(marks::safe, builder.getUnitAttr());
}

scf::ForOp LoopNest::repeat(Expr count, ValueRange carried,
                            function_ref<Values(Expr, ValueRange)> body) const {
  Value zero = count.integer(0), one = count.integer(1);
  auto loop = scf::ForOp::create(builder, zero, count.get(), one, carried,
                                 [&](OpBuilder &, Location, Value index, ValueRange values) {
                                   Values next = body({builder, index}, values);
                                   scf::YieldOp::create(builder, next);
                                 });
  loop->setAttr(marks::rolled, builder.getUnitAttr());
  return loop;
}

scf::ForOp LoopNest::repeat(Expr count, function_ref<void(Expr)> body) const {
  return repeat(count, {}, [&](Expr index, ValueRange) {
    body(index);
    return Values();
  });
}

scf::ParallelOp LoopNest::inParallel(ValueRange counts, function_ref<void(ValueRange)> body) const {
  if (counts.empty()) {
    body({});
    return nullptr;
  }
  Values zeros(counts.size(), Expr::index(builder, 0)),
      ones(counts.size(), Expr::index(builder, 1));
  auto loop = scf::ParallelOp::create(builder, zeros, counts, ones,
                                      [&](OpBuilder &, Location, ValueRange at) { body(at); });
  loop->setAttr(marks::rolled, builder.getUnitAttr());
  return loop;
}

namespace {

using Values = LoopNest::Values;

Values loadOutputs(LoopNest &nest) {
  Values values;
  for (OpOperand &output : nest.op.getDpsInitsMutable())
    values.push_back(nest.load(output));
  return values;
}

void storeOutputs(LoopNest &nest, ValueRange values) {
  for (auto [output, value] : llvm::zip(nest.op.getDpsInitsMutable(), values))
    nest.store(output, value);
}

/// Lets LLVM vectorise a sum or product that has been moved into a register.
void allowReordering(Value accumulator, Value next) {
  Operation *combiner = next.getDefiningOp();
  if (!isa_and_nonnull<arith::AddFOp, arith::MulFOp>(combiner) || !accumulator.hasOneUse() ||
      !next.use_empty() || *accumulator.user_begin() != combiner ||
      !isa<Float32Type, Float64Type>(next.getType()))
    return;
  auto flags = cast<arith::ArithFastMathInterface>(combiner);
  combiner->setAttr(flags.getFastMathAttrName(),
                    arith::FastMathFlagsAttr::get(combiner->getContext(),
                                                  flags.getFastMathFlagsAttr().getValue() |
                                                      arith::FastMathFlags::reassoc));
}

Values emitBody(LoopNest &nest, ValueRange outputs) {
  IRMapping mapping;
  for (OpOperand *operand : nest.op.getOpOperandsMatchingBBargs()) {
    BlockArgument argument = nest.op.getMatchingBlockArgument(operand);
    if (nest.op.isDpsInit(operand))
      mapping.map(argument, outputs[operand->getOperandNumber() - nest.op.getNumDpsInputs()]);
    else if (!argument.use_empty())
      mapping.map(argument, nest.load(*operand));
  }
  Block *body = nest.op.getBlock();
  for (Operation &original : body->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(original)) {
      mapping.map(index.getResult(), nest.point[index.getDim()]);
      continue;
    }
    nest.builder.clone(original, mapping);
  }
  return llvm::map_to_vector(body->getTerminator()->getOperands(),
                             [&](Value value) { return mapping.lookupOrDefault(value); });
}

/// Loops that leave the outputs where they are, so that those can stay in registers.
Values emitAccumulating(LoopNest &nest, ArrayRef<unsigned> loops, ValueRange outputs) {
  if (loops.empty())
    return emitBody(nest, outputs);
  auto step = [&](Expr index, ValueRange carried) {
    nest.point[loops.front()] = index;
    Values next = emitAccumulating(nest, loops.drop_front(), carried);
    // A short loop gains nothing by it, and may as well give the bits that its order does.
    if (nest.sizes[loops.front()].constant().value_or(INT64_MAX) >= 32)
      for (auto [accumulator, value] : llvm::zip(carried, next))
        allowReordering(accumulator, value);
    return next;
  };
  return nest.repeat(nest.sizes[loops.front()], outputs, step).getResults();
}

/// Returns the innermost of `loops`.
Operation *emitSerial(LoopNest &nest, ArrayRef<unsigned> loops, ArrayRef<unsigned> accumulating) {
  if (loops.empty()) {
    storeOutputs(nest, emitAccumulating(nest, accumulating, loadOutputs(nest)));
    return nullptr;
  }
  Operation *innermost = nullptr;
  Operation *loop = nest.repeat(nest.sizes[loops.front()], [&](Expr index) {
    nest.point[loops.front()] = index;
    innermost = emitSerial(nest, loops.drop_front(), accumulating);
  });
  return innermost ? innermost : loop;
}

/// How well `loop` would do as the innermost one.
int innermostScore(LoopNest &nest, unsigned loop) {
  int score = 0;
  for (OpOperand &operand : nest.op->getOpOperands()) {
    if (!nest.dependsOn(operand, loop))
      continue;
    int weight = nest.op.isDpsInit(&operand) ? 3 : 2;
    // With dynamic strides, the last axis is still the best guess.
    score += nest.map(operand).getResults().back().isFunctionOfDim(loop) ? weight : -weight;
  }
  int64_t size = nest.sizes[loop].constant().value_or(INT64_MAX);
  return size == 1 ? INT_MIN : score - (size < 8 ? 6 : 0);
}

} // namespace

Operation *emitWrittenOrder(LoopNest &nest) {
  return emitSerial(nest, llvm::to_vector(llvm::seq<unsigned>(nest.sizes.size())), {});
}

void emitBestOrder(LoopNest &nest) {
  // Dependent loops keep their order among themselves, which an argmax, say, relies on.
  SmallVector<unsigned> independent, serial, accumulating;
  for (unsigned loop = 0; loop < nest.sizes.size(); ++loop)
    (nest.isIndependent(loop) ? independent : serial).push_back(loop);

  auto *best = independent.end();
  int bestScore = serial.empty() ? INT_MIN : innermostScore(nest, serial.back());
  for (auto *loop = independent.begin(); loop != independent.end(); ++loop) {
    if (int score = innermostScore(nest, *loop); score >= bestScore) {
      best = loop;
      bestScore = score;
    }
  }

  bool endsIndependent = best != independent.end();
  if (!endsIndependent) {
    auto movesOutput = [&](unsigned loop) {
      return llvm::any_of(nest.op.getDpsInitsMutable(),
                          [&](OpOperand &output) { return nest.dependsOn(output, loop); });
    };
    while (!serial.empty() && !movesOutput(serial.back()))
      accumulating.insert(accumulating.begin(), serial.pop_back_val());
  } else if (nest.sizes.size() > 1) {
    serial.push_back(*best);
    independent.erase(best);
  }

  Operation *innermost = nullptr;
  Values counts = llvm::map_to_vector(independent, [&](unsigned i) { return nest.sizes[i].get(); });
  Operation *outermost = nest.inParallel(counts, [&](ValueRange at) {
    for (auto [loop, index] : llvm::zip(independent, at))
      nest.point[loop] = index;
    innermost = emitSerial(nest, serial, accumulating);
  });
  if (endsIndependent)
    (innermost ? innermost : outermost)->setAttr(marks::independent, nest.builder.getUnitAttr());
}

} // namespace mlirjit
