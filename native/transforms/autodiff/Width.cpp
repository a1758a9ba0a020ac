// Enzyme's `width`: a loop over directions around the derivative for one, which is then batched.
#include "transforms/autodiff/Request.h"

#include "analysis/BufferUses.h"
#include "analysis/Calls.h"
#include "analysis/ValueFlow.h"
#include "support/Names.h"
#include "transforms/arrays/Elements.h"
#include "transforms/autodiff/Rules.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

Value directionOf(Builder &builder, Value all, Value direction) {
  auto type = cast<MemRefType>(all.getType());
  SmallVector<OpFoldResult> offsets(type.getRank(), builder.getIndexAttr(0)),
      steps(type.getRank(), builder.getIndexAttr(1)),
      sizes = memref::getMixedSizes(builder, builder.getLoc(), all);
  offsets[0] = direction, sizes[0] = steps[0];
  return memref::SubViewOp::create(builder,
                                   memref::SubViewOp::inferRankReducedResultType(
                                       type.getShape().drop_front(), type, offsets, sizes, steps),
                                   all, offsets, sizes, steps);
}

bool hasState(func::FuncOp primal, const BufferUses &uses) {
  return Reaches(primal->getParentOfType<ModuleOp>(), [&](Operation *op) {
    if (auto global = dyn_cast<memref::GetGlobalOp>(op))
      return uses.mayBe(global, BufferUses::Written);
    auto call = dyn_cast<func::CallOp>(op);
    return isa<vector::PrintOp>(op) ||
           (call && !userRuleFor(call) &&
            SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(op, call.getCalleeAttr())
                .isExternal() &&
            !(isLibraryFunction(userName(call.getCallee())) && call.getNumOperands() &&
              llvm::all_of(call.getOperandTypes(), isReal)));
  })(primal);
}

} // namespace

FailureOr<Values> callForEachDirection(Builder &builder, const Request &request, int64_t width,
                                       func::FuncOp stub, func::FuncOp primal,
                                       ValueRange operands) {
  BufferUses uses(stub->getParentOfType<ModuleOp>());
  if (hasState(primal, uses))
    return emitError(builder.getLoc()) << "with a width above 1, the function may not write to a "
                                          "global, print, or call an external one with no rule";
  Values arguments, shadows, seeds, saved;
  request.split(operands, arguments, shadows, seeds);
  for (auto [argument, parameter] : llvm::zip(arguments, primal.getArguments()))
    saved.push_back(isMemRef(argument) && uses.mayBe(parameter, BufferUses::Written)
                        ? copyOf(builder, argument)
                        : Value());

  // One plain call gives the results, and the sizes of their derivatives.
  ValueRange plain = func::CallOp::create(builder, primal, arguments).getResults();
  Values results;
  SmallVector<size_t> derivatives;
  auto addDerivative = [&](Value like) {
    Values sizes = isMemRef(like) ? sizesOf(builder, like) : Values();
    sizes.insert(sizes.begin(), Expr::index(builder, width));
    derivatives.push_back(results.size());
    results.push_back(allocate(builder, sizes, getElementTypeOrSelf(like)));
  };
  for (auto [role, result] : llvm::zip(request.results, plain)) {
    results.append(role.isNeeded, result);
    if (role.hasShadow && !request.isReverse)
      addDerivative(result);
  }
  for (auto [role, argument] : llvm::zip(request.arguments, arguments))
    if (role.isActive)
      addDerivative(argument);

  arrays::repeat(builder, Expr::index(builder, width), [&](Expr direction) {
    Values given, own;
    auto addOne = [&](Value all, Value like) {
      Type type = stub.getArgumentTypes()[given.size()];
      if (!isa<MemRefType>(type))
        return given.push_back(arrays::load(builder, all, direction.get()));
      Value part = directionOf(builder, all, direction);
      given.push_back(builder.createOrFold<memref::CastOp>(
          type, like ? allocateAlike(builder, like).first : allocateDense(builder, part)));
      memref::CopyOp::create(builder, part, given.back());
    };
    for (auto [argument, shadow, before] : llvm::zip(arguments, shadows, saved)) {
      if (before)
        copy(builder, before, argument);
      given.push_back(argument);
      if (shadow)
        addOne(shadow, argument);
      own.push_back(shadow && isMemRef(argument) && (before || request.isReverse) ? given.back()
                                                                                  : Value());
    }
    for (Value seed : seeds)
      if (seed)
        addOne(seed, nullptr);
    ValueRange found = func::CallOp::create(builder, stub, given).getResults();
    for (auto [changed, shadow] : llvm::zip(own, shadows))
      if (changed)
        copy(builder, changed, directionOf(builder, shadow, direction));
    for (size_t i : derivatives)
      if (isMemRef(found[i]))
        copy(builder, found[i], directionOf(builder, results[i], direction));
      else
        arrays::store(builder, found[i], results[i], direction.get());
  });
  marked(&*std::prev(builder.getInsertionPoint()), marks::directions);
  return results;
}

} // namespace mlirjit::autodiff
