// Loops, branches, calls, and the ops that only pass values on.
#include "transforms/stablehlo/Op.h"

#include "support/Faults.h"
#include "support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace mlirjit::stablehlo {
namespace {

// Control flow carries a tensor with no axes as a number.

Values unwrapped(Builder &builder, ValueRange tensors) {
  return llvm::map_to_vector(tensors,
                             [&](Value x) { return rankOf(x) ? x : elementAt(builder, x); });
}

Values wrapped(Builder &builder, ValueRange carried) {
  return llvm::map_to_vector(carried, [&](Value x) {
    return isa<TensorType>(x.getType()) ? x : tensorOf(builder, {}, x);
  });
}

Block *bodyOfType(Op &op, unsigned region, TypeRange takes, TypeRange gives) {
  Block *body = op.body(region);
  return body && op.needs(llvm::equal(flatTypes(body->getArgumentTypes()), takes) &&
                              llvm::equal(flatTypes(body->back().getOperandTypes()), gives),
                          "regions whose types agree with its own")
             ? body
             : nullptr;
}

/// Makes an `scf.for` of a loop that counts up by ones to a fixed bound, as JAX's scans do.
Values asCountedLoop(Builder &builder, scf::WhileOp loop) {
  auto test = loop.getConditionOp().getCondition().getDefiningOp<arith::CmpIOp>();
  auto counter = test ? dyn_cast<BlockArgument>(test.getLhs()) : nullptr;
  Block &body = *loop.getAfterBody();
  OperandRange next = loop.getYieldOp().getOperands();
  if (!counter || counter.getOwner() != loop.getBeforeBody() ||
      test.getPredicate() != arith::CmpIPredicate::slt ||
      !llvm::all_of(loop.getBeforeBody()->without_terminator(),
                    [](Operation &op) { return isPure(&op); }))
    return loop.getResults();
  unsigned place = counter.getArgNumber();
  auto step = next[place].getDefiningOp<arith::AddIOp>();
  Value bound = test.getRhs();
  if (auto carried = dyn_cast<BlockArgument>(bound);
      carried && carried.getOwner() == loop.getBeforeBody() &&
      next[carried.getArgNumber()] == body.getArgument(carried.getArgNumber()))
    bound = loop.getInits()[carried.getArgNumber()];
  else if (matchPattern(bound, m_Constant()))
    bound = builder.clone(*bound.getDefiningOp())->getResult(0);
  if (!step || step.getLhs() != body.getArgument(place) || !isOneInteger(step.getRhs()) ||
      bound.getParentBlock() == loop.getBeforeBody())
    return loop.getResults();

  Type index = builder.getIndexType();
  Expr start(builder, loop.getInits()[place]), end(builder, bound);
  Values results =
      arrays::fold(builder, start.cast(index), end.cast(index), loop.getInits(),
                   [&](Expr i, ValueRange carried) {
                     Values arguments(carried);
                     arguments[place] = i.cast(start.type());
                     for (auto [argument, value] : llvm::zip(body.getArguments(), arguments))
                       argument.replaceAllUsesWith(value);
                     builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                                                body.getOperations(), body.begin(),
                                                                std::prev(body.end()));
                     Values passed(next);
                     passed[place] = carried[place];
                     return passed;
                   });
  results[place] = start.max(end);
  loop.erase();
  return results;
}

Values lowerWhile(Op &op) {
  Builder &builder = op.builder;
  TypeRange types = ValueRange(op.operands).getTypes();
  Block *test = bodyOfType(op, 0, types, RankedTensorType::get({}, builder.getI1Type()));
  Block *body = bodyOfType(op, 1, types, types);
  if (op.hasFailed())
    return {};
  Values initial = unwrapped(builder, op.operands);
  auto loop = scf::WhileOp::create(
      builder, ValueRange(initial).getTypes(), initial,
      [&](OpBuilder &, Location, ValueRange carried) {
        Values holds = op.lowering.emitBlock(builder, *test, wrapped(builder, carried));
        scf::ConditionOp::create(builder, elementAt(builder, holds[0]), carried);
      },
      [&](OpBuilder &, Location, ValueRange carried) {
        Values next = op.lowering.emitBlock(builder, *body, wrapped(builder, carried));
        scf::YieldOp::create(builder, unwrapped(builder, next));
      });
  return op.hasFailed() ? Values() : wrapped(builder, asCountedLoop(builder, loop));
}

/// Halves the range of branches each time. An index out of range takes the last.
Values chooseBranch(Op &op, Expr index, unsigned first, unsigned end) {
  if (end - first == 1)
    return unwrapped(op.builder,
                     op.lowering.emitBlock(op.builder, op.source->getRegion(first).front(), {}));
  unsigned middle = (first + end) / 2;
  return choose(
      op.builder, index.below(index.integer(middle)),
      [&] { return chooseBranch(op, index, first, middle); },
      [&] { return chooseBranch(op, index, middle, end); });
}

Values lowerBranches(Op &op) {
  unsigned count = op.source->getNumRegions();
  for (unsigned region = 0; region < std::max(count, 1u + (op.name == "if")); ++region)
    bodyOfType(op, region, {}, flatTypes(op.source->getResultTypes()));
  if (!op.needs(!rankOf(op.operands[0]) &&
                    elementOf(op.operands[0]).isInteger(op.name == "if" ? 1 : 32),
                op.name == "if" ? "one i1 as its condition" : "one i32 as its index"))
    return {};
  Expr index(op.builder, elementAt(op.builder, op.operands[0]));
  if (op.name == "if")
    index = index.select(Expr::index(op.builder, 0), Expr::index(op.builder, 1));
  return wrapped(op.builder, chooseBranch(op, index, 0, count));
}

/// One that stands for an op of CHLO is lowered as that op, and any other by its decomposition.
Values lowerComposite(Op &op) {
  StringRef name = op.word("name");
  if (name == "chlo.top_k" && op.operands.size() == 1)
    return op.lowering.findRule(name)->lower(op);
  if (name.starts_with("chlo.") && findScalarFunction(name))
    return op.name = name, lowerElementwise(op);
  auto symbol = dyn_cast_or_null<FlatSymbolRefAttr>(op.attribute("decomposition"));
  auto callee = symbol ? op.lowering.symbols.lookup<func::FuncOp>(symbol.getAttr()) : nullptr;
  if (!op.needs(callee && llvm::equal(flatTypes(callee.getArgumentTypes()),
                                      ValueRange(op.operands).getTypes()),
                "a `decomposition` that takes its operands"))
    return {};
  return op.lowering.call(op.builder, callee, op.operands);
}

Values passOn(Op &op) { return op.operands; }

Values lowerGetTupleElement(Op &op) {
  auto tuple = op.source->getNumOperands() == 1
                   ? dyn_cast<TupleType>(op.source->getOperandTypes()[0])
                   : nullptr;
  size_t index = op.integer("index");
  if (!op.needs(tuple && index < tuple.size(), "a tuple with an item at its index"))
    return {};
  return ValueRange(op.operands)
      .slice(flatTypes(tuple.getTypes().take_front(index)).size(),
             flatTypes(tuple.getType(index)).size());
}

Values lowerDeviceNumber(Op &op) {
  return {tensorOf(op.builder, {}, constant(op.builder, op.builder.getI32Type(), 0))};
}

Values lowerShapeAssertion(Op &op) {
  Values details;
  for (size_t i = 1; i < op.operands.size(); ++i)
    details.push_back(op.indicesIn(i, 1)[0]);
  if (!op.needs(!rankOf(op.operands[0]) && elementOf(op.operands[0]).isInteger(1),
                "one i1 as its condition"))
    return {};
  // A fault's message has room for two numbers.
  std::string message = op.word("error_message").str();
  for (size_t i = 2; i < details.size(); ++i)
    for (size_t at; (at = message.find("{" + std::to_string(i) + "}")) != std::string::npos;)
      message.replace(at, std::to_string(i).size() + 2, "?");
  emitRequire(op.builder, elementAt(op.builder, op.operands[0]), MLIRJIT_FAULT_VALUE, message,
              ValueRange(details).take_front(2));
  return {};
}

} // namespace

ArrayRef<Rule> controlRules() {
  static constexpr Rule rules[] = {
      {"while", lowerWhile, 0, true},
      {"if", lowerBranches, 1},
      {"case", lowerBranches, 1},
      {"composite", lowerComposite, 0, true},
      {"tuple", passOn, 0, true},
      {"get_tuple_element", lowerGetTupleElement, 0, true},
      {"after_all", passOn, 0},
      {"create_token", passOn, 0},
      {"optimization_barrier", passOn, 0, true},
      {"replica_id", lowerDeviceNumber, 0},
      {"partition_id", lowerDeviceNumber, 0},
      {"sdy.sharding_constraint", passOn, 1},
      {"sdy.reshard", passOn, 1},
      {"@Sharding", passOn, 1},
      {"@LayoutConstraint", passOn, 1},
      {"@annotate_device_placement", passOn, 1},
      {"@shape_assertion", lowerShapeAssertion, 1, true},
  };
  return rules;
}

} // namespace mlirjit::stablehlo
