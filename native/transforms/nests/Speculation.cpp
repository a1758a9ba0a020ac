#include "transforms/nests/Speculation.h"

#include "analysis/Aliases.h"
#include "analysis/CostModel.h"
#include "analysis/ValueFlow.h"
#include "support/Faults.h"
#include "support/Marks.h"
#include "support/Walk.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace mlirjit {
namespace {

SmallVector<Value> resultsOf(ArrayRef<Operation *> ops) {
  SmallVector<Value> results;
  for (Operation *op : ops)
    if (!isa<memref::AllocOp>(op))
      llvm::append_range(results, op->getResults());
  return results;
}

void checkDivisor(Operation *op) {
  using namespace arith;
  bool isSigned = isa<DivSIOp, RemSIOp, CeilDivSIOp, FloorDivSIOp>(op);
  if (!isIntegerDivision(op) || canSpeculate(op))
    return;
  Builder builder(op->getLoc(), op);
  Expr divisor(builder, op->getOperand(1));
  emitAssumption(builder, isSigned ? (divisor != 0) & (divisor != -1) : divisor != 0);
  marked(op, marks::safe);
}

Expr productOverflows(Builder &builder, Expr a, Expr b, Expr product, bool mayErr) {
  APInt factor;
  if (matchPattern(a.get(), m_ConstantInt(&factor)))
    std::swap(a, b);
  if (matchPattern(b.get(), m_ConstantInt(&factor)) && factor.isStrictlyPositive()) {
    int64_t least = INT64_MIN / factor.getSExtValue(), most = INT64_MAX / factor.getSExtValue();
    return (a < least) | (a > most);
  }
  if (mayErr) {
    // Vectors have no high half of a product.
    Expr rough = a.cast(builder.getF64Type()) * b.cast(builder.getF64Type());
    return rough.apply<math::AbsFOp>(rough.get()) > rough.real(0x1.fffp62);
  }
  return Expr(builder, arith::MulSIExtendedOp::create(builder, a.get(), b.get()).getHigh()) !=
         product.ashr(63);
}

/// Has the attempt give up once the loop has run for long.
void limitTrips(scf::WhileOp loop) {
  Builder builder(loop.getLoc(), loop);
  Expr zero = Expr::index(builder, 0);
  SmallVector<Value> initial = loop.getInits();
  SmallVector<Type> types(loop.getResultTypes());
  initial.push_back(zero);
  types.push_back(zero.type());
  auto counted = scf::WhileOp::create(builder, types, initial, loop->getAttrs());
  counted.getBefore().takeBody(loop.getBefore());
  counted.getAfter().takeBody(loop.getAfter());
  replace(loop, counted.getResults().drop_back());
  counted.getConditionOp().getArgsMutable().append(
      counted.getBeforeBody()->addArgument(zero.type(), builder.getLoc()));
  builder.setInsertionPoint(counted.getYieldOp());
  Expr trips(builder, counted.getAfterBody()->addArgument(zero.type(), builder.getLoc()));
  emitAssumption(builder, trips < cost::maxAttemptedWhileTrips);
  counted.getYieldOp().getResultsMutable().append((trips + 1).get());
}

/// Clones the constants and views that `value` is made of, so that each buffer is passed once.
Value rematerialize(Value value, Builder &builder, IRMapping &mapping) {
  if (Value known = mapping.lookupOrNull(value))
    return known;
  Operation *op = value.getDefiningOp();
  if (!op || !(op->hasTrait<OpTrait::ConstantLike>() || keepsBasePointer(op) ||
               isa<memref::GetGlobalOp>(op))) {
    mapping.map(value, builder.getBlock()->addArgument(value.getType(), value.getLoc()));
    return mapping.lookup(value);
  }
  for (Value operand : op->getOperands())
    rematerialize(operand, builder, mapping);
  return builder.clone(*op, mapping)->getResult(0);
}

} // namespace

scf::ExecuteRegionOp copyIntoScope(ArrayRef<Operation *> originals) {
  Builder builder(originals.front()->getLoc(), originals.front());
  SmallVector<Value> results = resultsOf(originals);
  auto scope = scf::ExecuteRegionOp::create(builder, ValueRange(results).getTypes());
  builder.createBlock(&scope.getRegion());
  IRMapping mapping;
  for (Operation *op : originals)
    builder.clone(*op, mapping);
  scf::YieldOp::create(builder,
                       llvm::map_to_vector(results, [&](Value v) { return mapping.lookup(v); }));
  // The analyses take a buffer that is made in a loop to be each iteration's own.
  DenseMap<Attribute, Value> globals;
  for (auto global : collect<memref::GetGlobalOp>(scope)) {
    if (auto [known, isNew] = globals.try_emplace(global.getNameAttr(), global); isNew)
      global->moveBefore(scope);
    else
      replace(global, known->second);
  }
  nameSizesAndStrides(scope);
  return scope;
}

void chooseVersion(Builder &builder, Expr holds, Operation *fast, ArrayRef<Operation *> originals) {
  SmallVector<Value> results = resultsOf(originals);
  auto replaceBy = [&](ValueRange others) {
    for (auto [old, other] : llvm::zip(results, others))
      old.replaceUsesWithIf(other, [&](OpOperand &use) {
        return llvm::none_of(originals,
                             [&](Operation *op) { return op->isAncestor(use.getOwner()); });
      });
  };
  if (holds.constant().value_or(0)) {
    fast->moveBefore(originals.front());
    replaceBy(fast->getResults());
    for (Operation *op : llvm::reverse(originals))
      op->erase();
    return;
  }
  auto choice = scf::IfOp::create(builder, fast->getResultTypes(), holds.get(), true, true);
  replaceBy(choice.getResults());
  fast->moveBefore(choice.thenBlock(), choice.thenBlock()->end());
  for (Operation *op : originals)
    op->moveBefore(choice.elseBlock(), choice.elseBlock()->end());
  builder.setInsertionPointToEnd(choice.thenBlock());
  scf::YieldOp::create(builder, fast->getResults());
  builder.setInsertionPointToEnd(choice.elseBlock());
  scf::YieldOp::create(builder, results);
  builder.setInsertionPointAfter(choice);
}

void eraseUnusedArithmetic(Operation *root, bool keepsNames) {
  SmallVector<Operation *> all = collect<Operation *>(root);
  for (Operation *op : llvm::reverse(all)) {
    if (keepsNames && op->hasAttr(marks::canonical))
      continue;
    bool isName = bool(op->removeDiscardableAttr(marks::canonical));
    if (op->getNumResults() && op->use_empty() &&
        (isName || op->hasAttr(marks::exact) ||
         (canSpeculate(op) &&
          (!isa<memref::DimOp>(op) || cast<memref::DimOp>(op).getConstantIndex()))))
      op->erase();
  }
}

bool isCheck(Operation *op) { return isa<RequireOp>(op) || op->hasAttr(marks::exact); }

void emitAssumption(Builder &builder, Value condition) {
  emitRequire(builder, condition, MLIRJIT_FAULT_ASSERTION, "");
}

void makeChecksExplicit(Operation *scope, bool checksAccesses) {
  for (Operation *op : collect<Operation *>(scope)) {
    Builder builder(op->getLoc(), op);
    if (auto index = dyn_cast<WrapIndexOp>(op)) {
      Expr given(builder, index.getPosition()), size(builder, index.getSize());
      Expr wrapped = (given < 0).select(given + size, given);
      if (index.getAxis())
        emitAssumption(builder, wrapped.below(size));
      replace(op, wrapped.get());
    } else if (isa<scf::IfOp>(op) && isFault(op)) {
      emitAssumption(builder, !Expr(builder, op->getOperand(0)));
      op->erase();
    } else if (auto check = dyn_cast<RequireOp>(op)) {
      check.getDetailsMutable().clear();
    } else if (op->hasAttr(marks::safe)) {
      continue;
    } else if (isa<memref::LoadOp, memref::StoreOp>(op)) {
      for (auto [axis, index] : llvm::enumerate(accessedIndices(op)))
        if (checksAccesses)
          emitAssumption(
              builder,
              Expr(builder, index)
                  .below(sizeOfAxis(accessedMemRef(op), axis).emit(builder, index.getType())));
      marked(op, marks::safe);
    } else if (checksAccesses) {
      checkDivisor(op);
    }
  }
}

Expr emitOverflowTest(Builder &builder, Operation *op, ValueRange operands, Value result,
                      bool mayErr) {
  Expr a(builder, operands[0]), b(builder, operands[1]), wrapped(builder, result);
  if (isa<arith::MulIOp>(op))
    return productOverflows(builder, a, b, wrapped, mayErr);
  // Adding a number moves the sum up just if that is not negative.
  bool adds = isa<arith::AddIOp>(op);
  return (adds ? wrapped < a : wrapped > a) ^ (b < 0);
}

void expandOverflowChecks(Operation *scope) {
  for (Operation *op : collect<Operation *>(scope)) {
    if (!op->removeAttr(marks::exact))
      continue;
    Builder builder(op->getLoc(), op->getNextNode());
    emitAssumption(builder,
                   !emitOverflowTest(builder, op, op->getOperands(), op->getResult(0), true));
  }
}

void limitAttempt(Candidate &candidate) {
  for (auto loop : candidate.scope->getRegion(0).getOps<scf::ForOp>()) {
    if (!asCountedLoop(loop) || isDefinedIn(loop.getLowerBound(), candidate.scope) ||
        isDefinedIn(loop.getUpperBound(), candidate.scope))
      continue;
    Builder builder(loop.getLoc(), candidate.scope);
    Expr lower(builder, loop.getLowerBound());
    Expr length = Expr(builder, loop.getUpperBound()).max(lower) - lower;
    candidate.preconditions.add(length.below(length.integer(cost::maxAttemptedTrips)).get());
  }
  for (auto loop : collect<scf::WhileOp>(candidate.scope))
    if (!mostTripsOf(loop))
      limitTrips(loop);
}

std::optional<SmallVector<Value>> buffersToSave(Candidate &candidate) {
  References references = candidate.referencesOf(candidate.scope);
  SetVector<Value> saved;
  for (const Reference &store : references.all()) {
    Value buffer = baseOf(store.memref);
    if (!store.writes || isDefinedIn(buffer, candidate.scope))
      continue;
    if (!isLostOnFault(buffer))
      return std::nullopt;
    // What is only written is written again, but what is also read must be put back.
    if (llvm::none_of(references.all(), [&](const Reference &load) {
          return !load.writes && mayAlias(load.memref, buffer);
        }))
      continue;
    // Saving it must cost no more than making it did, and no other thread may be writing it.
    for (Operation *op = candidate.scope->getParentOp(); !isDefinedIn(buffer, op);
         op = op->getParentOp())
      if (!isa<scf::IfOp>(op))
        return std::nullopt;
    saved.insert(buffer);
  }
  return saved.takeVector();
}

bool allowsDryRun(Candidate &candidate) {
  References references = candidate.referencesOf(candidate.scope);
  DenseSet<Operation *> needed = backwardSlice(candidate.scope, isCheck);
  for (const Reference &load : references.all())
    for (const Reference &store : references.all())
      if (store.writes && needed.contains(load.op) && mayFollow(store, load, candidate.scope))
        return false;
  return true;
}

func::CallOp outline(Block &block, SymbolTable &symbols, Value flag, bool isApart) {
  Operation *end = block.getTerminator();
  auto parent = end->getParentOfType<FunctionOpInterface>();
  Builder builder(block.getParentOp()->getLoc(), end->getContext());
  auto function = func::FuncOp::create(builder.getLoc(), (parent.getName() + ".nest").str(),
                                       builder.getFunctionType({}, {}));
  function.setPrivate();
  symbols.insert(function, parent->getIterator());
  Block *body = function.addEntryBlock();
  SetVector<Value> used;
  if (flag)
    used.insert(flag);
  used.insert_range(block.getArguments());
  getUsedValuesDefinedAbove(*block.getParent(), *block.getParent(), used);
  builder.setInsertionPointToStart(body);
  IRMapping mapping;
  for (Value value : used)
    rematerialize(value, builder, mapping);
  SmallVector<Value> arguments(body->getNumArguments());
  for (auto [outside, inside] : mapping.getValueMap())
    if (auto argument = dyn_cast<BlockArgument>(inside))
      arguments[argument.getArgNumber()] = outside;
  body->getOperations().splice(body->end(), block.getOperations(), block.begin(),
                               end->getIterator());
  builder.setInsertionPointToEnd(body);
  func::ReturnOp::create(builder, end->getOperands());
  for (Value value : used)
    replaceAllUsesInRegionWith(value, mapping.lookup(value), function.getBody());
  function.setFunctionType(
      builder.getFunctionType(body->getArgumentTypes(), end->getOperandTypes()));
  if (flag)
    marked(function, marks::attempt);
  if (isApart)
    marked(function, marks::apart);
  builder.setInsertionPoint(end);
  auto call = func::CallOp::create(builder, function, arguments);
  end->setOperands(call.getResults());
  return marked(call, marks::safe);
}

} // namespace mlirjit
