#include "transforms/autodiff/Reverse.h"

#include "support/Walk.h"
#include "transforms/autodiff/ArrayRules.h"
#include "transforms/autodiff/Maps.h"
#include "transforms/autodiff/Pullbacks.h"
#include "transforms/autodiff/Tape.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit::autodiff {

/// If so, the buffer's shadow is made by the forward sweep, and not afresh by each reverse one.
static bool isPassedOn(Value buffer) {
  return llvm::any_of(usesThroughViews(underlyingBuffer(buffer)), [](OpOperand *use) {
    Operation *user = use->getOwner();
    return !isa<linalg::LinalgOp, memref::CopyOp, memref::LoadOp, memref::DimOp, func::ReturnOp>(
               user) &&
           !(isa<memref::StoreOp>(user) && use->getOperandNumber());
  });
}

void Reverse::prepare(ArrayRef<func::FuncOp> functions) {
  entry = functions.front();
  for (func::FuncOp function : functions) {
    function.getBody().walk([&](Operation *op) {
      if (auto load = dyn_cast<memref::LoadOp>(op);
          load && activity.mayBeOverwritten(load.getMemRef(), op))
        marked(op, marks::overwritten);
      if (isa<linalg::GenericOp>(op) && activity(op))
        op->setAttr(marks::overwritten,
                    OpBuilder(op).getDenseBoolArrayAttr(
                        llvm::map_to_vector(op->getOpOperands(), [&](OpOperand &use) {
                          // An op's own write to its output does not count.
                          bool isOutput = cast<linalg::GenericOp>(op).isDpsInit(&use);
                          return isMemRef(use.get()) &&
                                 activity.mayBeOverwritten(use.get(), op,
                                                           /*countsOwn=*/!isOutput);
                        })));
      Values written =
          isa<linalg::LinalgOp, memref::CopyOp>(op) ? activity.writtenBy(op) : Values();
      if (!written.empty() && llvm::all_of(written, [&](Value buffer) {
            return activity.isFirstWrite(buffer, op) && !(isRepeatable && isPassedOn(buffer));
          }))
        marked(op, marks::writesFirst);
      // Each iteration has a part of the tape, even if they all put the same there.
      for (StringRef mark : {marks::directions, marks::rerun})
        if (op->hasAttr(mark) && activity(op))
          op->removeAttr(mark);
      for (Value output : op->hasAttr(marks::apart) ? Values() : written)
        if (llvm::count_if(op->getOperands(), [&](Value v) {
              return isMemRef(v) && activity.mayAlias(v, output);
            }) > 1)
          marked(op, marks::mayWorkInPlace);
      auto counted = dyn_cast<scf::ForOp>(op);
      bool isMap = counted && function == entry && isWorthRerunning(counted, activity);
      if (isMap)
        maps.insert(counted.getBody());
      if (isMap || isa<scf::ParallelOp>(op))
        for (Value buffer : buffersOf(op, activity))
          if (sharingOf(cast<LoopLikeOpInterface>(op), buffer, activity) == Sharing::Reads)
            sharedReads[&op->getRegion(0).front()].push_back(buffer);
      if (isMap)
        checkpoints[counted.getBody()] = {op->clone(), {}};
      if (op->hasAttr(marks::checkpointed))
        checkpoints[&op->getRegion(0).front()] = {op->clone(), stateOf(op, activity)};
    });
  }
}

SmallVector<unsigned> Reverse::activeNumbers(ValueRange values) const {
  return llvm::filter_to_vector(llvm::seq<unsigned>(values.size()),
                                [&](unsigned i) { return isActiveNumber(values[i]); });
}

Values Reverse::capturedBy(Operation *op) const {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return llvm::filter_to_vector(used, [&](Value value) { return isActiveNumber(value); });
}

Value Reverse::contribution(Builder &builder, Value buffer, const Adjoint &adjoint) const {
  // Only the adjoint of a write decodes a shadow, so other buffers need no encoding of liveness.
  return activity.isEverWritten(buffer) ? adjoint.toStored(builder)
                                        : adjoint.cleaned(builder).get();
}

void Reverse::sweep(Block &forward, Operation *end, Adjoints &adjoints, Builder &builder) {
  SmallVector<Operation *> ops;
  for (Operation &op : llvm::make_range(forward.begin(), end->getIterator()))
    if (activity(&op))
      ops.push_back(&op);
  Location before = builder.getLoc();
  for (Operation *op : llvm::reverse(ops)) {
    builder.setLoc(op->getLoc());
    visit(op, adjoints, builder);
  }
  builder.setLoc(before);
}

void Reverse::visit(Operation *op, Adjoints &adjoints, Builder &builder) {
  auto call = dyn_cast<func::CallOp>(op);
  if (call && activity.calleeOf(call))
    visitCall(call, adjoints, builder);
  else if (isPullback(op))
    applyPullback(builder, call, shadows, /*isReverse=*/true);
  else if (call || hasRule(op))
    applyRule(op, adjoints, builder);
  else if (auto choice = dyn_cast<scf::IfOp>(op))
    visitIf(choice, adjoints, builder);
  else if (isa<scf::ParallelOp>(op) ||
           (isa<scf::ForOp>(op) && maps.contains(&op->getRegion(0).front())))
    visitParallel(cast<LoopLikeOpInterface>(op), adjoints, builder);
  else if (isa<scf::ForOp, scf::WhileOp>(op))
    visitLoop(op, adjoints, builder);
  else if (auto generic = dyn_cast<linalg::GenericOp>(op))
    visitGeneric(generic, adjoints, builder);
  else if (auto copy = dyn_cast<memref::CopyOp>(op))
    visitCopy(copy, builder);
  else if (isLinearArrayOp(op))
    visitLinearArrayOp(op, builder);
  else if (auto filling = dyn_cast<linalg::FillOp>(op); filling && !op->hasAttr(marks::writesFirst))
    fill(builder, shadow(filling.getOutputs().front()), noAdjoint);
  else if (movesLanes(op) || isa<vector::ReductionOp>(op))
    visitVectorOp(op, adjoints, builder);
  else if (!isView(op) && !isa<linalg::FillOp>(op) && llvm::any_of(op->getOperands(), isMemRef))
    visitAccess(op, adjoints, builder);
}

void Reverse::visitLinearArrayOp(Operation *op, Builder &builder) {
  auto [input, output] = linearOperandsOf(op);
  if (activity(input->get()))
    transposeLinearOp(builder, op, shadow(output->get()), shadow(input->get()));
  fill(builder, shadow(output->get()), noAdjoint);
}

void Reverse::applyRule(Operation *op, Adjoints &adjoints, Builder &builder) {
  std::optional<Adjoint> seed = adjoints.of(op->getResult(0));
  if (!seed)
    return;
  auto call = dyn_cast<func::CallOp>(op);
  SmallVector<Partial> given = call ? partialsOf(builder, call) : SmallVector<Partial>();
  for (unsigned i : activeNumbers(op->getOperands()))
    if (Value operand = op->getOperand(i); !isIgnored(op->getOpOperand(i)))
      adjoints.add(
          builder, operand,
          seed->through(builder, call ? given[i] : partialOf(builder, op, i), operand.getType()));
}

namespace {

/// A scalar or vector load or store, which can be repeated as either on another buffer.
class Access {
public:
  explicit Access(Operation *op) : op(op), buffer(*llvm::find_if(op->getOperands(), isMemRef)) {
    if (op->getNumResults() && !isa<memref::AtomicRMWOp>(op))
      return;
    auto masked = dyn_cast<vector::MaskedStoreOp>(op);
    stored = masked ? masked.getValueToStore() : op->getOperand(0);
  }

  Value load(Builder &builder, Value memory) const {
    Type type = (stored ? stored : op->getResult(0)).getType();
    if (auto transfer = dyn_cast<VectorTransferOpInterface>(op))
      return vector::TransferReadOp::create(builder, type, memory, indices(),
                                            transfer.getPermutationMap(),
                                            real(builder, getElementTypeOrSelf(type), noAdjoint),
                                            transfer.getMask(), transfer.getInBounds());
    if (Value lanes = mask())
      return vector::MaskedLoadOp::create(builder, type, memory, indices(), lanes,
                                          real(builder, type, noAdjoint));
    if (isa<vector::LoadOp, vector::StoreOp>(op))
      return withSameChecks(
          vector::LoadOp::create(builder, cast<VectorType>(type), memory, indices()));
    return withSameChecks(memref::LoadOp::create(builder, memory, indices()));
  }

  void store(Builder &builder, Value memory, Value value) const {
    if (auto transfer = dyn_cast<VectorTransferOpInterface>(op))
      vector::TransferWriteOp::create(builder, Type(), value, memory, indices(),
                                      transfer.getPermutationMap(), transfer.getMask(),
                                      transfer.getInBounds());
    else if (Value lanes = mask())
      vector::MaskedStoreOp::create(builder, memory, indices(), lanes, value);
    else if (isa<vector::LoadOp, vector::StoreOp>(op))
      withSameChecks(vector::StoreOp::create(builder, value, memory, indices()));
    else
      withSameChecks(memref::StoreOp::create(builder, value, memory, indices()));
  }

  Value mask() const {
    if (auto load = dyn_cast<vector::MaskedLoadOp>(op))
      return load.getMask();
    auto store = dyn_cast<vector::MaskedStoreOp>(op);
    return store ? store.getMask() : Value();
  }

  Operation *op;
  Value buffer, stored;

private:
  template <typename Op> Op withSameChecks(Op made) const {
    return op->hasAttr(marks::safe) ? marked(made, marks::safe) : made;
  }

  Values indices() const {
    return llvm::filter_to_vector(op->getOperands(),
                                  [](Value value) { return value.getType().isIndex(); });
  }
};

} // namespace

void Reverse::visitAccess(Operation *op, Adjoints &adjoints, Builder &builder) {
  Access access(op);
  if (!isReal((access.stored ? access.stored : op->getResult(0)).getType()))
    return;
  if (access.stored) {
    Value memory = shadow(access.buffer);
    if (isActiveNumber(access.stored))
      adjoints.add(builder, access.stored,
                   Adjoint::fromStored(builder, access.load(builder, memory)));
    if (!isa<memref::AtomicRMWOp>(op))
      access.store(builder, memory, real(builder, access.stored.getType(), noAdjoint));
    return;
  }
  std::optional<Adjoint> seed = adjoints.of(op->getResult(0));
  if (auto masked = dyn_cast<vector::MaskedLoadOp>(op);
      seed && masked && isActiveNumber(masked.getPassThru()))
    adjoints.add(
        builder, masked.getPassThru(),
        seed->through(builder, {nullptr, !Expr(builder, masked.getMask())}, masked.getType()));
  if (seed && activity(access.buffer)) {
    Value memory = shadow(access.buffer);
    Expr term(builder, contribution(builder, access.buffer, *seed));
    access.store(builder, memory, Expr(builder, access.load(builder, memory)) + term);
    marked(&*std::prev(builder.getInsertionPoint()), marks::accumulates);
  }
}

/// The adjoint of a shuffle of any kind. Running the op on lane numbers shows where each lane went.
void Reverse::visitVectorOp(Operation *op, Adjoints &adjoints, Builder &builder) {
  if (llvm::none_of(op->getResults(),
                    [&](Value result) { return adjoints.of(result).has_value(); }))
    return;
  auto flat = [&](Value value) -> Value {
    auto lanes = dyn_cast<VectorType>(value.getType());
    auto type = VectorType::get(lanes ? lanes.getNumElements() : 1, getElementTypeOrSelf(value));
    return lanes ? builder.createOrFold<vector::ShapeCastOp>(type, value)
                 : vector::BroadcastOp::create(builder, type, value);
  };
  if (isa<vector::ReductionOp>(op)) {
    Value seed = adjoints.of(op->getResult(0))->toStored(builder);
    for (unsigned i : activeNumbers(op->getOperands()))
      adjoints.add(
          builder, op->getOperand(i),
          Adjoint::fromStored(
              builder,
              i ? seed : vector::BroadcastOp::create(builder, op->getOperand(0).getType(), seed)));
    return;
  }
  Type i32 = builder.getI32Type();
  auto numbered = [&](Type type) -> Type {
    return isa<VectorType>(type) ? cast<VectorType>(type).clone(i32) : i32;
  };
  auto lanesOf = [](Type type) {
    return isa<VectorType>(type) ? cast<VectorType>(type).getNumElements() : 1;
  };
  Values operands(op->getOperands());
  SmallVector<int32_t> starts;
  int32_t count = 0;
  for (Value &operand : operands) {
    starts.push_back(count);
    if (!isReal(operand.getType()))
      continue;
    count += lanesOf(operand.getType());
    auto lanes = dyn_cast<VectorType>(numbered(operand.getType()));
    operand = arith::ConstantOp::create(
        builder,
        lanes ? TypedAttr(DenseElementsAttr::get(
                    lanes, ArrayRef<int32_t>(llvm::to_vector(llvm::seq(starts.back(), count)))))
              : builder.getI32IntegerAttr(starts.back()));
  }
  Operation *moved =
      mlir::clone(builder, op, llvm::map_to_vector(op->getResultTypes(), numbered), operands);
  Type element = getElementTypeOrSelf(op->getResult(0));
  Value sums = memref::AllocOp::create(builder, MemRefType::get(count, element));
  fill(builder, sums, noAdjoint);
  for (auto [result, origins] : llvm::zip(op->getResults(), moved->getResults())) {
    if (!adjoints.of(result))
      continue;
    Value seeds = flat(adjoints.of(result)->toStored(builder)), places = flat(origins);
    Expr lanes = Expr::index(builder, lanesOf(result.getType()));
    scf::ForOp::create(builder, lanes.integer(0).get(), lanes.get(), lanes.integer(1).get(),
                       ValueRange(), [&](OpBuilder &, Location, Value lane, ValueRange) {
                         Value place =
                             Expr(builder, vector::ExtractOp::create(builder, places, lane))
                                 .cast(builder.getIndexType());
                         Expr sum = Expr(builder, memref::LoadOp::create(builder, sums, place)) +
                                    Expr(builder, vector::ExtractOp::create(builder, seeds, lane));
                         memref::StoreOp::create(builder, sum.get(), sums, place);
                         scf::YieldOp::create(builder);
                       });
  }
  for (unsigned i : activeNumbers(op->getOperands())) {
    Type type = op->getOperand(i).getType();
    Value start = Expr::index(builder, starts[i]);
    Value sum = isa<VectorType>(type)
                    ? builder.createOrFold<vector::ShapeCastOp>(
                          type, vector::LoadOp::create(
                                    builder, VectorType::get(lanesOf(type), element), sums, start))
                    : memref::LoadOp::create(builder, sums, start);
    adjoints.add(builder, op->getOperand(i), Adjoint::fromStored(builder, sum));
  }
}

/// A caller can usually work out a call's arrays and integers again, which the callee cannot.
static Values givenAgain(ValueRange arguments) {
  return llvm::filter_to_vector(arguments, [](Value value) { return !isReal(value.getType()); });
}

/// Declares the function's reverse, which takes an adjoint for each active result and the arguments
/// that are `givenAgain`. It returns an adjoint for each active argument.
func::FuncOp Reverse::reverseOf(func::FuncOp function) {
  func::FuncOp &known = reverses[function];
  if (known)
    return known;
  auto typesOf = [&](ValueRange values) {
    return llvm::map_to_vector(activeNumbers(values),
                               [&](unsigned i) { return values[i].getType(); });
  };
  auto inputs = typesOf(function.front().getTerminator()->getOperands());
  llvm::append_range(inputs, ValueRange(givenAgain(function.getArguments())).getTypes());
  auto type = FunctionType::get(function.getContext(), inputs, typesOf(function.getArguments()));
  known = func::FuncOp::create(function.getLoc(), (function.getName() + ".reverse").str(), type);
  known.setPrivate();
  known.addEntryBlock();
  symbols.insert(known);
  return known;
}

void Reverse::visitCall(func::CallOp call, Adjoints &adjoints, Builder &builder) {
  func::FuncOp callee = activity.calleeOf(call);
  Values seeds;
  for (unsigned i : activeNumbers(callee.front().getTerminator()->getOperands()))
    seeds.push_back(adjoints.orNone(builder, call.getResult(i)).toStored(builder));
  seeds.append(givenAgain(call.getOperands()));
  auto back = func::CallOp::create(builder, reverseOf(callee), seeds);
  calls.emplace_back(call, back);
  for (auto [i, result] : llvm::zip(activeNumbers(callee.getArguments()), back.getResults()))
    if (isActiveNumber(call.getOperand(i)))
      adjoints.add(builder, call.getOperand(i), Adjoint::fromStored(builder, result));
}

void Reverse::define(func::FuncOp function) {
  Block &forward = function.front(), &reverse = reverseOf(function).front();
  Builder builder = Builder::atBlockEnd(function.getLoc(), &reverse);
  Operation *end = forward.getTerminator();
  Adjoints adjoints;
  for (auto [i, seed] : llvm::zip(activeNumbers(end->getOperands()), reverse.getArguments()))
    adjoints.add(builder, end->getOperand(i), Adjoint::fromStored(builder, seed));
  sweep(forward, end, adjoints, builder);
  func::ReturnOp::create(
      builder, llvm::map_to_vector(activeNumbers(forward.getArguments()), [&](unsigned i) {
        return adjoints.orNone(builder, forward.getArgument(i)).toStored(builder);
      }));
  Values again = givenAgain(forward.getArguments());
  IRMapping given;
  given.map(again, reverse.getArguments().take_back(again.size()));
  restoreValues(
      forward, reverse,
      [&](ArrayRef<Value> values, Builder &at) { return tapeOnStacks(forward, values, at); },
      [&](BlockArgument argument, Builder &) { return given.lookupOrNull(argument); });
}

void Reverse::finish() {
  for (size_t i = 0; i < reverses.size(); ++i)
    define(cast<func::FuncOp>(reverses.begin()[i].first));
  SetVector<StackKind> kinds;
  for (auto [key, stack] : stacks)
    if (key.first->getParentOp() != entry && isa<func::FuncOp>(key.first->getParentOp()))
      kinds.insert(key.second);
  for (auto [forward, back] : calls)
    for (Operation *call : {forward.getOperation(), back.getOperation()})
      for (StackKind kind : kinds)
        call->insertOperands(call->getNumOperands(), stackFor(call, kind));
  for (auto [forward, reverse] : reverses) {
    for (func::FuncOp function : {cast<func::FuncOp>(forward), reverse}) {
      Block &body = function.front();
      for (StackKind kind : kinds) {
        Value stand = stackFor(body.getTerminator(), kind);
        replace(stand.getDefiningOp(), body.addArgument(stand.getType(), stand.getLoc()));
      }
      function.setFunctionType(
          function.getFunctionType().clone(body.getArgumentTypes(), function.getResultTypes()));
    }
  }
}

} // namespace mlirjit::autodiff
