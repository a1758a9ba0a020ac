// Parallel loops whose reductions upstream cannot lower. They become sequential loops.
#include "transforms/import/Import.h"

#include "support/Structure.h"
#include "support/Walk.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlirjit {
namespace {

void serializeTensorReduction(scf::ParallelOp loop) {
  if (llvm::none_of(loop.getResultTypes(), llvm::IsaPred<TensorType>))
    return;
  Builder builder(loop.getLoc(), loop);
  Operation *reduce = loop.getBody()->getTerminator();
  // A combiner may use values of the loop's body, so it is copied along with that.
  builder.setInsertionPoint(reduce);
  for (auto [combiner, term] : llvm::zip(reduce->getRegions(), reduce->getOpOperands())) {
    Value total = loop.getBody()->addArgument(term.get().getType(), loop.getLoc());
    term.set(cloneBody(builder, combiner.front(), {total, term.get()})[0]);
  }
  builder.setInsertionPoint(loop);
  auto iterate = [&](OpBuilder &, Location, ValueRange counters, ValueRange carried) {
    SmallVector<Value> arguments(counters);
    llvm::append_range(arguments, carried);
    return cloneBody(builder, *loop.getBody(), arguments);
  };
  replace(loop,
          scf::buildLoopNest(builder, loop.getLoc(), loop.getLowerBound(), loop.getUpperBound(),
                             loop.getStep(), loop.getInitVals(), iterate)
              .results);
}

Type signlessLike(Type type) {
  return type.isInteger() ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())
                          : type;
}

} // namespace

void serializeTensorReductions(ModuleOp module) { module.walk(serializeTensorReduction); }

void serializeOddAffineReductions(ModuleOp module) {
  using arith::AtomicRMWKind;
  module.walk([](affine::AffineParallelOp loop) {
    auto kinds = llvm::map_to_vector(loop.getReductions(), [](Attribute kind) {
      return AtomicRMWKind(cast<IntegerAttr>(kind).getInt());
    });
    if (!llvm::is_contained(kinds, AtomicRMWKind::assign) &&
        llvm::all_of(loop.getResultTypes(), [](Type type) { return signlessLike(type) == type; }))
      return;
    loop.getContext()->loadDialect<scf::SCFDialect>();
    Builder builder(loop.getLoc(), loop);
    SmallVector<Value> lower, upper, steps, initial;
    for (auto [axis, step] : llvm::enumerate(loop.getSteps())) {
      lower.push_back(affine::AffineMaxOp::create(builder, loop.getLowerBoundMap(axis),
                                                  loop.getLowerBoundsOperands()));
      upper.push_back(affine::AffineMinOp::create(builder, loop.getUpperBoundMap(axis),
                                                  loop.getUpperBoundsOperands()));
      steps.push_back(Expr::index(builder, step));
    }
    for (auto [kind, type] : llvm::zip(kinds, loop.getResultTypes()))
      initial.push_back(
          kind == AtomicRMWKind::assign
              ? placeholder(builder, signlessLike(type))
              : arith::getIdentityValue(kind, signlessLike(type), builder, loop.getLoc()));
    auto iterate = [&](OpBuilder &, Location at, ValueRange counters, ValueRange totals) {
      SmallVector<Value> terms = cloneBody(builder, *loop.getBody(), counters);
      for (auto [kind, total, term] : llvm::zip(kinds, totals, terms)) {
        term = withSignedness(builder, term, total.getType());
        if (kind != AtomicRMWKind::assign)
          term = arith::getReductionOp(kind, builder, at, total, term);
      }
      return terms;
    };
    SmallVector<Value> results =
        scf::buildLoopNest(builder, loop.getLoc(), lower, upper, steps, initial, iterate).results;
    for (auto [result, type] : llvm::zip(results, loop.getResultTypes()))
      result = withSignedness(builder, result, type);
    replace(loop, results);
  });
}

} // namespace mlirjit
