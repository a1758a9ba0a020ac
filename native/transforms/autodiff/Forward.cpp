#include "transforms/autodiff/Forward.h"

#include "transforms/autodiff/ArrayRules.h"
#include "transforms/autodiff/Corners.h"
#include "transforms/autodiff/Maps.h"
#include "transforms/autodiff/Pullbacks.h"
#include "transforms/autodiff/Rules.h"
#include "transforms/autodiff/Structured.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

/// A tangent of zero may mean that a value stands still, as `max(x, 0)` does below zero, or that it
/// moves at a higher order, as `x ** 3` does at zero. Only the first is sure to cancel an infinite
/// slope. This tells them apart, for the operand of an op that has such a slope.
class HigherOrder {
public:
  HigherOrder(Builder &builder, const DenseMap<Value, Value> &tangents,
              const DenseSet<Value> &sumsOfPowers)
      : builder(builder), tangents(tangents), sumsOfPowers(sumsOfPowers) {}

  /// This bounds the code that is added for each op.
  static constexpr size_t maxValues = 32;

  /// An i1: whether the value may move by more than its tangent says. Null for false.
  Value of(Value value) {
    if (!tangents.contains(value))
      return nullptr;
    if (auto [entry, isNew] = known.try_emplace(value); !isNew || known.size() > maxValues)
      return entry->second;
    Value result = compute(value);
    return known[value] = result;
  }

private:
  Value compute(Value value) {
    using namespace arith;
    Operation *op = value.getDefiningOp();
    // Memory and control flow keep only the tangent, so this goes by what was put there.
    if (!op || !hasRule(op))
      return sumsOfPowers.contains(value) ? (Expr(builder, value) == 0).get() : Value();
    // A weighted norm has a kink where this product is flat, and its slope is taken as zero.
    if (op->hasAttr(marks::norm))
      return nullptr;
    if (isa<MulFOp, DivFOp>(op)) {
      Value a = op->getOperand(0), b = op->getOperand(1);
      Value byA = both(of(a), Expr(builder, b) != 0);
      Value byB = both(isa<DivFOp>(op) ? moves(b) : of(b), Expr(builder, a) != 0);
      Value movesA = moves(a), byBoth = both(movesA, moves(b));
      return either(either(byA, byB), byBoth);
    }
    // An abs counts, since its slope at the kink is a convention that both modes follow.
    bool isLinear = isa<AddFOp, SubFOp, NegFOp, ExtFOp, TruncFOp, SelectOp, MaximumFOp, MinimumFOp,
                        MaxNumFOp, MinNumFOp, math::ClampFOp, math::AbsFOp>(op);
    Value any;
    for (OpOperand &use : op->getOpOperands()) {
      Value own = isIgnored(use) ? Value() : isLinear ? of(use.get()) : moves(use.get());
      Value gate = own ? partialOf(builder, op, use.getOperandNumber()).gate : Value();
      any = either(any, gate ? both(own, gate) : own);
    }
    return any;
  }

  Value moves(Value value) {
    Value tangent = tangents.lookup(value), bends = of(value);
    return tangent ? either(Expr(builder, tangent) != 0, bends) : Value();
  }
  Value both(Value a, Value b) {
    return a && b ? (Expr(builder, a) & Expr(builder, b)).get() : Value();
  }
  Value either(Value a, Value b) {
    return a && b ? (Expr(builder, a) | Expr(builder, b)).get() : a ? a : b;
  }

  Builder &builder;
  const DenseMap<Value, Value> &tangents;
  const DenseSet<Value> &sumsOfPowers;
  DenseMap<Value, Value> known;
};

void findSumsOfPowers(Operation *root, DenseSet<Value> &found) {
  SetVector<Value> slice;
  slice.insert(root->getOperand(0));
  for (size_t i = 0; i < slice.size() && i < HigherOrder::maxValues; ++i) {
    if (Operation *op = slice[i].getDefiningOp(); op && hasRule(op))
      slice.insert_range(op->getOperands());
    else if (isSumOfPowers(slice[i]))
      found.insert(slice[i]);
  }
}

} // namespace

Value Forward::tangent(Builder &builder, Value value) {
  if (Value known = tangents.lookup(value))
    return known;
  return isMemRef(value) ? newShadow(builder, value, 0) : real(builder, value.getType(), 0);
}

Value Forward::newShadow(Builder &builder, Value like, double zero) {
  auto [shadow, memory] = allocateAlike(builder, like);
  if (!isContainer(like))
    marked(fill(builder, memory, zero), marks::clears);
  return shadow;
}

SmallVector<unsigned> Forward::wanted(ValueRange values) const {
  return llvm::filter_to_vector(llvm::seq<unsigned>(values.size()),
                                [&](unsigned i) { return wants(values[i]); });
}

void Forward::addArguments(Block &block, ValueRange own, ArrayRef<unsigned> positions) {
  Values before(own);
  for (unsigned i : positions)
    tangents[before[i]] = block.addArgument(before[i].getType(), before[i].getLoc());
}

void Forward::addOperands(Operation *op, ValueRange own, ArrayRef<unsigned> positions) {
  Builder builder(op->getLoc(), op);
  Values added =
      llvm::map_to_vector(positions, [&](unsigned i) { return tangent(builder, own[i]); });
  op->insertOperands(op->getNumOperands(), added);
}

Operation *Forward::addResults(Operation *op, TypeRange types) {
  return withResults(op, types, [&](Value old, Value replacement) {
    activity.replace(old, replacement);
    if (sumsOfPowers.erase(old))
      sumsOfPowers.insert(replacement);
    for (auto &[value, shadow] : tangents)
      shadow = shadow == old ? replacement : shadow;
    if (Value known = tangents.lookup(old); tangents.erase(old))
      tangents[replacement] = known;
  });
}

void Forward::addResults(Operation *op, ArrayRef<unsigned> positions) {
  unsigned count = op->getNumResults();
  op = addResults(op, TypeRange(llvm::map_to_vector(
                          positions, [&](unsigned i) { return op->getResult(i).getType(); })));
  for (auto [k, i] : llvm::enumerate(positions))
    tangents[op->getResult(i)] = op->getResult(count + k);
}

void Forward::run(ArrayRef<func::FuncOp> functions) {
  // Values cannot be traced through a loop while it is gaining tangents.
  for (func::FuncOp function : functions)
    function.walk([&](Operation *op) {
      if (!shadowsOnly && isa<math::PowFOp, math::CbrtOp>(op) && activity(op))
        findSumsOfPowers(op, sumsOfPowers);
    });
  for (func::FuncOp function : functions.drop_front()) {
    auto &[arguments, results] = signatures[function];
    arguments = wanted(function.getArguments());
    results = wanted(function.front().getTerminator()->getOperands());
  }
  visit(func::FuncOp(functions.front()).front());
  for (func::FuncOp function : functions.drop_front()) {
    auto &[arguments, results] = signatures[function];
    Block &body = function.front();
    addArguments(body, body.getArguments(), arguments);
    visit(body);
    addOperands(body.getTerminator(), body.getTerminator()->getOperands(), results);
    function.setFunctionType(FunctionType::get(function.getContext(), body.getArgumentTypes(),
                                               body.getTerminator()->getOperandTypes()));
  }
}

void Forward::visit(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block.without_terminator())))
    visit(op);
}

void Forward::visit(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  if (call && activity.calleeOf(call))
    return visitCall(call);
  if (isa<scf::ForOp, scf::WhileOp, scf::IfOp, scf::ParallelOp>(op))
    return visitWithRegions(op);
  Values written = activity.writtenBy(op);
  bool writes = llvm::any_of(written, [&](Value buffer) {
    return activity(buffer) && (!shadowsOnly || isContainer(buffer));
  });
  if (!writes && wanted(op->getResults()).empty())
    return;
  Builder builder(op->getLoc(), op->getNextNode());
  double zero = shadowsOnly ? noAdjoint : 0;
  if (isa<memref::AllocOp, memref::GetGlobalOp>(op)) {
    // Whatever fills the buffer fills its tangent too.
    auto alloc = dyn_cast<memref::AllocOp>(op);
    Value shadow = !shadowsOnly && alloc && firstFillingOf(alloc)
                       ? allocateAlike(builder, alloc).first
                       : newShadow(builder, op->getResult(0), zero);
    tangents[op->getResult(0)] = shadow;
  } else if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    formOf(generic) == Form::Elementwise ? visitInPlace(generic, /*withOutputs=*/true)
                                         : visitReduction(generic);
  } else if (isLinearArrayOp(op)) {
    auto [input, output] = linearOperandsOf(op);
    Value change = tangent(builder, input->get());
    Operation *copy = builder.clone(*op);
    copy->setOperand(input->getOperandNumber(), change);
    copy->setOperand(output->getOperandNumber(), tangents[output->get()]);
  } else if (isPullback(op)) {
    applyPullback(builder, call, *this, /*isReverse=*/false);
  } else if (call || hasRule(op)) {
    applyRule(op);
  } else {
    cloneOnTangents(op);
    if (op->hasAttr(marks::fresh) && !isContainer(op->getResult(0)))
      fill(builder, tangents[op->getResult(0)], zero);
  }
}

/// An op that is linear in its floats and memrefs is its own derivative, so it is cloned on
/// tangents.
void Forward::cloneOnTangents(Operation *op) {
  Builder builder(op->getLoc(), op->getNextNode());
  IRMapping mapping;
  bool isIntegral =
      isa<memref::LoadOp, memref::StoreOp>(op) &&
      !isContainer(op->getOperand(isa<memref::StoreOp>(op))) &&
      !isReal(
          cast<MemRefType>(op->getOperand(isa<memref::StoreOp>(op)).getType()).getElementType());
  if (isIntegral)
    return;
  if (auto copy = dyn_cast<memref::CopyOp>(op); copy && !activity(copy.getSource()))
    return void(fill(builder, tangents[copy.getTarget()], 0));
  for (OpOperand &use : op->getOpOperands())
    if (Value operand = use.get();
        (isReal(operand.getType()) || isMemRef(operand)) && !(isView(op) && use.getOperandNumber()))
      mapping.map(operand, tangent(builder, operand));
  Operation *copy = builder.clone(*op, mapping);
  copy->removeAttr(marks::fresh);
  copy->removeAttr(marks::clears);
  for (auto [result, shadow] : llvm::zip(op->getResults(), copy->getResults()))
    if (wants(result))
      tangents[result] = shadow;
}

void Forward::applyRule(Operation *op) {
  Builder builder(op->getLoc(), op->getNextNode());
  auto call = dyn_cast<func::CallOp>(op);
  SmallVector<Partial> given = call ? partialsOf(builder, call) : SmallVector<Partial>();
  Value result = op->getResult(0), sum;
  for (auto [i, operand] : llvm::enumerate(op->getOperands())) {
    if (!tangents.contains(operand) || isIgnored(op->getOpOperand(i)))
      continue;
    Partial partial = call ? given[i] : partialOf(builder, op, i);
    // As in sqrt(max(x, 0)), where the operand is a constant on the branch that was taken.
    if (mayHaveInfiniteSlope(op) && !std::exchange(partial.keepsZero, true) && !isNorm(op))
      partial.exceptWhere = HigherOrder(builder, tangents, sumsOfPowers).of(operand);
    Expr term =
        partial.times(builder, Expr(builder, tangents[operand]).cast(getElementTypeOrSelf(result)),
                      /*isReverse=*/false);
    if (partial.gate)
      term = Expr(builder, partial.gate).select(term, term.real(0));
    sum = sum ? Expr(builder, sum) + term : term;
  }
  if (sum)
    tangents[result] = sum;
}

void Forward::visitCall(func::CallOp call) {
  auto &[arguments, results] = signatures[activity.calleeOf(call)];
  addOperands(call, call.getOperands(), arguments);
  addResults(call, ArrayRef(results));
}

void Forward::visitWithRegions(Operation *op) {
  auto finish = [&](Block &block, unsigned skipped, ArrayRef<unsigned> positions) {
    visit(block);
    addOperands(block.getTerminator(), block.getTerminator()->getOperands().drop_front(skipped),
                positions);
  };
  SmallVector<unsigned> results = wanted(op->getResults());
  if (auto loop = dyn_cast<scf::ParallelOp>(op))
    return visitParallel(loop);
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    addOperands(op, loop.getInitArgs(), results);
    addArguments(*loop.getBody(), loop.getRegionIterArgs(), results);
    finish(*loop.getBody(), 0, results);
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    SmallVector<unsigned> carried = wanted(loop.getBeforeArguments());
    addOperands(op, loop.getInits(), carried);
    addArguments(*loop.getBeforeBody(), loop.getBeforeArguments(), carried);
    finish(*loop.getBeforeBody(), 1, results);
    addArguments(*loop.getAfterBody(), loop.getAfterArguments(), results);
    finish(*loop.getAfterBody(), 0, carried);
  } else {
    for (Region &region : op->getRegions())
      if (!region.empty())
        finish(region.front(), 0, results);
  }
  addResults(op, ArrayRef(results));
}

/// Normalisation has left only sums among its active reductions.
void Forward::visitParallel(scf::ParallelOp loop) {
  visit(*loop.getBody());
  SmallVector<unsigned> results = wanted(loop.getResults());
  if (results.empty())
    return;
  auto reduce = cast<scf::ReduceOp>(loop.getBody()->getTerminator());
  Builder builder(loop.getLoc(), loop);
  for (unsigned i : results)
    loop.getInitValsMutable().append(tangent(builder, loop.getInitVals()[i]));
  builder.setInsertionPoint(reduce);
  Values terms(reduce.getOperands());
  SmallVector<unsigned> models = llvm::to_vector(llvm::seq<unsigned>(terms.size()));
  for (unsigned i : results)
    terms.push_back(tangent(builder, terms[i])), models.push_back(i);
  auto wider = scf::ReduceOp::create(builder, terms);
  for (auto [region, model] : llvm::zip(wider.getReductions(), models)) {
    IRMapping mapping;
    region.getBlocks().clear();
    reduce.getReductions()[model].cloneInto(&region, mapping);
  }
  reduce.erase();
  addResults(loop, ArrayRef(results));
}

void Forward::visitInPlace(linalg::GenericOp op, bool withOutputs) {
  Block &body = *op.getBody();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  auto add = [&](unsigned operand, bool isOutput) {
    unsigned at = isOutput ? maps.size() : op.getNumDpsInputs();
    BlockArgument element = body.getArgument(operand);
    Value shadow = tangents[op->getOperand(operand)];
    maps.insert(maps.begin() + at, AffineMap(maps[operand]));
    (isOutput ? op.getOutputsMutable() : op.getInputsMutable()).append(shadow);
    Value added = body.insertArgument(at, element.getType(), element.getLoc());
    tangents[element] = added;
  };
  for (unsigned i = 0, count = op.getNumDpsInputs(); i < count; ++i)
    if (activity(body.getArgument(i)) && tangents.contains(op->getOperand(i)))
      add(i, false);
  SmallVector<unsigned> outputs = wanted(withOutputs ? ValueRange(op.getOutputs()) : ValueRange());
  for (unsigned i : outputs)
    add(op.getNumDpsInputs() + i, true);
  op.setIndexingMapsAttr(OpBuilder(op).getAffineMapArrayAttr(maps));
  op->removeAttr(marks::clears);
  visit(body);
  addOperands(body.getTerminator(), body.getTerminator()->getOperands(), outputs);
}

/// A reduction's tangents are summed by separate ops, so that those of a matmul are matmuls too.
void Forward::visitReduction(linalg::GenericOp op) {
  Builder builder(op.getLoc(), op);
  Value output = op.getOutputs().front(), counts;
  bool isMinMax = formOf(op) == Form::MinMax;
  auto factors = factorsOf(op);
  if (isMinMax) {
    Value before = copyOf(builder, output);
    builder.setInsertionPointAfter(op);
    counts = countTies(builder, op, output, before, DenseMap<Value, std::pair<Value, AffineMap>>());
    mapInto(builder, {before, output, counts}, tangents[output], [&](ValueRange at) {
      Expr old(builder, at[3]);
      return (Expr(builder, at[0]) == Expr(builder, at[1]))
          .select(old / Expr(builder, at[2]), old.real(0));
    });
  }
  // The terms' tangents are built in the op's body, copied to the new ops, and then erased.
  Block &body = *op.getBody(), stand;
  DenseMap<Value, std::pair<Value, AffineMap>> sources;
  Values terms = llvm::map_to_vector(llvm::seq<unsigned>(op.getNumDpsInits()),
                                     [&](unsigned i) { return termOf(op, i); });
  for (OpOperand *input : op.getDpsInputOperands()) {
    if (BlockArgument element = op.getMatchingBlockArgument(input);
        activity(element) && tangents.contains(input->get())) {
      Value change = stand.addArgument(element.getType(), element.getLoc());
      tangents[element] = change;
      sources[change] = {tangents[input->get()], op.getMatchingIndexingMap(input)};
    }
  }
  visit(body);
  auto addUp = [&](unsigned i, function_ref<Value(GenericBuilder &)> term) {
    GenericBuilder sum(builder, op);
    sum.sources = sources;
    AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(i));
    Expr change(sum.inside, term(sum));
    if (isMinMax)
      change =
          attainsMinMax({sum.inside, sum.compute(terms[0])}, {sum.inside, sum.read(output, map)})
              .select(change / Expr(sum.inside, sum.read(counts, map)), change.real(0));
    sum.finish((Expr(sum.inside, sum.output(tangents[op.getOutputs()[i]], map)) + change).get());
  };
  auto addProduct = [&](Value changing, Value other) {
    if (Value change = tangents.lookup(changing))
      addUp(0, [&](GenericBuilder &sum) {
        return Expr(sum.inside, sum.compute(change)) * Expr(sum.inside, sum.compute(other));
      });
  };
  if (factors) {
    addProduct(factors->first, factors->second);
    addProduct(factors->second, factors->first);
  }
  for (unsigned i : factors ? SmallVector<unsigned>() : wanted(op.getOutputs()))
    if (Value change = tangents.lookup(terms[i]))
      addUp(i, [&](GenericBuilder &sum) { return sum.compute(change); });
  for (Value element : body.getArguments())
    tangents.erase(element);
  for (Operation &inner : body)
    for (Value result : inner.getResults())
      tangents.erase(result);
  eraseUnused(body);
}

} // namespace mlirjit::autodiff
