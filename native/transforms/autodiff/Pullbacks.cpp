#include "transforms/autodiff/Pullbacks.h"

#include "support/Structure.h"
#include "transforms/autodiff/Adjoint.h"

using namespace mlir;

namespace mlirjit::autodiff {
namespace {

struct PullbackCall {
  explicit PullbackCall(func::CallOp call)
      : call(call), settings(SymbolTable::lookupNearestSymbolFrom(call, call.getCalleeAttr())
                                 ->getAttrOfType<DictionaryAttr>(marks::pullback)) {}

  ValueRange inputs() { return call.getOperands().take_front(count("inputs")); }
  ValueRange outputs() { return call.getOperands().slice(count("inputs"), count("outputs")); }
  ValueRange captures() {
    return call.getOperands().drop_front(count("inputs") + count("outputs"));
  }
  func::FuncOp rule(bool isReverse) {
    auto name = settings.getAs<FlatSymbolRefAttr>(isReverse ? "reverse" : "forward");
    return name ? SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, name) : nullptr;
  }
  size_t count(StringRef name) { return settings.getAs<IntegerAttr>(name).getInt(); }

  func::CallOp call;
  DictionaryAttr settings;
};

} // namespace

bool isPullback(Operation *op) {
  auto call = dyn_cast<func::CallOp>(op);
  return call && PullbackCall(call).settings;
}

LogicalResult requireIntactCaptures(func::CallOp call, const Activity &activity, bool isReverse) {
  PullbackCall pullback(call);
  if (!pullback.rule(isReverse))
    return emitError(call.getLoc()) << "this rule was not compiled for the mode that is asked for";
  for (Value captured : llvm::make_filter_range(pullback.captures(), isMemRef))
    if (isReverse && activity.mayBeOverwritten(captured, call, /*countsOwn=*/false))
      return emitError(call.getLoc()) << "this function's rule closes over an array that changes "
                                         "afterwards; pass that as an argument";
  return success();
}

void applyPullback(Builder &builder, func::CallOp call, Forward &shadows, bool isReverse) {
  PullbackCall pullback(call);
  ValueRange sources = isReverse ? pullback.outputs() : pullback.inputs();
  Values seeds =
      llvm::map_to_vector(sources, [&](Value given) { return shadows.tangent(builder, given); });
  auto apply = [&] {
    Values operands;
    for (auto [given, seed] : llvm::zip(sources, seeds))
      operands.push_back(
          builder.createOrFold<memref::CastOp>(given.getType(), copyOf(builder, seed)));
    llvm::append_range(operands, pullback.captures());
    auto rule = func::CallOp::create(builder, pullback.rule(isReverse), operands);
    for (auto [change, target] :
         llvm::zip(rule.getResults(), isReverse ? pullback.inputs() : pullback.outputs()))
      if (Value shadow = shadows.tangents.lookup(target))
        mapInto(builder, change, shadow,
                [&](ValueRange at) { return Expr(builder, at[1]) + (Expr(builder, at[0]) + 0); });
    inlineCall(rule, pullback.rule(isReverse));
  };
  isReverse ? ifAnyIsLive(builder, seeds, apply) : apply();
}

} // namespace mlirjit::autodiff
