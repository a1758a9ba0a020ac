#include "transforms/autodiff/Pullbacks.h"

#include "support/Structure.h"
#include "support/Walk.h"
#include "transforms/autodiff/Adjoint.h"
#include "transforms/autodiff/Corners.h"

#include "mlir/IR/Matchers.h"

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

/// Carries the liveness of cotangents through a rule's own arithmetic, in the encoding of shadows.
/// So the elements of the result that were not used add nothing, whatever their slopes are.
class Liveness {
public:
  explicit Liveness(ValueRange shadows) : encoded(llvm::from_range, shadows) {}

  /// Whether it comes from the cotangents, and is `noAdjoint` only where those are not live.
  bool isEncoded(Value value) const {
    SetVector<Value> reached;
    reached.insert(value);
    bool hasCotangent = false;
    for (size_t i = 0; i < reached.size(); ++i) {
      if (encoded.contains(reached[i])) {
        hasCotangent = true;
      } else if (auto sum = reached[i].getDefiningOp<arith::AddFOp>()) {
        reached.insert_range(sum->getOperands());
      } else if (!matchPattern(reached[i], m_PosZeroFloat())) {
        Values origins = originsOf(reached[i]);
        if (origins.empty())
          return false;
        reached.insert_range(origins);
      }
    }
    return hasCotangent;
  }

  void visit(Operation *op) {
    using namespace arith;
    if (!isa<MulFOp, DivFOp, NegFOp, SubFOp>(op) || isInMatrixProduct(op))
      return;
    Values cotangents = llvm::filter_to_vector(Values(op->getOperands().drop_back(isa<DivFOp>(op))),
                                               [&](Value v) { return isEncoded(v); });
    if (cotangents.size() != 1u + isa<SubFOp>(op))
      return;
    Builder builder(op->getLoc(), op->getNextNode());
    Expr isLive = Adjoint::fromStored(builder, cotangents.front()).liveness(builder) |
                  Adjoint::fromStored(builder, cotangents.back()).liveness(builder);
    Value result = Adjoint{builder.clone(*op)->getResult(0), isLive}.toStored(builder);
    encoded.insert(result);
    replace(op, result);
  }

private:
  static bool isInMatrixProduct(Operation *op) {
    auto parent = dyn_cast_or_null<linalg::LinalgOp>(op->getParentOp());
    return parent && parent.getNumLoops() > 1 && parent.getNumReductionLoops() &&
           isa<arith::MulFOp>(op) && llvm::all_of(op->getOperands(), llvm::IsaPred<BlockArgument>);
  }

  DenseSet<Value> encoded;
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
    Block::iterator before = std::prev(builder.getInsertionPoint());
    Values changes = cloneBody(builder, pullback.rule(isReverse).front(), operands);
    SmallVector<Operation *> ops;
    for (Operation &op : llvm::make_range(std::next(before), builder.getInsertionPoint()))
      op.walk([&](Operation *inner) { ops.push_back(inner); });
    Liveness liveness(isReverse ? seeds : Values());
    for (Operation *op : ops)
      liveness.visit(op);
    for (auto [change, target] :
         llvm::zip(changes, isReverse ? pullback.inputs() : pullback.outputs())) {
      bool isEncoded = liveness.isEncoded(change);
      if (Value shadow = shadows.tangents.lookup(target))
        mapInto(builder, change, shadow, [&](ValueRange at) {
          Expr term(builder, at[0]);
          return Expr(builder, at[1]) + (isEncoded ? term : term + 0);
        });
    }
  };
  isReverse ? ifAnyIsLive(builder, seeds, apply) : apply();
}

} // namespace mlirjit::autodiff
